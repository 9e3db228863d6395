//! `bothy serve`.

use std::io;
use std::sync::Arc;

use anyhow::Result;
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio::signal::unix::{SignalKind, signal};

use super::args::Serve;
use super::{Exit, output, text, usage};
use crate::runs::Reloader;
use crate::server::Server;

/// Connections that may wait to be accepted. With the usual 128, a burst of clients is reset.
const BACKLOG: u32 = 4096;

pub(super) async fn serve(hosts: Arc<Reloader>, Serve { listen, drain }: Serve) -> Result<Exit> {
    // Each run in flight holds two sockets, and the usual soft limit is 1,024.
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    _ = setrlimit(Resource::Nofile, files);

    let listener = bind(&listen).await;
    let listener = listener.map_err(|why| {
        usage(format!("cannot listen on {listen}: {why}; choose another with --listen"))
    })?;
    let address = listener.local_addr()?;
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
    let server = tokio::select! {
        server = Server::start(hosts, listener, &token, log) => server,
        () = signalled() => return Ok(Exit::Done),
    };
    output::print(&format!("Listening on http://{address}"))?;
    if given.is_none() {
        output::print(&format!("Sign in: http://{address}/#token={token}"))?;
    }
    if !address.ip().is_loopback() {
        output::warning(
            "this address is not loopback, and HTTP shows the token to the network; put TLS in front",
        );
    }

    signalled().await;
    output::note("Draining. A second signal ends at once.");
    server.stop(async { _ = tokio::time::timeout(drain, signalled()).await }).await;
    Ok(Exit::Done)
}

async fn bind(address: &str) -> io::Result<TcpListener> {
    let address = lookup_host(address).await?.next().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
