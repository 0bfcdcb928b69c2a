use std::fmt::Write;

use uuid::Uuid;

use super::Run;
use super::attempts::Role;
use crate::journal::{EntryId, ROOT};

impl Run {
    /// A UUID of version 5, since that fits every service's idea of an idempotency key.
    ///
    /// What is hashed here is part of the storage format: a run must get the same keys after an upgrade.
    pub fn key(&self, entry: EntryId, role: &Role) -> Uuid {
        let core = self.core.lock();
        let mut path = role.word().to_owned();
        // Names hold no NUL, so two different paths never read the same.
        for part in core.state.ancestry(entry).filter(|&id| id != ROOT).map(|id| &core.state[id]) {
            let _ = write!(path, "\0{}\0{}\0{}", part.kind.word(), part.name, part.occurrence);
        }
        Uuid::new_v5(&self.id.0, path.as_bytes())
    }
}
