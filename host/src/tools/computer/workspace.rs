//! A [`Folder`] is a workspace as configured. A [`Workspace`] is one opened for a single call; it
//! resolves the Bot's paths to [`Place`]s.
//!
//! A path is walked one name at a time from an open folder, and the system is never left to follow
//! a link. So what is checked is what is opened, even while another process moves things.

use std::ffi::OsString;
use std::fs::DirBuilder;
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Component, Path, PathBuf};

use cap_std::fs::Dir;
use tokio_util::sync::CancellationToken;

use super::Refusal;
use super::hidden::{Hidden, MAX_LINKS, Patterns};
use super::place::{Place, Problem, open_folder};
use crate::domain::Secrets;

/// Each level of a path or of a walk holds a file descriptor.
pub const MAX_DEPTH: usize = 64;
const MAX_PATH: usize = 4096;

pub struct Folder {
    pub path: PathBuf,
    pub private: bool,
    pub hide: Patterns,
    pub own_paths: Vec<PathBuf>,
    pub secrets: Secrets,
}

impl Folder {
    pub fn open(&self, stop: CancellationToken) -> Result<Workspace<'_>, Refusal> {
        let fix = "The operator can name another with `workspace = \"./folder\"`.";
        let (root, real) = self.open_root().map_err(|error| {
            Refusal(format!("The workspace {:?} cannot be opened: {error}. {fix}", self.path))
        })?;
        let hidden = Hidden::new(&real, self.private, &self.hide, &self.own_paths)
            .map_err(|why| Refusal(format!("The whole workspace {why}. {fix}")))?;
        Ok(Workspace {
            root,
            hidden,
            secrets: &self.secrets,
            names: [real, self.path.clone()],
            stop,
        })
    }

    fn open_root(&self) -> io::Result<(Dir, PathBuf)> {
        if self.private {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
        }
        let real = self.path.canonicalize()?;
        Ok((Dir::open_ambient_dir(&real, cap_std::ambient_authority())?, real))
    }
}

pub struct Workspace<'a> {
    pub root: Dir,
    pub hidden: Hidden<'a>,
    pub secrets: &'a Secrets,
    /// The absolute paths that mean `root`.
    names: [PathBuf; 2],
    stop: CancellationToken,
}

impl Workspace<'_> {
    /// Fails once nobody waits for the result.
    pub fn go_on(&self) -> Result<(), Problem> {
        if self.stop.is_cancelled() { Err(Problem::Stopped) } else { Ok(()) }
    }

    /// Resolves `path` and runs `act` there. A problem with either is worded with `path`.
    pub fn at<T>(
        &self,
        path: &str,
        act: impl FnOnce(Place) -> Result<T, Problem>,
    ) -> Result<T, Refusal> {
        if path.len() > MAX_PATH {
            return Err(Refusal(format!("The path is longer than {MAX_PATH} bytes.")));
        }
        self.resolve(path.as_ref()).and_then(act).map_err(|problem| Refusal::about(path, problem))
    }

    /// Where `path` leads, whether or not something is there. Every name on the way is checked,
    /// those of links and of their targets alike.
    pub fn resolve(&self, path: &Path) -> Result<Place, Problem> {
        let mut ahead = Vec::new();
        self.queue(path, &mut ahead)?;
        self.check_as_written(&ahead)?;
        // `real` is these folders below the root, then the names in `rest`.
        let (mut folders, mut rest) = (Vec::new(), Vec::new());
        let (mut real, mut found, mut links) = (PathBuf::new(), None, 0);
        while let Some(name) = ahead.pop() {
            if found.is_some() {
                return Err(io::Error::from(ErrorKind::NotADirectory).into());
            }
            if name == ".." {
                if rest.pop().is_none() {
                    folders.pop().ok_or(Problem::Outside)?;
                }
                real.pop();
                continue;
            }
            if folders.len() + rest.len() >= MAX_DEPTH {
                return Err(Problem::Other(format!("is more than {MAX_DEPTH} folders deep")));
            }
            real.push(&name);
            self.hidden.check(&real, !ahead.is_empty())?;
            let folder = folders.last().unwrap_or(&self.root);
            let entry = match rest.is_empty().then(|| folder.symlink_metadata(&name)) {
                Some(Ok(entry)) => entry,
                Some(Err(error)) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
                _ => {
                    rest.push(name);
                    continue;
                }
            };
            self.hidden.check_identity(&entry)?;
            if entry.is_symlink() {
                links += 1;
                if links > MAX_LINKS {
                    return Err(Problem::Other("is a loop of links".into()));
                }
                let target = folder.read_link_contents(&name)?;
                self.queue(&target, &mut ahead)?;
                real.pop();
                if target.is_absolute() {
                    folders.clear();
                    real.clear();
                }
            } else if entry.is_dir() {
                self.hidden.check(&real, true)?;
                folders.push(open_folder(folder, &name)?);
            } else {
                rest.push(name);
                found = Some(entry);
            }
        }
        let folder = folders.pop().map_or_else(|| open_folder(&self.root, ".".as_ref()), Ok)?;
        Ok(Place { path: real, folder, above: folders, rest, found })
    }

    /// Puts the names of `path` on `ahead`, the first on top.
    fn queue(&self, path: &Path, ahead: &mut Vec<OsString>) -> Result<(), Problem> {
        let inside = self.names.iter().find_map(|root| path.strip_prefix(root).ok());
        let path = if path.is_absolute() { inside.ok_or(Problem::Outside)? } else { path };
        let names = path.components().filter(|component| *component != Component::CurDir);
        ahead.extend(names.rev().map(|name| name.as_os_str().to_owned()));
        Ok(())
    }

    /// A pattern such as `data/pay.csv` also holds where `data` is a link.
    fn check_as_written(&self, ahead: &[OsString]) -> Result<(), Problem> {
        let mut path = PathBuf::new();
        for (left, name) in ahead.iter().enumerate().rev() {
            if name == ".." {
                path.pop();
            } else {
                path.push(name);
                self.hidden.check(&path, left > 0)?;
            }
        }
        Ok(())
    }

    /// `path` for a line of a result: masked, and quoted if it could pass for more than a path.
    pub fn shown(&self, path: &Path) -> String {
        let path = self.secrets.mask(path.to_string_lossy().into_owned());
        let breaks = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
        if path.contains(breaks) || path.starts_with('"') { format!("{path:?}") } else { path }
    }
}
