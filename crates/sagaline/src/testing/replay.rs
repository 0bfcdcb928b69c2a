//! Replays exported runs against today's code, in a store of its own and with no effects.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::Test;
use crate::client::{CallError, Exported, RunHandle};
use crate::engine::Builder;
use crate::journal::{Ending, Json, Plain, Record, RowBuffer, RunId, Status};
use crate::run::Signal;
use crate::saga::Error;
use crate::store::{Change, NewRun, NewSignal, RunWrite};

/// What a [`replay`] found.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Replayed {
    /// How many runs it replayed.
    pub runs: usize,
    /// Those that this code could not carry on with, or could not unwind.
    pub stuck: Vec<WouldStick>,
}

/// A run that a deploy would leave stuck.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WouldStick {
    /// Its id.
    pub run: RunId,
    /// Its saga's name.
    pub saga: String,
    /// What does not fit, and the fix.
    pub reason: String,
}

/// Replays the lines of [`RunHandle::export`] against the sagas of `builder`. No step and no undo is called.
///
/// Each run is taken as far as its next effect, and then unwound, to learn whether its undos are still there. A run
/// that has ended is replayed up to its ending. It is an error if `exported` is no such text.
pub async fn replay<A: Send + Sync + 'static>(builder: Builder<A>, exported: &str) -> Result<Replayed, CallError> {
    let mut replayed = Replayed::default();
    for run in serde_json::Deserializer::from_str(exported.trim_start_matches('\u{feff}')).into_iter::<Exported>() {
        let run = run
            .map_err(|error| CallError::invalid(format!("this is no export of runs: {}", Plain(&error.to_string()))))?;
        let (id, saga) = (run.id, run.saga.clone());
        replayed.runs += 1;
        replayed.stuck.extend(why_stuck(builder.clone(), run).await?.map(|reason| WouldStick {
            run: id,
            saga,
            reason,
        }));
    }
    Ok(replayed)
}

async fn why_stuck<A: Send + Sync + 'static>(builder: Builder<A>, run: Exported) -> Result<Option<String>, CallError> {
    if !builder.sagas.knows(&run.saga) {
        return Ok(Some("its saga is not registered, so no worker would take it".into()));
    }
    let test = Test::open_at(builder, run.exported_at.into()).await;
    let every = |is_undo| test.supervisor.stand_ins.of(None, is_undo);
    every(false).hangs();
    every(true).hangs();
    let handle = RunHandle::<Json>::new((**test).clone(), run.id);
    match import(run) {
        Ok(write) => test.write(write.into()).await?,
        Err(problem) => return Ok(Some(format!("the journal is damaged: {problem}"))),
    };
    let reason = async || {
        test.advance(Duration::ZERO).await;
        handle.info().await.map(|info| info.reason.filter(|_| info.status == Status::Stuck))
    };
    if let Some(reason) = reason().await? {
        return Ok(Some(reason));
    }
    // It may have ended by now.
    let _ = handle.cancel("to try its undos").await;
    // The children that it waits for are not here to be cancelled.
    let state = handle.fold().await?;
    for entry in
        (0..state.next_entry()).filter(|entry| state.children.contains_key(entry) && state[*entry].outcome.is_none())
    {
        let (standing, without_undo, unread) = Default::default();
        let ending =
            Ending { status: Status::Cancelled, output: Json::default(), cause: None, standing, without_undo, unread };
        test.write(
            Signal::ChildEnded { entry, ending: ending.into(), at: test.now().into() }.to(handle.id(), None).into(),
        )
        .await?;
    }
    every(false).fails(Error::permanent("this is only a replay"));
    every(true).returns(());
    test.crash();
    Ok(reason().await?.map(|reason| format!("if it unwinds, {reason}")))
}

fn import(run: Exported) -> Result<RunWrite, crate::Invalid> {
    let Exported { id, saga, tenant, actor, metadata, exported_at, records, signals } = run;
    let mut rows = RowBuffer::default();
    for record in records {
        match record.decode()? {
            Record::Closed(_) => break,
            record => rows.push(&record),
        }
    }
    let signal = |body: &Json| NewSignal { run: id, id: None, body: body.text().into(), limit: None }.into();
    Ok(RunWrite {
        open: Some(Arc::new(NewRun { saga, tenant, actor, metadata, ..NewRun::default() })),
        rows: rows.into_rows(0, exported_at.into()),
        change: Some(Change::Queue(exported_at.into())),
        then: signals.iter().map(signal).collect(),
        ..RunWrite::new(id)
    })
}

impl fmt::Display for Replayed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} runs would be stuck", self.stuck.len(), self.runs)?;
        self.stuck
            .iter()
            .try_for_each(|stuck| write!(f, "\n  {} {}: {}", Plain(&stuck.saga), stuck.run, Plain(&stuck.reason)))
    }
}
