//! Word from outside a run. It is stored beside the journal, since only the run's owner appends to that.

use serde::{Deserialize, Serialize};

use super::Run;
use crate::journal::{Failure, FailureKind, ROOT};
use crate::store::StoreError;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Signal {
    Cancel { reason: String },
}

impl Run {
    pub fn signals_seen(&self) -> u32 {
        self.core.lock().signals_seen
    }

    /// Reads the signals that it has not seen, and acts on them.
    pub async fn read_signals(&self) {
        let skip = self.signals_seen();
        let read = self.env.committer.persist(|| self.env.store.signals(self.id, skip)).await;
        match read {
            Ok(bodies) => self.take_signals(skip, &bodies),
            // The engine is stopping.
            Err(StoreError::Unavailable(_)) => {}
            Err(error) => {
                self.core
                    .lock()
                    .stick(format!("its signals cannot be read: {error}; mend the store, then resume the run"));
                self.wake();
            }
        }
    }

    /// Acts on the signals that follow the first `skip`.
    pub fn take_signals(&self, skip: u32, bodies: &[Vec<u8>]) {
        let core = &mut *self.core.lock();
        // Another task may have read some of them meanwhile.
        for body in bodies.iter().skip((core.signals_seen - skip) as usize) {
            if core.gone {
                break;
            }
            core.signals_seen += 1;
            match serde_json::from_slice(body) {
                Ok(Signal::Cancel { reason }) => self.doom(core, ROOT, Failure::new(FailureKind::Cancelled, reason)),
                Err(error) => core.stick(format!("a signal is damaged: {error}; restore it, then resume the run")),
            }
        }
        self.wake();
    }
}
