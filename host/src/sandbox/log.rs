//! [`Log`]: where a guest's standard output and error go. It keeps the end, where a panic is.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

const KEPT: usize = 64 << 10;
/// How much of the log goes into an error.
const QUOTED: usize = 2000;

#[derive(Clone, Default)]
pub(super) struct Log(Arc<Mutex<VecDeque<u8>>>);

impl Log {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.0.lock().make_contiguous()).into_owned()
    }

    /// A Rust guest's panic message, if it printed one.
    pub fn panic(&self) -> Option<String> {
        let text = self.text();
        let panic = &text[text.rfind("panicked at ")?..];
        let panic = panic.split("\nnote: run with `RUST_BACKTRACE").next()?.trim_end();
        Some(panic[..panic.floor_char_boundary(QUOTED)].replacen(":\n", ": ", 1))
    }

    /// The last things printed, which in other languages hold the exception.
    pub fn tail(&self) -> String {
        let text = self.text();
        text[text.ceil_char_boundary(text.len().saturating_sub(QUOTED))..].trim().into()
    }
}

impl IsTerminal for Log {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Log {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 would use this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Log {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut kept = self.0.lock();
        kept.extend(&bytes[bytes.len().saturating_sub(KEPT)..]);
        let excess = kept.len().saturating_sub(KEPT);
        kept.drain(..excess);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(KEPT)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Log {
    async fn ready(&mut self) {}
}
