//! `sagaline dispatches`

use anyhow::{Result, bail, ensure};
use sagaline::{Client, Dispatch, DispatchFilter, DispatchStatus, Paging, Plain};
use sagaline_console::json;
use serde_json::json;

use crate::database::Database;
use crate::exit::Refusal::NotNow;
use crate::input::Consent;
use crate::output::{self, Output, counted, or_blank};

const FAILURES: [DispatchStatus; 2] = DispatchStatus::FAILURES;
const ENDINGS: [DispatchStatus; 4] = [FAILURES[0], FAILURES[1], DispatchStatus::Complete, DispatchStatus::Ignored];
const PER_CALL: usize = 1_000;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List dispatches, newest first
    List {
        #[command(flatten)]
        search: Search,
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Show a dispatch with its attempts
    Show { number: i64 },
    /// Repeat one dispatch, or those that match. With no --status, those are the failed and misconfigured ones
    Retry(Chosen),
    /// Record that nothing more is to be done about failed dispatches
    Dismiss(Chosen),
    /// Start no attempt at a destination until it is resumed
    Pause { destination: String },
    /// Let a destination go on, whether it is paused or backing off
    Resume { destination: String },
}

#[derive(clap::Args)]
pub struct Chosen {
    #[arg(conflicts_with = "Search")]
    number: Option<i64>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    search: Search,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filter")]
pub struct Search {
    #[arg(long)]
    destination: Option<String>,
    /// Any of ongoing, complete, ignored, failed and misconfigured
    #[arg(long, value_delimiter = ',')]
    status: Vec<DispatchStatus>,
    /// Of events of this type
    #[arg(long)]
    r#type: Option<String>,
    /// Leave out those that were retried or dismissed
    #[arg(long)]
    unresolved: bool,
}

impl From<Search> for DispatchFilter {
    fn from(Search { destination, status, r#type, unresolved }: Search) -> Self {
        Self { destination, statuses: status, event_type: r#type, unresolved, ..Self::default() }
    }
}

impl Command {
    pub async fn run(self, database: &Database, output: Output) -> Result<()> {
        let client = &database.client().await?;
        match self {
            Self::List { search, limit } => list(client, search.into(), limit, output).await,
            Self::Show { number } => show(client, number, output).await,
            Self::Retry(chosen) => {
                chosen.change(client, ["retry", "retried"], &ENDINGS, Client::retry_dispatches, output).await
            }
            Self::Dismiss(chosen) => {
                chosen.change(client, ["dismiss", "dismissed"], &FAILURES, Client::dismiss_dispatches, output).await
            }
            Self::Pause { destination } => {
                client.pause_destination(&destination).await?;
                output.one(json!({ "paused": true }), format_args!("`{}` is paused.", Plain(&destination)))
            }
            Self::Resume { destination } => {
                client.resume_destination(&destination).await?;
                output.one(json!({ "paused": false }), format_args!("`{}` goes on.", Plain(&destination)))
            }
        }
    }
}

async fn find(client: &Client, filter: DispatchFilter, limit: usize) -> Result<Vec<Dispatch>> {
    output::gather(limit, async |after, limit| {
        let paging = Paging { after, limit, quick: true, ..Paging::default() };
        client.dispatches(DispatchFilter { paging, ..filter.clone() }).await
    })
    .await
}

pub async fn list(client: &Client, filter: DispatchFilter, limit: usize, output: Output) -> Result<()> {
    output.list::<_, json::Dispatch, _>(find(client, filter, limit).await?, HEADINGS, cells)
}

const HEADINGS: [&str; 8] = ["DISPATCH", "DESTINATION", "STATUS", "ATTEMPTS", "EVENT", "TYPE", "DUE", "LAST ERROR"];

fn cells(dispatch: &Dispatch) -> [String; 8] {
    let Dispatch { number, destination, status, resolution, attempts, event, event_type, due_at, error, .. } =
        dispatch.clone();
    let status = resolution.map_or(status.to_string(), |done| format!("{status}, {done}"));
    let due = or_blank(due_at.map(output::time));
    [number.to_string(), destination, status, attempts.to_string(), event.to_string(), event_type, due, or_blank(error)]
}

async fn show(client: &Client, number: i64, output: Output) -> Result<()> {
    let (dispatch, attempts) = client.dispatch(number).await?;
    let history = attempts.iter().map(|attempt| {
        let took = or_blank(attempt.took.map(|took| format!(" after {took:.1?}")));
        let error = or_blank(attempt.error.as_ref().map(|error| format!(": {}", Plain(error))));
        format!("\nattempt {} at {}: {}{took}{error}", attempt.number, output::time(attempt.at), attempt.result)
    });
    let text = format!("{}\n{}", output::table(HEADINGS, [cells(&dispatch)].into_iter()), history.collect::<String>());
    output.one(json::Dispatch::from((dispatch, attempts)), text)
}

impl Chosen {
    async fn change(
        self,
        client: &Client,
        [verb, done]: [&str; 2],
        applies_to: &[DispatchStatus],
        change: impl AsyncFn(&Client, DispatchFilter) -> Result<u64, sagaline::CallError>,
        output: Output,
    ) -> Result<()> {
        let numbers = match self.number {
            Some(number) => vec![client.dispatch(number).await?.0.number],
            None => {
                let mut filter = DispatchFilter { unresolved: true, ..self.search.into() };
                if let Some(status) = filter.statuses.iter().find(|status| !applies_to.contains(status)) {
                    bail!("there is nothing to {verb} in a dispatch that is {status}");
                } else if filter.statuses.is_empty() {
                    filter.statuses = FAILURES.into();
                }
                find(client, filter, usize::MAX).await?.iter().rev().map(|dispatch| dispatch.number).collect()
            }
        };
        if self.number.is_none() && !numbers.is_empty() {
            self.consent.ask(format_args!("{verb} {}", counted(numbers.len(), "dispatch", "dispatches")))?;
        }
        // By their numbers, so that none is touched which failed after the count.
        let mut changed = 0;
        for numbers in
            output::progress("writing", Some(numbers.len().div_ceil(PER_CALL)))?.wrap_iter(numbers.chunks(PER_CALL))
        {
            changed += change(client, DispatchFilter { numbers: numbers.into(), ..Default::default() }).await?;
        }
        let refusal = || NotNow(format!("there is nothing to {verb}: it is ongoing or has been dealt with"));
        ensure!(changed > 0 || self.number.is_none(), refusal());
        output.one(
            json!({ "changed": changed }),
            format_args!("{} {done}.", counted(changed, "dispatch was", "dispatches were")),
        )
    }
}
