//! [`EchoOff`]: keeps typed keys off the screen, where they would push the live tree out of place.

use std::io::stderr;

use rustix::process::getpgrp;
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr};

/// Puts the terminal back as it was when it is dropped.
pub(super) struct EchoOff(Termios);

impl EchoOff {
    /// `None` for a background job, which the kernel would suspend for touching the terminal.
    pub fn new() -> Option<Self> {
        let before = tcgetattr(stderr()).ok().filter(|_| in_foreground())?;
        let mut quiet = before.clone();
        quiet.local_modes.remove(LocalModes::ECHO);
        tcsetattr(stderr(), OptionalActions::Now, &quiet).ok().map(|()| Self(before))
    }
}

impl Drop for EchoOff {
    fn drop(&mut self) {
        if in_foreground() {
            _ = tcsetattr(stderr(), OptionalActions::Now, &self.0);
        }
    }
}

fn in_foreground() -> bool {
    tcgetpgrp(stderr()) == Ok(getpgrp())
}
