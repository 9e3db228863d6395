//! Makes any history acceptable to a provider, since one refused message would end its thread for
//! good. A part becomes [`Content`]; ids, names and arguments are made to fit.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Map, Value, json};

use crate::domain::{Blob, Digest, Part};

/// Stands for a message or result with nothing in it, which providers refuse.
pub const EMPTY: &str = "(empty)";

/// Ends a history whose last word is the model's, for providers that want the user's.
pub const CONTINUE: &str = "Continue.";

/// The largest image that OpenAI takes, as base64.
pub const OPENAI_IMAGE_LIMIT: usize = 20 << 20;

const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const PDF: &str = "application/pdf";

/// A part in one of the forms that all three APIs take.
pub enum Content<'a> {
    Text(Cow<'a, str>),
    Image { media_type: &'a str, base64: &'a str },
    Pdf { name: &'a str, base64: &'a str },
}

/// The content of `parts`: at least one, and no blank text. `image_limit` counts base64.
pub fn contents(parts: &[Part], image_limit: usize) -> Vec<Content<'_>> {
    let mut contents: Vec<_> = parts.iter().map(|part| content(part, image_limit)).collect();
    contents.retain(|content| !matches!(content, Content::Text(text) if text.trim().is_empty()));
    if contents.is_empty() {
        contents.push(Content::Text(EMPTY.into()));
    }
    contents
}

fn content(part: &Part, image_limit: usize) -> Content<'_> {
    let (name, declared, data) = match part {
        Part::Text { text } => return Content::Text(text.into()),
        Part::Image { media_type, data } => ("image", media_type, data),
        Part::File { name, media_type, data } => (name.as_str(), media_type, data),
    };
    let note = |why| Content::Text(format!("{} is not shown: {why}", part.as_text()).into());
    let (media_type, base64) = (sniff(data).unwrap_or(declared), data.base64());
    if base64.is_empty() {
        note("it is empty")
    } else if media_type == PDF {
        Content::Pdf { name, base64 }
    } else if IMAGE_TYPES.contains(&media_type) {
        let fits = base64.len() <= image_limit;
        if fits { Content::Image { media_type, base64 } } else { note("it is too large") }
    } else {
        match String::from_utf8(data.bytes()) {
            Ok(text) if !text.contains('\0') => {
                Content::Text(format!("{}\n{text}", part.as_text()).into())
            }
            _ => note("the model cannot read this type"),
        }
    }
}

/// The type that the first bytes show. Anthropic refuses an image that is declared as another.
fn sniff(data: &Blob) -> Option<&'static str> {
    let start = BASE64_STANDARD.decode(data.base64().get(..24)?).ok()?;
    let found = infer::get(&start)?.mime_type();
    (found == PDF || IMAGE_TYPES.contains(&found)).then_some(found)
}

/// The texts among `contents`, a line or more each.
pub fn text_in(contents: &[Content<'_>]) -> String {
    let texts = contents.iter().filter_map(|content| match content {
        Content::Text(text) => Some(&**text),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}

impl Content<'_> {
    /// Whether a plain string can carry it.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text(_))
    }
}

/// The form in which the OpenAI APIs take bytes.
pub fn data_url(media_type: &str, base64: &str) -> String {
    format!("data:{media_type};base64,{base64}")
}

/// Whether every provider takes `c` in a name or an id.
pub fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// `name` within `[a-zA-Z0-9_-]{1,64}`. A model can make up any name.
pub fn tool_name(name: &str) -> String {
    let plain = name.chars().take(64).map(|c| if is_plain(c) { c } else { '_' });
    if name.is_empty() { "_".into() } else { plain.collect() }
}

/// `id` if it `fits` the provider, or else nine letters and digits that follow from it. That is
/// the only form that Mistral takes, and all others take it too.
pub fn call_id(id: &str, fits: bool) -> Cow<'_, str> {
    const ALPHABET: &[u8; 62] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    if fits && !id.is_empty() {
        return id.into();
    }
    let letter = |byte: &u8| char::from(ALPHABET[usize::from(*byte) % ALPHABET.len()]);
    Digest::of(id).0[..9].iter().map(letter).collect()
}

/// `args` as an object. Anything else is wrapped in one, so the model still sees its mistake.
pub fn args_object(args: &str) -> Value {
    serde_json::from_str(args).map_or_else(|_| wrapped(args), Value::Object)
}

/// The same as text. Valid arguments stay as written, which keeps the provider's cache valid.
pub fn args_text(args: &str) -> Cow<'_, str> {
    match serde_json::from_str::<Map<String, Value>>(args) {
        Ok(_) => args.into(),
        Err(_) => wrapped(args).to_string().into(),
    }
}

fn wrapped(args: &str) -> Value {
    if args.trim().is_empty() { json!({}) } else { json!({ "invalid_arguments": args }) }
}
