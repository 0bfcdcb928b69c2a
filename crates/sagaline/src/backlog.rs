//! A queue that has one server for as long as it has items, and none while it is idle.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

/// `None` while nobody serves it.
type Items<T> = Arc<Mutex<Option<VecDeque<T>>>>;

pub(crate) struct Backlog<T>(Items<T>);

/// If it is dropped before it has retired, so are the items that wait, which tells those who wait for them.
pub(crate) struct Server<T>(Option<Items<T>>);

impl<T> Backlog<T> {
    /// If it was idle, the caller must put the server to work.
    #[must_use]
    pub fn push(&self, item: T) -> Option<Server<T>> {
        let mut items = self.0.lock();
        let server = items.is_none().then(|| Server(Some(self.0.clone())));
        items.get_or_insert_default().push_back(item);
        server
    }
}

impl<T> Default for Backlog<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Server<T> {
    /// It does so, and says so, unless an item waits.
    pub fn retire(&mut self) -> bool {
        self.0.take_if(|items| items.lock().take_if(|items| items.is_empty()).is_some());
        self.0.is_none()
    }
}

impl<T> Iterator for Server<T> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        self.0.as_ref()?.lock().as_mut()?.pop_front()
    }
}

impl<T> Drop for Server<T> {
    fn drop(&mut self) {
        drop(self.0.take().and_then(|items| items.lock().take()));
    }
}
