//! [`Wire`]: events as the bytes of an SSE body that are yet to be sent.

use bytes::Bytes;

use crate::agui::Event;
use crate::domain::RunId;

#[derive(Default)]
pub(super) struct Wire {
    bytes: Vec<u8>,
    /// How many of them have been taken.
    taken: usize,
}

impl Wire {
    pub fn len(&self) -> usize {
        self.bytes.len() - self.taken
    }

    /// Writes `event`, as a subagent's if there is one. Lines end in LF alone, as AG-UI demands.
    pub fn write(&mut self, subagent: Option<&RunId>, event: Event) {
        self.bytes.extend_from_slice(b"data: ");
        self.json(&event);
        if let Some(run) = subagent {
            self.bytes.pop();
            self.bytes.extend_from_slice(br#","subagentRunId":"#);
            self.json(run);
            self.bytes.push(b'}');
        }
        self.bytes.extend_from_slice(b"\n\n");
    }

    pub fn comment(&mut self) {
        self.bytes.extend_from_slice(b":\n\n");
    }

    /// Adds what `later` holds.
    pub fn append(&mut self, later: Self) {
        self.bytes.extend_from_slice(&later.bytes[later.taken..]);
    }

    /// Takes up to `most` bytes from the front.
    pub fn take(&mut self, most: usize) -> Bytes {
        if self.taken == 0 && self.len() <= most {
            return std::mem::take(&mut self.bytes).into();
        }
        let chunk = Bytes::copy_from_slice(&self.bytes[self.taken..][..most.min(self.len())]);
        self.taken += chunk.len();
        if self.taken > self.len() {
            self.bytes = self.bytes.split_off(std::mem::take(&mut self.taken));
        }
        chunk
    }

    /// Drops all but the rest of the first event, of which the client may have the start.
    pub fn discard(&mut self) {
        let rest = &self.bytes[self.taken..];
        let first = rest.iter().position(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        *self = Self { bytes: [&rest[..first], b"\n"].concat(), taken: 0 };
    }

    fn json(&mut self, value: &impl serde::Serialize) {
        serde_json::to_writer(&mut self.bytes, value).expect("events have string keys");
    }
}
