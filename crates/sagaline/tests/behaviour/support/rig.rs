//! A database, a clock and a world that outlive the processes which a test starts and crashes.

use std::ops::Deref;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use sagaline::store::{Sqlite, SqliteOptions, Write};
use sagaline::{Builder, Cx, Engine, Filter, Host, Json, Result, RunHandle, Saga};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::faults::{Fault, Faulty, Shared};
use super::{MS, World};

/// What most tests run.
pub const SAGA: Saga<(), ()> = Saga::new("saga");

pub struct Rig {
    pub world: World,
    folder: tempfile::TempDir,
    clock: Arc<Clock>,
}

/// Follows Tokio's clock, which a test may have paused.
struct Clock {
    started: Instant,
    at_start: Mutex<SystemTime>,
}

struct TestHost {
    clock: Arc<Clock>,
    /// `None` after a crash.
    tasks: Mutex<Option<JoinSet<()>>>,
}

impl Host for TestHost {
    fn now(&self) -> SystemTime {
        self.clock.now()
    }

    fn spawn(&self, task: Pin<Box<dyn Future<Output = ()> + Send>>) {
        if let Some(tasks) = &mut *self.tasks.lock().unwrap() {
            tasks.spawn(task);
        }
    }
}

impl TestHost {
    fn take_tasks(&self) -> Option<JoinSet<()>> {
        self.tasks.lock().unwrap().take()
    }
}

impl Clock {
    fn now(&self) -> SystemTime {
        *self.at_start.lock().unwrap() + self.started.elapsed()
    }
}

impl Rig {
    pub fn new() -> Self {
        let at_start = Mutex::new(SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000));
        let clock = Arc::new(Clock { started: Instant::now(), at_start });
        Self { world: World::default(), folder: tempfile::tempdir().unwrap(), clock }
    }

    pub fn file(&self) -> PathBuf {
        self.folder.path().join("runs.db")
    }

    pub fn sql(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.file()).unwrap()
    }

    pub fn now(&self) -> SystemTime {
        self.clock.now()
    }

    /// Sets the time of day ahead, without living through it.
    pub fn jump(&self, time: Duration) {
        *self.clock.at_start.lock().unwrap() += time;
    }

    /// A process in which `body` is the body of `SAGA`.
    pub async fn with<Fut>(&self, body: impl Fn(Cx<World>) -> Fut + Send + Sync + 'static) -> Process
    where
        Fut: Future<Output = Result<()>> + Send + 'static,
    {
        self.open(|builder| builder.saga(SAGA, move |cx, ()| body(cx))).await
    }

    pub async fn open(&self, build: impl FnOnce(Builder<World>) -> Builder<World>) -> Process {
        let host = Arc::new(TestHost { clock: self.clock.clone(), tasks: Mutex::new(Some(JoinSet::new())) });
        let sqlite =
            Sqlite::open(self.file(), SqliteOptions { host: host.clone(), ..Default::default() }).await.unwrap();
        let victim = host.clone();
        let store = Arc::new(Faulty::new(sqlite, move || drop(victim.take_tasks())));
        let engine =
            build(Engine::builder(self.world.clone()).host(host)).open_store(Shared(store.clone())).await.unwrap();
        Process { engine, store }
    }
}

pub struct Process {
    pub engine: Engine,
    pub store: Arc<Faulty>,
}

impl Process {
    pub async fn go(&self) -> RunHandle<()> {
        self.start(SAGA, ()).await.unwrap()
    }

    /// The handle of the newest run.
    pub async fn last_run(&self) -> RunHandle<Json> {
        self.by_id(self.list(Filter::default()).await.unwrap().runs[0].id).await.unwrap()
    }

    pub async fn crash(self) {
        self.store.crash();
        tokio::time::sleep(MS).await;
    }

    pub fn commits(&self) -> usize {
        self.store.commits.load(SeqCst)
    }
}

impl Deref for Process {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}

pub async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !condition().await {
        assert!(start.elapsed() < Duration::from_secs(300), "waited in vain");
        tokio::time::sleep(MS.max(start.elapsed() / 20)).await;
    }
}

/// Runs `body` with a crash before and after each of its commits in turn, and then with none. `check` gets the
/// run in the next process.
pub async fn every_crash<Fut>(
    body: impl Fn(Cx<World>) -> Fut + Copy + Send + Sync + 'static,
    prepare: impl Fn(&World),
    check: impl AsyncFn(&World, RunHandle<Json>),
) where
    Fut: Future<Output = Result<()>> + Send + 'static,
{
    for point in 0.. {
        let rig = Rig::new();
        prepare(&rig.world);
        let first = rig.with(body).await;
        let run = first.go().await;
        let mut commits = 0..;
        first.store.plan(move |batch| {
            let writes_run = batch.writes.iter().any(|write| matches!(write, Write::Run(_)));
            let fault = if point % 2 == 0 { Fault::CrashBefore } else { Fault::CrashAfter };
            (writes_run && commits.next() == Some(point / 2)).then_some(fault)
        });
        until(async || first.store.has_crashed() || run.status().await.is_ok_and(|status| status.is_ended())).await;
        let had_crashed = first.store.has_crashed();
        first.crash().await;
        println!("crash point {point}");
        check(&rig.world, rig.with(body).await.last_run().await).await;
        if !had_crashed {
            return assert!(point > 0, "the run ended before a crash was planned");
        }
    }
}
