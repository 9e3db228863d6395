//! [`Secrets`]: the values that must not leave the host, and the masking that keeps them in.

use std::fmt;

use aho_corasick::AhoCorasick;

/// What stands in a secret's place.
pub const MASK: &str = "[secret]";

/// Shorter values, such as the placeholder key "test", occur in ordinary text by chance.
const MIN_LEN: usize = 6;

/// Replaces secret values in text. A clone is cheap.
#[derive(Clone, Default)]
pub struct Secrets {
    finder: Option<AhoCorasick>,
}

impl Secrets {
    /// Masks each of `values`, both as it is and as it looks inside a JSON string.
    pub fn new<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        let mut patterns = Vec::new();
        for value in values.into_iter().filter(|value| value.len() >= MIN_LEN) {
            let quoted = serde_json::Value::from(value).to_string();
            patterns.push(quoted[1..quoted.len() - 1].to_owned());
            patterns.push(value.to_owned());
        }
        patterns.dedup();
        let build = || AhoCorasick::new(&patterns).expect("secrets are far below 2 GiB");
        Self { finder: (!patterns.is_empty()).then(build) }
    }

    /// `text` with every secret replaced by `[secret]`.
    pub fn mask(&self, text: String) -> String {
        match self.mask_bytes(text.as_bytes()) {
            Some(masked) => String::from_utf8_lossy(&masked).into_owned(),
            None => text,
        }
    }

    /// `bytes` with every secret replaced, or `None` if they hold none.
    pub fn mask_bytes(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let finder = self.finder.as_ref().filter(|finder| finder.is_match(bytes))?;
        // Overlapping matches, or masking one secret would leave the rest of another readable.
        let mut found: Vec<_> = finder.find_overlapping_iter(bytes).map(|m| m.range()).collect();
        found.sort_by_key(|range| range.start);
        let (mut masked, mut copied) = (Vec::with_capacity(bytes.len()), 0);
        for range in found {
            if range.start >= copied {
                masked.extend(&bytes[copied..range.start]);
                masked.extend(MASK.as_bytes());
            }
            copied = copied.max(range.end);
        }
        masked.extend(&bytes[copied..]);
        Some(masked)
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secrets")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_secrets_are_masked_whole() {
        let secrets = Secrets::new(["abcdef12", "ef123456"]);
        assert_eq!(secrets.mask("<abcdef123456>".into()), "<[secret]>");
    }

    #[test]
    fn a_secret_is_masked_inside_json_too() {
        let secrets = Secrets::new([r#"pa"ss\word"#]);
        assert_eq!(secrets.mask(r#"{"k":"pa\"ss\\word"}"#.into()), r#"{"k":"[secret]"}"#);
    }

    #[test]
    fn a_placeholder_key_leaves_text_alone() {
        assert_eq!(Secrets::new(["test", ""]).mask("a test".into()), "a test");
    }
}
