use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use sagaline::{Happened, Status};

use super::unwinding::Declared;
use crate::cluster::REFUSAL;
use crate::evidence::{Evidence, Run};
use crate::interpret::{Kept, hash};
use crate::program::Id;
use crate::world::Fact;

/// The reasons that the simulation's own faults can give, and that a person would answer with `resume`.
pub fn is_excused(reason: &str) -> bool {
    reason.contains(REFUSAL) || reason.contains("crashed again and again")
}

pub fn is_never_stuck(run: &Run, _: &Evidence) -> Result<()> {
    for fact in &run.facts {
        if let Fact::Stuck { reason, .. } = fact {
            ensure!(is_excused(reason), "it was stuck: {reason}");
        }
    }
    Ok(())
}

pub fn ends_once(run: &Run, _: &Evidence) -> Result<()> {
    let closes = run.trail.entries.iter().filter(|entry| entry.happened == Happened::Closed).count();
    ensure!(closes == 1 && run.trail.entries.last().unwrap().happened == Happened::Closed, "it has {closes} endings");
    ensure!(run.ending().status == run.status(), "its row and its journal disagree");
    ensure!(run.is_unwound(&[]) != (run.status() == Status::Completed), "its ending does not follow from its journal");
    Ok(())
}

pub fn callers_hear_the_ending(run: &Run, _: &Evidence) -> Result<()> {
    let status = run.status();
    for fact in &run.facts {
        match fact {
            Fact::Told { heard, stored, .. } => ensure!([*heard, *stored] == [status; 2], "{fact:?}"),
            Fact::CancelAccepted(_) => ensure!(status != Status::Completed, "it completed after a cancel"),
            _ => {}
        }
    }
    let may_be_cancelled = run.trail.run.parent.is_some() || run.facts.contains(&Fact::CancelAsked(run.trail.run.id));
    ensure!(status != Status::Cancelled || may_be_cancelled, "nobody cancelled it");
    Ok(())
}

pub fn events_go_out_once(run: &Run, _: &Evidence) -> Result<()> {
    let (nodes, lifecycle): (Vec<_>, Vec<_>) = run.events.iter().partition(|event| event.event_type == "node");
    let types: Vec<_> = lifecycle.iter().map(|event| &event.event_type).collect();
    ensure!(types == [&format!("sagaline.run.{}", run.status())], "its lifecycle events are {types:?}");
    ensure!(
        run.events.iter().map(|event| &event.id).collect::<BTreeSet<_>>().len() == run.events.len(),
        "an id repeats"
    );
    let published: BTreeSet<Id> = nodes.iter().map(|event| event.payload.decode()).collect::<Result<_, _>>()?;
    ensure!(published.len() == nodes.len(), "an event went out twice");
    let kept: Kept = if run.status() == Status::Completed { run.ending().output.decode()? } else { Kept::default() };
    for id in Declared::of(run).emitters.into_iter().filter(|id| !kept.perhaps.iter().any(|ids| ids.contains(id))) {
        ensure!(published.contains(&id) == kept.surely.contains(&id), "the event of node {id} is wrongly in or out");
    }
    Ok(())
}

pub fn a_key_has_one_holder(run: &Run, evidence: &Evidence) -> Result<()> {
    let info = &run.trail.run;
    for fact in &run.facts {
        if let Fact::Started { key, input_hash, .. } = fact {
            let is_its_own = info.key.as_ref() == Some(key) && hash(run.input().text()) == *input_hash;
            ensure!(is_its_own, "a caller with other input was given this run");
        }
    }
    if run.status() == Status::Completed && info.key.is_some() {
        let newest = evidence.runs.iter().rfind(|other| other.trail.run.key == info.key).unwrap();
        ensure!(newest.trail.run.id == info.id, "run {} took the key of this completed run", newest.trail.run.id);
    }
    Ok(())
}

pub fn children_end_before_their_parent(run: &Run, evidence: &Evidence) -> Result<()> {
    let entries = || run.trail.entries.iter().filter(|entry| entry.kind == "child");
    for child in evidence.runs.iter().filter(|child| child.trail.run.parent == Some(run.trail.run.id)) {
        let id = child.trail.run.id;
        let Some(opened) = entries().find(|entry| entry.child == Some(id)) else { bail!("child {id} is an orphan") };
        let Some(end) = entries().find(|entry| {
            entry.path == opened.path && matches!(entry.happened, Happened::Succeeded | Happened::Failed)
        }) else {
            bail!("child {id} was never settled")
        };
        let is_detached = end.value.text() == format!("\"{id}\"");
        ensure!(is_detached || (end.happened == Happened::Succeeded) == (child.status() == Status::Completed), "{end}");
        ensure!(is_detached || child.status() != Status::Failed || run.status() == Status::Failed, "child {id} failed");
    }
    Ok(())
}

pub fn each_branch_ends_once(run: &Run, _: &Evidence) -> Result<()> {
    let mut ends = BTreeMap::new();
    for entry in run.trail.entries.iter().filter(|entry| entry.kind == "branch") {
        *ends.entry(&entry.path).or_insert(0) +=
            u32::from(matches!(entry.happened, Happened::Succeeded | Happened::Failed));
    }
    ends.retain(|_, count| *count != 1);
    ensure!(ends.is_empty(), "these branches have so many outcomes: {ends:?}");
    Ok(())
}
