//! [`InUse`]: one shared value for each key, for as long as anyone holds it.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

/// A value's `Drop` has to call [`InUse::forget`].
pub struct InUse<K, V>(Mutex<HashMap<K, Weak<V>>>);

impl<K, V> Default for InUse<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V> InUse<K, V> {
    /// The value that is held for `key`, or else a new one.
    pub fn get_or_make(&self, key: &K, make: impl FnOnce() -> V) -> Arc<V> {
        let mut values = self.0.lock();
        values.get(key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let value = Arc::new(make());
            values.insert(key.clone(), Arc::downgrade(&value));
            value
        })
    }

    /// Every value that is held.
    pub fn all(&self) -> Vec<Arc<V>> {
        self.0.lock().values().filter_map(Weak::upgrade).collect()
    }

    /// Removes `key`, unless another value has taken its place already.
    pub fn forget(&self, key: &K) {
        let mut values = self.0.lock();
        if values.get(key).is_some_and(|known| known.strong_count() == 0) {
            values.remove(key);
        }
    }
}
