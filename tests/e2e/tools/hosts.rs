//! Lists of hosts, and the client that holds a request to one.

use bothy::net::{Guarded, Hosts, SendError};
use serde_json::json;

use crate::support::http::Server;

#[test]
fn a_pattern_allows_its_own_host_and_port_and_no_lookalike() {
    let cases = [
        ("a.test", "https://a.test/x http://A.TEST. https://a.test:443", "http://a.test:443"),
        ("a.test", "", "http://b.a.test http://ba.test http://a.test.b.test ftp://a.test"),
        ("a.test", "", "http://a.test@b.test http://b.test@a.test http://b.test#@a.test"),
        ("*.a.test", "https://b.a.test https://c.b.a.test", "https://a.test https://ba.test"),
        ("a.test:8443", "https://a.test:8443", "https://a.test https://a.test:8444"),
        ("a.test:443", "https://a.test", "http://a.test"),
        ("BÜCHER.test", "https://xn--bcher-kva.test", "https://bucher.test"),
        ("127.0.0.1:81", "http://127.0.0.1:81 http://0x7f.1:81", "http://localhost:81"),
        ("[::1]:81", "http://[0::1]:81", "http://[::1] http://[::2]:81"),
        ("::1", "http://[::1]", "http://[::1]:81"),
    ];
    for (pattern, allowed, denied) in cases {
        let hosts = Hosts::new(&[pattern]).unwrap();
        for (urls, expected) in [(allowed, true), (denied, false)] {
            for url in urls.split_whitespace() {
                assert_eq!(hosts.allows(&url.parse().unwrap()), expected, "{pattern} {url}");
            }
        }
    }
}

#[test]
fn a_bad_pattern_is_named_by_its_index() {
    for bad in
        ["", "*", "a*.test", "*.*.test", "https://a.test", "a.test:x", ".a.test", "*.1.2.3.4"]
    {
        assert_eq!(Hosts::new(&["a.test", bad]).unwrap_err().0, 1, "{bad}");
    }
}

#[tokio::test]
async fn the_guarded_client_reaches_localhost_if_listed_and_sets_the_host_header_itself() {
    let server = Server::start(|_, reply| reply.json(200, &json!({})));
    let host = server.host().replace("127.0.0.1", "localhost");
    let request = || {
        let url = format!("http://{host}/").parse().unwrap();
        let mut request = reqwest::Request::new(http::Method::GET, url);
        request.headers_mut().insert("host", "other.test".parse().unwrap());
        request
    };
    let unlisted = Guarded::new(Hosts::default()).send(request()).await;
    assert!(matches!(unlisted, Err(SendError::Refused(_))));
    Guarded::new(Hosts::new(&[&host]).unwrap()).send(request()).await.unwrap();
    let hosts: Vec<_> = server.requests().iter().map(|r| r.headers["host"].clone()).collect();
    assert_eq!(hosts, [host]);
}

#[test]
fn two_lists_share_what_both_allow() {
    let [first, second] = [
        ["*.a.test", "b.test:81", "c.test", "*.d.test"],
        ["x.a.test", "b.test", "C.test", "*.y.d.test"],
    ]
    .map(|list| Hosts::new(&list).unwrap());
    let shared = first.shared_with(&second);
    for host in [
        "a.test",
        "x.a.test",
        "y.a.test",
        "b.test",
        "b.test:81",
        "c.test",
        "y.d.test",
        "z.y.d.test",
    ] {
        let url = format!("http://{host}").parse().unwrap();
        assert_eq!(shared.allows(&url), first.allows(&url) && second.allows(&url), "{host}");
    }
}
