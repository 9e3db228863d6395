//! Ids. A child's and a request's derive from the call that caused them, so a replay finds the
//! same ones again.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
        #[schema(value_type = String)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl $name {
            /// The id as text.
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id! {
    /// A conversation.
    ThreadId
}
id! {
    /// One turn of one Bot on a thread.
    RunId
}
id! {
    /// A request for a yes.
    ApprovalId
}

impl ThreadId {
    /// A new id.
    pub fn fresh() -> Self {
        Self(fresh('t'))
    }

    /// The thread of the child that the call at `position` starts.
    pub fn child(&self, position: u32) -> Self {
        Self(format!("{self}.{position}").into())
    }

    /// For a child's thread, the parent's and the position of the call that started it.
    pub fn parent_call(&self) -> Option<(Self, u32)> {
        let (parent, position) = self.0.rsplit_once('.')?;
        Some((parent.into(), position.parse().ok()?))
    }

    /// For a child's thread, the parent's.
    pub fn parent(&self) -> Option<Self> {
        self.parent_call().map(|(parent, _)| parent)
    }

    /// The threads from its parent's up to the root session's.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    /// The thread of the conversation that it belongs to.
    pub fn root(&self) -> Self {
        self.ancestors().last().unwrap_or_else(|| self.clone())
    }

    /// Whether it is `other` or a descendant of it.
    pub fn is_within(&self, other: &Self) -> bool {
        self == other || self.ancestors().any(|ancestor| ancestor == *other)
    }

    /// The public id of the message at `position`.
    pub fn message(&self, position: u32) -> String {
        format!("m-{self}-{position}")
    }

    /// Whether a person may give a new thread this id. A dot and a number at the end mark a child's.
    pub fn can_be_chosen(&self) -> bool {
        (1..=128).contains(&self.0.len())
            && self.0.starts_with(|c: char| c.is_alphanumeric() || c == '_')
            && self.0.chars().all(|c| c.is_alphanumeric() || "-_:.@".contains(c))
            && self.parent_call().is_none()
    }
}

impl RunId {
    /// A new id.
    pub fn fresh() -> Self {
        Self(fresh('r'))
    }

    /// The child that the call at `position` starts.
    pub fn child(&self, position: u32) -> Self {
        Self(format!("{self}.{position}").into())
    }

    /// Its top run and the positions of the calls from there down, which sort a tree depth first.
    pub fn path(&self) -> (Self, Vec<u32>) {
        (self.top(), self.0.split('.').skip(1).filter_map(|step| step.parse().ok()).collect())
    }

    /// The position of the call that started it.
    pub fn position(&self) -> Option<u32> {
        self.0.rsplit_once('.')?.1.parse().ok()
    }

    /// The top run from which it descends, which may be itself.
    pub fn top(&self) -> Self {
        self.0.split('.').next().unwrap_or_default().into()
    }

    /// The run that started it.
    pub fn parent(&self) -> Option<Self> {
        self.0.rsplit_once('.').map(|(parent, _)| parent.into())
    }

    /// Whether it is `other` or a descendant of it.
    pub fn is_within(&self, other: &Self) -> bool {
        self.0
            .strip_prefix(other.as_str())
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// The request for the call at `position`.
    pub fn approval(&self, position: u32) -> ApprovalId {
        ApprovalId(format!("a{}-{position}", self.0.strip_prefix('r').unwrap_or(&self.0)).into())
    }
}

/// 40 bits of time, so that new rows go to the end of an index, then 50 random bits.
fn fresh(prefix: char) -> Arc<str> {
    const DIGITS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let time = (jiff::Timestamp::now().as_millisecond() >> 3) as u128;
    let bits = (time << 50) | u128::from(rand::random::<u64>() >> 14);
    let digits = (0..18).rev().map(|place| char::from(DIGITS[(bits >> (5 * place)) as usize % 32]));
    std::iter::once(prefix).chain(digits).collect::<String>().into()
}
