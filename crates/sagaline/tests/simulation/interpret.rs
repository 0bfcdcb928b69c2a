//! The one saga of the simulation. Its input is the program that it runs.

use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::pin::Pin;
use std::time::{Duration, SystemTime};

use sagaline::{Attempt, Builder, ByName, Channel, Cx, Engine, Error, OpenFork, Outcome, Result, Retry, Saga};
use serde::{Deserialize, Serialize};

use crate::program::{Block, CHANNELS, Fork, Id, Join, Mishap, Move, Node, Seal, Step};
use crate::world::{Call, Fact, Role, World};

pub const RUN: Saga<Block, Kept> = Saga::new("run");
pub const MAIL: Channel<u32> = Channel::new("mail");
pub const AWAITED: Channel<u32> = Channel::new("awaited");
/// Messages from a run's own branches have this added to their ids.
pub const FROM_INSIDE: u32 = 1_000;

pub fn builder(world: World) -> Builder<World> {
    Engine::builder(world).saga(RUN, |cx, body| scope(cx, body, Mind::default()))
}

/// The body's own account of what should stand, from nothing but what its verbs gave it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kept {
    pub surely: Vec<Id>,
    /// In branches whose outcomes it never took.
    pub perhaps: Vec<Range<Id>>,
}

#[derive(Clone, Default)]
struct Mind {
    history: u64,
    heard_undone: Vec<Range<Id>>,
    not_before: Option<SystemTime>,
}

struct Body {
    cx: Cx<World>,
    mind: Mind,
    kept: Kept,
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn ms(millis: u32) -> Duration {
    Duration::from_millis(millis.into())
}

fn scope(cx: Cx<World>, block: Block, mind: Mind) -> Pin<Box<dyn Future<Output = Result<Kept>> + Send>> {
    Box::pin(async move {
        let mut body = Body { cx, mind, kept: Kept::default() };
        for node in block.nodes {
            match node {
                Node::Catch(node, ids) => body.catch(*node, ids).await,
                node => body.run(node).await?,
            }
        }
        Ok(body.kept)
    })
}

impl Body {
    /// Whatever is seen changes the names of later steps, so a replay that sees something else is stuck.
    fn see(&mut self, seen: impl Debug) {
        self.mind.history = hash((self.mind.history, format!("{seen:?}")));
    }

    fn keep(&mut self, kept: Kept) {
        self.see(&kept);
        self.kept.surely.extend(kept.surely);
        self.kept.perhaps.extend(kept.perhaps);
    }

    async fn catch(&mut self, node: Node, ids: Range<Id>) {
        // The branches of an open fork outlive an error beside them.
        let is_whole = !matches!(node, Node::Fork(Fork { join: Join::Open(..), .. }));
        if let Err(error) = self.run(node).await {
            self.see((error.to_string(), error.is_unsure(), error.branches().len()));
            self.mind.heard_undone.extend(is_whole.then_some(ids));
        }
    }

    async fn run(&mut self, node: Node) -> Result<()> {
        let (cx, mind) = (&mut self.cx, self.mind.clone());
        match node {
            Node::Step(step) => self.step(&step).await?,
            Node::Sleep(millis) => {
                let until = cx.now() + ms(millis);
                cx.sleep("sleep", ms(millis)).await?;
                self.mind.not_before = Some(until);
                self.see(until);
            }
            Node::Emit(id) => {
                cx.emit("node", &id)?;
                self.kept.surely.push(id);
            }
            Node::Random => {
                let drawn = (cx.random(), cx.stopping().is_some());
                self.see(drawn);
            }
            Node::Fail => return Err(Error::permanent("as planned")),
            Node::Panic => std::panic::resume_unwind(Box::new("as planned")),
            Node::Scope { body, is_lock } => {
                let body = |cx| scope(cx, body, mind);
                let kept = if is_lock { cx.lock("lock", body).await? } else { cx.scope("scope", body).await? };
                self.keep(kept);
            }
            Node::Fork(fork) => self.fork(fork).await?,
            Node::Receive { channel, count, or_other, timeout_ms } => {
                let (mail, timeout) = (MAIL.key(channel), ms(timeout_ms));
                let received = match or_other {
                    true => cx
                        .select(mail, |one| vec![one])
                        .or(MAIL.key((channel + 1) % CHANNELS), |one| vec![one])
                        .timeout(timeout),
                    false if timeout_ms == 0 => Box::pin(async { cx.recv_pending(mail).await.map(Some) }),
                    false => cx.recv_many(mail, count.into()).timeout(timeout),
                };
                let received = received.await?;
                self.see(received);
            }
            Node::Await(id) => {
                let received = cx.recv(AWAITED.key(id)).await?;
                self.see(received);
            }
            Node::Send { channel, id } => cx.send(MAIL.key(channel), FROM_INSIDE + id)?,
            Node::Child { id, body, has_undo, detached } => self.child(id, body, has_undo, detached).await?,
            Node::Catch(..) => unreachable!("catches do not nest"),
        }
        Ok(())
    }

    async fn step(&mut self, step: &Step) -> Result<()> {
        let (world, mind, id, failures) = (&*self.cx.app(), &self.mind, step.id, step.undo_failures);
        let name = format!("{id}:{:04x}", mind.history as u16);
        let mut call = self.cx.step(name, |attempt| effect(world, step, mind, attempt));
        call = call.retry(Retry::constant(ms(step.backoff_ms)).attempts(step.attempts));
        call = call.undo_retry(Retry::constant(ms(step.backoff_ms)).attempts(3));
        if step.mishaps.contains(&Mishap::Hang) {
            call = call.timeout(ms(step.takes_ms * 2 + 100));
        }
        if step.has_undo {
            call = call.undo(move |world, output: (Id, u32), attempt| async move {
                undo(&world, output.0, Role::Undo, failures, attempt).await
            });
        }
        if step.has_undo_unsure {
            call = call.undo_unsure(move |world, _, attempt| async move {
                undo(&world, id, Role::UndoUnsure, failures, attempt).await
            });
        }
        let output = call.await?;
        self.see(output);
        self.kept.surely.push(id);
        Ok(())
    }

    async fn child(&mut self, id: Id, body: Block, has_undo: bool, detached: bool) -> Result<()> {
        // The scope gives the trail the child's id.
        let start = async move |mut cx: Cx<World>| match cx.child(RUN, body) {
            child if detached => child.detach().await.map(|run| format!("{run}")),
            child if has_undo => {
                let child =
                    child.undo(move |world, _, attempt| async move { undo(&world, id, Role::Undo, 0, attempt).await });
                child.await.map(|kept| format!("{kept:?}"))
            }
            child => child.await.map(|kept| format!("{kept:?}")),
        };
        let output = self.cx.scope(format!("{id}:child"), start).await?;
        self.see(output);
        self.kept.surely.push(id);
        Ok(())
    }

    async fn fork(&mut self, fork: Fork) -> Result<()> {
        let mut untaken: ByName<_> =
            fork.branches.iter().enumerate().map(|(n, block)| (n.to_string(), block.ids.clone())).collect();
        let mind = self.mind.clone();
        let mut plan =
            self.cx.fork("fork").each(fork.branches.into_iter().enumerate(), |cx, block| scope(cx, block, mind));
        plan = if fork.abort { plan.abort_on_failure() } else { plan };
        plan = fork.limit.into_iter().fold(plan, |plan, limit| plan.limit(limit));
        plan = fork.deadline_ms.into_iter().fold(plan, |plan, millis| plan.deadline(ms(millis)));
        let (outcomes, open) = match fork.join {
            Join::All => (succeeded(plan.all().await?), None),
            Join::Settled => (plan.settled().await?, None),
            Join::Race(need) => (succeeded(plan.quorum(need).await?), None),
            Join::Open(None, moves, seal) => (ByName::new(), Some((plan.open().await?, moves, seal))),
            Join::Open(Some(need), moves, seal) => {
                let (winners, rest) = plan.quorum(need).keep_rest().await?;
                (succeeded(winners), Some((rest, moves, seal)))
            }
        };
        let mut taken = Kept::default();
        self.take(outcomes, &mut untaken, &mut taken);
        let Some((open, moves, seal)) = open else {
            self.keep(taken);
            return Ok(());
        };
        let ended = self.beside(open, moves, seal, &mut untaken, &mut taken).await;
        taken.perhaps.extend(untaken.into_values());
        self.keep(taken);
        ended
    }

    async fn beside(
        &mut self,
        mut fork: OpenFork<World, Kept>,
        moves: Vec<Move>,
        seal: Seal,
        untaken: &mut ByName<Range<Id>>,
        taken: &mut Kept,
    ) -> Result<()> {
        for (number, next_move) in moves.into_iter().enumerate() {
            match next_move {
                Move::Next(timeout_ms) => {
                    let next = match timeout_ms {
                        Some(millis) => fork.next_within(&mut self.cx, ms(millis)).await?,
                        None => fork.next(&mut self.cx).await?,
                    };
                    self.take(next, untaken, taken);
                }
                Move::Add(block) => {
                    let (name, mind) = (format!("added {number}"), self.mind.clone());
                    untaken.insert(name.clone(), block.ids.clone());
                    fork.add(name, |cx| scope(cx, block, mind))?;
                }
                Move::Stop(branch) => fork.stop(branch.to_string(), "as planned")?,
                Move::StopAll => fork.stop_all("as planned")?,
                Move::Step(step) => self.step(&step).await?,
            }
        }
        let outcomes = match seal {
            Seal::Abandon => return Ok(()),
            Seal::Settled => fork.settled(&mut self.cx).await?,
            Seal::All => succeeded(fork.all(&mut self.cx).await.inspect_err(|_| {
                untaken.clear();
                *taken = Kept::default();
            })?),
        };
        self.take(outcomes, untaken, taken);
        Ok(())
    }

    fn take(
        &mut self,
        outcomes: impl IntoIterator<Item = (String, Outcome<Kept>)>,
        untaken: &mut ByName<Range<Id>>,
        taken: &mut Kept,
    ) {
        for (name, outcome) in outcomes {
            self.see((&name, outcome.status()));
            let ids = untaken.shift_remove(&name).expect("law 15: an outcome is given twice");
            match outcome.ok() {
                Some(kept) => {
                    taken.surely.extend(kept.surely);
                    taken.perhaps.extend(kept.perhaps);
                }
                None => self.mind.heard_undone.push(ids),
            }
        }
    }
}

fn succeeded(outputs: ByName<Kept>) -> ByName<Outcome<Kept>> {
    outputs.into_iter().map(|(name, kept)| (name, Outcome::Succeeded(kept))).collect()
}

async fn call(world: &World, step: Id, role: Role, attempt: &Attempt) -> Call {
    Call {
        run: attempt.run_id(),
        step,
        role,
        key: attempt.key().to_owned(),
        number: attempt.number(),
        is_applied: true,
        is_meant_to_fail: false,
        history: 0,
        heard_undone: Vec::new(),
        durable_rows: world.durable_rows(attempt.run_id()).await,
    }
}

async fn effect(world: &World, step: &Step, mind: &Mind, attempt: Attempt) -> Result<(Id, u32)> {
    let mishap = step.mishaps.get(attempt.number() as usize - 1).copied();
    (world.note)(Fact::Attempt(Call {
        is_applied: !matches!(mishap, Some(Mishap::Retryable | Mishap::Permanent)),
        is_meant_to_fail: mishap.is_some(),
        history: mind.history,
        heard_undone: mind.heard_undone.clone(),
        ..call(world, step.id, Role::Effect, &attempt).await
    }));
    if world.clock.as_ref().is_some_and(|clock| Some(clock.now()) < mind.not_before) {
        (world.note)(Fact::Early(attempt.run_id()));
    }
    if step.emits {
        attempt.emit("node", &step.id)?;
    }
    if step.takes_ms > 0 {
        tokio::time::sleep(ms(step.takes_ms)).await;
    }
    match mishap {
        None => Ok((step.id, attempt.number())),
        Some(Mishap::Retryable) => Err(Error::retryable("as planned")),
        Some(Mishap::Permanent) => Err(Error::permanent("as planned")),
        Some(Mishap::LostReply) => Err(Error::retryable("as planned").unsure()),
        Some(Mishap::Hang) => std::future::pending().await,
        Some(Mishap::Panic) => std::panic::resume_unwind(Box::new("as planned")),
    }
}

async fn undo(world: &World, step: Id, role: Role, failures: u32, attempt: Attempt) -> Result<()> {
    let fails = attempt.number() <= failures;
    (world.note)(Fact::Attempt(Call {
        is_applied: !fails,
        is_meant_to_fail: fails,
        ..call(world, step, role, &attempt).await
    }));
    if step.is_multiple_of(3) {
        tokio::time::sleep(ms(10)).await;
    }
    if fails { Err(Error::retryable("as planned")) } else { Ok(()) }
}
