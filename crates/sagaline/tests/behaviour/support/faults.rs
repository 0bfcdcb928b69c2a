//! A store that counts its commits, and fails when a test says so.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use sagaline::store::*;
use sagaline::testing::{Intercepted, StoreCall};

use super::host::TestHost;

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
    host: Arc<TestHost>,
    /// A crash disconnects it, which frees its lock file as the death of a process would.
    store: OnceLock<Intercepted>,
    plan: Mutex<Option<Plan>>,
    /// Those that wrote to a run.
    pub commits: AtomicUsize,
    pub loads: AtomicUsize,
    pub registrations: Mutex<BTreeSet<WorkerId>>,
    is_remote: bool,
}

impl Faulty {
    pub fn around(store: impl Store, host: Arc<TestHost>, is_remote: bool) -> (Arc<Self>, Intercepted) {
        let (plan, commits, loads, registrations) = Default::default();
        let faulty = Arc::new(Self { host, store: OnceLock::new(), plan, commits, loads, registrations, is_remote });
        let interceptor = faulty.clone();
        let store = Intercepted::new(store, move |call| interceptor.clone().intercept(call));
        (faulty.clone(), faulty.store.get_or_init(|| store).clone())
    }

    pub fn plan(&self, plan: impl FnMut(&Batch) -> Option<Fault> + Send + 'static) {
        *self.plan.lock().unwrap() = Some(Box::new(plan));
    }

    pub fn crash(&self) {
        self.store.get().unwrap().disconnect();
        self.host.kill();
    }

    pub fn has_crashed(&self) -> bool {
        self.host.is_dead()
    }

    async fn intercept(self: Arc<Self>, mut call: StoreCall) -> StoreResult<()> {
        if self.is_remote {
            call.proceed = Box::pin(super::server::in_real_time(call.proceed));
        }
        self.loads.fetch_add((call.method == "load").into(), SeqCst);
        let Some(batch) = call.batch else { return call.proceed.await };
        self.registrations.lock().unwrap().insert(batch.worker);
        let unavailable = Err(StoreError::Unavailable("on purpose".into()));
        let fault = self.plan.lock().unwrap().as_mut().and_then(|plan| plan(&batch));
        match fault {
            Some(Fault::Unavailable) => return unavailable,
            Some(Fault::Refuse) => return Err(StoreError::Refused("on purpose".into())),
            Some(Fault::Delay(time)) => tokio::time::sleep(time).await,
            Some(Fault::CrashBefore) => self.crash(),
            _ => {}
        }
        call.proceed.await?;
        self.commits.fetch_add(batch.writes.iter().any(|write| matches!(write, Write::Run(_))).into(), SeqCst);
        match fault {
            Some(Fault::LoseReply) => return unavailable,
            Some(Fault::DelayReply(time)) => tokio::time::sleep(time).await,
            Some(Fault::CrashAfter) => {
                self.crash();
                return unavailable;
            }
            _ => {}
        }
        Ok(())
    }
}
