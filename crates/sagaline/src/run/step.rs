//! A step from its start to the outcome that the body gets.

use std::sync::Arc;

use super::attempts::Role;
use super::verb::Verb;
use super::{Job, Output, Scope, UndoCode};
use crate::journal::{EntryId, Failure, Invalid, Json, Kind, ROOT, Record, UndoKind, Undos};

/// Gives a stored output its type.
pub(crate) type Decode = fn(Json) -> Result<Output, Invalid>;

impl Scope {
    pub async fn step(&self, name: &str, job: &mut Job<'_>, undo: Option<Arc<UndoCode>>) -> Result<Output, Failure> {
        let verb = self.begin_effect(Kind::Step, name, undo).await?;
        let entry = verb.entry();
        if let Some(outcome) = verb.recorded_outcome().await {
            return Ok(self.decode_output(entry, outcome?, job.decode).await);
        }
        let failing = match self.run.attempts(entry, Role::Effect, job, verb.is_new).await {
            Ok(output) => return Ok(output),
            Err(failure) => Box::pin(self.fail_step(entry, failure)),
        };
        failing.await
    }

    async fn fail_step(&self, entry: EntryId, mut failure: Failure) -> Result<Output, Failure> {
        // The body may catch the error and go on, so a hidden effect is cleaned up before it hears.
        if self.run.core.lock().state[entry].step.owed() == Some(UndoKind::Unsure) {
            self.run.undo(entry, failure.clone()).await;
        }
        let core = &mut *self.run.core.lock();
        let step = &core.state[entry].step;
        failure.unsure = step.stands() || step.lacks_undo();
        if step.stands() {
            self.run.doom(core, ROOT, failure.clone());
        }
        core.settle(entry, Err(failure))
    }

    /// Begins an entry that may have to be undone, and keeps the code for that.
    pub(super) async fn begin_effect(
        &self,
        kind: impl FnOnce(Undos) -> Kind,
        name: &str,
        undo: Option<Arc<UndoCode>>,
    ) -> Result<Verb<'_>, Failure> {
        let undos = undo.as_deref().map_or(Undos::default(), UndoCode::undos);
        let verb = self.begin(kind(undos), name).await?;
        if undo.is_some() {
            let (core, entry) = (&mut *self.run.core.lock(), verb.entry());
            core.live[entry as usize].undo = undo;
            let recorded = core.state[entry].step.undos;
            if recorded.union(undos) != recorded && core.state.can_gain_undos(entry) {
                core.record(Record::UndosAdded { entry, undos: recorded.union(undos) });
            }
        }
        Ok(verb)
    }

    pub(super) async fn decode_output(&self, entry: EntryId, stored: Json, decode: Decode) -> Output {
        let problem = match decode(stored) {
            Ok(output) => return output,
            Err(problem) => problem,
        };
        let name = self.run.core.lock().state.describe(entry);
        self.stick(format!("the recorded output of {name} no longer decodes: {problem}; deploy a type that reads it"))
            .await
    }
}
