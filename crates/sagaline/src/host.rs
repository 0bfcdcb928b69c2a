use std::pin::Pin;
use std::time::{Duration, SystemTime};

/// The one seam through which time, randomness and tasks reach the engine. Replace it to run on virtual time.
pub trait Host: Send + Sync + 'static {
    /// The time of day.
    fn now(&self) -> SystemTime {
        SystemTime::now()
    }

    /// Ends after `duration`.
    fn sleep(&self, duration: Duration) -> Pin<Box<dyn Future<Output = ()> + Send>> {
        Box::pin(tokio::time::sleep(duration))
    }

    /// Runs `task` to its end, in the background.
    fn spawn(&self, task: Pin<Box<dyn Future<Output = ()> + Send>>) {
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
        use futures_util::future::{Either, select};
        match select(std::pin::pin!(work), self.sleep(limit)).await {
            Either::Left((output, _)) => Some(output),
            Either::Right(_) => None,
        }
    }
}
