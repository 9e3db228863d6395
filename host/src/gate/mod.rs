//! The one gate. A call first has to name a granted tool and fit its schema ([`admit`]), and then
//! gets a [`Verdict`] from the rules ([`judge`]). Both are pure functions, as is what a job holds
//! ([`first_holder`]).

mod admission;
mod condition;
mod rights;
mod verdict;

pub use admission::{Admitted, admit, arguments};
pub use rights::{first_holder, shared_computer};
pub use verdict::{Ancestor, Basis, Question, Verdict, judge, unconditional};
