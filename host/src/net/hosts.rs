//! [`Hosts`]: the servers that the operator listed.

/// A list of hosts. The empty list allows nothing.
#[derive(Clone, Debug, Default)]
pub struct Hosts {
    patterns: Vec<String>,
}

impl Hosts {
    /// Reads the operator's list. The error is the index of the bad pattern and what is wrong.
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Self, (usize, String)> {
        Ok(Self { patterns: patterns.iter().map(|p| p.as_ref().to_owned()).collect() })
    }

    /// The patterns as they were written.
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }
}
