//! The Bot's model: [`complete`] continues the thread, and [`ask`] is a question on the side.

use crate::Parts;
pub use crate::raw::model::{
    Finish, ModelError, Options, Reply, Usage, complete, complete_quietly,
};
pub use crate::raw::types::Draft;

/// Asks one question that the person does not see and the thread does not keep.
pub fn ask(question: impl Into<Parts>, options: &Options) -> Result<Reply, ModelError> {
    complete_quietly(&[Draft::User(question.into().0)], options)
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Options {
    fn default() -> Self {
        Self {
            instructions: None,
            orchestrate: false,
            tools: None,
            schema: None,
            max_output_tokens: None,
        }
    }
}
