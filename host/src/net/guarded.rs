//! [`Guarded`]: the HTTP client for requests that untrusted code words. It reaches only its
//! [`Hosts`], and its [`Resolver`] keeps their names from leading into a private network.

use std::error::Error;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, Request, Response};
use url::Url;

use super::address::is_public;
use super::hosts::without_root;
use super::{Hosts, cause_of, client_for};

/// Why a request has no response.
#[derive(Debug, thiserror::Error)]
pub enum SendError {
    /// The configuration does not allow it. Nothing was sent.
    #[error("{0}")]
    Refused(String),
    /// There was no connection. Nothing was sent.
    #[error("{0}")]
    NotSent(String),
    /// The server may have received it.
    #[error("{0}")]
    Lost(String),
}

/// A client for listed hosts. Clones share their connections.
#[derive(Clone)]
pub struct Guarded(Arc<Inner>);

struct Inner {
    hosts: Hosts,
    resolver: Resolver,
    http: OnceLock<Result<Client, String>>,
    https: OnceLock<Result<Client, String>>,
}

impl Guarded {
    /// Builds nothing until the first request.
    pub fn new(hosts: Hosts) -> Self {
        Self::with_resolver(hosts, Resolver(system_lookup))
    }

    fn with_resolver(hosts: Hosts, resolver: Resolver) -> Self {
        Self(Arc::new(Inner { hosts, resolver, http: OnceLock::new(), https: OnceLock::new() }))
    }

    /// Sends `request` once and follows no redirect. The `Host` header is always the URL's.
    pub async fn send(&self, mut request: Request) -> Result<Response, SendError> {
        let url = request.url();
        if !self.0.hosts.allows(url) {
            return Err(SendError::Refused(self.0.hosts.refusal(url, "hosts")));
        }
        if request.method() == http::Method::CONNECT {
            return Err(SendError::Refused("the method CONNECT is never allowed".into()));
        }
        let origin = url.origin().ascii_serialization();
        let client = self.client(url).clone().map_err(SendError::NotSent)?;
        // With either, a listed server that fronts for others could be made to reach those.
        request.headers_mut().remove(http::header::HOST);
        request.headers_mut().remove(http::header::UPGRADE);
        client.execute(request).await.map_err(|error| {
            let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
            let cause = cause_of(&error);
            if causes.any(|cause| cause.is::<NotPublic>()) {
                SendError::Refused(cause)
            } else if error.is_connect() || error.is_builder() {
                SendError::NotSent(format!("{origin} could not be reached: {cause}"))
            } else {
                SendError::Lost(format!("{origin} did not answer: {cause}"))
            }
        })
    }

    fn client(&self, url: &Url) -> &Result<Client, String> {
        let slot = if url.scheme() == "https" { &self.0.https } else { &self.0.http };
        slot.get_or_init(|| {
            // A proxy would resolve names itself, out of the resolver's sight.
            let builder = client_for(url).no_proxy().dns_resolver(self.0.resolver);
            builder.retry(reqwest::retry::never()).build().map_err(|error| cause_of(&error))
        })
    }
}

/// Screens the very addresses that a connection is made to, so a changed DNS answer gains nothing.
/// A URL with an IP address never comes here: [`Hosts`] has matched it literally.
#[derive(Clone, Copy)]
struct Resolver(fn(String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>>);

#[derive(Debug, thiserror::Error)]
#[error(
    "{0} resolves to no public address. A private, loopback or link-local server is reached only \
     by its IP address, which the operator lists as in `hosts = [\"10.0.0.5:8080\"]`"
)]
struct NotPublic(String);

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let (lookup, name) = (self.0, name.as_str().to_owned());
        Box::pin(async move {
            let addresses = if without_root(&name) == "localhost" {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            } else {
                lookup(name.clone()).await?.into_iter().filter(|&ip| is_public(ip)).collect()
            };
            if addresses.is_empty() {
                return Err(NotPublic(name).into());
            }
            Ok(Box::new(addresses.into_iter().map(|ip| SocketAddr::new(ip, 0))) as Addrs)
        })
    }
}

fn system_lookup(name: String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
    Box::pin(async { Ok(tokio::net::lookup_host((name, 0)).await?.map(|a| a.ip()).collect()) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_listed_name_that_resolves_to_loopback_is_refused() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let host = format!("listed.test:{}", listener.local_addr().unwrap().port());
        let resolver = Resolver(|_| Box::pin(async { Ok(vec![Ipv4Addr::LOCALHOST.into()]) }));
        let client = Guarded::with_resolver(Hosts::new(&[&host]).unwrap(), resolver);
        let request = Request::new(http::Method::GET, format!("http://{host}/").parse().unwrap());
        tokio::select! {
            sent = client.send(request) => assert!(matches!(sent, Err(SendError::Refused(_)))),
            _ = listener.accept() => panic!("it connected"),
        }
    }
}
