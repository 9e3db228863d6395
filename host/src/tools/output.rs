//! What is done to a tool's result before anyone sees it: secrets are masked, then it is cut.

use crate::domain::{Blob, MAX_RESULT, Part, Secrets};

/// The most bytes of images and files in a result. Providers refuse much more.
const MAX_BINARY: usize = 20 << 20;
const MAX_PARTS: usize = 1000;
/// Room for the note.
const NOTE: usize = 200;

/// `parts` without secrets and within the limits. Masking comes first, since a cut could leave half
/// a secret that no longer matches.
pub fn tidy(parts: Vec<Part>, secrets: &Secrets) -> Vec<Part> {
    let parts: Vec<Part> = parts.into_iter().map(|part| mask(part, secrets)).collect();
    let text_size = |part: &Part| if let Part::Text { text } = part { text.len() } else { 0 };
    let total: usize = parts.iter().map(text_size).sum();
    let mut text_left = if total > MAX_RESULT { MAX_RESULT - NOTE } else { MAX_RESULT };
    let (mut binary_left, mut left_out) = (MAX_BINARY, parts.len().saturating_sub(MAX_PARTS));
    let mut kept = Vec::new();
    for mut part in parts.into_iter().take(MAX_PARTS) {
        match &mut part {
            Part::Text { text } => {
                let room = text_left;
                text_left = room.saturating_sub(text.len());
                text.truncate(text.floor_char_boundary(room));
                if text.is_empty() && total > MAX_RESULT {
                    continue;
                }
            }
            Part::Image { data, .. } | Part::File { data, .. } => {
                let Some(left) = binary_left.checked_sub(data.size()) else {
                    left_out += 1;
                    continue;
                };
                binary_left = left;
            }
        }
        kept.push(part);
    }
    if total > MAX_RESULT {
        kept.push(Part::text(format!(
            "[cut: the result has {total} bytes and the limit is 100 KB]"
        )));
    }
    if left_out > 0 {
        kept.push(Part::text(format!("[left out: {left_out} parts, past 20 MiB or 1,000 parts]")));
    }
    kept
}

/// `part` with every secret in it replaced.
pub fn mask(part: Part, secrets: &Secrets) -> Part {
    let blob =
        |data: Blob| secrets.mask_bytes(&data.bytes()).map_or(data, |masked| Blob::new(&masked));
    match part {
        Part::Text { text } => Part::text(secrets.mask(text)),
        Part::Image { media_type, data } => {
            Part::Image { media_type: secrets.mask(media_type), data: blob(data) }
        }
        Part::File { name, media_type, data } => Part::File {
            name: secrets.mask(name),
            media_type: secrets.mask(media_type),
            data: blob(data),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::text_of;

    #[test]
    fn a_secret_that_lies_across_the_cut_leaves_nothing() {
        let text =
            format!("{}hunter2hunter2{}", "x".repeat(MAX_RESULT - NOTE - 9), "y".repeat(999));
        let parts = tidy(vec![Part::text(text)], &Secrets::new(["hunter2hunter2"]));
        assert!(!text_of(&parts).contains("hunter"));
        assert!(text_of(&parts).ends_with("the limit is 100 KB]"));
        assert!(text_of(&parts).len() <= MAX_RESULT);
    }

    #[test]
    fn a_result_at_the_limit_is_whole() {
        let parts = vec![Part::text("é".repeat(MAX_RESULT / 2))];
        assert_eq!(tidy(parts.clone(), &Secrets::default()), parts);
    }
}
