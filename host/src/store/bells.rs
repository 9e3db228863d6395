//! How a run learns that the store has something for it. A transaction [`ring`]s for a thread and a
//! [`Topic`], and after the commit each process's [`Belfry`] wakes just that [`Bell`]'s listeners.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::Store;
use super::db::{self, Db, Lock};
use crate::domain::ThreadId;

/// What there is to look at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    /// The thread's run, or a subtask of it, is to stop.
    Stop,
    /// The thread has mail, or its run's wait may be over.
    Mail,
    /// In this root session a run can go on, or the requests have changed.
    Session,
    /// On no thread: a process has left something that can go on to whoever will take it.
    Work,
}

type Key = (ThreadId, Topic);

#[derive(Default)]
pub(super) struct Belfry(Mutex<HashMap<Key, watch::Sender<()>>>);

/// Hears every ring since it was made.
pub struct Bell {
    rings: watch::Receiver<()>,
    /// After `rings`, so that it is dropped after it.
    place: Place,
}

struct Place {
    belfry: Arc<Belfry>,
    key: Key,
}

pub(super) fn ring(db: &Db, thread: &ThreadId, topic: Topic) -> db::Result<()> {
    db.engine.ring(thread.as_str(), topic.name())
}

impl Store {
    /// A bell for what happens from now on, in any process.
    pub fn listen(&self, thread: &ThreadId, topic: Topic) -> Bell {
        self.writer.belfry.listen(thread, topic)
    }

    /// The bell that [`Store::call_workers`] rings.
    pub fn listen_for_work(&self) -> Bell {
        self.listen(&"".into(), Topic::Work)
    }

    /// Has servers and workers look at once for what can go on. They would find it in any case.
    pub async fn call_workers(&self) {
        _ = self.write_quietly(Lock::named(""), |db| ring(db, &"".into(), Topic::Work)).await;
    }
}

impl Topic {
    const ALL: [Self; 4] = [Self::Stop, Self::Mail, Self::Session, Self::Work];

    fn name(self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::Mail => "mail",
            Self::Session => "session",
            Self::Work => "work",
        }
    }
}

impl Belfry {
    pub fn listen(self: &Arc<Self>, thread: &ThreadId, topic: Topic) -> Bell {
        let key = (thread.clone(), topic);
        let rings = self.0.lock().entry(key.clone()).or_default().subscribe();
        Bell { rings, place: Place { belfry: self.clone(), key } }
    }

    /// Passes on a ring as the database tells it.
    pub fn relay(&self, thread: &str, topic: &str) {
        let known = Topic::ALL.into_iter().find(|known| known.name() == topic);
        known.into_iter().for_each(|topic| self.sound(&(thread.into(), topic)));
    }

    /// For when rings may have been missed.
    pub fn sound_all(&self) {
        self.0.lock().values().for_each(|bell| bell.send_replace(()));
    }

    fn sound(&self, key: &Key) {
        if let Some(bell) = self.0.lock().get(key) {
            bell.send_replace(());
        }
    }
}

impl Bell {
    /// Whether it has rung since this was last asked or waited for.
    pub fn has_rung(&mut self) -> bool {
        self.rings.borrow_and_update().has_changed()
    }

    /// Returns once it has rung.
    pub async fn rings(&mut self) {
        self.rings.changed().await.expect("the belfry keeps the sender while anyone listens");
    }

    /// Rings it for the listeners in this process, itself included.
    pub fn ring_here(&self) {
        self.place.belfry.sound(&self.place.key);
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut bells = self.belfry.0.lock();
        if bells.get(&self.key).is_some_and(watch::Sender::is_closed) {
            bells.remove(&self.key);
        }
    }
}
