//! Each worker locks a file beside the database. The system frees the lock when the process dies, so others can
//! take over at once and need not wait for its lease.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::PathBuf;

use parking_lot::Mutex;

use crate::store::{StoreError, StoreResult, WorkerId};

pub struct Liveness {
    database: Option<PathBuf>,
    held: Mutex<HashMap<WorkerId, File>>,
}

impl Liveness {
    pub fn new(database: Option<PathBuf>) -> Self {
        Self { database, held: Mutex::default() }
    }

    /// Call this before the worker's row commits, or another might find the file not yet locked.
    pub fn hold(&self, worker: WorkerId) -> StoreResult<()> {
        let mut held = self.held.lock();
        if let Some(path) = self.path(worker).filter(|_| !held.contains_key(&worker)) {
            let locked = File::create(&path).and_then(|file| file.lock().map(|()| file));
            let trouble = |error| StoreError::Unavailable(format!("cannot lock `{}`: {error}", path.display()));
            held.insert(worker, locked.map_err(trouble)?);
        }
        Ok(())
    }

    /// A missing file proves nothing, since anyone may have deleted it.
    pub fn has_died(&self, worker: WorkerId) -> bool {
        self.path(worker).and_then(|path| File::open(path).ok()).is_some_and(|file| file.try_lock_shared().is_ok())
    }

    pub fn forget(&self, worker: WorkerId) {
        self.held.lock().remove(&worker);
        // Another worker may have been quicker, and a file left behind does no harm.
        let _ = self.path(worker).map(fs::remove_file);
    }

    fn path(&self, worker: WorkerId) -> Option<PathBuf> {
        self.database.as_ref().map(|database| super::beside(database, &format!("-worker-{worker:016x}")))
    }
}
