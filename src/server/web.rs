//! Keeps web pages out unless they are allowed, and lets allowed ones read our own answers.
//!
//! Any page can post to this machine's ports, and can read the answers once it points its own
//! host's name there. The first shows in `Origin`, and the second in `Host`.

use std::net::{IpAddr, SocketAddr};

use http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_REQUEST_HEADERS,
    ACCESS_CONTROL_REQUEST_METHOD, HOST, ORIGIN, VARY,
};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderName, HeaderValue, Method, Response, StatusCode};
use plimsoll_core::api::{ACTION_HEADER, REASON_HEADER, Reason, Refusal};

use crate::config::Config;
use crate::respond::Body;

/// No web page can have these names.
const LOCAL_NAMES: [&str; 2] = ["localhost", "host.docker.internal"];

/// Refuses a request that a foreign page may have sent to this listener.
pub fn check(config: &Config, listener: SocketAddr, head: &Parts) -> Result<(), Refusal> {
    if listener.ip().to_canonical().is_loopback() || !config.allowed_hosts.is_empty() {
        let in_target = head.uri.authority().map(|authority| authority.as_str().as_bytes());
        let mut hosts = head.headers.get_all(HOST).into_iter().map(HeaderValue::as_bytes).chain(in_target);
        if !hosts.all(|host| allows_host(config, host)) {
            let guidance = "The request's `Host` is not a name of this proxy. To use that name, add it to `allowed_hosts`.";
            return Err(Refusal::new(Reason::ForbiddenHost, guidance));
        }
    }
    if !head.headers.get_all(ORIGIN).into_iter().all(|origin| allows_origin(config, origin)) {
        let guidance = "This web page may not use the proxy. To allow it, serve it over HTTP and add its \
                        `Origin` to `allowed_origins`.";
        return Err(Refusal::new(Reason::ForbiddenOrigin, guidance));
    }
    Ok(())
}

fn allows_host(config: &Config, authority: &[u8]) -> bool {
    host_of(authority).is_some_and(|host| {
        host.parse::<IpAddr>().is_ok()
            || LOCAL_NAMES.contains(&host.as_str())
            || config.allowed_hosts.iter().any(|allowed| allowed.matches(&host))
    })
}

/// Other schemes than HTTP's belong to installed programs, such as an editor or a browser's extension.
fn allows_origin(config: &Config, origin: &HeaderValue) -> bool {
    let origin = origin.to_str().unwrap_or_default().to_ascii_lowercase();
    // Browsers resolve every name under `localhost` to loopback.
    let is_loopback = |host: String| {
        host.rsplit('.').next() == Some("localhost")
            || host.parse().is_ok_and(|ip: IpAddr| ip.to_canonical().is_loopback())
    };
    match origin.split_once("://") {
        Some(("http" | "https", authority)) => {
            host_of(authority.as_bytes()).is_some_and(is_loopback)
                || config.allowed_origins.iter().any(|allowed| allowed.matches(&origin))
        }
        other => other.is_some(),
    }
}

/// The host in lower case, without its port, its brackets or a last dot.
fn host_of(authority: &[u8]) -> Option<String> {
    let authority = Authority::try_from(authority).ok().filter(|_| !authority.contains(&b'@'))?;
    Some(authority.host().trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase())
}

/// A request from an allowed web page.
pub struct Page {
    origin: HeaderValue,
    /// The method and the headers that a preflight asks for.
    preflight: Option<(HeaderValue, Option<HeaderValue>)>,
}

impl Page {
    pub fn of(config: &Config, head: &Parts) -> Option<Box<Self>> {
        let header = |name| head.headers.get(name).cloned();
        let origin = header(ORIGIN).filter(|origin| allows_origin(config, origin))?;
        let method = header(ACCESS_CONTROL_REQUEST_METHOD).filter(|_| head.method == Method::OPTIONS);
        let preflight = method.map(|method| (method, header(ACCESS_CONTROL_REQUEST_HEADERS)));
        Some(Box::new(Self { origin, preflight }))
    }

    /// Adds CORS headers to a refusal or a signal of ours. An upstream's response follows its own policy.
    pub fn let_read(self, response: &mut Response<Body>) {
        let headers = response.headers();
        let is_ours = headers.contains_key(REASON_HEADER)
            || headers.get(ACTION_HEADER).is_some_and(|action| action == "signalled");
        if !is_ours {
            return;
        }
        // A page never sees why a preflight failed. So it passes, and the request itself gets the refusal.
        if let Some((method, names)) = self.preflight {
            *response = Response::default();
            *response.status_mut() = StatusCode::NO_CONTENT;
            response.headers_mut().insert(ACCESS_CONTROL_ALLOW_METHODS, method);
            response.headers_mut().extend(names.map(|names| (ACCESS_CONTROL_ALLOW_HEADERS, names)));
        } else if let Ok(names) =
            headers.keys().map(HeaderName::as_str).collect::<Vec<_>>().join(", ").try_into()
        {
            response.headers_mut().insert(ACCESS_CONTROL_EXPOSE_HEADERS, names);
        }
        let headers = response.headers_mut();
        headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, self.origin);
        headers.insert(ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
        headers.append(VARY, HeaderValue::from_static("origin"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listener_beyond_loopback_checks_hosts_only_once_some_are_listed() {
        let reason = |config, name, value| {
            let head = http::Request::get("/").header(name, value).body(()).unwrap().into_parts().0;
            let checked = check(&Config::from_toml(config).unwrap(), "0.0.0.0:1".parse().unwrap(), &head);
            checked.err().map(|refusal| refusal.reason)
        };
        assert_eq!(reason("", HOST, "proxy.test"), None);
        assert_eq!(reason("allowed_hosts = ['proxy.test']", HOST, "proxy.test"), None);
        assert_eq!(reason("allowed_hosts = ['proxy.test']", HOST, "page.test"), Some(Reason::ForbiddenHost));
        assert_eq!(reason("", ORIGIN, "https://page.test"), Some(Reason::ForbiddenOrigin));
        assert_eq!(reason("allowed_origins = ['*']", ORIGIN, "null"), Some(Reason::ForbiddenOrigin));
    }
}
