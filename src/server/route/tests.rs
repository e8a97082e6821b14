//! Where requests would go. Nothing here connects.

use http::Request;

use super::*;

const OPENAI: (&str, &str) = ("authorization", "Bearer sk-proj-0000000000000000000000000000000000");
const ANTHROPIC: (&str, &str) = ("x-api-key", "sk-ant-api03-00000000000000000000000000000000");
const GOOGLE: (&str, &str) = ("x-goog-api-key", "AIza00000000000000000000000000000000000");
const JWT: (&str, &str) = ("authorization", "Bearer eyJ00000000000000000.0000000000000000.00000");
const LOGIN: (&str, &str) = ("chatgpt-account-id", "a");

fn destination(config: &str, path: &str, headers: &[(&str, &str)]) -> Result<String, Reason> {
    let routes = Routes::new(&Config::from_toml(config).unwrap(), &Metrics::new().unwrap()).unwrap();
    let request =
        headers.iter().fold(Request::post(path), |request, (name, value)| request.header(*name, *value));
    let route =
        routes.resolve(&request.body(()).unwrap().into_parts().0).map_err(|refusal| refusal.reason)?;
    Ok(format!("{}://{}{}", route.upstream.url.scheme, route.upstream.url.authority, route.target))
}

#[test]
fn with_no_configuration_each_api_goes_to_its_maker() {
    let (openai, anthropic) = ("https://api.openai.com", "https://api.anthropic.com");
    let google = "https://generativelanguage.googleapis.com";
    let cases: [(_, &[_], _); 14] = [
        ("/v1/chat/completions", &[OPENAI], openai),
        ("/v1/responses", &[("authorization", "Bearer test")], openai),
        ("/v1/embeddings", &[], openai),
        ("/v1/models", &[OPENAI], openai),
        ("/v1/messages?beta=true", &[ANTHROPIC], anthropic),
        ("/v1/messages", &[("authorization", "Bearer sk-ant-oat01-0")], anthropic),
        ("/v1/models?limit=1", &[ANTHROPIC], anthropic),
        ("/v1/files", &[("x-api-key", "test"), ("anthropic-version", "2023-06-01")], anthropic),
        ("/api/hello", &[], anthropic),
        ("/v1beta/models/g:streamGenerateContent?alt=sse", &[GOOGLE], google),
        ("/v1/models?key=AIza0", &[], google),
        ("/v1beta/openai/chat/completions", &[("authorization", "Bearer AIza0")], google),
        ("/api/chat", &[], "http://127.0.0.1:11434"),
        ("/api/tags", &[("authorization", "Bearer ollama")], "http://127.0.0.1:11434"),
    ];
    for (path, headers, host) in cases {
        assert_eq!(destination("", path, headers), Ok(format!("{host}{path}")));
    }
    assert_eq!(destination("", "/chat/completions", &[OPENAI]), Ok(format!("{openai}/v1/chat/completions")));
}

#[test]
fn ollamas_other_paths_and_anthropics_token_exchange_have_routes() {
    let paths = ["push", "me", "status", "signout", "user/keys/k", "experimental/web_search"];
    for path in paths.map(|path| format!("/api/{path}")).into_iter().chain(["/".to_owned()]) {
        assert_eq!(destination("", &path, &[]), Ok(format!("http://127.0.0.1:11434{path}")));
        assert_eq!(destination("", &path, &[OPENAI]), Err(Reason::UnknownRoute));
    }
    assert_eq!(destination("", "/v1/oauth/token", &[]).unwrap(), "https://api.anthropic.com/v1/oauth/token");
    assert_eq!(destination("", "/v1/oauth/token", &[OPENAI]), Err(Reason::UnknownRoute));
}

#[test]
fn a_chatgpt_login_goes_to_chatgpt() {
    for path in ["/responses", "/models?client_version=1"] {
        let expected = format!("https://chatgpt.com/backend-api/codex{path}");
        assert_eq!(destination("", &format!("/v1{path}"), &[JWT, LOGIN]), Ok(expected));
    }
}

#[test]
fn a_credential_that_may_be_another_providers_is_not_sent() {
    let bearer = |key| ("authorization", key);
    let cases: [(_, &[_]); 17] = [
        ("/v1/chat/completions", &[bearer("Bearer sk-ant-api03-0")]),
        ("/v1/chat/completions", &[bearer("bearer sk-or-v1-0")]),
        ("/v1/chat/completions", &[bearer("Bearer sk-0123456789abcdef0123456789abcdef")]),
        ("/v1/chat/completions", &[bearer("Bearer 0123456789abcdefABCDEF0123456789")]),
        ("/v1/chat/completions", &[OPENAI, ANTHROPIC]),
        ("/v1/chat/completions?key=AIza0", &[OPENAI]),
        ("/v1/chat/completions", &[("api-key", "k")]),
        ("/v1/responses", &[JWT]),
        ("/v1/responses", &[OPENAI, LOGIN]),
        ("/v1/messages", &[OPENAI]),
        ("/v1/models", &[OPENAI, GOOGLE]),
        ("/v1/models", &[]),
        ("/api/chat", &[ANTHROPIC]),
        ("/mistyped/v1/chat/completions", &[OPENAI]),
        ("/openai/deployments/d/chat/completions", &[]),
        ("/v1/projects/p/locations/l/publishers/google/models/g:generateContent", &[bearer("Bearer ya29.0")]),
        ("/model/m/converse", &[]),
    ];
    for (path, headers) in cases {
        assert_eq!(destination("", path, headers), Err(Reason::UnknownRoute), "{path} {headers:?}");
    }
}

#[test]
fn a_base_path_and_a_clients_path_may_each_have_v1() {
    let cases = [
        ("", "/v1/chat/completions", "/v1/chat/completions"),
        ("/v1/", "/v1/chat/completions", "/v1/chat/completions"),
        ("/v1", "/chat/completions", "/v1/chat/completions"),
        ("/v1", "/api/chat", "/api/chat"),
        ("/v1", "/v1beta/models", "/v1beta/models"),
        ("/api/v1", "/v1/models?a=1", "/api/v1/models?a=1"),
        ("/api/v1", "/api/v1/models", "/api/v1/models"),
        ("/anthropic", "/v1/messages", "/anthropic/v1/messages"),
        ("/openai", "/v1/responses", "/openai/v1/responses"),
        ("/api/paas/v4", "/v1/chat/completions", "/api/paas/v4/chat/completions"),
        ("/v1beta/openai", "/v1/chat/completions", "/v1beta/openai/chat/completions"),
        ("/g/v1beta", "/v1beta/models", "/g/v1beta/models"),
        ("/v1/account/anthropic", "/v1/messages", "/v1/account/anthropic/v1/messages"),
        ("/openai/deployments/d", "/v1/chat/completions", "/openai/deployments/d/chat/completions"),
        ("/base", "/basement", "/base/basement"),
    ];
    for (base, path, expected) in cases {
        let expected = Ok(format!("http://host.test{expected}"));
        assert_eq!(
            destination(&format!("upstream = 'http://host.test{base}'"), path, &[ANTHROPIC]),
            expected
        );
        let named = format!("upstreams.name.url = 'http://host.test{base}'");
        assert_eq!(destination(&named, &format!("/name{path}"), &[ANTHROPIC]), expected);
    }
}

#[test]
fn dot_segments_are_refused_in_every_spelling() {
    let config = "upstream = 'http://host.test/base'";
    for path in ["/../a", "/a/%2E%2e/b", "/a/..%2fb", "/a/..%5Cb", "/a/..;/b", "/a/./b", "/a/..", "*"] {
        assert_eq!(destination(config, path, &[]), Err(Reason::UnknownRoute), "{path}");
    }
    assert!(destination(config, "/v1/models/a..b/.c", &[]).is_ok());
}
