//! [`Owners`]: which processes that have runs are alive. Each holds a lock on a file of its own,
//! which the kernel releases however the process ends.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

pub(super) struct Owners {
    folder: PathBuf,
    me: String,
    lock: Mutex<Option<File>>,
}

impl Owners {
    pub fn new(store: &Path) -> Self {
        let me = format!("{}-{:016x}", std::process::id(), rand::random::<u64>());
        Self { folder: store.join("owners"), me, lock: Mutex::default() }
    }

    /// This process's name, which other processes see as alive from now on.
    pub fn me(&self) -> io::Result<String> {
        let mut lock = self.lock.lock();
        if lock.is_none() {
            fs::create_dir_all(&self.folder)?;
            lock.insert(File::create(self.folder.join(&self.me))?).lock()?;
        }
        Ok(self.me.clone())
    }

    pub fn is_me(&self, owner: &str) -> bool {
        owner == self.me
    }

    /// When in doubt the answer is yes, since taking over a live run could repeat a write.
    pub fn is_alive(&self, owner: &str) -> bool {
        if self.is_me(owner) {
            return true;
        }
        let path = self.folder.join(Path::new(owner).file_name().unwrap_or_default());
        match File::open(&path).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => {
                _ = fs::remove_file(path);
                false
            }
            Ok(Err(TryLockError::WouldBlock | TryLockError::Error(_))) => true,
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }
}

impl Drop for Owners {
    fn drop(&mut self) {
        if self.lock.get_mut().is_some() {
            _ = fs::remove_file(self.folder.join(&self.me));
        }
    }
}
