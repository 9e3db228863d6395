//! The Stop hook. A job that has answered ends only when it has no unread mail and no running jobs.
//! Until then each answer is kept, and its guest is started again on the next mail.

use super::error::Halt;
use super::session::Session;
use crate::domain::{Answer, Ending, Final, MAX_RESULT, within_limit};
use crate::store::{Closing, Hooked};

/// Room for the note that an answer was cut.
const CUT_NOTE: usize = 100;

/// What the hook remembers between a job's answers.
#[derive(Default)]
pub(super) struct Hook {
    /// For views: the one answer so far, or all of them as one text.
    said: Option<Answer>,
    /// It has been advised to cancel its jobs, which is done once.
    told: bool,
}

impl Hook {
    fn hear(&mut self, answer: &Answer) {
        self.said = Some(match self.said.take() {
            None => answer.clone(),
            Some(Answer::Text(long)) if long.len() > MAX_RESULT => Answer::Text(long),
            Some(before) => Answer::Text(format!("{before}\n\n{answer}")),
        });
    }
}

impl Session {
    /// Returns if the job goes on. The thread's input is then its new mail.
    pub(super) async fn stop_hook(&mut self, answer: Answer, log: &str) -> Result<(), Halt> {
        self.journal.begin(&answer)?;
        let mut new = self.thread.close_all();
        new.extend(self.thread.add_answer(&answer)?);
        self.store(self.run.changes(new))?;
        let start = self.thread.end();
        // The thread has it whole. What is kept for the report is read on the store's one thread.
        let answer = match answer.to_string().len() {
            ..=MAX_RESULT => answer,
            _ => Answer::Text(
                within_limit(answer, MAX_RESULT - CUT_NOTE).as_str().unwrap_or_default().into(),
            ),
        };
        let answer = Some(Final { position: start - 1, answer })
            .filter(|last| !last.answer.to_string().is_empty());
        answer.iter().for_each(|last| self.guest.hook.hear(&last.answer));

        if let Some((end, told)) = self.journal.replayed::<(u32, bool)>()? {
            self.guest.hook.told = told;
            self.thread.advance_to(end)?;
        } else {
            if self.thread.stored(start).is_none() {
                self.await_next_input(answer, log).await?;
            }
            self.pass_delivered()?;
            self.commit(&(self.thread.end(), self.guest.hook.told), Vec::new())?;
        }
        self.thread.restart(start);
        Ok(())
    }

    async fn await_next_input(&mut self, answer: Option<Final>, log: &str) -> Result<(), Halt> {
        let (run, end, Hook { said, told }) =
            (self.run.clone(), self.thread.end(), &self.guest.hook);
        let ending = Ending::Done(said.clone().unwrap_or(Answer::Text(String::new())));
        let patience = Some(run.config().stop_hook_wait).filter(|_| !told);
        let closing = || Closing {
            last: run.changes(Vec::new()),
            ending: ending.clone(),
            log: log.into(),
            tidy: true,
        };
        let hooked = self
            .wait(|pen, waiter| {
                Box::pin(pen.stop_hook(waiter, answer.clone(), closing(), end, patience))
            })
            .await?;
        self.guest.hook.told |= matches!(hooked, Hooked::Told(_));
        match hooked {
            Hooked::Ended => return Err(Halt::Closed(ending)),
            Hooked::Mail(mail) | Hooked::Told(mail) => self.receive(mail),
        }
        Ok(())
    }
}
