//! Runs the undos that a scope owes.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::attempts::Role;
use super::core::Core;
use super::{Job, Output, Run};
use crate::journal::{EntryId, Failure, Join, Json, ROOT, Settled, UndoKind, Undos};
use crate::saga::{Attempt, Error, Retry};

/// It is given the step's output or, for `undo_unsure`, the step's key.
pub(crate) type UndoFn = Arc<dyn Fn(&Json, Attempt) -> BoxFuture<'static, Result<(), Error>> + Send + Sync>;

pub(crate) struct UndoCode {
    pub undo: Option<UndoFn>,
    pub undo_unsure: Option<UndoFn>,
    pub retry: Retry,
    pub timeout: Option<Duration>,
}

impl UndoCode {
    pub(super) fn undos(&self) -> Undos {
        Undos { undo: self.undo.is_some(), undo_unsure: self.undo_unsure.is_some() }
    }
}

impl Run {
    /// A scope leaves its undos to one around it that is bound to unwind, so that all are run in one order.
    pub(super) async fn unwind_unless_covered(self: &Arc<Self>, scope: EntryId) {
        let is_covered = scope != ROOT && {
            let state = &self.core.lock().state;
            let around = state[scope].scope;
            state.doom(around).is_some() || state[around].kind.policy().is_some_and(|policy| policy.join == Join::All)
        };
        if !is_covered {
            self.unwind(scope).await;
        }
    }

    /// Tries every undo that is owed in and below `scope`, in reverse start order.
    pub(super) fn unwind(self: &Arc<Self>, scope: EntryId) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            let owed = {
                let core = &mut *self.core.lock();
                let mut owed = core.state.subtree(scope);
                owed.retain(|&entry| core.state[entry].step.owed().is_some());
                owed.sort_unstable();
                // If any has no code, the run is stuck before the first is undone.
                owed.iter().for_each(|&entry| drop(core.owed_code(entry)));
                owed
            };
            for entry in owed.into_iter().rev() {
                let cause = self.core.lock().state.doom(entry).map(|(_, cause)| cause.clone());
                self.undo(entry, cause.unwrap_or_else(|| Failure::permanent("its scope unwinds"))).await;
            }
        })
    }

    /// How the undo went is in the journal, and one that fails for good has doomed the run.
    pub(super) async fn undo(self: &Arc<Self>, entry: EntryId, cause: Failure) {
        let owed = self.core.lock().owed_code(entry);
        let Some((kind, undo, code)) = owed else { return std::future::pending().await };
        let given = match &self.core.lock().state[entry].outcome {
            Some((_, Settled::Succeeded(output))) => Some(output.clone()),
            _ => None,
        };
        let given = given.unwrap_or_else(|| Json::of(&self.key(entry, &Role::Effect)));
        let work = move |attempt| -> BoxFuture<'static, _> {
            let undone = undo(&given, attempt);
            Box::pin(async { undone.await.map(|()| Output::none()) })
        };
        let mut job =
            Job { work: Box::new(work), retry: code.retry, timeout: code.timeout, decode: |_| Ok(Output::none()) };
        let _ = self.attempts(entry, Role::Undo(kind, Arc::new(cause)), &mut job, false).await;
    }
}

impl Core {
    /// `None` means that the run is stuck.
    fn owed_code(&mut self, entry: EntryId) -> Option<(UndoKind, UndoFn, Arc<UndoCode>)> {
        let kind = self.state[entry].step.owed()?;
        let found = self.live[entry as usize].undo.clone().and_then(|code| {
            let undo = if kind == UndoKind::Undo { &code.undo } else { &code.undo_unsure };
            Some((kind, undo.clone()?, code))
        });
        if found.is_none() {
            let (step, word) = (self.state.describe(entry), kind.word());
            self.stick(format!("{step} owes its `{word}`, and the code no longer has one; deploy it again"));
        }
        found
    }
}
