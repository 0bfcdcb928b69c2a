//! A mutex between the branches of one run. Its queue needs no records of its own: it is the order in which the
//! waits began, and a replay rebuilds that.

use futures_util::future::BoxFuture;

use super::core::Core;
use super::wait::OnStop;
use super::{Run, Scope};
use crate::journal::{EntryId, Failure, Kind, Name, Plain};

/// A place in a lock's queue. The first place holds the lock.
struct Place<'a> {
    run: &'a Run,
    name: Name,
    entry: EntryId,
    /// Its steps are left to a scope around it to undo, and nobody may see them half undone.
    is_kept: bool,
}

/// When it is dropped, the locks that were kept for this scope's unwinding are free.
pub(super) struct KeptLocks<'a>(&'a Run, EntryId);

impl Run {
    pub(super) fn free_locks_after(&self, scope: EntryId) -> KeptLocks<'_> {
        KeptLocks(self, scope)
    }
}

impl Scope {
    /// Runs `body` in a scope of that name, which holds the lock until it has ended.
    pub async fn lock<'a, T>(
        &self,
        name: &str,
        body: impl FnOnce(Scope) -> BoxFuture<'a, Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let holds_it = {
            let core = self.run.core.lock();
            core.state.ancestry(self.id).any(|scope| core.live[scope as usize].holds.as_deref() == Some(name))
        };
        if holds_it {
            return Err(Failure::permanent(format_args!("the lock `{}` is taken inside itself", Plain(name))));
        }
        let verb = self.begin(Kind::Lock, name).await?;
        let mut place = Place { run: &self.run, name: name.into(), entry: verb.entry(), is_kept: false };
        self.run.core.lock().locks.entry(place.name.clone()).or_default().insert(place.entry);
        match verb.recorded_outcome().await {
            Some(outcome) => drop(outcome?),
            None => {
                let is_first = self.run.wait_for(place.entry, None, OnStop::End, |core| {
                    (core.locks[name].first() == Some(&place.entry)).then_some(())
                });
                verb.settle(is_first.await)?;
            }
        }
        drop(verb);
        let holding = |inner: Scope| {
            inner.run.core.lock().live[inner.id as usize].holds = Some(place.name.clone());
            body(inner)
        };
        let outcome = self.nest(name, holding).await;
        place.is_kept = outcome.is_err() && self.run.is_doomed(self.id);
        outcome
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let core = &mut *self.run.core.lock();
        if self.is_kept {
            core.kept_locks.push((self.name.clone(), self.entry))
        } else {
            core.unlock(&self.name, self.entry)
        }
    }
}

impl Drop for KeptLocks<'_> {
    fn drop(&mut self) {
        let (core, ended) = (&mut *self.0.core.lock(), self.1);
        if !core.kept_locks.is_empty()
            && core.state[ended].unwinding.is_some()
            && core.state.doom(core.state[ended].scope).is_none()
        {
            let is_inside = |(_, entry): &mut (Name, EntryId)| core.state.ancestry(*entry).any(|scope| scope == ended);
            let freed: Vec<_> = core.kept_locks.extract_if(.., is_inside).collect();
            freed.iter().for_each(|(name, entry)| core.unlock(name, *entry));
        }
    }
}

impl Core {
    fn unlock(&mut self, name: &Name, entry: EntryId) {
        let Some(queue) = self.locks.get_mut(name) else { return };
        queue.remove(&entry);
        match queue.first() {
            Some(&next) => self.wake(next),
            None => drop(self.locks.remove(name)),
        }
    }
}
