//! Processes that share Tokio's clock, which a test may have paused, and that can be killed or frozen.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::time::{Duration, SystemTime};

use sagaline::{Host, Task};
use tokio::task::JoinSet;
use tokio::time::Instant;

const MOST_POLLS: u32 = 200_000;

pub struct Clock {
    /// A store may ask the time from another runtime.
    runtime: tokio::runtime::Handle,
    started: Instant,
    pub at_start: Mutex<SystemTime>,
}

impl Clock {
    pub fn new() -> Arc<Self> {
        let at_start = Mutex::new(SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000));
        Arc::new(Self { runtime: tokio::runtime::Handle::current(), started: Instant::now(), at_start })
    }
}

impl Host for Clock {
    fn now(&self) -> SystemTime {
        let _ours = self.runtime.enter();
        *self.at_start.lock().unwrap() + self.started.elapsed()
    }
}

pub struct TestHost {
    clock: Arc<Clock>,
    skew_ms: i64,
    /// `None` once it is killed.
    tasks: Mutex<Option<JoinSet<()>>>,
    scheduler: Arc<Mutex<Scheduler>>,
}

struct Scheduler {
    rng: fastrand::Rng,
    shuffles: bool,
    /// The last moment at which a task was polled, and how many were. A paused clock stands still while one spins.
    polls: (Instant, u32),
    /// While it is frozen, the tasks that were woken.
    held: Option<Vec<Waker>>,
}

impl TestHost {
    pub fn new(clock: &Arc<Clock>) -> Arc<Self> {
        Self::seeded(clock, fastrand::u64(..), false, 0)
    }

    /// If it `shuffles`, tasks often lose their turn to others that are ready.
    pub fn seeded(clock: &Arc<Clock>, seed: u64, shuffles: bool, skew_ms: i64) -> Arc<Self> {
        let scheduler = Arc::new(Mutex::new(Scheduler {
            rng: fastrand::Rng::with_seed(seed),
            shuffles,
            polls: (Instant::now(), 0),
            held: None,
        }));
        Arc::new(Self { clock: clock.clone(), skew_ms, tasks: Mutex::new(Some(JoinSet::new())), scheduler })
    }

    pub fn kill(&self) {
        let tasks = self.tasks.lock().unwrap().take();
        drop(tasks);
    }

    pub fn is_dead(&self) -> bool {
        self.tasks.lock().unwrap().is_none()
    }

    pub fn freeze(&self) {
        self.scheduler.lock().unwrap().held.get_or_insert_default();
    }

    pub fn thaw(&self) {
        let held = self.scheduler.lock().unwrap().held.take();
        held.into_iter().flatten().for_each(Waker::wake);
    }
}

impl Host for TestHost {
    fn now(&self) -> SystemTime {
        let skew = Duration::from_millis(self.skew_ms.unsigned_abs());
        if self.skew_ms < 0 { self.clock.now() - skew } else { self.clock.now() + skew }
    }

    fn spawn(&self, mut task: Task) {
        let scheduler = self.scheduler.clone();
        let scheduled =
            poll_fn(
                move |cx| {
                    if scheduler.lock().unwrap().admits(cx.waker()) { task.as_mut().poll(cx) } else { Poll::Pending }
                },
            );
        if let Some(tasks) = &mut *self.tasks.lock().unwrap() {
            while tasks.try_join_next().is_some() {}
            tasks.spawn(scheduled);
        }
    }

    fn random(&self) -> u128 {
        self.scheduler.lock().unwrap().rng.u128(..)
    }
}

impl Scheduler {
    fn admits(&mut self, waker: &Waker) -> bool {
        self.polls = (Instant::now(), if self.polls.0 == Instant::now() { self.polls.1 + 1 } else { 0 });
        if let Some(held) = &mut self.held {
            held.push(waker.clone());
        } else if self.shuffles && self.rng.u8(..3) == 0 {
            waker.wake_by_ref();
        } else {
            return true;
        }
        false
    }
}
