//! A mutex between the branches of one run. Its queue needs no records of its own: it is the order in which the
//! waits began, and a replay rebuilds that.

use futures_util::future::BoxFuture;

use super::wait::OnStop;
use super::{Run, Scope};
use crate::journal::{EntryId, Failure, Kind, Name, Plain};

/// A place in a lock's queue. The first place holds the lock.
struct Place<'a> {
    run: &'a Run,
    name: Name,
    entry: EntryId,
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
        let place = Place { run: &self.run, name: name.into(), entry: verb.entry() };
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
        self.nest(name, holding).await
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let core = &mut *self.run.core.lock();
        let Some(queue) = core.locks.get_mut(&self.name) else { return };
        queue.remove(&self.entry);
        match queue.first() {
            Some(&next) => core.wake(next),
            None => drop(core.locks.remove(&self.name)),
        }
    }
}
