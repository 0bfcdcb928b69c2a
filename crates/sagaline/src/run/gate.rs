use std::collections::BTreeMap;
use std::task::{Poll, Waker};

use crate::journal::EntryId;

/// Entries that wait for something that only rises, such as the time or a position in the journal.
pub(super) struct Gate<Level>(BTreeMap<(Level, EntryId), Waker>);

impl<Level> Default for Gate<Level> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<Level: Copy + Ord> Gate<Level> {
    pub fn wait<T>(&mut self, level: Level, entry: EntryId, waker: &Waker) -> Poll<T> {
        self.0.insert((level, entry), waker.clone());
        Poll::Pending
    }

    pub fn leave(&mut self, level: Level, entry: EntryId) {
        self.0.remove(&(level, entry));
    }

    pub fn lowest(&self) -> Option<Level> {
        self.0.first_key_value().map(|((level, _), _)| *level)
    }

    pub fn open_to(&mut self, level: Level) {
        while let Some(first) = self.0.first_entry().filter(|first| first.key().0 <= level) {
            first.remove().wake();
        }
    }
}
