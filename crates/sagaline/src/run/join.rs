//! Waits on a fork, and undoes it if its join fails.

use std::pin::pin;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::{Either, select};
use futures_util::stream::FuturesUnordered;

use super::core::Core;
use super::fork::{BranchBody, Branches};
use super::note::Halted;
use super::wait::OnStop;
use super::{Run, Scope};
use crate::journal::{EntryId, Failure, Gather, Json, Kind, Outcome, Policy, Record, Timestamp};

impl Scope {
    /// A fork whose branches may borrow from the body, because all have ended when this returns.
    pub async fn fork_and_join<'a>(
        &self,
        name: &str,
        policy: Policy,
        branches: Vec<(String, BranchBody<'a>)>,
        gather: Gather,
    ) -> Result<Branches<'a>, Failure> {
        let (fork, lanes) = Halted::or_pend(self.fork(name, policy, branches)).await?;
        let lanes = lanes.into_iter().collect::<FuturesUnordered<_>>().collect::<()>();
        // The join comes first, so that it is recorded before any branch has done anything.
        match select(pin!(self.join(&fork, gather, None)), pin!(lanes)).await {
            Either::Left((joined, _)) => joined?,
            Either::Right(((), join)) => join.await?,
        };
        Ok(fork)
    }

    /// Gives the numbers of the branches that the wait was for: none if it timed out, or if all have been taken.
    pub async fn join(
        &self,
        branches: &Branches<'_>,
        gather: Gather,
        until: Option<Timestamp>,
    ) -> Result<Vec<usize>, Failure> {
        let fork = branches.fork.id;
        if !Arc::ptr_eq(&self.run, &branches.fork.run) {
            return Err(Failure::permanent("a fork was joined by another run than its own"));
        }
        let verb = self.begin(Kind::Join { fork, gather, until }, &branches.name).await?;
        let _locks = self.run.free_locks_after(fork);
        let ended: u32 = match verb.recorded_outcome().await {
            Some(outcome) => outcome?.decode().unwrap_or_default(),
            None => {
                let gathered = self.run.gather(verb.entry(), fork, gather, verb.deadline()).await;
                let core = &mut *self.run.core.lock();
                match gathered {
                    Ok(ended) => {
                        core.record(Record::Succeeded {
                            entry: verb.entry(),
                            value: Json::of(&ended),
                            events: Vec::new(),
                        });
                        ended
                    }
                    Err(failure) => return core.settle(verb.entry(), Err(failure)),
                }
            }
        };
        let core = self.run.core.lock();
        let number = |branch: &EntryId| core.state[fork].children.binary_search(branch).ok();
        Ok(core.state.gathered(fork, gather, ended).iter().filter_map(number).collect())
    }
}

impl Run {
    /// Gives how many branches had ended when the wait did.
    async fn gather(
        self: &Arc<Self>,
        join: EntryId,
        fork: EntryId,
        gather: Gather,
        until: Option<Timestamp>,
    ) -> Result<u32, Failure> {
        // Whatever stops the waiter must stop the branches too, or they could not be seen to their ends.
        let owns_them = {
            let state = &self.core.lock().state;
            state.ancestry(fork).any(|scope| scope == state[join].scope)
        };
        let on_stop = if owns_them && !matches!(gather, Gather::Next(_)) { OnStop::GoOn } else { OnStop::End };
        let is_ready = |core: &mut Core| {
            core.live[fork as usize].joined_by = Some(join);
            let tally = core.state.tally(fork);
            let is_met = match gather {
                Gather::All | Gather::Settled => false,
                Gather::Quorum(need) => tally.succeeded >= need,
                Gather::Next(taken) => tally.ended.len() > taken as usize,
            };
            (is_met || core.state.all_ended(fork)).then_some(tally.ended.len() as u32)
        };
        let ended = self.wait_for(join, until, on_stop, is_ready).await?.unwrap_or_default();
        let failure = {
            let core = &mut *self.core.lock();
            let first_loss = core.state.tally(fork).ended.iter().filter(|_| gather == Gather::All);
            let first_loss = first_loss
                .map(|&branch| (branch, core.state.branch_outcome(branch)))
                .find_map(|(branch, outcome)| outcome?.into_result().err().map(|failure| core.blame(branch, &failure)));
            if let Some(cause) = first_loss.filter(|_| core.state.doom(fork).is_none()) {
                self.doom(core, fork, cause);
            }
            match (&core.state[fork].unwinding, core.state.doom(fork)) {
                (Some((_, cause)), _) => core.with_outcomes(fork, cause),
                (None, Some((_, cause))) => cause.as_stop(),
                (None, None) => return Ok(ended),
            }
        };
        self.unwind_unless_covered(fork).await;
        Err(failure)
    }
}

impl Core {
    fn with_outcomes(&self, fork: EntryId, cause: &Failure) -> Failure {
        let outcomes = self.state[fork].children.iter().filter_map(|&branch| {
            // One level only: the journal's JSON could not nest as deep as forks do.
            let flat = self
                .state
                .branch_outcome(branch)?
                .into_result()
                .map_err(|failure| Failure { branches: None, ..failure });
            Some((self.state[branch].name.to_string(), Outcome::from(flat)))
        });
        Failure { branches: Some(outcomes.collect()), ..cause.clone() }
    }
}
