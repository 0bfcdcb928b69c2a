//! One change to one run or to many.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};
use sagaline::{CallError, Client, Plain, RunId, Status};
use serde_json::json;

use super::search::Search;
use crate::exit::Refusal::Negative;
use crate::input::Consent;
use crate::output::{Output, counted, progress};

/// So many changes share a commit.
const AT_ONCE: usize = 256;

#[derive(clap::Args)]
pub struct Chosen {
    /// Or else give a filter, or --all
    runs: Vec<RunId>,
    /// Every run that this applies to
    #[arg(long, conflicts_with = "runs")]
    all: bool,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    search: Search,
}

pub enum Deed {
    Cancel(String),
    Resume,
    Repair { waits: bool },
    Dismiss(String),
}

impl Deed {
    /// Its verb, the word for a run that it was done to, and the statuses that it applies to.
    fn describe(&self) -> (&'static str, &'static str, &'static [Status]) {
        match self {
            Self::Cancel(_) => {
                ("cancel", "being cancelled", &[Status::Queued, Status::Running, Status::Parked, Status::Stuck])
            }
            Self::Resume => ("resume", "resumed", &[Status::Stuck]),
            Self::Repair { waits: true } => ("repair", "repaired", &[Status::Failed]),
            Self::Repair { waits: false } => ("repair", "being repaired", &[Status::Failed]),
            Self::Dismiss(_) => ("dismiss", "dismissed", &[Status::Failed]),
        }
    }

    async fn apply(&self, client: &Client, run: RunId) -> Result<(), CallError> {
        let run = client.by_id(run).await?;
        match self {
            Self::Cancel(reason) => {
                run.cancel(reason).await?;
                if run.status().await? == Status::Stuck {
                    eprintln!("note: run {} is stuck, and is unwound only once it is resumed", run.id());
                }
                Ok(())
            }
            Self::Resume => run.resume().await,
            Self::Repair { waits: true } => run.repair().await,
            Self::Repair { waits: false } => run.start_repair().await,
            Self::Dismiss(note) => run.dismiss(note).await,
        }
    }
}

impl Chosen {
    pub async fn change(mut self, client: &Client, mut deed: Deed, output: Output) -> Result<()> {
        let ((verb, _, statuses), are_named) = (deed.describe(), !self.runs.is_empty());
        if !are_named {
            let has_filter = self.search != Search::default();
            ensure!(self.all || has_filter, "say which runs to {verb}: their ids, a filter such as --saga, or --all");
            if let Some(status) = self.search.status.iter().find(|status| !statuses.contains(status)) {
                anyhow::bail!("there is nothing to {verb} in a run that is {status}");
            } else if self.search.status.is_empty() {
                self.search.status = statuses.into();
            }
            self.search.unresolved = true;
        }
        let runs = self.search.or_named(self.runs, client).await?;
        if !are_named && !runs.is_empty() {
            self.consent.ask(format_args!("{verb} {}", counted(runs.len(), "run", "runs")))?;
        }
        if let Deed::Repair { waits: waits @ true } = &mut deed
            && let Some(saga) = unserved_saga(client, &runs).await
        {
            eprintln!("note: no live worker serves `{}`, so this only queues the repairs", Plain(&saga));
            *waits = false;
        }
        let (_, done, _) = deed.describe();
        let (bar, deed) = (progress("waiting for the store and its workers", Some(runs.len()))?, &deed);
        let changes = stream::iter(&runs).map(|&run| async move { deed.apply(client, run).await.err() });
        let errors = changes.buffer_unordered(AT_ONCE).inspect(|_| bar.inc(1)).filter_map(std::future::ready);
        let mut errors: Vec<_> = errors.collect().await;
        drop(bar);
        if let Some(only) = errors.pop_if(|_| runs.len() == 1) {
            return Err(only.into());
        }
        errors.iter().for_each(|error| eprintln!("{error}"));
        let changed = runs.len() - errors.len();
        output.one(
            json!({ "changed": changed, "refused": errors.len() }),
            format_args!("{} {done}.", counted(changed, "run is", "runs are")),
        )?;
        ensure!(errors.is_empty(), Negative(format!("{} not", counted(errors.len(), "is", "are"))));
        Ok(())
    }
}

/// The saga of one of these runs that no live worker serves. A tenant's client cannot see workers, and finds none.
async fn unserved_saga(client: &Client, runs: &[RunId]) -> Option<String> {
    let workers = client.workers().await.ok()?;
    let is_served = |saga| workers.iter().any(|worker| worker.is_alive && worker.profile.sagas.contains(saga));
    // A run that cannot be read is reported when it is changed.
    let saga_of = async |run| Some(client.by_id(run).await.ok()?.info().await.ok()?.saga);
    let sagas = stream::iter(runs.iter().copied()).map(saga_of).buffer_unordered(AT_ONCE);
    let sagas: BTreeSet<_> = sagas.filter_map(std::future::ready).collect().await;
    sagas.iter().find(|saga| !is_served(saga)).cloned()
}
