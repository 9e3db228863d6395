//! Stand-ins for messages whose images or files a model refuses. Without them, one picture would end
//! a thread for good on a model that reads only text.

use std::borrow::Cow;
use std::sync::Arc;

use super::failure::Failure;
use super::refusal::{Cause, Refusal};
use crate::domain::{Entry, Message, Part};

/// Whether leaving out the images and files might cure `failure`.
pub fn may_be_the_cause(failure: &Failure) -> bool {
    match failure {
        Failure::Refused(Refusal { cause: Cause::Other, .. }) => true,
        // llama.cpp says it with a 500, and OpenRouter with a 404.
        Failure::Refused(Refusal { cause, message, .. }) => {
            *cause != Cause::ContextTooLong && message.contains("image")
        }
        _ => false,
    }
}

/// `messages`, with the stand-ins that earlier requests settled on.
pub fn as_accepted(messages: &[Arc<Entry>]) -> Cow<'_, [Arc<Entry>]> {
    if messages.iter().all(|entry| entry.stand_in.get().is_none()) {
        return messages.into();
    }
    messages.iter().map(|entry| entry.stand_in.get().unwrap_or(entry).clone()).collect()
}

/// Replaces the media before the model's last reply, or if there are none, those after it: the
/// newest may be fine. Returns false if there was nothing to replace.
pub fn leave_out(messages: &mut Cow<[Arc<Entry>]>) -> bool {
    let replied = messages
        .iter()
        .rposition(|entry| matches!(entry.message, Message::Assistant { .. }))
        .unwrap_or(0);
    let Some(first) = messages.iter().position(|entry| entry.message.parts().iter().any(is_media))
    else {
        return false;
    };
    let end = if first < replied { replied } else { messages.len() };
    for entry in messages.to_mut()[first..end]
        .iter_mut()
        .filter(|entry| entry.message.parts().iter().any(is_media))
    {
        let mut message = entry.message.clone();
        if let Message::User { parts } | Message::Tool { parts, .. } = &mut message {
            for part in parts.iter_mut().filter(|part| is_media(part)) {
                *part = Part::text(format!(
                    "{} was left out, because the model's server refused it.",
                    part.as_text()
                ));
            }
        }
        *entry = Arc::new(Entry::new(entry.author, message));
    }
    true
}

/// Notes that the model took `accepted` in place of `messages`.
pub fn remember(messages: &[Arc<Entry>], accepted: &[Arc<Entry>]) {
    for (entry, accepted) in
        messages.iter().zip(accepted).filter(|(entry, accepted)| !Arc::ptr_eq(entry, accepted))
    {
        entry.stand_in.get_or_init(|| accepted.clone());
    }
}

fn is_media(part: &Part) -> bool {
    match part {
        Part::Text { .. } => false,
        Part::Image { .. } => true,
        Part::File { media_type, .. } => media_type == "application/pdf",
    }
}
