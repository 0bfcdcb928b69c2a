//! A database, a clock and a world that outlive the processes which a test starts and crashes.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use sagaline::store::{Sqlite, SqliteOptions, Write};
use sagaline::{Builder, Cx, Engine, Filter, Host, Json, Result, RunHandle, Saga};
use tokio::time::Instant;

use super::faults::{Fault, Faulty};
use super::host::{Clock, TestHost};
use super::{MS, World};

/// What most tests run.
pub const SAGA: Saga<(), ()> = Saga::new("saga");

pub struct Rig {
    pub world: World,
    folder: tempfile::TempDir,
    clock: Arc<Clock>,
    processes: Mutex<Vec<Arc<Faulty>>>,
}

impl Rig {
    pub fn new() -> Self {
        Self {
            world: World::default(),
            folder: tempfile::tempdir().unwrap(),
            clock: Clock::new(),
            processes: Mutex::default(),
        }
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
        let host = TestHost::new(&self.clock);
        let sqlite =
            Sqlite::open(self.file(), SqliteOptions { host: host.clone(), ..Default::default() }).await.unwrap();
        let (store, intercepted) = Faulty::around(sqlite, host.clone());
        let engine = build(Engine::builder(self.world.clone()).host(host)).open_store(intercepted).await.unwrap();
        self.processes.lock().unwrap().push(store.clone());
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

/// The store and its interceptor hold each other.
impl Drop for Rig {
    fn drop(&mut self) {
        self.processes.lock().unwrap().iter().for_each(|process| process.crash());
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
