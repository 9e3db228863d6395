//! [`Content`]: the text, images and files of an AG-UI message, to and from [`Part`]s.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::domain::{Blob, Part};

/// What a message holds.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum Content {
    Text(String),
    Parts(Vec<ContentPart>),
    /// An activity's object, or something malformed.
    #[schema(value_type = Object)]
    Other(Value),
}

/// One piece of [`Content`].
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ContentPart {
    /// `text`, `image`, `audio`, `video` or `document`.
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    /// A document's `filename`.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub metadata: Value,
}

/// Where a part's bytes are.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// `data`, `url` or `file`.
    #[serde(rename = "type")]
    pub kind: String,
    pub value: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<&[Part]> for Content {
    fn from(parts: &[Part]) -> Self {
        match parts {
            [] => "".into(),
            [Part::Text { text }] => text.as_str().into(),
            _ => Self::Parts(parts.iter().map(Into::into).collect()),
        }
    }
}

impl From<&Part> for ContentPart {
    fn from(part: &Part) -> Self {
        let inline = |kind: &str, media_type: &String, data: &Blob, metadata| {
            let source = Source {
                kind: "data".into(),
                value: data.base64().into(),
                mime_type: Some(media_type.clone()),
            };
            Self { kind: kind.into(), text: None, source: Some(source), metadata }
        };
        match part {
            Part::Text { text } => {
                Self { kind: "text".into(), text: Some(text.clone()), ..Self::default() }
            }
            Part::Image { media_type, data } => inline("image", media_type, data, Value::Null),
            Part::File { name, media_type, data } => {
                inline("document", media_type, data, json!({"filename": name}))
            }
        }
    }
}

impl Content {
    /// Its text, if that is all it is.
    pub fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// The host's parts, or what is malformed.
    pub fn into_parts(self) -> Result<Vec<Part>, String> {
        match self {
            Self::Text(text) => Ok(vec![Part::Text { text }]),
            Self::Parts(parts) => parts.into_iter().map(ContentPart::into_part).collect(),
            Self::Other(_) => Err("`content` is neither a string nor a list of parts".into()),
        }
    }
}

impl ContentPart {
    /// The host fetches no address for a client, so such a part becomes a note that the model can read.
    fn into_part(self) -> Result<Part, String> {
        let Self { kind, text, source, metadata } = self;
        let Source { kind: from, value, mime_type } = match (text, source) {
            (Some(text), _) if kind == "text" => return Ok(Part::Text { text }),
            (_, Some(source)) => source,
            _ if ["text", "image", "audio", "video", "document"].contains(&&*kind) => {
                return Err(format!("a `{kind}` part lacks its `text` or `source`"));
            }
            _ => {
                return Ok(Part::text(format!(
                    "[a part of type {kind:.40}, which cannot be read]"
                )));
            }
        };
        let (media_type, base64) = match (
            &*from,
            value.strip_prefix("data:").and_then(|url| url.split_once(";base64,")),
        ) {
            (_, Some((media_type, base64))) => (media_type.to_owned(), base64.to_owned()),
            ("data", None) => (mime_type.ok_or("a `data` source lacks its `mimeType`")?, value),
            _ => {
                return Ok(Part::text(format!(
                    "[{kind:.40} at {value:.2000}, which was not fetched]"
                )));
            }
        };
        let data = Blob::from_base64(base64)
            .map_err(|error| format!("a part's data is not base64: {error}"))?;
        Ok(if kind == "image" {
            Part::Image { media_type, data }
        } else {
            Part::File {
                name: metadata["filename"].as_str().unwrap_or(&kind).into(),
                media_type,
                data,
            }
        })
    }
}
