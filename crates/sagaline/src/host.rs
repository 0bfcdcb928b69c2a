use std::pin::Pin;
use std::time::{Duration, Instant, SystemTime};

/// A future that a [`Host`] is given or gives.
pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// The one seam through which time, randomness and tasks reach the engine. Replace it to run on virtual time.
pub trait Host: Send + Sync + 'static {
    /// The time of day.
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    /// A clock that nobody can set.
    fn instant(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }

    /// Ends after `duration`.
    fn sleep(&self, duration: Duration) -> Task {
        Box::pin(tokio::time::sleep(duration))
    }

    /// Ends at `time` or earlier. The clock may be set meanwhile, so by default it lasts a second at most.
    fn sleep_until(&self, time: SystemTime) -> Task {
        self.sleep(time.duration_since(self.now()).unwrap_or_default().min(Duration::from_secs(1)))
    }

    /// The wait between two looks at something that is polled. A virtual clock may end it sooner, or not before
    /// something has changed.
    fn pause(&self, duration: Duration) -> Task {
        self.sleep(duration)
    }

    /// Runs `task` to its end, in the background.
    fn spawn(&self, task: Task) {
        tokio::spawn(task);
    }

    /// Bits that nobody can guess. Run ids, and so step keys, are made from them.
    fn random(&self) -> u128 {
        rand::random()
    }
}

/// The system's clock and the Tokio runtime of the caller.
pub(crate) struct Tokio;

impl Host for Tokio {}

impl dyn Host {
    /// Gives `None`, and drops `work`, if that takes longer than `limit`.
    pub(crate) async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        before(self.sleep(limit), work).await
    }
}

/// Gives `None`, and drops `work`, if `timer` ends first.
pub(crate) async fn before<T>(timer: Task, work: impl Future<Output = T>) -> Option<T> {
    use futures_util::future::{Either, select};
    match select(std::pin::pin!(work), timer).await {
        Either::Left((output, _)) => Some(output),
        Either::Right(_) => None,
    }
}
