//! Asks the person at the terminal about one request, and reads their [`Reply`].

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;

use console::{Term, style};
use rustix::fs::OFlags;
use rustix::termios::{QueueSelector, tcflush, ttyname};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::unix::pipe::Receiver;

use super::{output, request};
use crate::store::{Approval, Decision};

#[derive(Debug, PartialEq)]
pub(super) enum Reply {
    Decide(Decision, Option<String>),
    /// An instruction for the run. The request stays pending.
    Message(String),
    /// Leave the run waiting.
    Later,
}

/// Shows `prompt` and reads a line. Unlike the chat's editor, this ends when its future is dropped.
pub(super) async fn line(prompt: &str) -> io::Result<Option<String>> {
    let mut lines = open_keyboard()?.split(b'\n');
    write!(io::stderr(), "{prompt}")?;
    Ok(lines.next_segment().await?.map(|line| String::from_utf8_lossy(&line).into()))
}

/// Shows `approval` and asks until the reply makes sense. Dropping this future ends the reading.
pub(super) async fn ask(approval: &Approval, more: usize) -> io::Result<Reply> {
    let mut lines = open_keyboard()?.split(b'\n');
    // A Bot's words can look like anything, but they cannot come after this.
    let divider = style(" Bothy asks. Nothing above this line is part of the request. ")
        .for_stderr()
        .reverse();
    output::note(format_args!("\n{divider}\n{}", request::describe(approval, &Term::stderr())));
    let always = if approval.request.always_offered { " [a]lways," } else { "" };
    let more = if more > 0 { format!(" ({more} more after this)") } else { String::new() };
    let question = style(format!("Allow {}?", approval.request.key.tool)).for_stderr().bold();
    loop {
        write!(io::stderr(), "{question}{more} [y]es, [n]o,{always} [l]ater: ")?;
        let Some(line) = lines.next_segment().await? else {
            output::note("");
            return Ok(Reply::Later);
        };
        match parse(&String::from_utf8_lossy(&line), approval.request.always_offered) {
            Some(reply) => return Ok(reply),
            None => output::note(
                "Type a letter. `n REASON` tells the Bot why, and `m TEXT` sends it a message.",
            ),
        }
    }
}

fn parse(line: &str, always_offered: bool) -> Option<Reply> {
    let (word, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    let rest = Some(rest.trim().to_owned()).filter(|rest| !rest.is_empty());
    Some(match (word.trim_end_matches(',').to_lowercase().as_str(), rest) {
        // "Yes, but only half" is no yes to what was shown.
        ("y" | "yes", None) => Reply::Decide(Decision::Allow, None),
        ("a" | "always", None) if always_offered => Reply::Decide(Decision::Always, None),
        ("n" | "no", reason) => Reply::Decide(Decision::Deny, reason),
        ("m", Some(message)) => Reply::Message(message),
        ("l" | "later", None) => Reply::Later,
        _ => return None,
    })
}

/// The terminal, opened anew so that it can be non-blocking while standard input is not.
fn open_keyboard() -> io::Result<BufReader<Receiver>> {
    let name = ttyname(io::stdin(), Vec::new())?;
    let flags = (OFlags::NONBLOCK | OFlags::NOCTTY).bits() as i32;
    let open = |path: &str| OpenOptions::new().read(true).custom_flags(flags).open(path);
    // After `su`, the device still belongs to whoever logged in.
    let device = open(&name.to_string_lossy()).or_else(|_| open("/dev/tty"))?;
    // What was typed before the request was shown is no answer to it.
    tcflush(&device, QueueSelector::IFlush)?;
    Receiver::from_file_unchecked(device).map(BufReader::new)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_yes_allows() {
        assert_eq!(parse(" Yes ", true), Some(Reply::Decide(Decision::Allow, None)));
        for line in ["", "yes, but only half", "a smaller amount", "ok"] {
            assert_eq!(parse(line, true), None, "{line}");
        }
        assert_eq!(parse("a", false), None);
        assert_eq!(
            parse("no, too much", true),
            Some(Reply::Decide(Decision::Deny, Some("too much".into())))
        );
    }
}
