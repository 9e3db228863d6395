//! A loopback HTTP server whose handler is a plain closure. Each connection has a thread, so a
//! handler may block, and it writes the raw bytes, so it may misbehave.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// By lower-case name.
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).expect("a JSON body")
    }
}

/// The way back to the client. The body ends when the handler returns.
pub struct Reply(TcpStream);

impl Reply {
    pub fn head(&mut self, status: u16, headers: &[(&str, &str)]) -> &mut Self {
        let headers: String = headers.iter().map(|(k, v)| format!("{k}: {v}\r\n")).collect();
        self.write(format!("HTTP/1.1 {status} Status\r\nconnection: close\r\n{headers}\r\n"))
    }

    /// A client that has gone is no error: tests stop and kill them.
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        _ = self.0.write_all(bytes.as_ref());
        self
    }

    pub fn json(&mut self, status: u16, body: &Value) {
        self.head(status, &[("content-type", "application/json")]).write(body.to_string());
    }

    pub fn sse(&mut self, body: impl AsRef<[u8]>) {
        self.head(200, &[("content-type", "text/event-stream")]).write(body);
    }
}

pub struct Server {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
    closed: Arc<AtomicBool>,
}

impl Server {
    pub fn start(handler: impl Fn(&Request, &mut Reply) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let server = Self { address, requests: Arc::default(), closed: Arc::default() };
        let (requests, closed) = (server.requests.clone(), server.closed.clone());
        let handler = Arc::new(handler);
        thread::spawn(move || {
            let open = |_: &TcpStream| !closed.load(Ordering::SeqCst);
            for stream in listener.incoming().flatten().take_while(open) {
                let (handler, requests) = (handler.clone(), requests.clone());
                thread::spawn(move || {
                    _ = stream.set_nodelay(true);
                    if let Some(request) = read_request(&stream) {
                        requests.lock().unwrap().push(request.clone());
                        handler(&request, &mut Reply(stream));
                    }
                });
            }
        });
        server
    }

    /// `127.0.0.1:PORT`.
    pub fn host(&self) -> String {
        self.address.to_string()
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        _ = TcpStream::connect(self.address);
    }
}

fn read_request(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        reader.read_until(b'\n', &mut head).ok().filter(|&read| read > 0)?;
    }
    let mut slots = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut slots);
    parsed.parse(&head).ok()?;
    let pair =
        |h: &httparse::Header| (h.name.to_lowercase(), String::from_utf8_lossy(h.value).into());
    let headers: HashMap<String, String> = parsed.headers.iter().map(pair).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |n| n.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    Some(Request { method: parsed.method?.into(), path: parsed.path?.into(), headers, body })
}
