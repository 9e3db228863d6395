//! `bothy serve` and `worker`.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use futures_util::future::OptionFuture;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio::signal::unix::{SignalKind, signal};

use super::args::Drain;
use super::{Exit, output, text, usage};
use crate::runs::Reloader;
use crate::server::Server;

/// Connections that may wait to be accepted. With the usual 128, a burst of clients is reset.
const BACKLOG: u32 = 4096;

/// With no address to `listen` on, it is a worker.
pub(super) async fn serve(
    hosts: Arc<Reloader>,
    listen: Option<String>,
    Drain { drain }: Drain,
) -> Result<Exit> {
    // Each run in flight holds two sockets, and the usual soft limit is 1,024.
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    _ = setrlimit(Resource::Nofile, files);

    let listener = OptionFuture::from(listen.map(async |listen| {
        bind(&listen).await.map_err(|why| {
            usage(format!("cannot listen on {listen}: {why}; choose another with --listen"))
        })
    }));
    let listener = listener.await.transpose()?;
    let address = listener.as_ref().map(TcpListener::local_addr).transpose()?;
    let given = std::env::var("BOTHY_TOKEN")
        .ok()
        .map(|token| token.trim().to_owned())
        .filter(|token| !token.is_empty());
    let token = given.clone().unwrap_or_else(|| format!("{:032x}", rand::random::<u128>()));
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut signalled =
        async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };

    let log = |line: &str| output::note(text::prose(line).replace('\n', "\n  "));
    let store = hosts.host().config().store.to_string();
    let door = listener.map(|listener| (listener, token.as_str()));
    let server = tokio::select! {
        server = Server::start(hosts, door, log) => server,
        () = signalled() => return Ok(Exit::Done),
    };
    match address {
        Some(address) => welcome(address, given.is_none().then_some(&token))?,
        None => output::print(&format!("Working on the store {}", text::exact(&store)))?,
    }

    signalled().await;
    output::note("Draining. A second signal ends at once.");
    server.stop(async { _ = tokio::time::timeout(drain, signalled()).await }).await;
    Ok(Exit::Done)
}

/// `token` is there if it was made just now.
fn welcome(address: SocketAddr, token: Option<&String>) -> Result<()> {
    output::print(&format!("Listening on http://{address}"))?;
    if let Some(token) = token {
        output::print(&format!("Sign in: http://{address}/#token={token}"))?;
    }
    if !address.ip().is_loopback() {
        output::warning(
            "this address is not loopback, and HTTP shows the token to the network; put TLS in front",
        );
    }
    Ok(())
}

async fn bind(address: &str) -> io::Result<TcpListener> {
    let address = lookup_host(address).await?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
