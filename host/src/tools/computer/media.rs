//! What bytes are to a model: an image or a PDF ([`media_part`]), or text ([`text_of`]).

use super::place::Problem;
use crate::domain::{Blob, Part, Secrets};

/// The largest image or PDF. It is stored with the thread and sent again at every model step.
pub const MAX_MEDIA: usize = 10 << 20;

/// The kinds that model providers accept.
const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const PDF: &str = "application/pdf";

/// `bytes` as an image or a file called `name`, or `None` if they are neither an image nor a PDF.
pub fn media_part(name: &str, bytes: &[u8], secrets: &Secrets) -> Result<Option<Part>, Problem> {
    let media_type = match infer::get(bytes).map(|kind| kind.mime_type()) {
        // A text can start with "GIF" too.
        Some(image) if IMAGES.contains(&image) && bytes.contains(&0) => image.to_owned(),
        Some(PDF) if bytes.starts_with(b"%PDF-") => PDF.to_owned(),
        _ => return Ok(None),
    };
    if bytes.len() > MAX_MEDIA {
        return Err(Problem::Other(format!("is {media_type} of over {} MiB", MAX_MEDIA >> 20)));
    }
    // Or a Bot could put a PDF's first bytes before a secret, and get it back as base64.
    if secrets.mask_bytes(bytes).is_some() {
        return Err(Problem::Other(format!("is {media_type} that holds a secret")));
    }
    let data = Blob::new(bytes);
    Ok(Some(match media_type.as_str() {
        PDF => Part::File { name: name.to_owned(), media_type, data },
        _ => Part::Image { media_type, data },
    }))
}

/// `bytes` as text, with any byte order mark.
pub fn text_of(bytes: Vec<u8>) -> Result<String, Problem> {
    if bytes.contains(&0) {
        return Err(Problem::Other("is binary or UTF-16, not UTF-8 text".into()));
    }
    String::from_utf8(bytes).map_err(|_| Problem::Other("is not UTF-8 text".into()))
}

pub fn without_bom(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}
