//! Declares a fork's branches, and runs them no more at a time than its limit.

use std::any::Any;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::Scope;
use super::core::{Body, Core, Next};
use super::note::Halted;
use super::verb::Verb;
use crate::journal::{EntryId, Failure, Json, Kind, Name, Outcome, Plain, Policy, ROOT, Record};

/// Branches' outputs are not stored: a replay works them out again from the recorded results inside them.
pub(crate) type BranchOutput = Box<dyn Any + Send>;
pub(crate) type BranchBody<'a> = Box<dyn FnOnce(Scope) -> BoxFuture<'a, Result<BranchOutput, Failure>> + Send + 'a>;

/// A fork that has begun. Its branches are numbered from 0 in the order that they were added.
pub(crate) struct Branches<'a> {
    pub(super) fork: Scope,
    pub(super) name: Name,
    /// Each branch's entry, by its name.
    pub(super) entries: indexmap::IndexMap<String, EntryId>,
    /// The recorded one, since a replay must start branches as the first execution did.
    limit: usize,
    shared: Arc<Mutex<Shared<'a>>>,
}

/// A lane runs one waiting branch after another. So a branch starts at a fixed place in the journal's order.
#[derive(Default)]
struct Shared<'a> {
    waiting: VecDeque<(usize, EntryId, BranchBody<'a>)>,
    lanes: usize,
    outputs: Vec<Option<BranchOutput>>,
}

pub(super) type Lane<'a> = BoxFuture<'a, ()>;

impl Scope {
    /// Records a fork and its branches, and gives the lanes that must be polled to run them.
    pub(super) fn fork<'a>(
        &self,
        name: &str,
        policy: Policy,
        branches: Vec<(String, BranchBody<'a>)>,
    ) -> Result<(Branches<'a>, Vec<Lane<'a>>), Halted> {
        self.check_depth()?;
        self.run.env.limits.check_name("fork name", name).map_err(Failure::permanent)?;
        let mut names = std::collections::HashSet::with_capacity(branches.len());
        for (count, (branch, _)) in branches.iter().enumerate() {
            self.check_branch(name, branch, count, !names.insert(branch))?;
        }
        let id = self.note_entry(Kind::Fork(Box::new(policy)), name, Json::default())?;
        let limit = self.run.core.lock().state[id].kind.policy().and_then(|policy| policy.limit);
        let (fork, limit) =
            (Scope { run: self.run.clone(), id }, limit.map_or(usize::MAX, |limit| limit.max(1) as usize));
        let entries = indexmap::IndexMap::with_capacity(branches.len());
        let mut fork = Branches { fork, name: name.into(), entries, limit, shared: Arc::default() };
        let lanes: Result<Vec<_>, _> =
            branches.into_iter().map(|(name, body)| fork.declare(name, body, |_| Ok(()))).collect();
        Ok((fork, lanes?.into_iter().flatten().collect()))
    }

    /// A fork whose branches the run's own task polls, so that they go on while the body does something else.
    pub async fn fork_in_background(
        &self,
        name: &str,
        policy: Policy,
        branches: Vec<(String, BranchBody<'static>)>,
    ) -> Result<Branches<'static>, Failure> {
        let (fork, lanes) = Halted::or_pend(self.fork(name, policy, branches)).await?;
        fork.run_in_background(lanes);
        Ok(fork)
    }

    fn check_branch(&self, fork: &str, branch: &str, before: usize, is_repeat: bool) -> Result<(), Failure> {
        let (limits, fork) = (&self.run.env.limits, Plain(fork));
        limits.check_name(format_args!("branch name in fork `{fork}`"), branch).map_err(Failure::permanent)?;
        if is_repeat {
            Err(Failure::permanent(format_args!("fork `{fork}` has two branches named `{}`", Plain(branch))))
        } else if before >= limits.fork_branches {
            let limit = limits.fork_branches;
            Err(Failure::permanent(format_args!(
                "fork `{fork}` is over the limit of {limit} branches (`fork_branches`)"
            )))
        } else {
            Ok(())
        }
    }

    async fn run_branch(&self, entry: EntryId, body: BranchBody<'_>) -> Result<BranchOutput, Failure> {
        let verb = Verb::adopt(self, entry);
        let branch = Scope { run: self.run.clone(), id: entry };
        let stopped_before_its_start = {
            let state = &self.run.core.lock().state;
            let did_nothing = state[entry].children.is_empty()
                && matches!(state.branch_outcome(entry), None | Some(Outcome::Cancelled(_)));
            state.doom(entry).filter(|_| did_nothing).map(|(_, cause)| cause.as_stop())
        };
        let returned = match stopped_before_its_start {
            Some(stop) => Err(stop),
            None => branch.run_body(body(branch.clone())).await,
        };
        branch.finish(&verb, returned).await
    }
}

impl<'a> Branches<'a> {
    /// Gives a new lane if there is room for one. `admit` has its say if the branch is not recorded yet.
    fn declare(
        &mut self,
        name: String,
        body: BranchBody<'a>,
        admit: impl FnOnce(&mut Core) -> Result<(), Failure>,
    ) -> Result<Option<Lane<'a>>, Halted> {
        let (run, fork) = (&self.fork.run, self.fork.id);
        let entry = {
            let core = &mut *run.core.lock();
            let entry = match core.reach(fork, &Kind::Branch, &name) {
                Next::Recorded(entry) => entry,
                Next::Nothing if core.stuck.is_none() && !core.gone => {
                    admit(core)?;
                    let began = Record::Began { scope: fork, kind: Kind::Branch, name: name.as_str().into() };
                    let entry = core.record_entry(fork, began);
                    run.branch_added(core, entry);
                    entry
                }
                Next::Nothing | Next::Mismatch => return Err(Halted::Stuck),
            };
            core.replayed(core.state[entry].began_at);
            core.watch_deadline(fork);
            entry
        };
        let shared = &mut *self.shared.lock();
        shared.waiting.push_back((self.entries.len(), entry, body));
        shared.outputs.push(None);
        self.entries.insert(name, entry);
        let has_room = shared.lanes < self.limit;
        shared.lanes += usize::from(has_room);
        Ok(has_room.then(|| lane(self.fork.clone(), self.shared.clone())))
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn take_all(self) -> impl Iterator<Item = (String, Outcome<BranchOutput>)> {
        (0..self.len()).filter_map(move |index| self.take(index))
    }

    /// The name and outcome of a branch that has ended. Its output is given only once.
    pub fn take(&self, index: usize) -> Option<(String, Outcome<BranchOutput>)> {
        let (name, &entry) = self.entries.get_index(index)?;
        let outcome = self.fork.run.core.lock().state.branch_outcome(entry)?;
        let output = self.shared.lock().outputs[index].take();
        let outcome = match outcome.into_result() {
            Ok(()) => Outcome::Succeeded(output?),
            Err(failure) => Err(failure).into(),
        };
        Some((name.clone(), outcome))
    }
}

impl Branches<'static> {
    pub fn add(&mut self, name: String, body: BranchBody<'static>) -> Result<(), Failure> {
        self.fork.check_branch(&self.name, &name, self.len(), self.entries.contains_key(&name))?;
        let (run, fork) = (self.fork.run.clone(), self.fork.id);
        let admit = |core: &mut Core| {
            let owner = core.state[fork].scope;
            if core.live[owner as usize].body == Body::NotRunning {
                return Err(Failure::permanent(format_args!("{} has ended with its scope", core.state.describe(fork))));
            }
            run.admit(core, owner)
        };
        match self.declare(name, body, admit) {
            Ok(lane) => self.run_in_background(lane),
            Err(Halted::Refused(failure)) => return Err(failure),
            Err(Halted::Stuck) => {}
        }
        Ok(())
    }

    /// Stops those of the named branches that still run. With no name, it stops all.
    pub fn stop(&self, name: Option<&str>, reason: impl std::fmt::Display) -> Result<(), Failure> {
        let unknown =
            |name| Failure::permanent(format_args!("fork `{}` has no branch `{}`", Plain(&self.name), Plain(name)));
        let entries: Vec<_> = match name {
            Some(name) => vec![*self.entries.get(name).ok_or_else(|| unknown(name))?],
            None => self.entries.values().copied().collect(),
        };
        let (run, reason) = (&self.fork.run, Failure::stop(reason));
        let core = &mut *run.core.lock();
        if core.stuck.is_none() {
            run.stop_branches(core, entries, &reason);
        }
        Ok(())
    }

    fn run_in_background(&self, lanes: impl IntoIterator<Item = Lane<'static>>) {
        let run = &self.fork.run;
        let core = &mut *run.core.lock();
        // The run waits for them too, in case the body drops the scope that they belong to.
        let waiting = [core.state[self.fork.id].scope, ROOT];
        for lane in lanes {
            waiting.iter().for_each(|&scope| core.live[scope as usize].background_lanes += 1);
            let run = run.clone();
            core.new_lanes.push(Box::pin(lane.map(move |()| {
                let core = &mut *run.core.lock();
                for scope in waiting {
                    core.live[scope as usize].background_lanes -= 1;
                    core.wake(scope);
                }
            })));
        }
        run.wake();
    }
}

fn lane<'a>(fork: Scope, shared: Arc<Mutex<Shared<'a>>>) -> Lane<'a> {
    Box::pin(async move {
        let next = || {
            let shared = &mut *shared.lock();
            let next = shared.waiting.pop_front();
            shared.lanes -= usize::from(next.is_none());
            next
        };
        while let Some((index, entry, body)) = next() {
            let mut branch = std::pin::pin!(fork.run_branch(entry, body));
            // Out of budget, Tokio's own futures are all pending, and polling every branch to find that out would
            // take quadratic time. Waking ourselves makes the set of lanes yield.
            let output = poll_fn(|cx| {
                if tokio::task::coop::has_budget_remaining() {
                    return branch.poll_unpin(cx);
                }
                cx.waker().wake_by_ref();
                Poll::Pending
            });
            let output = output.await.ok();
            shared.lock().outputs[index] = output;
        }
    })
}
