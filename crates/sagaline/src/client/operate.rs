//! What a caller or an operator can do to a run.

use super::handle::Rest;
use super::start::Request;
use super::{CallError, CallErrorKind, RunHandle, StartCall};
use crate::journal::{Failure, Leftover, Status};
use crate::run::Signal;
use crate::saga::{Admitted, Rejected, Value};
use crate::store::{NewRun, Reply, Resolution, RunInfo, Write};

impl<O> RunHandle<O> {
    /// Asks for the run to be unwound, and wakes it if it is parked. Attempts in flight finish first.
    ///
    /// Once this has returned `Ok`, the run will not complete. If it has ended already, the error says how. A
    /// stuck run is unwound when it goes on.
    pub async fn cancel(&self, reason: impl std::fmt::Display) -> Result<(), CallError> {
        let signal = Signal::Cancel { reason: Failure::permanent(reason).message };
        self.change(signal.to(self.id, None).into(), "it is too late to cancel it").await?;
        self.client.worker().signalled(self.id).await;
        Ok(())
    }

    /// Gives a stuck run another try. Opening an engine does that too, except for a run that crashed its workers.
    pub async fn resume(&self) -> Result<(), CallError> {
        self.change_and_claim(Write::Resume(self.id), "only a stuck run can be resumed").await
    }

    /// Tries the undos of a failed run again, with today's code and fresh retries, and waits for the outcome. It
    /// is an error if something still stands then. The run's status, ending and lifecycle event stay as they are.
    pub async fn repair(&self) -> Result<(), CallError> {
        self.start_repair().await?;
        let info = match self.until(RunInfo::is_at_rest).await? {
            Rest::Seen(info) => *info,
            Rest::Ended(_) => self.info().await?,
        };
        if info.resolution == Some(Resolution::Repaired) {
            return Ok(());
        } else if info.resolution.is_none() && info.reason.is_some() {
            return Err(self.stuck(&info));
        }
        let what = format!("is not repaired; {}", Leftover::summary(&self.trail().await?.standing));
        Err(CallError::of_run(CallErrorKind::Ended, self.id, Some(info.status), what))
    }

    /// Queues a [`repair`](Self::repair), and does not wait for it.
    pub async fn start_repair(&self) -> Result<(), CallError> {
        self.change_and_claim(Write::Repair(self.id), "only a failed run that is not resolved can be repaired").await
    }

    /// Records that a person has dealt with a failed run, so that it no longer lists as unresolved.
    pub async fn dismiss(&self, note: impl std::fmt::Display) -> Result<(), CallError> {
        let write = Write::Dismiss { run: self.id, note: Failure::permanent(note).message };
        self.change(write, "only a failed run that is neither resolved nor being repaired can be dismissed").await
    }

    /// Starts a new run with the input, tenant and labels of this ended one, linked to it by
    /// [`RunInfo::rerun_of`]. Its steps have new keys. It takes this run's key, unless this one completed and so
    /// still holds it.
    pub async fn run_again(&self) -> Result<RunHandle<O>, CallError>
    where
        O: Value,
    {
        let info = self.info().await?;
        if !info.status.is_ended() {
            return Err(self.wrong_status(info.status, "only an ended run can be run again"));
        }
        let env = &self.client.worker().env;
        let input = env.input_of(self.id).await?;
        let admitted = match env.sagas.admit_text(&info.saga, input.text(), &env.limits) {
            Err(Rejected::Unknown) => Ok(Admitted { input, derived_key: None, flow_key: info.flow_key.clone() }),
            checked => checked,
        };
        let mut request = Request::new(&self.client, &info.saga, admitted);
        let actor = request.about.actor.take().or(info.actor.clone());
        let key = info.key.clone().filter(|_| info.status != Status::Completed);
        request.about = NewRun {
            key,
            actor,
            flow_key: request.about.flow_key.take(),
            rerun_of: Some(self.id),
            parent: None,
            ..info.into()
        };
        StartCall::new(request).await
    }

    async fn change_and_claim(&self, write: Write, rule: &str) -> Result<(), CallError> {
        self.change(write, rule).await?;
        let worker = self.client.worker();
        worker.due.by(worker.env.now());
        Ok(())
    }

    async fn change(&self, write: Write, rule: &str) -> Result<(), CallError> {
        match self.client.write(write).await? {
            Reply::NoRun => Err(CallError::not_found(self.id)),
            Reply::WrongStatus(status) => Err(self.wrong_status(status, rule)),
            _ => Ok(()),
        }
    }

    pub(super) fn wrong_status(&self, status: Status, rule: &str) -> CallError {
        CallError::of_run(CallErrorKind::WrongStatus, self.id, Some(status), format_args!("is {status}; {rule}"))
    }
}
