mod faults;
mod rig;
mod world;

use std::time::Duration;

pub use faults::Fault;
pub use rig::{Process, Rig, SAGA, every_crash, until};
pub use sagaline::{CallError, CallErrorKind, Cx, Error, Result, Retry, RunHandle, Saga, Status};
pub use world::{Effects, World, plain, undoable};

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
