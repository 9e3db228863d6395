//! The life of a connection: refused, kept open, reused and dropped.

use std::sync::{Mutex, mpsc};

use bothy::config::Api;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use super::rig::*;

const CHUNKED: &str = "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n";

/// Reads one request, or returns false at the end of the connection. The shared server closes
/// after each reply, so it cannot show reuse.
async fn read_request(stream: &mut BufReader<TcpStream>) -> bool {
    let (mut line, mut length) = (String::new(), 0);
    while line != "\r\n" {
        line.clear();
        if stream.read_line(&mut line).await.unwrap_or(0) == 0 {
            return false;
        }
        length =
            line.strip_prefix("content-length: ").map_or(length, |n| n.trim().parse().unwrap());
    }
    stream.read_exact(&mut vec![0; length]).await.is_ok()
}

async fn listen(api: Api) -> (TcpListener, bothy::models::Model) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let model = model(&config(api, &format!("http://{}", listener.local_addr().unwrap())));
    (listener, model)
}

#[tokio::test]
async fn a_dead_server_is_reported_after_two_short_waits() {
    // Bound but not listening, so that no other test can take the port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/v1", socket.local_addr().unwrap());
    let mut config = config(Api::OpenaiChat, &url);
    config.retries = 9;
    let outcome = Ask::default().to(&model(&config)).await;
    outcome.fails_with(&["`main`", &url, "Connection refused", "server is running"]);
    assert_eq!(outcome.retries.len(), 2);
}

#[tokio::test]
async fn a_server_that_keeps_the_stream_open_does_not_hold_up_the_reply() {
    let without_done = (Api::OpenaiChat, says(Api::OpenaiChat, "ok").replace(DONE, ""));
    for (api, stream) in APIS.map(|api| (api, says(api, "ok"))).into_iter().chain([without_done]) {
        let (_hold, held) = mpsc::channel::<()>();
        let held = Mutex::new(held);
        let rig = Rig::new(api, move |_, reply| {
            reply.sse(&stream);
            _ = held.lock().unwrap().recv();
        });
        assert_eq!(rig.hello().await.done().message.text(), "ok");
    }
}

#[tokio::test]
async fn a_connection_is_reused_even_if_its_body_ends_after_the_reply() {
    const REQUESTS: usize = 20;
    for api in APIS {
        let (listener, model) = listen(api).await;
        let (accepted, connections) = mpsc::channel();
        let (replied, replies) = tokio::sync::watch::channel(());
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                accepted.send(()).unwrap();
                stream.set_nodelay(true).unwrap();
                let (mut stream, mut replies) = (BufReader::new(stream), replies.clone());
                tokio::spawn(async move {
                    while read_request(&mut stream).await {
                        replies.mark_unchanged();
                        let body = says(api, "ok");
                        let start = format!("{CHUNKED}{:x}\r\n{body}\r\n", body.len());
                        _ = stream.write_all(start.as_bytes()).await;
                        _ = replies.changed().await;
                        _ = stream.write_all(b"0\r\n\r\n").await;
                    }
                });
            }
        });
        for _ in 0..REQUESTS {
            Ask::default().to(&model).await.done();
            replied.send_replace(());
        }
        // A request can start while the one before it still drains, so a few are needed.
        assert!(connections.try_iter().count() < REQUESTS / 2);
    }
}

#[tokio::test]
async fn dropping_the_future_closes_the_connection() {
    let (listener, model) = listen(Api::OpenaiChat).await;
    let asking = tokio::spawn(async move { Ask::default().to(&model).await.done() });
    let mut stream = BufReader::new(listener.accept().await.unwrap().0);
    assert!(read_request(&mut stream).await);
    stream.write_all(CHUNKED.as_bytes()).await.unwrap();
    asking.abort();
    assert!(!read_request(&mut stream).await);
}
