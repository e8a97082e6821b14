//! A response that has been read to its end, and the assertions on it.

use bytes::Bytes;
use http::HeaderMap;
use serde_json::Value;

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    /// The body as it arrived.
    pub raw: Bytes,
    /// The body after decompression.
    pub body: Bytes,
}

impl Response {
    // These three match `http::Response`, so that a test reads the same before and after `whole`.
    pub fn status(&self) -> u16 {
        self.status
    }

    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    pub fn body(&self) -> &Bytes {
        &self.body
    }

    /// The header's value, or an empty string.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:?}"))
    }

    /// Parses the JSON of each `data:` line of an event stream.
    pub fn events(&self) -> Vec<Value> {
        self.text()
            .lines()
            .filter_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok())
            .collect()
    }

    pub fn action(&self) -> &str {
        self.header("x-plimsoll-action")
    }

    pub fn reason(&self) -> &str {
        self.header("x-plimsoll-reason")
    }

    #[track_caller]
    pub fn tokens(&self) -> u64 {
        self.header("x-plimsoll-input-tokens").parse().unwrap_or_else(|_| panic!("no count: {self:?}"))
    }

    pub fn limit(&self) -> Option<u64> {
        self.header("x-plimsoll-limit").parse().ok()
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, 200, "{self:?}");
        self
    }

    /// Asserts a 200 with this `x-plimsoll-action`.
    #[track_caller]
    pub fn expect(self, action: &str) -> Self {
        assert_eq!((self.status, self.action()), (200, action), "{self:?}");
        self
    }

    /// Asserts a refusal for this `x-plimsoll-reason`, of a kind that no client retries.
    #[track_caller]
    pub fn refused(self, reason: &str) -> Self {
        assert_eq!(
            (self.action(), self.reason(), self.header("x-should-retry")),
            ("rejected", reason, "false"),
            "{self:?}"
        );
        assert!((400..500).contains(&self.status) && self.status != 429, "{self:?}");
        self
    }

    /// Asserts that the body holds this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text().contains(text), "no {text:?} in {self:?}");
        self
    }
}

impl std::fmt::Debug for Response {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let ours: Vec<_> =
            self.headers.iter().filter(|(name, _)| name.as_str().starts_with("x-plimsoll")).collect();
        write!(f, "{} {ours:?} {:.900}", self.status, self.text())
    }
}

/// Asserts an error of the proxy's own, in OpenAI's envelope.
#[track_caller]
pub fn assert_refused(response: &Response, status: u16, reason: &str) {
    assert_eq!(response.status(), status, "{response:?}");
    assert_eq!(response.headers()["x-plimsoll-reason"], reason);
    let envelope: serde_json::Value = serde_json::from_slice(response.body()).unwrap();
    assert!(envelope["error"]["message"].as_str().unwrap().contains("Plimsoll"), "{envelope}");
}
