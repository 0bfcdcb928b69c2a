//! From a trail's entries to a tree with a node for each use of a verb.

use std::collections::HashMap;

use sagaline::{Happened, Status, Trail, TrailEntry};

use super::progress::Progress;
use crate::{Kind, Node, Outcome};

/// Scopes below this depth are drawn beside each other, which bounds every recursion over the tree.
const DEEPEST: usize = 100;
const ROOT: usize = 0;

struct Slot {
    progress: Progress,
    parent: usize,
    depth: usize,
}

#[derive(Default)]
struct Tree<'a> {
    /// A parent comes before its children.
    slots: Vec<Slot>,
    by_path: HashMap<(&'a [String], &'a str), usize>,
    /// A fork and a scope can have the same path, so the flag says whether it is a fork.
    scopes: HashMap<(&'a [String], bool), usize>,
    occurrences: HashMap<(usize, &'a str, &'a str), usize>,
}

pub fn build(trail: &Trail) -> Node {
    let mut tree = Tree::default();
    tree.slots.push(Slot { progress: Progress::new("run", &trail.run.saga), parent: ROOT, depth: 0 });
    // A message shows as the wait that receives it.
    for (index, entry) in trail.entries.iter().enumerate().filter(|(_, entry)| entry.happened != Happened::Arrived) {
        let slot = tree.slot_of(entry);
        tree.slots[slot].progress.apply(index, entry);
    }
    let unwinds = tree.slots[ROOT].progress.unwinds;
    let mut root = tree.finish(trail.run.status.is_ended());
    root.outcome = Some(outcome_of(trail.run.status));
    root.notes.extend((unwinds && !trail.run.status.is_ended()).then(|| "unwinding".into()));
    root.notes.extend(trail.run.resolution.map(|resolution| resolution.as_str().into()));
    root.notes.extend(trail.damage.as_ref().map(|_| "journal damaged".into()));
    root
}

impl<'a> Tree<'a> {
    fn slot_of(&mut self, entry: &'a TrailEntry) -> usize {
        let key = (&entry.path[..], entry.kind);
        let begins = entry.happened == Happened::Recorded
            || (entry.happened == Happened::Started && entry.attempt.is_none_or(|number| number == 1));
        match self.by_path.get(&key) {
            _ if entry.kind == "run" => ROOT,
            Some(&slot) if !begins => slot,
            _ => self.begin(entry),
        }
    }

    fn begin(&mut self, entry: &'a TrailEntry) -> usize {
        let (name, above) = entry.path.split_last().map_or((entry.kind, &[][..]), |(name, above)| (name, above));
        let mut parent = self.scopes.get(&(above, entry.kind == "branch")).copied().unwrap_or(ROOT);
        let name = self.without_occurrence(parent, entry.kind, name);
        let (progress, slot) = (Progress::new(entry.kind, name), self.slots.len());
        let kind = progress.node.kind;
        if self.slots[parent].depth >= DEEPEST {
            parent = self.slots[parent].parent;
        }
        self.by_path.insert((&entry.path, entry.kind), slot);
        if kind.encloses() || kind.splits() {
            self.scopes.insert((&entry.path, kind == Kind::Fork), slot);
        }
        self.slots.push(Slot { progress, parent, depth: self.slots[parent].depth + 1 });
        slot
    }

    /// `reserve` for `reserve#2`, unless the body itself chose a name like `order#17`.
    fn without_occurrence(&mut self, parent: usize, kind: &'a str, label: &'a str) -> &'a str {
        let is_next = |&(name, number): &(&str, &str)| {
            self.occurrences.get(&(parent, kind, name)).is_some_and(|count| number.parse() == Ok(count + 1))
        };
        let name = label.rsplit_once('#').filter(is_next).map_or(label, |(name, _)| name);
        *self.occurrences.entry((parent, kind, name)).or_default() += 1;
        name
    }

    fn finish(self, has_ended: bool) -> Node {
        let mut unwound = Vec::with_capacity(self.slots.len());
        for slot in &self.slots {
            unwound.push(slot.progress.unwinds || unwound.get(slot.parent) == Some(&true));
        }
        let mut children = vec![Vec::new(); self.slots.len()];
        for (index, slot) in self.slots.into_iter().enumerate().rev() {
            let mut own = std::mem::take(&mut children[index]);
            own.reverse();
            children[slot.parent].push(slot.progress.finish(own, unwound[index], has_ended));
        }
        children[ROOT].pop().expect("the root is its own parent")
    }
}

fn outcome_of(status: Status) -> Outcome {
    match status {
        Status::Queued => Outcome::Queued,
        Status::Running => Outcome::Running,
        Status::Parked => Outcome::Parked,
        Status::Stuck => Outcome::Stuck,
        Status::Completed => Outcome::Completed,
        Status::Compensated => Outcome::Compensated,
        Status::Cancelled => Outcome::Cancelled,
        Status::Failed => Outcome::Failed,
    }
}
