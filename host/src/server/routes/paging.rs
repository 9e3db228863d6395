//! [`PageQuery`]: how every listing is asked for a page.

use serde::Deserialize;
use utoipa::IntoParams;

use crate::server::error::ApiError;
use crate::store::Paging;

const DEFAULT_LIMIT: u32 = 100;
const MAX_LIMIT: u32 = 1000;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct PageQuery {
    /// The `next` of the page before.
    pub cursor: Option<String>,
    /// From 1 to 1,000. The default is 100.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u32>,
}

impl PageQuery {
    pub fn checked(self) -> Result<Paging, ApiError> {
        let paging = Paging { cursor: self.cursor, limit: self.limit.unwrap_or(DEFAULT_LIMIT) };
        if !(1..=MAX_LIMIT).contains(&paging.limit) {
            return Err(ApiError::bad("`limit` is from 1 to 1000"));
        }
        if paging.cursor.is_some() && paging.number().is_none() {
            return Err(ApiError::bad("`cursor` is not the `next` of a page"));
        }
        Ok(paging)
    }

    /// A page of a list that is short by its nature, and the cursor of the next.
    pub fn of<T>(
        self,
        all: impl ExactSizeIterator<Item = T>,
    ) -> Result<(Vec<T>, Option<String>), ApiError> {
        let paging = self.checked()?;
        let (start, limit) =
            (paging.number().unwrap_or(0).unsigned_abs() as usize, paging.limit as usize);
        let next = Some(start.saturating_add(limit)).filter(|&next| next < all.len());
        Ok((all.skip(start).take(limit).collect(), next.map(|next| next.to_string())))
    }
}
