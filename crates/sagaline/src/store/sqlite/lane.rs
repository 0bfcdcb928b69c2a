//! Runs blocking jobs one after another, on one thread for as long as they keep coming.
//!
//! A blocking task for each job would move between the threads of Tokio's pool, and start each on a cold cache. A
//! thread of our own would let Tokio's paused clock run on during a job, which breaks tests on virtual time.

use std::time::{Duration, Instant};

use crate::backlog::{Backlog, Server};

/// A run's next write follows sooner than this, and sooner than a sleeping thread could be woken.
const LINGER: Duration = Duration::from_micros(100);

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct Lane(Backlog<Job>);

impl Lane {
    /// The job is dropped instead if one before it panics, or the runtime is shutting down.
    pub fn queue(&self, job: impl FnOnce() + Send + 'static) {
        if let Some(jobs) = self.0.push(Box::new(job)) {
            tokio::task::spawn_blocking(move || serve(jobs));
        }
    }
}

fn serve(mut jobs: Server<Job>) {
    let mut idle_since = Instant::now();
    loop {
        if let Some(job) = jobs.next() {
            job();
            idle_since = Instant::now();
        } else if idle_since.elapsed() < LINGER {
            std::thread::yield_now();
        } else if jobs.retire() {
            return;
        }
    }
}
