//! A step from its start to the outcome that the body gets.

use std::sync::Arc;

use super::attempts::Role;
use super::{Job, Output, Scope, UndoCode};
use crate::journal::{Failure, Invalid, Json, Kind, ROOT, Record, UndoKind, Undos};

impl Scope {
    /// `decode` is for an output that an earlier execution recorded.
    pub async fn step(
        &self,
        name: &str,
        job: Job<'_>,
        undo: Option<Arc<UndoCode>>,
        decode: fn(Json) -> Result<Output, Invalid>,
    ) -> Result<Output, Failure> {
        let undos = undo.as_deref().map_or(Undos::default(), UndoCode::undos);
        let verb = self.begin(Kind::Step(undos), name).await?;
        let entry = verb.entry();
        if undo.is_some() {
            let core = &mut *self.run.core.lock();
            core.live[entry as usize].undo = undo;
            let recorded = core.state[entry].step.undos;
            if recorded.union(undos) != recorded {
                core.record(Record::UndosAdded { entry, undos: recorded.union(undos) });
            }
        }
        if let Some(outcome) = verb.recorded_outcome().await {
            let problem = match decode(outcome?) {
                Ok(output) => return Ok(output),
                Err(problem) => problem,
            };
            let step = self.run.core.lock().state.describe(entry);
            let reason =
                format!("the recorded output of {step} no longer decodes: {problem}; deploy a type that reads it");
            return self.stick(reason).await;
        }
        let mut failure = match self.run.attempts(entry, Role::Effect, job, verb.is_new).await {
            Ok(output) => return Ok(output),
            Err(failure) => failure,
        };
        // The body may catch the error and go on, so a hidden effect is cleaned up before it hears.
        if self.run.core.lock().state[entry].step.owed() == Some(UndoKind::Unsure) {
            Box::pin(self.run.undo(entry, failure.clone())).await;
        }
        let core = &mut *self.run.core.lock();
        let step = &core.state[entry].step;
        failure.unsure = step.stands() || step.lacks_undo();
        if step.stands() {
            self.run.doom(core, ROOT, failure.clone());
        }
        core.settle(entry, Err(failure))
    }
}
