mod faults;
#[allow(dead_code, reason = "the simulation uses the rest")]
mod host;
mod rig;
pub mod server;
mod world;

use std::time::Duration;

pub use faults::Fault;
pub use rig::{Process, Rig, SAGA, every_crash, until};
pub use sagaline::{CallError, CallErrorKind, Channel, Cx, Error, Outcome, Result, Retry, RunHandle, Saga, Status};
pub use world::{Effects, World, after, plain, timed, undoable};

pub const MS: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);
pub const DAY: Duration = Duration::from_secs(86_400);

#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}

/// How a run ends, or that it is stuck.
pub async fn end_of<O: sagaline::Value>(run: &RunHandle<O>) -> Status {
    run.result().await.map_or_else(|error| error.status().unwrap_or_else(|| panic!("{error}")), |_| Status::Completed)
}

pub async fn until_status<O>(run: &RunHandle<O>, status: Status) {
    until(async || run.status().await.unwrap() == status).await;
}

pub fn standing(error: &CallError) -> Vec<&str> {
    error.ending().unwrap().standing.iter().map(|step| &*step.step).collect()
}

pub async fn event_types<O>(run: &RunHandle<O>) -> Vec<String> {
    run.events().await.unwrap().into_iter().map(|event| event.event_type).collect()
}

/// Each branch of a failed join, as `name status`.
pub fn outcomes(failure: &sagaline::Failure) -> Vec<String> {
    failure.branches().iter().map(|(name, outcome)| format!("{name} {}", outcome.status())).collect()
}

/// How each branch ended, as `path status`, in the order of the trail.
pub async fn branch_ends<O>(run: &RunHandle<O>) -> Vec<String> {
    let entries = run.trail().await.unwrap().entries.into_iter().filter(|entry| entry.kind == "branch");
    let ended = entries.filter_map(|entry| match entry.happened {
        sagaline::Happened::Succeeded => Some((entry.path, Outcome::Succeeded(()))),
        sagaline::Happened::Failed => Some((entry.path, Err(entry.failure?).into())),
        _ => None,
    });
    ended.map(|(path, outcome)| format!("{} {}", path.last().unwrap(), outcome.status())).collect()
}
