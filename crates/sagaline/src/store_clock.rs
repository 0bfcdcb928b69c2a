//! The host, with its clock set by the store's. Deadlines pass from worker to worker, so all must agree on the time.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};

use crate::host::{Host, Task};
use crate::journal::Timestamp;
use crate::store::{Store, StoreResult};

pub(crate) struct StoreClock {
    pub own: Arc<dyn Host>,
    store_is_ahead_ms: AtomicI64,
}

impl StoreClock {
    pub fn new(own: Arc<dyn Host>) -> Arc<Self> {
        Arc::new(Self { own, store_is_ahead_ms: 0.into() })
    }

    /// Moves the clock only as far as the answer proves it wrong, so one that is right stays as it is.
    pub async fn set_by(&self, store: &dyn Store) -> StoreResult<()> {
        let millis = |time| Timestamp::from(time).millis();
        let (asked, answer, answered) = (millis(self.own.now()), millis(store.now().await?), millis(self.own.now()));
        if asked <= answered {
            let ahead = self.store_is_ahead_ms.load(Relaxed).clamp(answer - answered, answer - asked);
            self.store_is_ahead_ms.store(ahead, Relaxed);
        }
        Ok(())
    }
}

fn shifted(time: SystemTime, millis: i64) -> SystemTime {
    let by = Duration::from_millis(millis.unsigned_abs());
    if millis < 0 { time - by } else { time + by }
}

impl Host for StoreClock {
    fn now(&self) -> SystemTime {
        shifted(self.own.now(), self.store_is_ahead_ms.load(Relaxed))
    }

    fn instant(&self) -> Instant {
        self.own.instant()
    }

    fn sleep(&self, duration: Duration) -> Task {
        self.own.sleep(duration)
    }

    fn sleep_until(&self, time: SystemTime) -> Task {
        self.own.sleep_until(shifted(time, -self.store_is_ahead_ms.load(Relaxed)))
    }

    fn pause(&self, duration: Duration) -> Task {
        self.own.pause(duration)
    }

    fn spawn(&self, task: Task) {
        self.own.spawn(task);
    }

    fn random(&self) -> u128 {
        self.own.random()
    }
}
