//! Group commit. Whatever gathers while one batch is written goes out as the next, with no timer to fill it.

use std::collections::{HashSet, VecDeque};
use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::{Duration, Instant, SystemTime};

use futures_util::FutureExt;
use futures_util::future::join;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, oneshot};

use crate::host::Host;
use crate::hub::{Pumps, Refusal, Router};
use crate::journal::{Invalid, RunId, Timestamp};
use crate::store::{Batch, Departure, Profile, Reply, Store, StoreError, StoreResult, WorkerId, Write};
use crate::store_clock::StoreClock;
use crate::tally::Tally;

const BATCH_WRITES: usize = 4_096;
const BATCH_BYTES: usize = 32 << 20;
/// Each live run has one write queued at most. This bounds the rest.
const CALLER_WRITES: usize = 2 * BATCH_WRITES;
/// Each try of a write that is blocked holds up all others for a moment.
const ASIDE_FOR: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(crate) type Committed = Result<Reply, Unwritten>;

#[derive(Debug)]
pub(crate) enum Unwritten {
    /// The registration that the write was made under is over.
    Lost,
    Refused(String),
    /// Its event's payload breaks its schema.
    Invalid(Invalid),
    /// This engine cannot route its event, and another may.
    Unroutable(String),
    /// The committer has stopped. The write may have been applied.
    Closed,
}

impl From<Unwritten> for StoreError {
    fn from(unwritten: Unwritten) -> Self {
        match unwritten {
            Unwritten::Refused(why) | Unwritten::Unroutable(why) => Self::Refused(why),
            Unwritten::Invalid(problem) => Self::Refused(problem.to_string()),
            Unwritten::Lost | Unwritten::Closed => Self::Fenced,
        }
    }
}

impl From<Refusal> for Unwritten {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Invalid(problem) => Self::Invalid(problem),
            Refusal::Trouble(why) => Self::Unroutable(why),
        }
    }
}

pub(crate) struct Committer {
    pub clock: Arc<StoreClock>,
    /// The worker's own clock, which the store's does not move.
    host: Arc<dyn Host>,
    pub profile: Mutex<Arc<Profile>>,
    pub router: Router,
    pub pumps: Pumps,
    pub tally: Tally,
    store: Arc<dyn Store>,
    pub lease: Duration,
    /// `None` once it is closed.
    queue: Mutex<Option<VecDeque<Queued>>>,
    arrived: Notify,
    room: Arc<Semaphore>,
    worker: AtomicI64,
    /// By both clocks: the time of day may be set back, and the other may stand still while the machine sleeps.
    lease_until: Mutex<(Timestamp, Instant)>,
    /// Since when the lease has been renewed on time.
    steady_since: AtomicI64,
    /// Told when the worker has had to register anew.
    pub replaced: Notify,
}

struct Queued {
    /// `None` only renews the lease.
    write: Option<Write>,
    ticket: Ticket,
}

struct Ticket {
    /// A write that rests on owning a run is good for one registration only.
    owner: Option<WorkerId>,
    reply: oneshot::Sender<Committed>,
    /// It stays with the write, since a caller that gives up leaves that in the queue.
    _room: Option<OwnedSemaphorePermit>,
}

/// What the committer's task keeps from one batch to the next.
#[derive(Default)]
struct Desk {
    last_batch: i64,
    /// Writes to try again, such as the halves of a refused batch. The last group comes first.
    again: Vec<Vec<Queued>>,
    /// Writes that wait for another's lock, those that follow them to the same runs, and when they are tried again.
    aside: Vec<Queued>,
    runs_aside: HashSet<RunId>,
    aside_until: Option<Instant>,
    /// The last batch. Freeing it takes time too, so that also waits until the store is busy again.
    unanswered: Option<(Vec<Ticket>, Vec<Reply>, Arc<Batch>)>,
}

impl Desk {
    fn without_blocked(&mut self, mut group: Vec<Queued>) -> Vec<Queued> {
        if !self.runs_aside.is_empty() {
            let is_blocked = |queued: &mut Queued| queued.run().is_some_and(|run| self.runs_aside.contains(&run));
            self.aside.extend(group.extract_if(.., is_blocked));
        }
        group
    }

    fn answer(&mut self) {
        if let Some((tickets, replies, _batch)) = self.unanswered.take() {
            let replies = replies.into_iter().chain(iter::repeat(Reply::Done));
            iter::zip(tickets, replies).for_each(|(ticket, reply)| ticket.answer(Ok(reply)));
        }
    }
}

impl Committer {
    pub async fn register(
        host: Arc<dyn Host>,
        store: Arc<dyn Store>,
        lease: Duration,
        profile: Arc<Profile>,
    ) -> StoreResult<Self> {
        let clock = StoreClock::new(host.clone());
        clock.set_by(&*store).await?;
        let (worker, now) = (new_worker_id(&*host), Timestamp::from(host.now()).millis());
        let router = Router::read(&*store).await?;
        store.register(worker, lease, profile.clone()).await?;
        Ok(Self {
            lease_until: Mutex::new((now.into(), host.instant())),
            clock,
            profile: Mutex::new(profile),
            router,
            pumps: Pumps::default(),
            tally: Tally::default(),
            host,
            store,
            lease,
            queue: Mutex::new(Some(VecDeque::new())),
            arrived: Notify::new(),
            room: Arc::new(Semaphore::new(CALLER_WRITES)),
            worker: worker.into(),
            steady_since: now.into(),
            replaced: Notify::new(),
        })
    }

    pub fn worker(&self) -> WorkerId {
        self.worker.load(SeqCst)
    }

    pub fn lease_left(&self) -> Duration {
        let (time, instant) = *self.lease_until.lock();
        time.since(self.host.now().into()).min(instant.saturating_duration_since(self.host.instant()))
    }

    /// Whether others have had time to renew their leases since any trouble that held up ours.
    pub fn is_steady(&self) -> bool {
        let steady_for = Timestamp::from(self.host.now()).since(self.steady_since.load(SeqCst).into());
        !self.lease_left().is_zero() && steady_for >= self.lease / 2
    }

    /// Queues a write of a worker, at once.
    pub fn write_as(&self, owner: WorkerId, mut write: Write) -> Pending {
        // If that fails, the store finds the write outdated, and it is routed again.
        let _ = self.router.route(&mut write);
        self.enqueue(Some(owner), Some(write), None)
    }

    pub fn holds_lease(&self, owner: WorkerId) -> bool {
        !self.lease_left().is_zero() && self.worker() == owner
    }

    /// Waits until the lease is known to hold, so that an effect may follow.
    pub async fn hold_lease(&self, owner: WorkerId) -> Result<(), Unwritten> {
        while !self.holds_lease(owner) {
            self.renew_lease(owner).await?;
        }
        Ok(())
    }

    pub fn renew_lease(&self, owner: WorkerId) -> Pending {
        self.enqueue(Some(owner), None, None)
    }

    /// Queues a caller's write when there is room for it.
    pub async fn write(&self, mut write: Write) -> Committed {
        if self.router.route(&mut write).is_err() {
            // Newer routes may accept it.
            let _ = Box::pin(self.persist(|| self.router.refresh(&*self.store))).await;
            self.router.route(&mut write)?;
        }
        // Waiting would yield to other tasks now and then, and so spread a batch start over many commits.
        let room = match self.room.clone().try_acquire_owned() {
            Ok(room) => room,
            Err(_) => self.room.clone().acquire_owned().await.map_err(|_| Unwritten::Closed)?,
        };
        self.enqueue(None, Some(write), Some(room)).await
    }

    fn enqueue(&self, owner: Option<WorkerId>, write: Option<Write>, room: Option<OwnedSemaphorePermit>) -> Pending {
        let (reply, pending) = oneshot::channel();
        if let Some(queue) = &mut *self.queue.lock() {
            queue.push_back(Queued { write, ticket: Ticket { owner, reply, _room: room } });
        }
        self.arrived.notify_one();
        Pending(pending)
    }

    /// Drops what is queued. `serve` ends after the batch in flight.
    pub fn close(&self) {
        let dropped = self.queue.lock().take();
        drop(dropped);
        self.arrived.notify_one();
    }

    pub async fn serve(&self) {
        let mut desk = Desk::default();
        while let Some(group) = desk.again.pop().or_else(|| self.gather()) {
            let was_empty = group.is_empty();
            let group = desk.without_blocked(group);
            if !group.is_empty() {
                self.commit(group, &mut desk).await;
            } else if was_empty {
                desk.answer();
                match desk.aside_until {
                    Some(_) => drop(self.host.within(ASIDE_FOR / 4, self.arrived.notified()).await),
                    None => self.arrived.notified().await,
                }
            }
            if desk.again.is_empty() && desk.aside_until.take_if(|until| *until <= self.host.instant()).is_some() {
                desk.runs_aside.clear();
                desk.again.push(std::mem::take(&mut desk.aside));
            }
        }
        desk.answer();
        let _ = self.persist(|| self.store.remove(self.worker(), Departure::Left)).await;
    }

    fn gather(&self) -> Option<Vec<Queued>> {
        let mut queue = self.queue.lock();
        let queue = queue.as_mut()?;
        let mut bytes = 0;
        let fits = |queued: &&Queued| {
            let has_room = bytes < BATCH_BYTES;
            bytes += queued.write.as_ref().map_or(0, Write::bytes);
            has_room
        };
        let count = queue.iter().take(BATCH_WRITES).take_while(fits).count();
        Some(queue.drain(..count).collect())
    }

    async fn commit(&self, group: Vec<Queued>, desk: &mut Desk) {
        let worker = self.worker();
        let (mut writes, mut tickets) = (Vec::with_capacity(group.len()), Vec::with_capacity(group.len()));
        let mut renewals = Vec::new();
        for Queued { write, ticket } in group {
            match write {
                _ if ticket.owner.is_some_and(|owner| owner != worker) => ticket.answer(Err(Unwritten::Lost)),
                None => renewals.push(ticket),
                Some(write) => {
                    writes.push(write);
                    tickets.push(ticket);
                }
            }
        }
        // Those with no write come last, so that the others pair off with the writes and the replies.
        tickets.append(&mut renewals);
        let batch =
            Arc::new(Batch { worker, number: desk.last_batch + 1, lease: self.lease, at: self.clock.now(), writes });
        let sent_at = (self.host.now(), self.host.instant());
        // The store gets to work on this batch before we wake those who waited for the last.
        let answering = async { desk.answer() };
        match join(self.persist(|| self.store.commit(batch.clone())), answering).await.0 {
            Ok(replies) => {
                desk.last_batch += 1;
                self.note_renewal(sent_at);
                self.pumps.hear_of(&batch);
                self.tally.committed(&batch, &replies, self.host.instant() - sent_at.1);
                desk.unanswered = Some((tickets, replies, batch));
            }
            Err(trouble) => {
                let writes = Arc::unwrap_or_clone(batch).writes.into_iter().map(Some).chain(iter::repeat(None));
                let group = iter::zip(tickets, writes).map(|(ticket, write)| Queued { write, ticket }).collect();
                self.recover(trouble, group, desk).await;
            }
        }
    }

    async fn recover(&self, trouble: StoreError, mut group: Vec<Queued>, desk: &mut Desk) {
        match trouble {
            StoreError::Fenced => {
                self.register_anew().await;
                desk.last_batch = 0;
                desk.again.push(group);
            }
            StoreError::Outdated => {
                let refreshed = self.persist(|| self.router.refresh(&*self.store)).await;
                let rerouted = group.into_iter().filter_map(|mut queued| {
                    let routed =
                        queued.write.iter_mut().filter(|write| !write.events().is_empty()).try_for_each(|write| {
                            refreshed.as_ref().map_err(|error| Refusal::Trouble(error.to_string()))?;
                            self.router.route(write)
                        });
                    let Err(refusal) = routed else { return Some(queued) };
                    queued.ticket.answer(Err(refusal.into()));
                    None
                });
                desk.again.extend(Some(rerouted.collect::<Vec<_>>()).filter(|group| !group.is_empty()));
            }
            // It is closed, and nobody knows whether the batch was applied.
            StoreError::Unavailable(_) => desk.again.clear(),
            // Halving finds the write at fault, so that the others go through.
            StoreError::Refused(_) | StoreError::Blocked if group.len() > 1 => {
                desk.again.extend([group.split_off(group.len() / 2), group]);
            }
            StoreError::Blocked => {
                tracing::warn!("a write waits for a lock that another transaction holds; the others go on");
                desk.runs_aside.extend(group.iter().filter_map(Queued::run));
                desk.aside.extend(group);
                desk.aside_until.get_or_insert(self.host.instant() + ASIDE_FOR);
            }
            StoreError::Refused(why) => {
                group.into_iter().for_each(|one| one.ticket.answer(Err(Unwritten::Refused(why.clone()))));
            }
        }
    }

    fn note_renewal(&self, (time, instant): (SystemTime, Instant)) {
        if self.lease_left() < self.lease / 2 {
            self.steady_since.store(Timestamp::from(self.host.now()).millis(), SeqCst);
        }
        *self.lease_until.lock() = ((time + self.lease).into(), instant + self.lease);
    }

    async fn register_anew(&self) {
        tracing::warn!("this worker lost its lease; it lets go of its runs and registers anew");
        let worker = new_worker_id(&*self.host);
        let old = self.worker.swap(worker, SeqCst);
        self.lease_until.lock().0 = 0.into();
        self.replaced.notify_one();
        let _ = self.persist(|| self.store.remove(old, Departure::Left)).await;
        while let Err(StoreError::Refused(_)) =
            self.persist(|| self.store.register(worker, self.lease, self.profile.lock().clone())).await
        {
            self.host.sleep(LONGEST_PAUSE).await;
        }
    }

    /// Repeats an operation for as long as the store is unavailable.
    pub async fn persist<T, F: Future<Output = StoreResult<T>>>(&self, operation: impl Fn() -> F) -> StoreResult<T> {
        let mut pause = FIRST_PAUSE;
        loop {
            match operation().await {
                Err(error @ StoreError::Unavailable(_)) if self.queue.lock().is_some() => {
                    tracing::warn!(%error, "waiting for the store");
                }
                other => return other,
            }
            self.host.sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}

impl Queued {
    fn run(&self) -> Option<RunId> {
        self.write.as_ref()?.run()
    }
}

impl Ticket {
    fn answer(self, reply: Committed) {
        // A caller may have stopped waiting.
        let _ = self.reply.send(reply);
    }
}

fn new_worker_id(host: &dyn Host) -> WorkerId {
    host.random() as i64 & i64::MAX
}

/// A queued write. Dropping this does not take it back.
pub(crate) struct Pending(oneshot::Receiver<Committed>);

impl Future for Pending {
    type Output = Committed;

    fn poll(mut self: std::pin::Pin<&mut Self>, cx: &mut std::task::Context<'_>) -> std::task::Poll<Committed> {
        self.0.poll_unpin(cx).map(|reply| reply.unwrap_or(Err(Unwritten::Closed)))
    }
}
