//! Reads a reply's server-sent events and hands each to an API's [`Reader`]. [`Str`] is a string
//! in an event, borrowed where it has no escapes.

use std::borrow::Cow;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{FutureExt, Stream, StreamExt, stream};
use reqwest::Response;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use sse_stream::SseStream;
use tokio::time::timeout;

use super::draft::Draft;
use super::failure::Failure;
use super::refusal::Refusal;

/// A token costs up to 600 bytes of events, so this holds the longest replies.
const MAX_STREAM: usize = 128 << 20;

/// The most that is read of a body that is not a stream.
const MAX_ERROR: usize = 64 << 10;

/// How long a server may take over what follows a reply's finish: usage, and the stream's end.
pub const LINGER: Duration = Duration::from_secs(2);

/// Understands one API's events, for one reply.
pub trait Reader: Send {
    /// Adds the event `data` to `draft`.
    fn event(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<Flow, Failure>;

    /// What the provider wants to see again with the finished reply.
    fn echo(&mut self, draft: &mut Draft<'_>) -> Option<Value> {
        draft.take_layout()
    }
}

/// Whether an event was the reply's last.
#[derive(PartialEq)]
pub enum Flow {
    More,
    End,
}

/// Fills `draft` from `response`, up to and including the reply's finish.
pub async fn read(
    mut response: Response,
    reader: &mut dyn Reader,
    draft: &mut Draft<'_>,
) -> Result<(), Failure> {
    // Servers label streams and errors loosely, so the first byte decides.
    let mut start = Bytes::new();
    while start.trim_ascii_start().is_empty() {
        start = response.chunk().await?.ok_or(Failure::Unfinished)?;
    }
    if matches!(start.trim_ascii_start().first(), Some(b'<' | b'{' | b'[')) {
        return Err(Failure::instead_of_stream(text_of(start.into(), response).await));
    }
    let mut events = SseStream::from_bytes_stream(bytes_of(start, response).boxed());
    let ended = loop {
        let next = match draft.finish {
            None => events.next().await,
            Some(_) => match timeout(LINGER, events.next()).await {
                Ok(Some(Ok(event))) => Some(Ok(event)),
                // The reply is whole; at most its usage is lost.
                _ => return Ok(()),
            },
        };
        let event = next.ok_or(Failure::Unfinished)??;
        let data = event.data.as_deref().unwrap_or_default().trim();
        let flow = match data {
            "" => continue,
            "[DONE]" => Ok(Flow::End),
            _ if event.event.as_deref() == Some("error") => Err(Refusal::in_stream(data).into()),
            _ => reader.event(data, draft),
        };
        draft.check_size()?;
        match flow {
            Ok(Flow::More) => {}
            Err(Failure::Garbled(_)) if draft.finish.is_some() => break true,
            // Some servers give no reason to finish, only the mark at the end.
            Ok(Flow::End) => break draft.finish.is_some() || !draft.slots.is_empty(),
            Err(failure) => return Err(failure),
        }
    };
    // A connection is reused only once its body has ended. The caller does not wait for that.
    let mut drain = Box::pin(async move { while let Some(Ok(_)) = events.next().await {} });
    if (&mut drain).now_or_never().is_none() {
        tokio::spawn(timeout(LINGER, drain));
    }
    if ended { Ok(()) } else { Err(Failure::Unfinished) }
}

/// The body within its limit, and a blank line for a server that leaves its last event open.
pub fn bytes_of(start: Bytes, response: Response) -> impl Stream<Item = Result<Bytes, Failure>> {
    let mut size = start.len();
    let rest = response.bytes_stream().map(move |chunk| {
        let chunk = chunk?;
        size += chunk.len();
        if size > MAX_STREAM {
            return Err(Failure::TooLarge(format!("{} MiB of events", MAX_STREAM >> 20)));
        }
        Ok(chunk)
    });
    stream::iter([Ok(start)]).chain(rest).chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]))
}

/// `body` and as much of the rest of `response` as comes promptly, for an error message.
pub async fn text_of(mut body: Vec<u8>, mut response: Response) -> String {
    let gather = async {
        while body.len() < MAX_ERROR
            && let Ok(Some(chunk)) = response.chunk().await
        {
            body.extend_from_slice(&chunk);
        }
    };
    _ = timeout(LINGER, gather).await;
    String::from_utf8_lossy(&body).into_owned()
}

/// Parses an event's data.
pub fn parse<'a, T: Deserialize<'a>>(data: &'a str) -> Result<T, Failure> {
    serde_json::from_str(data).map_err(|_| Failure::Garbled(data.to_owned()))
}

/// A string that may be absent or null. Unlike an `Option<Cow>`, serde borrows it.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct Str<'a>(#[serde(borrow)] Option<Borrowed<'a>>);

#[derive(Deserialize)]
#[serde(transparent)]
struct Borrowed<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Str<'a> {
    /// The string that `raw` is. Any other value, such as arguments sent as an object, gives its
    /// JSON text.
    pub fn of(raw: Option<&'a RawValue>) -> Self {
        let Some(raw) = raw.map(RawValue::get) else { return Self(None) };
        serde_json::from_str(raw).unwrap_or(Self(Some(Borrowed(raw.into()))))
    }
}

impl std::ops::Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        self.0.as_ref().map_or("", |text| &text.0)
    }
}
