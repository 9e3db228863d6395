//! Paths: [`resolve`] gives each one a single spelling, so that they can be compared, and the
//! [`Loader`] reads those that a file names.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::error::{ConfigError, Result, closest};
use super::field::Field;
use super::loader::Loader;

/// The absolute `path` without `..`, and without symlinks as far as it exists.
pub(super) fn resolve(path: &Path) -> PathBuf {
    if let Ok(real) = path.canonicalize() {
        return real;
    }
    let mut resolved = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            resolved.pop();
        } else {
            resolved.push(component);
            resolved = resolved.canonicalize().unwrap_or(resolved);
        }
    }
    resolved
}

/// As [`resolve`], but a symlink at the very end stays one.
pub(super) fn resolve_folder_of(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => resolve(folder).join(name),
        _ => resolve(path),
    }
}

/// `path` from the current folder.
pub(super) fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path)
        .map_err(|error| ConfigError::new(format!("cannot find `{}`: {error}", path.display())))
}

impl Loader<'_> {
    /// `path` from `folder`, or from the home folder if it starts with `~`.
    pub(super) fn join(&self, folder: &Path, path: &str) -> PathBuf {
        match (Path::new(path).strip_prefix("~"), self.variable("HOME")) {
            (Ok(rest), Some(home)) => folder.join(home).join(rest),
            _ => folder.join(path),
        }
    }

    /// A folder that must exist.
    pub(super) fn existing_folder(&self, field: Field) -> Result<PathBuf> {
        self.existing(field, "folder", Path::is_dir).map(|path| resolve(&path))
    }

    /// A file that must exist. Its path is not yet resolved.
    pub(super) fn existing_file(&self, field: Field) -> Result<PathBuf> {
        self.existing(field, "file", Path::is_file)
    }

    /// A component's file, which becomes one of Bothy's own.
    pub(super) fn component_file(&mut self, field: Field) -> Result<PathBuf> {
        if field.text()?.starts_with("oci://") {
            return Err(field
                .error("this version does not support `oci://` components")
                .help("download the component and give the path of its .wasm file"));
        }
        Ok(self.own(&self.existing_file(field)?))
    }

    fn existing(&self, field: Field, kind: &str, is_kind: fn(&Path) -> bool) -> Result<PathBuf> {
        let written = field.filled()?;
        let path = self.join(&self.folder, written);
        if is_kind(&path) {
            return Ok(path);
        }
        if path.exists() {
            return Err(field.error(format!("`{written}` is not a {kind}")));
        }
        let siblings = path.parent().and_then(|folder| fs::read_dir(folder).ok());
        let mut siblings: Vec<String> = (siblings.into_iter().flatten().flatten())
            .filter(|entry| is_kind(&entry.path()))
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        siblings.sort();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let help = match closest(&name, siblings.iter().map(String::as_str)) {
            Some(meant) => {
                format!("did you mean `{}`?", Path::new(written).with_file_name(meant).display())
            }
            None => format!("create {}, or correct the path", resolve(&path).display()),
        };
        Err(field.error(format!("the {kind} `{written}` does not exist")).help(help))
    }

    /// The folder of compiled components.
    pub(super) fn cache(&self) -> Result<PathBuf> {
        if let Some(chosen) = self.variable("BOTHY_CACHE") {
            return absolute(Path::new(&chosen));
        }
        // A relative one would put native code inside whichever project is current.
        let base = |name| self.variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = || base("HOME").or_else(std::env::home_dir).filter(|path| path.is_absolute());
        let caches = base("XDG_CACHE_HOME").or_else(|| Some(home()?.join(".cache")));
        // Nothing can be made below this, so a user with no home compiles at every start.
        Ok(caches.unwrap_or_else(|| "/dev/null".into()).join("bothy"))
    }
}
