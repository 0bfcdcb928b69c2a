//! The task of one run. It polls the body, hands records to the committer whenever the body blocks, and lets go
//! of the run when that ends, parks or is stuck.

use std::future::poll_fn;
use std::mem::take;
use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::oneshot;

use super::arrivals::Released;
use super::core::Core;
use super::fork::Lane;
use super::parking::{Idle, Parking};
use super::{Run, Scope, Stage};
use crate::committer::{Committed, Pending, Unwritten};
use crate::journal::{Ending, Json, Position, ROOT, RowBuffer, RunId, Timestamp};
use crate::store::{Change, Reply, RunWrite, Write};
use crate::worker::Word;

/// How often a body that wakes itself is polled before other tasks get their turn.
const ROUNDS: usize = 32;
/// A body that is never blocked still hears of a message or a timer once in so many rounds.
const RESTLESS_ROUNDS: usize = 1_024;

/// How a run left this worker's memory.
pub(crate) enum Exit {
    Ended(Arc<Ending>),
    /// It is due at this time, if at all.
    Parked(Option<Timestamp>),
    Requeued,
    /// It is stuck, or its repair is over.
    AtRest,
    /// It was never opened, because this run holds its key.
    Duplicate(RunId),
    /// The store refused its records, so it is still ours and must be marked stuck without them.
    Refused(String),
    /// Its last write did not go through.
    Unwritten(Unwritten),
}

/// Why the driver stops polling the body.
enum Leave {
    /// The last write is queued, and this is what it means if it goes through.
    After(Pending, Exit),
    Now(Exit),
}

struct Flush {
    reply: Pending,
    records: Position,
    has_attempt_result: bool,
}

pub(crate) struct Driver {
    run: Arc<Run>,
    waker: Waker,
    body: Option<BoxFuture<'static, Json>>,
    /// Of the forks that go on while the body does something else.
    lanes: Option<FuturesUnordered<Lane<'static>>>,
    /// What the body gave, once it has been unwound if need be.
    output: Option<Json>,
    rows_written: u32,
    /// There is one write in flight at most, so a refused batch is split only between runs.
    flush: Option<Flush>,
    alarm: Option<(Timestamp, BoxFuture<'static, ()>)>,
    /// Looks for signals before a timer is let go.
    reading: Option<BoxFuture<'static, ()>>,
    /// For how many rounds the body has not been blocked.
    restless: usize,
    parking: Parking,
    /// Whom the write in flight concerns: the runs that it signals, and this one if it publishes a value.
    to_tell: Vec<RunId>,
    /// Told when the run has shown that it is not what crashes workers.
    progress: Option<oneshot::Sender<()>>,
}

impl Driver {
    pub fn new(run: Arc<Run>, rows_written: u32, progress: Option<oneshot::Sender<()>>) -> Self {
        let root = Scope { run: run.clone(), id: ROOT };
        let input = take(&mut run.core.lock().state.input);
        let body = run.env.sagas.body(&run.about.saga, root.clone(), input);
        let (waker, body) = (Waker::from(run.waker.clone()), Some(root.run_root(body).boxed()));
        let (lanes, parking, to_tell) = Default::default();
        Self {
            run,
            waker,
            body,
            lanes,
            output: None,
            rows_written,
            flush: None,
            alarm: None,
            reading: None,
            restless: 0,
            parking,
            to_tell,
            progress,
        }
    }

    pub async fn drive(mut self) -> Exit {
        loop {
            let leave = poll_fn(|task| self.poll(task)).await;
            self.reading = None;
            let (reply, exit) = match leave {
                Leave::After(reply, exit) => (reply.await, exit),
                Leave::Now(exit) => return exit,
            };
            match self.heed(reply) {
                Break(instead) => return instead,
                Continue(Reply::Signalled) => self.run.read_signals().await,
                Continue(_) => {
                    if let Exit::Parked(_) = exit {
                        self.report_progress();
                    }
                    return exit;
                }
            }
        }
    }

    fn poll(&mut self, task: &mut Context<'_>) -> Poll<Leave> {
        self.run.waker.begin_poll(task.waker());
        let leave = self.advance(task);
        self.run.waker.end_poll();
        leave.break_value().map_or(Poll::Pending, Poll::Ready)
    }

    fn advance(&mut self, task: &mut Context<'_>) -> ControlFlow<Leave> {
        self.poll_flush_and_alarm(task).map_break(Leave::Now)?;
        if self.run.env.committer.worker() != self.run.owner {
            return Break(Leave::Now(Exit::Unwritten(Unwritten::Lost)));
        }
        self.poll_body();
        self.poll_reading(task);
        let run = self.run.clone();
        let mut core = run.core.lock();
        if self.flush.is_none() {
            let leave = self.leave_if_due(&mut core);
            core.leaving = leave.is_break();
            leave?;
            self.start_flush(&mut core);
        }
        let timer = core.next_deadline().filter(|_| self.may_hear(&core));
        self.set_alarm(timer.into_iter().chain(self.parking.due().filter(|_| self.flush.is_none())).min());
        drop(core);
        self.poll_flush_and_alarm(task).map_break(Leave::Now)
    }

    fn poll_flush_and_alarm(&mut self, task: &mut Context<'_>) -> ControlFlow<Exit> {
        if self.alarm.take_if(|(_, alarm)| alarm.poll_unpin(task).is_ready()).is_some() {
            self.run.wake();
        }
        let Some(flush) = &mut self.flush else { return Continue(()) };
        let Poll::Ready(reply) = flush.reply.poll_unpin(task) else { return Continue(()) };
        let (records, has_attempt_result) = (flush.records, flush.has_attempt_result);
        self.flush = None;
        self.run.wake();
        self.heed(reply)?;
        if has_attempt_result {
            self.report_progress();
        }
        let core = &mut *self.run.core.lock();
        core.durable = records;
        core.barrier.open_to(records);
        Continue(())
    }

    fn heed(&mut self, reply: Committed) -> ControlFlow<Exit, Reply> {
        match reply {
            Ok(Reply::Duplicate(holder)) => Break(Exit::Duplicate(holder)),
            Ok(Reply::Signalled) => Continue(Reply::Signalled),
            Ok(reply) => {
                self.tell_others();
                Continue(reply)
            }
            Err(Unwritten::Refused(why) | Unwritten::Unroutable(why)) if self.run.core.lock().durable > 0 => {
                Break(Exit::Refused(why))
            }
            Err(unwritten) => Break(Exit::Unwritten(unwritten)),
        }
    }

    fn tell_others(&mut self) {
        for run in self.to_tell.drain(..) {
            match self.run.env.worker() {
                Some(worker) if run == self.run.id => worker.watchers.tell(run, Word::Look),
                _ => self.run.env.signalled(run),
            }
        }
    }

    fn poll_body(&mut self) {
        self.run.waker.take_woken();
        for round in 1..=ROUNDS {
            let Some(body) = self.body.as_mut().filter(|_| self.run.env.stage() != Stage::Stopped) else { return };
            let cx = &mut Context::from_waker(&self.waker);
            if let Poll::Ready(output) = body.poll_unpin(cx) {
                (self.body, self.output) = (None, Some(output));
                return;
            }
            for lane in take(&mut self.run.core.lock().new_lanes) {
                self.lanes.get_or_insert_default().push(lane);
            }
            while self.lanes.as_mut().is_some_and(|lanes| !lanes.is_empty() && lanes.poll_next_unpin(cx).is_ready()) {}
            self.restless = if self.run.waker.is_woken() { self.restless + 1 } else { 0 };
            if self.restless.is_multiple_of(RESTLESS_ROUNDS) {
                self.release_next();
            }
            if round == ROUNDS || !tokio::task::coop::has_budget_remaining() || !self.run.waker.take_woken() {
                return;
            }
        }
    }

    fn may_hear(&self, core: &Core) -> bool {
        let is_polled = self.body.is_some() && self.run.env.stage() != Stage::Stopped;
        is_polled && self.reading.is_none() && core.may_write() && core.stuck.is_none()
    }

    fn release_next(&mut self) {
        let core = &mut *self.run.core.lock();
        match if self.may_hear(core) { self.run.release_next(core) } else { Released::Nothing } {
            Released::One => self.run.wake(),
            Released::Nothing => {}
            Released::NeedsSignals => {
                let run = self.run.clone();
                self.reading = Some(Box::pin(async move { run.read_signals().await }));
            }
        }
    }

    fn poll_reading(&mut self, task: &mut Context<'_>) {
        if self.reading.take_if(|reading| reading.poll_unpin(task).is_ready()).is_some() {
            self.run.wake();
        }
    }

    fn leave_if_due(&mut self, core: &mut Core) -> ControlFlow<Leave> {
        let stage = self.run.env.stage();
        let is_quiet = core.attempts == 0 && !self.run.waker.is_woken();
        let is_idle = is_quiet && core.busy_bodies == 0 && self.reading.is_none();
        if is_idle && core.is_replaying() && stage == Stage::Open {
            core.mismatch("the code waits for something that the run recorded in another order");
        }
        let idle = self.parking.consider(core, &self.run, is_idle && self.output.is_none() && stage == Stage::Open);
        if idle == Idle::ForEver {
            core.stick("its branches wait for each other's locks; deploy code that takes locks in one order".into());
        }
        if let Some(reason) = core.stuck.clone().filter(|_| core.attempts == 0 || core.gone) {
            tracing::error!("the run is stuck; its `reason` says why");
            Break(self.leave(core, Change::Stick(reason), Exit::AtRest))
        } else if self.output.is_some() {
            self.close(core)
        } else if stage == Stage::Stopped || (stage == Stage::Draining && is_quiet) {
            Break(self.leave(core, Change::Queue(self.run.env.host.now()), Exit::Requeued))
        } else if let Idle::Park(until) = idle {
            Break(self.leave(core, Change::Park(until.map(Into::into)), Exit::Parked(until)))
        } else {
            Continue(())
        }
    }

    fn close(&mut self, core: &mut Core) -> ControlFlow<Leave> {
        core.deliver_all();
        if core.state.doom(ROOT).is_some() && core.state.entries.iter().any(|entry| entry.step.owed().is_some()) {
            // A cancel came between the body's return and the close.
            let run = self.run.clone();
            self.body = Some(Box::pin(async move { run.unwind(ROOT).map(|()| Json::default()).await }));
            self.output = None;
            self.run.wake();
            return Continue(());
        }
        let close = self.run.prepare_close(core, self.output.clone().unwrap_or_default());
        let mut records = core.unwritten.clone();
        records.push(&close.record);
        let mut write = self.last_write(core, records, close.change);
        write.events.extend(close.events);
        write.then.extend(close.signals);
        Break(Leave::After(self.submit(write), close.ending.map_or(Exit::AtRest, Exit::Ended)))
    }

    fn leave(&mut self, core: &Core, change: Change, exit: Exit) -> Leave {
        // A copy, since a signal may turn the write back.
        let records = if core.may_write() { core.unwritten.clone() } else { RowBuffer::default() };
        let write = self.last_write(core, records, change);
        Leave::After(self.submit(write), exit)
    }

    fn last_write(&self, core: &Core, records: RowBuffer, change: Change) -> RunWrite {
        let if_signals = matches!(change, Change::Park(_) | Change::Close(_)).then_some(core.signals_seen);
        RunWrite { change: Some(change), if_signals, ..self.write_of(core, records) }
    }

    fn start_flush(&mut self, core: &mut Core) {
        if !core.unwritten.is_empty() && core.may_write() {
            let records = take(&mut core.unwritten);
            let write = self.write_of(core, records);
            core.to_publish.clear();
            core.to_emit.clear();
            self.rows_written += write.rows.len() as u32;
            let has_attempt_result = take(&mut core.attempt_ended);
            self.flush = Some(Flush { reply: self.submit(write), records: core.state.len, has_attempt_result });
        }
    }

    fn write_of(&self, core: &Core, records: RowBuffer) -> RunWrite {
        let open = (self.rows_written == 0).then(|| self.run.about.clone());
        let rows = records.into_rows(self.rows_written, self.run.env.host.now());
        let run = self.run.id;
        let published = core.to_publish.iter().filter(|_| !rows.is_empty());
        let then = published
            .map(|(name, value)| Write::Publish { run, name: name.clone(), value: value.text().into() })
            .collect();
        let emitted = core.to_emit.iter().filter(|_| !rows.is_empty());
        let events = emitted.map(|(position, emitted)| self.run.emitted(*position, 0, emitted)).collect();
        RunWrite { open, rows, events, then, ..RunWrite::new(run) }
    }

    fn submit(&mut self, write: RunWrite) -> Pending {
        self.to_tell = write
            .then
            .iter()
            .map(|then| if let Write::Signal(signal) = then { signal.run } else { write.run })
            .collect();
        self.to_tell.dedup();
        self.run.env.committer.write_as(self.run.owner, Write::Run(write))
    }

    fn set_alarm(&mut self, earliest: Option<Timestamp>) {
        if self.alarm.as_ref().map(|(at, _)| *at) != earliest {
            self.alarm = earliest.map(|at| (at, self.run.env.host.sleep_until(at.into())));
        }
    }

    fn report_progress(&mut self) {
        if let Some(progress) = self.progress.take() {
            let _ = progress.send(());
        }
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let (undos, new_lanes): (Vec<_>, _) = {
            let core = &mut *self.run.core.lock();
            core.gone = true;
            // They may hold the run, and so keep it in memory.
            (core.live.iter_mut().filter_map(|live| live.undo.take()).collect(), take(&mut core.new_lanes))
        };
        let _ = catch_unwind(AssertUnwindSafe(|| drop((self.body.take(), take(&mut self.lanes), new_lanes, undos))));
    }
}
