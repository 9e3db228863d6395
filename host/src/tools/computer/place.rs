//! [`Place`]: a checked path, held by its open folder, and the reading and replacing of the file
//! there. A [`Problem`] is why that failed.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use cap_std::fs::{Dir, Metadata, MetadataExt};
use rustix::fs::{Mode, OFlags, openat};

use super::hidden::Why;
use super::workspace::Workspace;

/// A file is held whole, so that it is masked before it is cut.
pub const MAX_FILE: u64 = 32 << 20;

/// The rest of a sentence about a path.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("leads outside the workspace, which the operator sets with `workspace = \"./folder\"`")]
    Outside,
    #[error("{0}")]
    Hidden(String),
    #[error("does not exist")]
    Missing,
    #[error("is a folder")]
    Folder,
    #[error("is not a regular file")]
    Special,
    #[error("is larger than {} MiB", MAX_FILE >> 20)]
    TooLarge,
    #[error("was left alone, as the call was cancelled")]
    Stopped,
    #[error("cannot be used: {0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Other(String),
}

impl From<Why> for Problem {
    fn from(why: Why) -> Self {
        Self::Hidden(why.to_string())
    }
}

pub struct Place {
    /// Relative to the workspace, and free of links.
    pub path: PathBuf,
    /// The last folder of `path` that exists.
    pub folder: Dir,
    /// The folders between the workspace and `folder`.
    pub above: Vec<Dir>,
    /// The names of `path` below `folder`. There are none if it is that folder.
    pub rest: Vec<OsString>,
    /// What is there, unless it is a folder or nothing.
    pub found: Option<Metadata>,
}

impl Place {
    /// The name of the regular file that is here.
    pub fn file_name(&self) -> Result<&OsStr, Problem> {
        match (self.rest.last(), &self.found) {
            (None, _) => Err(Problem::Folder),
            (_, None) => Err(Problem::Missing),
            // Merely opening a device can set it off.
            (Some(name), Some(found)) => found.is_file().then_some(&**name).ok_or(Problem::Special),
        }
    }

    pub fn read(&self, workspace: &Workspace) -> Result<Vec<u8>, Problem> {
        let (file, size) = open_file(workspace, &self.folder, self.file_name()?)?;
        read_rest(file, size, Vec::new())
    }

    /// Keeps every other writer, in any Bothy process, out of the folder until this is dropped.
    /// The lock is on the folder because replacing a file makes a new one.
    pub fn lock(&self, workspace: &Workspace) -> Result<File, Problem> {
        let folder = open_folder(&self.folder, ".".as_ref())?.into_std_file();
        loop {
            workspace.go_on()?;
            match folder.try_lock() {
                Ok(()) => return Ok(folder),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
    }

    /// Creates the missing folders above the file.
    pub fn make_folders(&mut self) -> Result<(), Problem> {
        for name in self.rest.drain(..self.rest.len().saturating_sub(1)) {
            match self.folder.create_dir(&name) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
                _ => self.folder = open_folder(&self.folder, &name)?,
            }
        }
        Ok(())
    }

    /// Puts `bytes` here in one step: a reader, or a crash, sees all of the old or of the new.
    pub fn replace(&self, workspace: &Workspace, bytes: &[u8]) -> Result<(), Problem> {
        let [name] = self.rest.as_slice() else { return Err(Problem::Folder) };
        if bytes.len() as u64 > MAX_FILE {
            return Err(Problem::Other(format!("would be larger than {} MiB", MAX_FILE >> 20)));
        }
        // A rename would not mind.
        if self.found.as_ref().is_some_and(|found| found.permissions().readonly()) {
            return Err(Problem::Other("is read-only".into()));
        }
        let draft = format!(".bothy-{:016x}.tmp", rand::random::<u64>());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mode = Mode::from_raw_mode(if self.found.is_some() { 0o600 } else { 0o666 });
        let mut file =
            File::from(openat(&self.folder, &draft, flags, mode).map_err(io::Error::from)?);
        let mut finish = || -> Result<(), Problem> {
            file.write_all(bytes)?;
            if let Some(old) = &self.found {
                // Only root may give a file away, and for anyone else it is theirs already.
                _ = std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()));
                file.set_permissions(Permissions::from_mode(old.mode() & 0o777))?;
            }
            file.sync_all()?;
            workspace.go_on()?;
            Ok(self.folder.rename(&draft, &self.folder, name)?)
        };
        finish().inspect_err(|_| _ = self.folder.remove_file(&draft))?;
        // The file is replaced whatever this says, and some file systems cannot sync a folder.
        _ = rustix::fs::fsync(&self.folder);
        Ok(())
    }
}

/// Opens one name, never through a link, and without waiting should it have become a FIFO.
fn open(folder: &Dir, name: &OsStr, flags: OFlags) -> io::Result<File> {
    let always = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    Ok(openat(folder, name, OFlags::RDONLY | always | flags, Mode::empty())?.into())
}

pub fn open_folder(folder: &Dir, name: &OsStr) -> io::Result<Dir> {
    open(folder, name, OFlags::DIRECTORY).map(Dir::from_std_file)
}

/// A regular file whose name has been checked, and its size.
pub fn open_file(
    workspace: &Workspace,
    folder: &Dir,
    name: &OsStr,
) -> Result<(File, u64), Problem> {
    let file = open(folder, name, OFlags::empty())?;
    let found = Metadata::from_file(&file)?;
    workspace.hidden.check_identity(&found)?;
    if found.is_file() { Ok((file, found.len())) } else { Err(Problem::Special) }
}

/// Adds the rest of a file of `size` to the `bytes` that were read from it.
pub fn read_rest(file: File, size: u64, mut bytes: Vec<u8>) -> Result<Vec<u8>, Problem> {
    if size > MAX_FILE {
        return Err(Problem::TooLarge);
    }
    bytes.reserve((size as usize).saturating_sub(bytes.len()));
    // It may be growing.
    file.take(MAX_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE { Err(Problem::TooLarge) } else { Ok(bytes) }
}
