//! The one gate. A call first has to name a granted tool and fit its schema ([`admit`]), and then
//! gets a [`Verdict`] from the rules ([`judge`]). Both are pure functions.

mod admission;
mod condition;
mod verdict;

pub use admission::{Admitted, admit, arguments};
pub use verdict::{Ancestor, Basis, Question, Verdict, judge, unconditional};
