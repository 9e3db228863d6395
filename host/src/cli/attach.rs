//! Makes the person's message from a prompt and attached files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::usage;
use crate::domain::{Blob, Part};

/// Providers refuse much more in one request.
const MAX_MESSAGE: usize = 20 << 20;
/// The formats that every provider takes as an image.
const IMAGES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// The prompt itself, or standard input for `-`.
pub(super) fn prompt(prompt: String) -> Result<String> {
    if prompt != "-" {
        return Ok(prompt);
    }
    let bytes =
        read_capped(io::stdin()).map_err(|why| usage(format!("cannot read the prompt: {why}")))?;
    let text = String::from_utf8(bytes).map_err(|_| usage("the prompt is not UTF-8 text"))?;
    Ok(text.trim_start_matches('\u{feff}').trim_end().into())
}

pub(super) fn message(prompt: &str, files: &[PathBuf]) -> Result<Vec<Part>> {
    let mut parts = files_as_parts(files)?;
    if !prompt.trim().is_empty() {
        parts.insert(0, Part::text(prompt));
    }
    if parts.is_empty() { Err(usage("the prompt is empty")) } else { Ok(parts) }
}

pub(super) fn files_as_parts(files: &[PathBuf]) -> Result<Vec<Part>> {
    let mut room = MAX_MESSAGE;
    let mut attach = |file: &Path| {
        let bytes = File::open(file).and_then(read_capped)?;
        room = room.checked_sub(bytes.len()).ok_or_else(too_large)?;
        part(file, &bytes)
    };
    let explained = |file: &PathBuf| {
        attach(file).map_err(|why| usage(format!("cannot attach {}: {why}", file.display())))
    };
    files.iter().map(explained).collect()
}

fn part(file: &Path, bytes: &[u8]) -> io::Result<Part> {
    let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let (media_type, bytes) = match (infer::get(bytes).map(|kind| kind.mime_type()), text) {
        (Some(image), None) if IMAGES.contains(&image) => {
            return Ok(Part::Image { media_type: image.into(), data: Blob::new(bytes) });
        }
        (Some(pdf @ "application/pdf"), _) => (pdf, bytes),
        (_, Some(text)) => ("text/plain", text.trim_start_matches('\u{feff}').as_bytes()),
        (kind, None) => {
            let found = kind.map(|kind| format!("is {kind},")).unwrap_or("is".into());
            return Err(io::Error::other(format!(
                "it {found} not UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image"
            )));
        }
    };
    Ok(Part::File { name, media_type: media_type.into(), data: Blob::new(bytes) })
}

fn read_capped(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_MESSAGE as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_MESSAGE { Err(too_large()) } else { Ok(bytes) }
}

fn too_large() -> io::Error {
    io::Error::other("a message holds 20 MiB at most")
}
