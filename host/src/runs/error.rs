//! [`Error`] keeps the host from doing something. A `Halt` ends a run that is under way.

use crate::domain::Ending;
use crate::store::StoreError;

pub(super) const DIVERGED: &str =
    "the run cannot be resumed: on replay, the Bot did something other than what is recorded";

/// Why the host could not start, continue or stop a run.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The configuration, or something that it names, does not work.
    #[error("{0}")]
    Setup(String),
    /// The request makes no sense.
    #[error("{0}")]
    Usage(String),
    /// A run that was being driven is left unfinished, and can be resumed.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Why a guest gets no reply to its call.
pub(super) enum Halt {
    End(Ending),
    /// A job has got past the Stop hook, which has recorded its end.
    Closed(Ending),
    /// It waits, and the store says that nobody has it.
    Parked,
    Store(StoreError),
}

impl Halt {
    pub const STOPPED: Self = Self::End(Ending::Stopped);

    pub fn failed(why: impl Into<String>) -> Self {
        Self::End(Ending::Failed(why.into()))
    }

    pub fn diverged() -> Self {
        Self::failed(DIVERGED)
    }
}

impl From<StoreError> for Halt {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}
