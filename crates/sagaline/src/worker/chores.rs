//! What a worker does besides executing runs: the inbox, retention, schedules and handlers.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::Worker;
use crate::client::Client;
use crate::host::Task;
use crate::hub::Handlers;
use crate::journal::Status;
use crate::limits::Limits;
use crate::saga::Registry;
use crate::store::{Cursor, Profile, Prune, Reply, Write};

const SHORTEST_REST: Duration = Duration::from_secs(1);
const LONGEST_REST: Duration = Duration::from_secs(600);

#[derive(Clone, Default)]
pub(crate) struct Chores {
    pub retention: Vec<(Status, Duration)>,
    pub event_retention: Option<Duration>,
    pub handlers: Handlers,
    pub secrets: std::collections::BTreeMap<String, String>,
    #[cfg(feature = "cron")]
    pub schedules: Vec<super::schedule::Scheduled>,
}

impl Chores {
    #[cfg_attr(not(feature = "cron"), expect(unused_variables, reason = "only schedules need them"))]
    pub fn check(&self, sagas: &Registry, limits: &Limits) -> Result<(), String> {
        #[cfg(feature = "cron")]
        super::schedule::check(&self.schedules, sagas, limits)?;
        if let Some(name) = &self.handlers.registered_twice {
            return Err(format!("the handler `{}` is registered twice", crate::journal::Plain(name)));
        }
        self.handlers.names().iter().try_for_each(|name| limits.check_name("handler name", name))?;
        match self.retention.iter().find(|(status, _)| !status.is_ended()) {
            Some((status, _)) => {
                Err(format!("only ended runs can be given a period of retention, and `{status}` is no ending"))
            }
            None => Ok(()),
        }
    }

    /// Of a worker that has these chores.
    pub fn profile(&self, sagas: &Registry) -> Profile {
        Profile {
            executes: true,
            sagas: sagas.names(),
            input_schemas: sagas.input_schemas(),
            handlers: self.handlers.names(),
            #[cfg(feature = "cron")]
            schedules: self.schedules.iter().map(super::schedule::Scheduled::info).collect(),
            ..Profile::default()
        }
    }

    pub(super) fn tasks(self, worker: &Arc<Worker>) -> Vec<Task> {
        let mut tasks: Vec<Task> = Vec::new();
        if worker.env.committer.profile.lock().executes {
            tasks.push(Box::pin(worker.clone().keep_inbox_empty()));
        }
        if let Some(shortest) = self.retention.iter().map(|(_, period)| *period).min() {
            tasks.push(Box::pin(worker.clone().prune_regularly(shortest, move |now, after| {
                let ended_before = self.retention.iter().map(|(status, period)| (*status, ago(now, *period))).collect();
                Write::Prune(Prune { ended_before, after })
            })));
        }
        if let Some(period) = self.event_retention {
            let page = move |now, after| Write::PruneEvents { before: ago(now, period), after };
            tasks.push(Box::pin(worker.clone().prune_regularly(period, page)));
        }
        #[cfg(feature = "cron")]
        tasks.extend(self.schedules.into_iter().map(|schedule| Box::pin(schedule.keep(worker.clone())) as Task));
        tasks
    }
}

impl Worker {
    async fn keep_inbox_empty(self: Arc<Self>) {
        loop {
            match Client::empty_inbox(&self).await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => tracing::warn!(%error, "cannot empty the inbox"),
            }
            self.inbox_filled.notified().await;
        }
    }

    /// Each page is one write among those of live runs.
    async fn prune_regularly(self: Arc<Self>, shortest: Duration, page: impl Fn(SystemTime, Option<Cursor>) -> Write) {
        let host = &self.env.host;
        let (mut after, mut time_in_vain) = (None, Duration::ZERO);
        loop {
            let start = host.instant();
            if let Ok(Reply::Pruned { deleted, next }) = self.env.committer.write(page(host.now(), after.take())).await
            {
                time_in_vain += if deleted == 0 { host.instant() - start } else { Duration::ZERO };
                after = next;
            }
            if after.is_none() {
                // Old rows that are kept are passed over in every sweep, which must take a small share of the time.
                host.sleep((shortest / 10).clamp(SHORTEST_REST, LONGEST_REST) + 20 * std::mem::take(&mut time_in_vain))
                    .await;
            }
        }
    }
}

pub(crate) fn ago(now: SystemTime, period: Duration) -> SystemTime {
    now.checked_sub(period).unwrap_or(UNIX_EPOCH)
}
