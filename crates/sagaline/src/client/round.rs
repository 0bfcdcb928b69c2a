//! Reports the results of outside branches.

use std::fmt::{self, Display};

use serde::Serialize;

use super::messages::Draft;
use super::{CallError, CallErrorKind, RunHandle};
use crate::journal::{Address, Failure, Json, Name, Plain, Settled, State};
use crate::run::Signal;
use crate::saga::{ByName, Report};

/// A round of outside branches, as it was when it was read. Each branch takes one report of any kind.
///
/// A report for a round that the run has not reached yet waits for it.
#[derive(Clone)]
pub struct RoundHandle {
    run: RunHandle<Json>,
    key: Name,
    /// Each with whether it has ended.
    branches: Option<ByName<bool>>,
    reports: ByName<Report>,
}

impl<O> RunHandle<O> {
    /// Reads a round of this run, by its key.
    pub async fn round(&self, key: impl AsRef<str>) -> Result<RoundHandle, CallError> {
        let key: Name = key.as_ref().into();
        self.client.worker().env.limits.check_name("round key", &key).map_err(CallError::invalid)?;
        let branches = branches_of(&self.fold().await?, &key);
        let mut reports = ByName::new();
        for signal in self.signals(0).await? {
            if let Signal::Message(letter) = signal
                && let Address::Report { round, branch } = letter.to
                && round == key
            {
                reports.insert(branch.to_string(), letter.value.decode().map_err(|problem| self.unreadable(problem))?);
            }
        }
        Ok(RoundHandle { run: self.untyped(), key, branches, reports })
    }
}

fn branches_of(state: &State, key: &Name) -> Option<ByName<bool>> {
    let Some((_, Settled::Succeeded(names))) = &state[*state.rounds.get(key)?].outcome else { return None };
    let mut branches: ByName<bool> =
        names.decode::<Vec<String>>().ok()?.into_iter().map(|name| (name, false)).collect();
    let forks =
        state.entries.iter().filter(|entry| entry.kind.policy().is_some_and(|policy| policy.rounds.contains(key)));
    for &branch in forks.flat_map(|fork| &fork.children) {
        if let Some(has_ended) = branches.get_mut(&*state[branch].name) {
            *has_ended = state[branch].outcome.is_some() || state.doom(branch).is_some();
        }
    }
    Some(branches)
}

impl RoundHandle {
    /// The round's key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// How many branches it has, if the run had reached it.
    pub fn branch_count(&self) -> Option<usize> {
        self.branches.as_ref().map(ByName::len)
    }

    /// The reports so far, in the order that they came, whether or not the join has ended.
    pub fn reports(&self) -> &ByName<Report> {
        &self.reports
    }

    /// The branches that still wait for a report.
    pub fn pending(&self) -> Vec<&str> {
        let open = self
            .branches
            .iter()
            .flatten()
            .filter(|(name, has_ended)| !**has_ended && !self.reports.contains_key(*name));
        open.map(|(name, _)| name.as_str()).collect()
    }

    /// Gives a branch its result. One that does not decode as the round's type fails the branch.
    pub async fn report(&self, branch: &str, result: &impl Serialize) -> Result<(), CallError> {
        self.send(branch, Report::Result(self.stored(result)?)).await
    }

    /// Like [`report`](Self::report), but on record as given in place of whoever should have.
    pub async fn substitute(&self, branch: &str, result: &impl Serialize) -> Result<(), CallError> {
        self.send(branch, Report::Substitute(self.stored(result)?)).await
    }

    /// Has a branch fail.
    pub async fn fail(&self, branch: &str, message: impl Display) -> Result<(), CallError> {
        self.send(branch, Report::Failed(Failure::permanent(message).message)).await
    }

    /// Has a branch end as cancelled.
    pub async fn cancel(&self, branch: &str, reason: impl Display) -> Result<(), CallError> {
        self.send(branch, Report::Cancelled(Failure::stop(reason).message)).await
    }

    fn stored(&self, result: &impl Serialize) -> Result<Json, CallError> {
        Json::encode(result, self.run.client.worker().env.limits.value_bytes)
            .map_err(|problem| CallError::bad_value("the report", problem))
    }

    async fn send(&self, branch: &str, report: Report) -> Result<(), CallError> {
        let (run, shown) = (&self.run, format!("branch `{}` in round `{}`", Plain(branch), Plain(&self.key)));
        run.client.worker().env.limits.check_name("branch name", branch).map_err(CallError::invalid)?;
        let refused = |kind, what| Err(CallError::of_run(kind, run.id, None, format_args!("{what} {shown}")));
        match self.branches.as_ref().map(|branches| branches.get(branch)) {
            Some(None) => return refused(CallErrorKind::NotFound, "has no"),
            Some(Some(true)) => return refused(CallErrorKind::AlreadyReported, "no longer waits for"),
            None | Some(Some(false)) => {}
        }
        let draft = Draft::of(Address::Report { round: self.key.clone(), branch: branch.into() }, Json::of(&report));
        // With one id for all reports of a branch, the store takes only the first.
        match run.deliver(draft.seal(&run.client, run.id, Some("report".into()))?).await? {
            true => Ok(()),
            false => refused(CallErrorKind::AlreadyReported, "already has a report for"),
        }
    }
}

impl fmt::Debug for RoundHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RoundHandle").field("key", &self.key).field("pending", &self.pending()).finish_non_exhaustive()
    }
}
