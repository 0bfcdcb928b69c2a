use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use crate::committer::Committer;
use crate::host::Host;
use crate::journal::Timestamp;
use crate::limits::Limits;
use crate::saga::Registry;
use crate::store::Store;

/// What all runs of one engine share.
pub(crate) struct Env {
    pub host: Arc<dyn Host>,
    pub store: Arc<dyn Store>,
    pub committer: Committer,
    pub limits: Limits,
    pub sagas: Registry,
    pub stage: AtomicU8,
}

/// How far a shutdown has come.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Stage {
    Open,
    /// Attempts in flight may finish. Nothing new starts.
    Draining,
    /// The grace period is over.
    Stopped,
}

impl Env {
    pub fn now(&self) -> Timestamp {
        self.host.now().into()
    }

    pub fn stage(&self) -> Stage {
        [Stage::Open, Stage::Draining, Stage::Stopped][usize::from(self.stage.load(SeqCst))]
    }

    /// Says whether this call was the one to get there.
    pub fn advance_to(&self, stage: Stage) -> bool {
        self.stage.fetch_max(stage as u8, SeqCst) < stage as u8
    }
}
