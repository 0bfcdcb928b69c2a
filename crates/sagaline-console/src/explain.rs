//! A run in one sentence.

use std::collections::HashMap;

use sagaline::{Awaited, Happened, Plain, Resolution, Status, Trail, TrailEntry};

use crate::json::Time;

/// How many waits or steps a sentence names.
const NAMED: usize = 3;
const LONGEST_QUOTE_BYTES: usize = 300;

/// Says in one sentence what a run waits for, why it is stuck, or how it ended. Control characters are escaped.
///
/// ```
/// use sagaline::{Engine, Error, Saga};
///
/// const PAY: Saga<(), ()> = Saga::new("pay");
///
/// # #[tokio::main]
/// # async fn main() -> Result<(), sagaline::CallError> {
/// let builder = Engine::builder(()).saga(PAY, async |_, ()| Err(Error::permanent("no funds")));
/// let engine = builder.open(":memory:").await?;
/// let trail = engine.run(PAY, ()).handle().await?.trail().await?;
/// assert_eq!(sagaline_console::explain(&trail), "It did not complete (no funds), and all its undos succeeded.");
/// # Ok(())
/// # }
/// ```
pub fn explain(trail: &Trail) -> String {
    let run = &trail.run;
    // A reason ends by naming its fix, so it is given whole.
    let reason = run.reason.as_deref().map(|reason| Plain(reason).to_string());
    let cause = cause_of(trail).map(|cause| format!(" ({cause})")).unwrap_or_default();
    let standing = || listed(trail.standing.iter().map(|left| format!("`{}`", Plain(&left.step))));
    let sentence = match (run.status, run.resolution, reason) {
        (Status::Completed, ..) => "It completed".into(),
        (Status::Compensated, ..) => format!("It did not complete{cause}, and all its undos succeeded"),
        (Status::Cancelled, ..) => format!("It was cancelled{cause}, and all its undos succeeded"),
        (Status::Stuck, _, reason) => format!("It is stuck: {}", reason.as_deref().unwrap_or("no reason is recorded")),
        (Status::Failed, Some(Resolution::Repaired), _) => {
            format!("It failed{cause}, and a repair left nothing standing")
        }
        (Status::Failed, Some(Resolution::Dismissed), note) => {
            format!("It failed{cause}, and was dismissed: {}", note.unwrap_or_default())
        }
        (Status::Failed, Some(_), _) => format!("It failed{cause}, and a repair of {} is under way", standing()),
        (Status::Failed, None, Some(reason)) => format!("It failed{cause}, and its repair is stuck: {reason}"),
        (Status::Failed, None, None) => format!("It failed{cause}, and {} may still stand", standing()),
        (Status::Queued, ..) => match run.wake_at.filter(|due| *due > std::time::SystemTime::now()) {
            Some(due) => format!("It waits for its start at {}", Time(due).in_words()),
            None => "It waits for a worker".into(),
        },
        (Status::Running | Status::Parked, ..) => {
            let unwinding = if cause.is_empty() { String::new() } else { format!("is unwinding{cause}, and ") };
            let waits = listed(open_entries(trail).into_iter().map(wait_of));
            match (waits.is_empty(), run.status) {
                (false, _) => format!("It {unwinding}waits for {waits}"),
                (true, Status::Parked) => format!("It {unwinding}waits for a worker"),
                (true, _) => format!("It {unwinding}is running"),
            }
        }
    };
    let cancel = trail.pending_cancel.as_deref().map(|why| format!("; it will be cancelled ({})", shortened(why)));
    format!("{}{}.", sentence.trim_end_matches('.'), cancel.unwrap_or_default())
}

/// The last entry of each step, undo and wait that has not ended, in order.
pub(crate) fn open_entries(trail: &Trail) -> Vec<&TrailEntry> {
    let mut last = HashMap::new();
    for (index, entry) in trail.entries.iter().enumerate().filter(|(_, entry)| entry.happened != Happened::UndoAdded) {
        last.insert((&entry.path, entry.kind), index);
    }
    let mut open: Vec<_> = last.into_values().filter(|&index| is_open(&trail.entries[index])).collect();
    open.sort_unstable();
    open.into_iter().map(|index| &trail.entries[index]).collect()
}

/// Scopes and joins only wait for what is inside them.
fn is_open(entry: &TrailEntry) -> bool {
    match entry.happened {
        Happened::Started => matches!(entry.kind, "step" | "sleep" | "receive" | "child" | "lock"),
        Happened::ChildOpened | Happened::UndoStarted => true,
        Happened::AttemptFailed | Happened::UndoFailed => entry.until.is_some(),
        _ => false,
    }
}

fn wait_of(entry: &TrailEntry) -> String {
    let name = format!("`{}`", Plain(&entry.path.join(" / ")));
    let time = |word| entry.until.map(|until| format!(" {word} {}", Time(until).in_words())).unwrap_or_default();
    let error = entry.failure.as_ref().map(|failure| shortened(failure.message())).unwrap_or_default();
    match (entry.happened, entry.kind) {
        (Happened::AttemptFailed, _) => format!("another attempt of {name}{} ({error})", time("at")),
        (Happened::UndoFailed, _) => format!("another attempt to undo {name}{} ({error})", time("at")),
        (Happened::UndoStarted, _) => format!("the undo of {name}"),
        (_, "sleep") => format!("the end of the sleep {name}{}", time("at")),
        (_, "receive") => entry.awaited.iter().map(awaited).collect::<Vec<_>>().join(" or ") + &time("until"),
        (_, kind) => format!("the {kind} {name}"),
    }
}

fn awaited(what: &Awaited) -> String {
    match what {
        Awaited::Message { channel, key: None } => format!("a message on `{}`", Plain(channel)),
        Awaited::Message { channel, key: Some(key) } => format!("a message on `{}[{}]`", Plain(channel), Plain(key)),
        Awaited::Report { round, branch } => format!("the report of `{}` in round `{}`", Plain(branch), Plain(round)),
    }
}

fn cause_of(trail: &Trail) -> Option<String> {
    let decision = trail.entries.iter().find(|entry| entry.happened == Happened::Unwinding && entry.kind == "run");
    let cause = trail.ending.as_ref().and_then(|ending| ending.cause.as_ref()).or_else(|| decision?.failure.as_ref());
    cause.map(|cause| shortened(&cause.to_string()))
}

/// The start of users' text, with its control characters escaped.
pub(crate) fn shortened(text: &str) -> String {
    let cut = text.floor_char_boundary(LONGEST_QUOTE_BYTES);
    format!("{}{}", Plain(&text[..cut]), if cut < text.len() { "…" } else { "" })
}

fn listed(items: impl ExactSizeIterator<Item = String>) -> String {
    let more = items.len().saturating_sub(NAMED);
    let named: Vec<_> = items.take(NAMED).chain((more > 0).then(|| format!("{more} more"))).collect();
    match &named[..] {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => named.concat(),
    }
}
