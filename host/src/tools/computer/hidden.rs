//! [`Hidden`]: what no tool may touch inside a workspace. That is Bothy's own paths, the names
//! that are always hidden, and the operator's [`Patterns`]; [`Why`] says which.
//!
//! Names are compared in [`fold`]ed form everywhere, since the file system may not tell them apart.

use std::fmt;
use std::os::unix::fs::MetadataExt as _;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use cap_std::fs::{Metadata, MetadataExt as _};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// As many links as Linux follows in one path.
pub const MAX_LINKS: usize = 40;

const ALWAYS: &str = ".env* .bothy .bothy-*.tmp bothy.toml .git .hg .svn .jj \
    .ssh .gnupg .aws .azure .kube .docker .netrc .npmrc .pypirc .pgpass .git-credentials \
    id_rsa* id_dsa* id_ecdsa* id_ed25519* *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore";

/// Apart from the operator's patterns, so that no `!` there undoes one of these.
static ALWAYS_HIDDEN: LazyLock<Patterns> = LazyLock::new(|| {
    Patterns::new(&ALWAYS.split(' ').collect::<Vec<_>>()).expect("the built-in patterns are valid")
});

/// Patterns in `.gitignore` syntax, over folded paths.
pub struct Patterns(Gitignore);

impl Patterns {
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Self, String> {
        let mut builder = GitignoreBuilder::new(".");
        for pattern in patterns.iter().map(AsRef::as_ref) {
            let added = builder.add_line(None, &fold(pattern.as_ref()).to_string_lossy());
            added.map_err(|error| format!("`{pattern}` in `hide` is not a pattern: {error}"))?;
        }
        builder.build().map(Self).map_err(|error| format!("`hide` is not valid: {error}"))
    }

    fn matching(&self, path: &Path, is_dir: bool) -> Option<String> {
        let found = self.0.matched(path, is_dir);
        found.inner().filter(|_| found.is_ignore()).map(|glob| glob.original().to_owned())
    }
}

/// Why a path is hidden, as the rest of a sentence about it.
pub enum Why {
    Own,
    Always(String),
    Listed(String),
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Own => write!(f, "is hidden: it is Bothy's own, and no setting allows it"),
            Self::Always(glob) => {
                write!(f, "is hidden: `{glob}` always is, and no setting allows it")
            }
            Self::Listed(glob) => {
                write!(f, "is hidden until the operator takes `{glob}` out of `hide`")
            }
        }
    }
}

/// The hidden parts of one workspace, as the disk is now.
pub struct Hidden<'a> {
    listed: &'a Patterns,
    /// Folded, and relative to the workspace.
    own_paths: Vec<PathBuf>,
    /// Device and inode, which also catch a hard link or a second mount.
    own_ids: Vec<(u64, u64)>,
}

impl<'a> Hidden<'a> {
    /// `root` is canonical. Unless it is `private`, it fails if `root` is itself hidden.
    pub fn new(
        root: &Path,
        private: bool,
        listed: &'a Patterns,
        own: &[PathBuf],
    ) -> Result<Self, Why> {
        let root = fold(root);
        let real: Vec<_> = own.iter().map(|path| fold(&real_path(path, &mut 0))).collect();
        if !private {
            if real.iter().any(|path| root.starts_with(path)) {
                return Err(Why::Own);
            }
            if let Some(glob) = root.iter().find_map(|n| ALWAYS_HIDDEN.matching(n.as_ref(), true)) {
                return Err(Why::Always(glob));
            }
        }
        let inside = real.iter().filter_map(|path| path.strip_prefix(&root).ok());
        let existing = own.iter().filter_map(|path| path.metadata().ok());
        Ok(Self {
            listed,
            own_paths: inside.map(Into::into).collect(),
            own_ids: existing.map(|found| (found.dev(), found.ino())).collect(),
        })
    }

    /// Checks the last name of `path`, which is relative to the workspace. The caller has checked
    /// the folders above it.
    pub fn check(&self, path: &Path, is_dir: bool) -> Result<(), Why> {
        let path = fold(path);
        if self.own_paths.iter().any(|own| path.starts_with(own)) {
            return Err(Why::Own);
        }
        let name = Path::new(path.file_name().unwrap_or_default());
        let always = ALWAYS_HIDDEN.matching(name, is_dir).map(Why::Always);
        always.or_else(|| self.listed.matching(&path, is_dir).map(Why::Listed)).map_or(Ok(()), Err)
    }

    /// Checks what a name turned out to be.
    pub fn check_identity(&self, found: &Metadata) -> Result<(), Why> {
        if self.own_ids.contains(&(found.dev(), found.ino())) { Err(Why::Own) } else { Ok(()) }
    }
}

/// Where `path` is or would be created, with every link followed, dangling ones too.
fn real_path(path: &Path, links: &mut usize) -> PathBuf {
    let mut real = PathBuf::new();
    for component in std::path::absolute(path).as_deref().unwrap_or(path).components() {
        if component == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(component);
        if *links < MAX_LINKS
            && let Ok(target) = real.read_link()
        {
            *links += 1;
            real.pop();
            real = real_path(&real.join(target), links);
        }
    }
    real
}

/// `path` without case and without the invisible characters that HFS+ ignores.
fn fold(path: &Path) -> PathBuf {
    let text = path.to_string_lossy();
    if text.is_ascii() {
        return text.to_ascii_lowercase().into();
    }
    let invisible = [0x200c..=0x200f, 0x202a..=0x202e, 0x206a..=0x206f, 0xfeff..=0xfeff];
    let visible = |c: &char| !invisible.iter().any(|range| range.contains(&u32::from(*c)));
    // By way of upper case, so that `ſ` becomes `s`, and `ẞ` becomes `ss`.
    let upper =
        text.chars().filter(visible).flat_map(char::to_lowercase).flat_map(char::to_uppercase);
    upper.flat_map(char::to_lowercase).collect::<String>().into()
}
