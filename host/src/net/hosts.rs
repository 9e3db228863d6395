//! [`Hosts`]: the servers that the operator listed, each a [`Pattern`] over a URL's host and port.

use url::{Host, Url};

const FORMS: &str = "write `example.com`, `*.example.com`, `example.com:8443` or `[::1]:8080`";

/// A list of hosts. The empty list allows nothing.
#[derive(Clone, Debug, Default)]
pub struct Hosts {
    patterns: Vec<String>,
    parsed: Vec<Pattern>,
}

impl PartialEq for Hosts {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl Hosts {
    /// Reads the operator's list. The error is the index of the bad pattern and what is wrong.
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Self, (usize, String)> {
        let patterns: Vec<String> = patterns.iter().map(|p| p.as_ref().to_owned()).collect();
        let parse = |(index, text): (usize, &String)| {
            Pattern::parse(text).map_err(|why| (index, format!("`{text}` {why}; {FORMS}")))
        };
        let parsed = patterns.iter().enumerate().map(parse).collect::<Result<_, _>>()?;
        Ok(Self { patterns, parsed })
    }

    /// The patterns as they were written.
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    /// Whether `url` is an HTTP or HTTPS address on a listed host and port.
    pub fn allows(&self, url: &Url) -> bool {
        is_plain_http(url) && self.parsed.iter().any(|pattern| pattern.matches(url))
    }

    /// The hosts that both lists allow.
    pub fn shared_with(&self, other: &Self) -> Self {
        let mut shared = Self::default();
        for (narrow, wide) in [(self, other), (other, self)] {
            for (text, pattern) in narrow.patterns.iter().zip(&narrow.parsed) {
                if wide.parsed.iter().any(|each| each.covers(pattern))
                    && !shared.patterns.contains(text)
                {
                    shared.patterns.push(text.clone());
                    shared.parsed.push(pattern.clone());
                }
            }
        }
        shared
    }

    /// Why `url` is not allowed by this list, whose key in the configuration is `key`.
    pub fn refusal(&self, url: &Url, key: &str) -> String {
        if !is_plain_http(url) {
            return "only http:// and https:// addresses without a user name are allowed".into();
        }
        let host = &url[url::Position::BeforeHost..url::Position::AfterPort];
        let wanted: Vec<&str> = self.patterns.iter().map(String::as_str).chain([host]).collect();
        format!("{host} is not listed. The operator can allow it with `{key} = {wanted:?}`")
    }
}

/// A user name is refused because `https://good.example@evil.example` misleads whoever approves it.
fn is_plain_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().is_none()
}

#[derive(Clone, Debug)]
struct Pattern {
    host: Host,
    /// Matches the names under `host`, and not `host` itself.
    subdomains: bool,
    /// `None` is the scheme's own port, so that listing a web site opens no other service on it.
    port: Option<u16>,
}

impl Pattern {
    fn parse(text: &str) -> Result<Self, &'static str> {
        if text.contains('/') {
            return Err("has a scheme or a path");
        }
        if let Ok(address) = text.parse() {
            return Ok(Self { host: Host::Ipv6(address), subdomains: false, port: None });
        }
        let (name, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
            Some((name, port)) => (name, Some(port.parse().map_err(|_| "has a bad port")?)),
            None => (text, None),
        };
        let (name, subdomains) = name.strip_prefix("*.").map_or((name, false), |name| (name, true));
        // The parser of URLs, so that both sides agree on case, Unicode and the forms of a number.
        let host = Host::parse(without_root(name)).map_err(|_| "is not a host")?;
        match &host {
            Host::Domain(name) if name.contains('*') => Err("has a misplaced `*`"),
            Host::Domain(name) if name.split('.').any(str::is_empty) => Err("is not a host"),
            Host::Ipv4(_) | Host::Ipv6(_) if subdomains => Err("has a `*` before an address"),
            _ => Ok(Self { host, subdomains, port }),
        }
    }

    /// Whether it matches all that `other` does.
    fn covers(&self, other: &Self) -> bool {
        self.port == other.port
            && match (&self.host, &other.host) {
                (wide, narrow) if wide == narrow => self.subdomains == other.subdomains,
                (Host::Domain(wide), Host::Domain(narrow)) => {
                    self.subdomains
                        && narrow.strip_suffix(wide).is_some_and(|rest| rest.ends_with('.'))
                }
                _ => false,
            }
    }

    fn matches(&self, url: &Url) -> bool {
        let port = if self.port.is_some() { url.port_or_known_default() } else { url.port() };
        port == self.port
            && match (&self.host, url.host()) {
                (Host::Domain(listed), Some(Host::Domain(name))) => without_root(name)
                    .strip_suffix(listed)
                    .is_some_and(|s| if self.subdomains { s.ends_with('.') } else { s.is_empty() }),
                (listed, host) => host.is_some_and(|host| host == *listed),
            }
    }
}

/// `example.com.` is `example.com`.
pub(super) fn without_root(name: &str) -> &str {
    name.strip_suffix('.').unwrap_or(name)
}
