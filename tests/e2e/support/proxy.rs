//! [`Proxy`]: stands between Bothy and a cluster on loopback, as a slow or unreliable network would.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::cluster::Cluster;

pub struct Proxy {
    port: u16,
}

impl Proxy {
    /// The server's answers arrive `delay` late. One that `cuts` picks is lost with its connection.
    pub fn start(
        cluster: &Cluster,
        delay: Duration,
        cuts: impl Fn(&[u8]) -> bool + Send + Sync + 'static,
    ) -> Self {
        let (listener, server, cuts) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), cluster.port, Arc::new(cuts));
        let port = listener.local_addr().unwrap().port();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, cuts) =
                    (TcpStream::connect(("127.0.0.1", server)).unwrap(), cuts.clone());
                carry(&client, &server, Duration::ZERO, |_| false);
                carry(&server, &client, delay, move |bytes| cuts(bytes));
            }
        });
        Self { port }
    }

    /// The URL by way of this of a `store` in `cluster`.
    pub fn instead(&self, cluster: &Cluster, store: &str) -> String {
        store.replace(&format!(":{}/", cluster.port), &format!(":{}/", self.port))
    }
}

fn carry(
    from: &TcpStream,
    to: &TcpStream,
    delay: Duration,
    cuts: impl Fn(&[u8]) -> bool + Send + 'static,
) {
    let [mut from, mut to] = [from, to].map(|stream| stream.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    let (send, in_flight) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(size @ 1..) = from.read(&mut buffer)
            && !cuts(&buffer[..size])
        {
            _ = send.send((Instant::now() + delay, buffer[..size].to_vec()));
        }
    });
    thread::spawn(move || {
        for (due, bytes) in in_flight {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            _ = to.write_all(&bytes);
        }
        _ = to.shutdown(Shutdown::Both);
    });
}
