//! A saga that a run starts as a run of its own. To its parent it is a step whose attempt is the child's whole life.

use std::sync::Arc;

use super::attempts::Role;
use super::core::Core;
use super::step::Decode;
use super::wait::{Counted, OnStop};
use super::{Output, Run, Scope, Signal, UndoCode};
use crate::journal::{Ending, EntryId, Failure, Json, Kind, Leftover, Plain, ROOT, Record, RunId, Status, Undos};
use crate::saga::Admitted;
use crate::store::{NewRun, Reply, RunWrite, StoreError, Write};

impl Scope {
    /// A child that is detached succeeds, with its id, as soon as it exists.
    pub async fn child(
        &self,
        saga: &str,
        admitted: Admitted,
        detached: bool,
        undo: Option<Arc<UndoCode>>,
        decode: Decode,
    ) -> Result<Output, Failure> {
        admitted
            .derived_key
            .iter()
            .try_for_each(|key| self.run.env.limits.check_name("key", key))
            .map_err(Failure::permanent)?;
        let verb = self.begin_effect(|undos: Undos| Kind::Child { undos, detached }, saga, undo).await?;
        let entry = verb.entry();
        if let Some(outcome) = verb.recorded_outcome().await {
            return Ok(self.decode_output(entry, outcome?, decode).await);
        }
        let outcome = match self.run.open_child(entry, saga, admitted, detached).await {
            Ok(child) if detached => Ok(Json::of(&child)),
            Ok(child) => self.run.await_child(entry, child).await,
            Err(failure) => Err(failure),
        };
        match outcome {
            Ok(value) => {
                let output = self.decode_output(entry, value.clone(), decode).await;
                self.run.core.lock().succeed(entry, value, Vec::new());
                Ok(output)
            }
            Err(failure) => {
                let core = &mut *self.run.core.lock();
                if failure.unsure {
                    self.run.doom(core, ROOT, failure.clone());
                }
                core.settle(entry, Err(failure))
            }
        }
    }
}

impl Run {
    /// The child's id comes from its place in the parent, so opening it again after a crash is harmless.
    async fn open_child(
        &self,
        entry: EntryId,
        saga: &str,
        admitted: Admitted,
        detached: bool,
    ) -> Result<RunId, Failure> {
        if let Some(&child) = self.core.lock().state.children.get(&entry) {
            return Ok(child);
        }
        let Admitted { input, derived_key: key, flow_key } = admitted;
        let (id, now) = (self.id.child(self.key(entry, &Role::Effect)), self.env.now());
        let about = NewRun {
            saga: saga.to_owned(),
            key,
            flow_key,
            rerun_of: None,
            parent: Some(self.id),
            ..(*self.about).clone()
        };
        let opened = Record::Opened { input: input.clone(), awaited_by: (!detached).then_some(entry) };
        let _in_flight = Counted::attempt(self);
        let child = match self
            .write_after_barrier(entry, RunWrite::queued(id, Arc::new(about), &opened, now, now).into())
            .await
        {
            Reply::Duplicate(holder) => holder,
            _ => id,
        };
        // A run that we did not start is not ours to cancel or undo, so only a detached child may attach to one.
        if child != id
            && !(detached
                && self.or_stick(self.env.committer.persist(|| self.env.has_input(child, saga, &input)).await).await)
        {
            let problem = format_args!("the key of the child `{}` is held by run {child}", Plain(saga));
            return Err(Failure::permanent(problem));
        }
        if let Some(worker) = self.env.worker() {
            worker.due.by(now);
        }
        self.core.lock().record(Record::ChildStarted { entry, run: child });
        Ok(child)
    }

    async fn await_child(&self, entry: EntryId, child: RunId) -> Result<Json, Failure> {
        let _listening = Counted::listener(self);
        let has_ended = |core: &mut Core| core.ended_children.remove(&entry);
        let mut ended = self.wait_for(entry, None, OnStop::End, has_ended).await;
        if let Err(stop) = ended {
            let in_flight = Counted::attempt(self);
            self.write_after_barrier(entry, Signal::cancel_child(child, &stop)).await;
            drop(in_flight);
            self.env.signalled(child);
            ended = self.wait_for(entry, None, OnStop::GoOn, has_ended).await;
        }
        let ending = ended?.ok_or_else(|| Failure::permanent("the child did not end"))?;
        if ending.status == Status::Completed {
            return Ok(ending.output.clone());
        }
        let core = self.core.lock();
        Err(match core.state.doom(entry) {
            Some((_, cause)) if ending.status == Status::Cancelled => cause.as_stop(),
            _ => failure_of(&core.state.describe(entry), child, &ending),
        })
    }

    async fn write_after_barrier(&self, entry: EntryId, write: Write) -> Reply {
        self.barrier(entry).await;
        self.or_stick(self.env.committer.write_as(self.owner, write).await.map_err(StoreError::from)).await
    }
}

/// It keeps the details of the child's cause, so that the parent can read its error.
fn failure_of(name: &str, child: RunId, ending: &Ending) -> Failure {
    let cause = ending.cause.clone().unwrap_or_else(|| Failure::permanent("no cause is recorded"));
    let standing =
        if ending.standing.is_empty() { String::new() } else { format!("; {}", Leftover::summary(&ending.standing)) };
    let message =
        Failure::permanent(format_args!("{name} (run {child}) ended {}: {cause}{standing}", ending.status)).message;
    Failure { message, step: None, unsure: ending.status == Status::Failed, ..cause.not_as_a_stop() }
}
