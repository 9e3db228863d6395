//! Asks a remote agent. It may act by itself, so each request is a write: its intent is on disk
//! first, and one that was cut off is never sent again.

use super::completion::{Asked, Fault};
use super::error::Halt;
use super::session::Session;
use super::{context, modelling};
use crate::domain::{Digest, Message, Outcome, Status, text_of};
use crate::models::{Completion, Delta, Remote, RemoteError, RemoteReply, RemoteRequest};
use crate::sandbox::Options;
use crate::store::{Intent, Write};

impl Session {
    pub(super) async fn ask_remote(
        &mut self,
        remote: &Remote,
        instructions: &str,
        wrap_up: bool,
        options: &Options,
    ) -> Result<(Asked, Option<Message>), Halt> {
        let (run, position) = (&*self.run, self.thread.end());
        let failed = |status, why| {
            Ok((
                Asked { write: Some((position, status)), ..Asked::failed(Fault::Failed(why)) },
                None,
            ))
        };
        let lost = |cause: &str| {
            failed(Status::Unknown, text_of(&Outcome::unknown(cause).parts).into_owned())
        };
        if run.ledger().was_cut_off(run.id(), position) {
            return lost("the process died during a request to the remote agent");
        }
        let run_id = format!("{}-{position}", run.id());
        let (tool, call) = ("a request to the remote agent".into(), Digest::of(&run_id));
        let intent = Write { run: run.id().clone(), position, tool, call, status: Status::Unknown };
        if !matches!(run.tree.pen.begin_write(intent, None, false).await?, Intent::Recorded) {
            return Err(Halt::STOPPED);
        }

        run.tree.pen.confirm().await?;
        let surface = run.surface.lock().clone();
        let request = RemoteRequest {
            thread: &run.record.new.thread,
            run_id,
            opens_turn: position == self.thread.input_range().end,
            instructions,
            messages: &context::messages(&self.thread, None),
            tools: if wrap_up {
                Vec::new()
            } else {
                modelling::offered(run, &self.guest.own_tools, &options.tools)
            },
            context: surface.context,
            state: surface.state,
        };
        let mut on_delta = |delta: Delta| modelling::relay(run, delta);
        match run
            .cancel
            .run_until_cancelled(remote.ask(request, &mut on_delta))
            .await
            .ok_or(Halt::STOPPED)?
        {
            Ok(RemoteReply { completion: Completion { message, usage, finish }, state }) => {
                state.into_iter().try_for_each(|state| run.share_state(state))?;
                let write = Some((position, Status::Ok));
                Ok((
                    Asked { reply: Some((finish, usage)), write, ..Asked::default() },
                    Some(message),
                ))
            }
            Err(RemoteError::Failed(why)) => failed(Status::Error, why),
            Err(RemoteError::Lost(why)) => lost(why.trim_end_matches('.')),
        }
    }
}
