//! A store that counts its commits, and fails when a test says so.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sagaline::RunId;
use sagaline::store::*;

pub enum Fault {
    Unavailable,
    LoseReply,
    Refuse,
    /// Before it is applied.
    Delay(Duration),
    /// After it is applied.
    DelayReply(Duration),
    CrashBefore,
    CrashAfter,
}

type Plan = Box<dyn FnMut(&Batch) -> Option<Fault> + Send>;

pub struct Faulty {
    /// A crash takes it away, which frees its lock file as the death of a process would.
    sqlite: Mutex<Option<Sqlite>>,
    plan: Mutex<Plan>,
    /// Those that wrote to a run.
    pub commits: AtomicUsize,
    pub loads: AtomicUsize,
    kill_tasks: Box<dyn Fn() + Send + Sync>,
}

impl Faulty {
    pub fn new(sqlite: Sqlite, kill_tasks: impl Fn() + Send + Sync + 'static) -> Self {
        let (sqlite, plan) = (Mutex::new(Some(sqlite)), Mutex::new(Box::new(|_: &Batch| None) as Plan));
        Self { sqlite, plan, commits: 0.into(), loads: 0.into(), kill_tasks: Box::new(kill_tasks) }
    }

    pub fn plan(&self, plan: impl FnMut(&Batch) -> Option<Fault> + Send + 'static) {
        *self.plan.lock().unwrap() = Box::new(plan);
    }

    pub fn crash(&self) {
        self.sqlite.lock().unwrap().take();
        (self.kill_tasks)();
    }

    pub fn has_crashed(&self) -> bool {
        self.sqlite.lock().unwrap().is_none()
    }

    fn sqlite(&self) -> StoreResult<Sqlite> {
        self.sqlite.lock().unwrap().clone().ok_or(StoreError::Unavailable("crashed".into()))
    }
}

pub struct Shared(pub Arc<Faulty>);

#[async_trait]
impl Store for Shared {
    async fn commit(&self, batch: Arc<Batch>) -> StoreResult<Vec<Reply>> {
        let unavailable = Err(StoreError::Unavailable("on purpose".into()));
        let fault = self.0.plan.lock().unwrap()(&batch);
        match fault {
            Some(Fault::Unavailable) => return unavailable,
            Some(Fault::Refuse) => return Err(StoreError::Refused("on purpose".into())),
            Some(Fault::Delay(time)) => tokio::time::sleep(time).await,
            Some(Fault::CrashBefore) => self.0.crash(),
            _ => {}
        }
        let replies = self.0.sqlite()?.commit(batch.clone()).await?;
        self.0.commits.fetch_add(batch.writes.iter().any(|write| matches!(write, Write::Run(_))).into(), SeqCst);
        match fault {
            Some(Fault::LoseReply) => return unavailable,
            Some(Fault::DelayReply(time)) => tokio::time::sleep(time).await,
            Some(Fault::CrashAfter) => {
                self.0.crash();
                return unavailable;
            }
            _ => {}
        }
        Ok(replies)
    }

    async fn load(&self, ids: Vec<RunId>) -> StoreResult<Vec<StoreResult<Loaded>>> {
        self.0.loads.fetch_add(ids.len(), SeqCst);
        self.0.sqlite()?.load(ids).await
    }

    async fn journal(&self, run: RunId, which: Rows) -> StoreResult<Vec<Row>> {
        self.0.sqlite()?.journal(run, which).await
    }

    async fn register(&self, worker: WorkerId, lease: Duration) -> StoreResult<()> {
        self.0.sqlite()?.register(worker, lease).await
    }

    async fn remove(&self, worker: WorkerId, why: Departure) -> StoreResult<()> {
        self.0.sqlite()?.remove(worker, why).await
    }

    async fn survey(&self, worker: WorkerId, sagas: Arc<[String]>) -> StoreResult<Survey> {
        self.0.sqlite()?.survey(worker, sagas).await
    }

    async fn runs(&self, ids: Vec<RunId>) -> StoreResult<Vec<RunInfo>> {
        self.0.sqlite()?.runs(ids).await
    }

    async fn list(&self, filter: Filter) -> StoreResult<Page> {
        self.0.sqlite()?.list(filter).await
    }

    async fn signals(&self, run: RunId, skip: u32) -> StoreResult<Vec<Vec<u8>>> {
        self.0.sqlite()?.signals(run, skip).await
    }

    async fn published(&self, run: RunId, name: String) -> StoreResult<Option<Vec<u8>>> {
        self.0.sqlite()?.published(run, name).await
    }

    async fn events(&self, run: RunId) -> StoreResult<Vec<Event>> {
        self.0.sqlite()?.events(run).await
    }
}
