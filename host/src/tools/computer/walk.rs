//! [`walk`]: every visible [`Entry`] under a place, in order of path. It enters no link, and what
//! cannot be opened is passed over.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cap_std::fs::Dir;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::place::{Place, Problem, open_file, open_folder};
use super::workspace::{MAX_DEPTH, Workspace};

/// A Bot can write a `.gitignore`, and every pattern in it is compiled.
const MAX_GITIGNORE: u64 = 128 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A file of this size.
    File(u64),
    Folder,
    /// A link to a visible file of this size.
    Link(u64),
    /// A link to a visible folder.
    FolderLink,
}

pub struct Entry<'a> {
    /// Relative to the workspace.
    pub path: &'a Path,
    pub folder: &'a Dir,
    pub name: &'a OsStr,
    pub kind: Kind,
}

/// Visits what is in the folder at `place`, or the one file there. A `recursive` walk leaves out
/// what the workspace's `.gitignore` files do.
pub fn walk(
    workspace: &Workspace,
    place: &Place,
    recursive: bool,
    visit: &mut dyn FnMut(Entry) -> ControlFlow<()>,
) -> Result<(), Problem> {
    if !place.rest.is_empty() {
        let name = place.file_name()?;
        let kind = Kind::File(place.found.as_ref().map_or(0, |found| found.len()));
        _ = visit(Entry { path: &place.path, folder: &place.folder, name, kind });
        return workspace.go_on();
    }
    let mut ignores = Vec::new();
    if recursive {
        let paths: Vec<_> = place.path.ancestors().skip(1).collect();
        let above = [&workspace.root].into_iter().chain(&place.above).zip(paths.into_iter().rev());
        ignores.extend(above.map(|(folder, path)| gitignore(workspace, folder, path)));
    }
    _ = Walk { workspace, recursive, ignores, visit }.folder(&place.folder, &place.path);
    workspace.go_on()
}

struct Walk<'a> {
    workspace: &'a Workspace<'a>,
    recursive: bool,
    /// One for each folder from the workspace down to the present one.
    ignores: Vec<Gitignore>,
    visit: &'a mut dyn FnMut(Entry) -> ControlFlow<()>,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Dir, path: &Path) -> ControlFlow<()> {
        if self.recursive {
            self.ignores.push(gitignore(self.workspace, folder, path));
        }
        for (name, kind) in self.children(folder, path) {
            if self.workspace.go_on().is_err() {
                return ControlFlow::Break(());
            }
            let path = path.join(&name);
            (self.visit)(Entry { path: &path, folder, name: &name, kind })?;
            if kind == Kind::Folder
                && self.recursive
                && self.ignores.len() < MAX_DEPTH
                && let Ok(inner) = open_folder(folder, &name)
            {
                self.folder(&inner, &path)?;
            }
        }
        self.ignores.pop();
        ControlFlow::Continue(())
    }

    fn children(&self, folder: &Dir, path: &Path) -> Vec<(OsString, Kind)> {
        let entries = folder.entries().into_iter().flatten().map_while(Result::ok);
        let mut children: Vec<_> = entries
            .take_while(|_| self.workspace.go_on().is_ok())
            .filter_map(|entry| {
                let name = entry.file_name();
                self.kind(&entry, &path.join(&name)).map(|kind| (name, kind))
            })
            .collect();
        // With the slash that a folder is shown with, so that whole paths come out sorted.
        children.sort_by_cached_key(|(name, kind)| {
            let slash = if matches!(kind, Kind::Folder | Kind::FolderLink) { "/" } else { "" };
            [name.as_bytes(), slash.as_bytes()].concat()
        });
        children
    }

    /// `None` for what is hidden or ignored, and for FIFOs, sockets and devices.
    fn kind(&self, entry: &cap_std::fs::DirEntry, path: &Path) -> Option<Kind> {
        let found = entry.metadata().ok()?;
        self.workspace.hidden.check(path, found.is_dir()).ok()?;
        self.workspace.hidden.check_identity(&found).ok()?;
        let mut verdicts =
            self.ignores.iter().rev().map(|rules| rules.matched(path, found.is_dir()));
        if verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore()) {
            return None;
        }
        if found.is_dir() {
            return Some(Kind::Folder);
        }
        if !found.is_symlink() {
            return found.is_file().then_some(Kind::File(found.len()));
        }
        let target = self.workspace.resolve(path).ok()?;
        match target.found {
            Some(found) => found.is_file().then_some(Kind::Link(found.len())),
            None => target.rest.is_empty().then_some(Kind::FolderLink),
        }
    }
}

/// The rules in `folder`, which is at `path`. As in Git, a bad line is passed over.
fn gitignore(workspace: &Workspace, folder: &Dir, path: &Path) -> Gitignore {
    let name = OsStr::new(".gitignore");
    let read = || {
        folder.symlink_metadata(name).ok().filter(|found| found.is_file())?;
        let mut bytes = Vec::new();
        let (file, _) = open_file(workspace, folder, name).ok()?;
        file.take(MAX_GITIGNORE).read_to_end(&mut bytes).ok()?;
        let mut builder = GitignoreBuilder::new(Path::new(".").join(path));
        for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
            _ = builder.add_line(None, line);
        }
        builder.build().ok()
    };
    read().unwrap_or_else(Gitignore::empty)
}
