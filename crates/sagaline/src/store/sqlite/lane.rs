//! Runs blocking jobs one after another, on one thread for as long as they keep coming.
//!
//! A blocking task for each job would move between the threads of Tokio's pool, and start each on a cold cache. A
//! thread of our own would let Tokio's paused clock run on during a job, which breaks tests on virtual time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// A run's next write follows sooner than this, and sooner than a sleeping thread could be woken.
const LINGER: Duration = Duration::from_micros(100);

type Job = Box<dyn FnOnce() + Send>;

/// Whose job it is. They take turns, so that neither waits for the other's backlog.
pub enum Whose {
    Engine,
    Application,
}

/// One queue for each. It is `None` while no thread serves them.
type Queues = Arc<Mutex<Option<[VecDeque<Job>; 2]>>>;

#[derive(Default)]
pub struct Lane(Queues);

impl Lane {
    /// Gives `None` if the job panicked or the runtime is shutting down.
    pub async fn run<T: Send + 'static>(&self, whose: Whose, job: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let (done, output) = oneshot::channel();
        let was_idle = {
            let mut jobs = self.0.lock();
            let was_idle = jobs.is_none();
            jobs.get_or_insert_default()[whose as usize].push_back(Box::new(move || drop(done.send(job()))));
            was_idle
        };
        if was_idle {
            let server = Server(Some(self.0.clone()));
            tokio::task::spawn_blocking(move || server.serve());
        }
        output.await.ok()
    }
}

/// If it is dropped before it has seen the lane empty, it fails the jobs that wait.
struct Server(Option<Queues>);

impl Server {
    fn serve(mut self) {
        let (mut idle_since, mut last) = (Instant::now(), 0);
        while let Some(lane) = &self.0 {
            let mut jobs = lane.lock();
            let next = [1 - last, last].into_iter().find_map(|whose| Some((whose, jobs.as_mut()?[whose].pop_front()?)));
            if let Some((whose, job)) = next {
                drop(jobs);
                job();
                (idle_since, last) = (Instant::now(), whose);
            } else if idle_since.elapsed() < LINGER {
                drop(jobs);
                std::thread::yield_now();
            } else {
                *jobs = None;
                drop(jobs);
                self.0 = None;
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.0.take().and_then(|lane| lane.lock().take()));
    }
}
