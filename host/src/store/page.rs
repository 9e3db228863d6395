//! Listing a piece at a time: [`Paging`] asks for a [`Page`]. A cursor is a key and not an offset,
//! so a page costs the same wherever it is.

/// Which page of a listing.
#[derive(Clone, Debug)]
pub struct Paging {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    pub limit: u32,
}

/// Part of a listing.
#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The cursor of the next page, if there is one.
    pub next: Option<String>,
}

impl Paging {
    /// The number that the cursor starts with.
    pub fn number(&self) -> Option<i64> {
        self.cursor.as_ref()?.split('~').next()?.parse().ok()
    }

    /// For a listing from the largest key down.
    pub(super) fn before(&self) -> i64 {
        self.number().unwrap_or(i64::MAX)
    }

    /// One row more than a page, to learn whether there is a next one.
    pub(super) fn probe(&self) -> u32 {
        self.limit + 1
    }

    pub(super) fn cut<T>(&self, mut rows: Vec<(impl ToString, T)>) -> Page<T> {
        let more = rows.len() > self.limit as usize;
        rows.truncate(self.limit as usize);
        let next = rows.last().filter(|_| more).map(|(key, _)| key.to_string());
        Page { items: rows.into_iter().map(|(_, item)| item).collect(), next }
    }
}
