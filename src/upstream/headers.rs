//! Separates end-to-end headers from those of one connection (RFC 9110, section 7.6.1).

use http::header::{CONNECTION, CONTENT_LENGTH, TE, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue};
use smallvec::SmallVec;

pub fn remove_hop_by_hop(headers: &mut HeaderMap) {
    let doomed: SmallVec<[HeaderName; 4]> = {
        let named: SmallVec<[&str; 2]> = tokens(headers, CONNECTION).collect();
        let hop = |name: &str| {
            matches!(name, "connection" | "keep-alive" | "te" | "transfer-encoding" | "upgrade")
                || matches!(name, "proxy-authenticate" | "proxy-authorization" | "proxy-connection")
                || named.iter().any(|token| token.eq_ignore_ascii_case(name))
        };
        headers.keys().filter(|name| hop(name.as_str())).cloned().collect()
    };
    for name in doomed {
        // An upstream sends trailers only to those who say that they take them, and we pass them on.
        if name == TE && tokens(headers, TE).any(|token| token.eq_ignore_ascii_case("trailers")) {
            headers.insert(TE, HeaderValue::from_static("trailers"));
            continue;
        }
        // A length beside a transfer coding is void, and must not frame the next hop.
        if name == TRANSFER_ENCODING {
            headers.remove(CONTENT_LENGTH);
        }
        headers.remove(name);
    }
}

/// The protocol that a message asks to switch to. An offer of cleartext HTTP/2, which Java's client
/// makes on every request, concerns this hop alone.
pub fn upgrade(headers: &HeaderMap) -> Option<HeaderValue> {
    let protocol = headers.get(UPGRADE).filter(|protocol| *protocol != "h2c")?;
    tokens(headers, CONNECTION).any(|token| token.eq_ignore_ascii_case("upgrade")).then(|| protocol.clone())
}

pub fn set_upgrade(headers: &mut HeaderMap, protocol: HeaderValue) {
    headers.insert(CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(UPGRADE, protocol);
}

fn tokens(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let values = headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
    values.flat_map(|value| value.split(',')).map(str::trim)
}
