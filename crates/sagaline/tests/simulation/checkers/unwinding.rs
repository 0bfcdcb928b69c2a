use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use sagaline::{Happened, Leftover, Status};

use crate::evidence::{Evidence, Run, step_id};
use crate::interpret::Kept;
use crate::program::{Block, Id, Join, Move, Node};
use crate::world::{Call, Role};

fn scope_of(path: &[String]) -> &[String] {
    &path[..path.len() - 1]
}

/// The steps that had succeeded and were then undone, each with where it began and where its undo did.
fn undone(run: &Run) -> Vec<(Id, usize, usize)> {
    let found = run.steps.keys().filter(|&&step| run.position(step, Happened::Succeeded).is_some());
    found
        .filter_map(|&step| {
            Some((step, run.position(step, Happened::Started)?, run.position(step, Happened::UndoStarted)?))
        })
        .collect()
}

pub fn settles_before_it_unwinds(run: &Run, _: &Evidence) -> Result<()> {
    let settled = |step| run.position(step, Happened::Succeeded).or(run.position(step, Happened::Failed));
    for (&step, path) in &run.steps {
        ensure!(settled(step).is_some(), "{path:?} was never settled");
        for (other, _, undo_start) in undone(run) {
            let is_inside = path.starts_with(scope_of(&run.steps[&other]));
            ensure!(!is_inside || settled(step) < Some(undo_start), "{path:?} was open when step {other} was undone");
        }
    }
    Ok(())
}

pub fn undoes_in_reverse(run: &Run, _: &Evidence) -> Result<()> {
    let undone = undone(run);
    let joins_all = |fork: &[String]| {
        let mut forks = run.trail.entries.iter().filter(|entry| entry.kind == "fork" && entry.path == fork);
        forks.any(|entry| entry.fork.as_ref().is_some_and(|fork| fork.join == sagaline::Join::All))
    };
    // The scope whose unwinding must undo a step. A branch leaves that to a fork that needs them all.
    let undoer = |step: Id| {
        let decided = run.decisions().map(|(_, scope)| scope).filter(|scope| run.steps[&step].starts_with(scope));
        let scope = decided.max_by_key(|scope| scope.len()).unwrap_or_default();
        if !scope.is_empty() && joins_all(scope_of(scope)) { scope_of(scope) } else { scope }
    };
    for &(early, early_start, early_undo) in &undone {
        for &(late, _, _) in undone.iter().filter(|(_, start, _)| *start > early_start) {
            let is_one_order = undoer(late).starts_with(undoer(early));
            let last = run.trail.entries.iter().rposition(|entry| step_id(entry) == Some(late));
            ensure!(!is_one_order || last < Some(early_undo), "step {early} was undone before step {late}");
        }
    }
    Ok(())
}

/// The world refuses an effect that comes after its undo, as a service that remembers voided keys does.
fn standing<'a>(calls: impl Iterator<Item = &'a Call>) -> BTreeSet<Id> {
    let (effects, undos): (Vec<_>, Vec<_>) =
        calls.filter(|call| call.is_applied).partition(|call| call.role == Role::Effect);
    effects.iter().map(|call| call.step).filter(|step| undos.iter().all(|undo| undo.step != *step)).collect()
}

/// The steps and children of a program that have an undo, and the nodes that emit.
#[derive(Default)]
pub struct Declared {
    undos: BTreeSet<Id>,
    pub emitters: BTreeSet<Id>,
}

impl Declared {
    pub fn of(run: &Run) -> Self {
        let mut declared = Self::default();
        declared.block(&run.input().decode().unwrap());
        declared
    }

    fn block(&mut self, block: &Block) {
        block.nodes.iter().for_each(|node| self.node(node));
    }

    fn node(&mut self, node: &Node) {
        match node {
            Node::Step(step) => {
                self.undos.extend(step.has_undo.then_some(step.id));
                self.emitters.extend(step.emits.then_some(step.id));
            }
            Node::Emit(id) => drop(self.emitters.insert(*id)),
            Node::Child { id, has_undo: true, .. } => drop(self.undos.insert(*id)),
            Node::Scope { body, .. } => self.block(body),
            Node::Catch(node, _) => self.node(node),
            Node::Fork(fork) => {
                fork.branches.iter().for_each(|branch| self.block(branch));
                let Join::Open(_, moves, _) = &fork.join else { return };
                for next in moves {
                    match next {
                        Move::Add(block) => self.block(block),
                        Move::Step(step) => self.node(&Node::Step(step.clone())),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
}

pub fn is_undone_before_the_parent_hears(run: &Run, _: &Evidence) -> Result<()> {
    let undos = Declared::of(run).undos;
    for (index, call) in run.calls().enumerate().filter(|(_, call)| !call.heard_undone.is_empty()) {
        let left = standing(run.calls().take(index));
        let is_heard = |step: &&Id| call.heard_undone.iter().any(|ids| ids.contains(step));
        let left: Vec<_> = left.intersection(&undos).filter(is_heard).collect();
        ensure!(left.is_empty(), "steps {left:?} still stood at {call:?}");
    }
    Ok(())
}

pub fn only_what_succeeded_stands(run: &Run, _: &Evidence) -> Result<()> {
    let (undos, ending) = (Declared::of(run).undos, run.ending());
    let kept: Kept = if run.status() == Status::Completed { ending.output.decode()? } else { Kept::default() };
    let mut standing = standing(run.calls());
    let completed_children =
        run.trail.entries.iter().filter(|entry| (entry.kind, entry.happened) == ("child", Happened::Succeeded));
    standing.extend(completed_children.filter_map(step_id).filter(|&child| run.calls().all(|call| call.step != child)));
    for (&step, path) in &run.steps {
        let is_in = |list: &[Leftover]| list.iter().any(|left| left.step == path.join(" / "));
        let has_succeeded = run.position(step, Happened::Succeeded).is_some() && !run.is_unwound(path);
        let is_kept =
            kept.surely.contains(&step) || (has_succeeded && kept.perhaps.iter().any(|ids| ids.contains(&step)));
        let is_reported = is_in(&ending.standing) || (!undos.contains(&step) && is_in(&ending.without_undo));
        ensure!(is_kept == has_succeeded, "the body and the journal disagree on whether {path:?} succeeded");
        ensure!(!is_kept || standing.contains(&step), "{path:?} should stand, and does not");
        ensure!(is_kept || is_reported || !standing.contains(&step), "{path:?} stands, and nobody is told");
    }
    ensure!(ending.standing.is_empty() != (run.status() == Status::Failed), "its status does not say what stands");
    for left in ending.standing.iter().filter(|left| !left.in_doubt) {
        let is_this = |call: &&Call| run.steps[&call.step].join(" / ") == left.step && call.role != Role::Effect;
        ensure!(run.calls().any(|call| is_this(&call)), "the undo of {} was never tried", left.step);
    }
    Ok(())
}

pub fn never_goes_forward_again(run: &Run, _: &Evidence) -> Result<()> {
    for (decided, scope) in run.decisions() {
        for entry in
            run.trail.entries[decided..].iter().filter(|entry| entry.path.starts_with(scope) && entry.kind != "join")
        {
            let begins = matches!(entry.happened, Happened::Started | Happened::Recorded) && entry.attempt <= Some(1);
            ensure!(!begins, "after {scope:?} began to unwind: {entry}");
        }
    }
    for (step, _, undo_start) in undone(run) {
        let is_decided = run.decisions().any(|(at, scope)| at < undo_start && run.steps[&step].starts_with(scope));
        ensure!(is_decided, "step {step} was undone with no decision on record");
    }
    Ok(())
}
