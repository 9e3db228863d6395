//! `bothy chat`: one turn after another on one thread.

use std::io::{self, IsTerminal};

use anyhow::Result;
use console::style;
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};
use tokio::task::spawn_blocking;

use super::args::Chat;
use super::turn::Turns;
use super::{Exit, attach, output, text, usage};
use crate::domain::{Part, ThreadId};
use crate::runs::PERSON;

const HELP: &str =
    "Ctrl-C stops a turn, Ctrl-D leaves, and /attach FILE adds a file to your next message.";

pub(super) async fn chat(mut turns: Turns<'_>, options: Chat) -> Result<Exit> {
    let (host, interactive) = (turns.hosts.host(), io::stdin().is_terminal());
    let bot = options.bot.map_or_else(|| default_bot(host.config()), Ok)?;
    let mut attached = attach::files_as_parts(&options.attach.files)?;
    if !turns.load(&bot).await? {
        return Ok(Exit::Failed);
    }
    let last =
        if options.continue_last { host.store().last_turn(&bot, PERSON).await? } else { None };
    if options.continue_last && last.is_none() {
        output::note("There is no earlier conversation with this Bot, so this is a new one.");
    }
    let thread = last.as_ref().map_or_else(ThreadId::fresh, |run| run.new.thread.clone());
    turns.is_chat = true;
    output::note(style(format!("{bot}, thread {thread}")).for_stderr().dim());
    if interactive {
        output::note(style(HELP).for_stderr().dim());
    }

    let mut exit = Exit::Done;
    // On a terminal the last answer is shown again, to remind the person where they were.
    if last.is_some_and(|run| interactive || run.ending.is_none()) {
        exit = turns.resume(&thread).await?;
    }
    let mut history = Vec::new();
    loop {
        let earlier = history.clone();
        let line = tokio::select! {
            line = spawn_blocking(move || read_line(interactive, &earlier)) => line?,
            _ = turns.interrupts.recv(), if !interactive => return Ok(Exit::Failed),
        };
        history.extend(line.iter().filter(|_| interactive).cloned());
        let line = match line {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            line => line?,
        };
        match line.trim_start_matches('\u{feff}').trim() {
            "" => {}
            "/exit" | "/quit" => break,
            command if interactive && let Some(file) = command.strip_prefix("/attach ") => {
                match attach::files_as_parts(&[file.trim().into()]) {
                    Ok(parts) => attached.extend(parts),
                    Err(error) => output::error(&error.to_string()),
                }
            }
            message => {
                let parts = [Part::text(message)].into_iter().chain(attached.drain(..)).collect();
                let ended = match turns.send(&bot, &thread, parts).await {
                    // The file can be mended and the message sent again.
                    Err(error) if interactive => super::report(&error),
                    ended => ended?,
                };
                if ended == Exit::Abandoned {
                    return Ok(ended);
                }
                // A script must hear of any turn that failed. A person has seen it.
                exit = if exit == Exit::Failed && !interactive { exit } else { ended };
            }
        }
    }
    if !interactive {
        return Ok(exit);
    }
    let again = format!("To go on later: {} chat {bot} --continue", text::exact(turns.program));
    output::note(style(again).for_stderr().dim());
    Ok(if exit == Exit::Waiting { exit } else { Exit::Done })
}

/// An editor takes over Ctrl-C for as long as it lives, so each line gets its own.
fn read_line(interactive: bool, history: &[String]) -> rustyline::Result<String> {
    if !interactive {
        return Ok(io::stdin().lines().next().ok_or(ReadlineError::Eof)??);
    }
    let mut editor =
        DefaultEditor::with_config(Config::builder().behavior(Behavior::PreferTerm).build())?;
    history.iter().try_for_each(|line| editor.add_history_entry(line).map(drop))?;
    output::note("");
    editor.readline("> ")
}

fn default_bot(config: &crate::config::Config) -> Result<String> {
    let names: Vec<_> = config.bots.keys().map(String::as_str).collect();
    match names[..] {
        [only] => Ok(only.into()),
        _ if names.contains(&"assistant") => Ok("assistant".into()),
        _ => Err(usage(format!("name a Bot to talk with: {}", names.join(", ")))),
    }
}
