//! `sagaline runs`

mod bulk;
mod search;

use std::time::Duration;

use anyhow::Result;
use sagaline::{Channel, Client, Json, Plain, RunId};
use sagaline_console::{explain, json};
use serde_json::json;

use crate::database::Database;
use crate::input;
use crate::output::{self, Output, line, or_blank};
use crate::source::Format;
use bulk::{Chosen, Deed};
use search::Search;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List runs, newest first
    List {
        #[command(flatten)]
        search: Search,
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Say what a run waits for or why it is stuck, and show all that has happened in it
    Show {
        run: RunId,
        /// Show inputs, outputs and messages too
        #[arg(long)]
        values: bool,
        /// Draw the run instead
        #[arg(long, value_name = "FORMAT")]
        graph: Option<Format>,
    },
    /// Start a run, which a live worker must serve
    Start(Start),
    /// Send a message to a run
    Send {
        run: RunId,
        channel: String,
        /// JSON, @FILE, or - for standard input
        #[arg(allow_negative_numbers = true)]
        message: String,
        /// For one of a family of channels
        #[arg(long)]
        channel_key: Option<String>,
        /// A second message with this id is dropped
        #[arg(long)]
        id: Option<String>,
    },
    /// Unwind runs that have not ended
    Cancel {
        #[command(flatten)]
        chosen: Chosen,
        #[arg(long, default_value = "an operator cancelled it")]
        reason: String,
    },
    /// Give stuck runs another try
    Resume(Chosen),
    /// Try the undos of failed runs again
    Repair {
        #[command(flatten)]
        chosen: Chosen,
        /// Do not wait for the outcome
        #[arg(long)]
        no_wait: bool,
    },
    /// Record that failed runs have been dealt with by hand
    Dismiss {
        #[command(flatten)]
        chosen: Chosen,
        /// What was done
        #[arg(long)]
        note: String,
    },
    /// Print runs with all their values as JSON Lines, to replay them in a test
    Export {
        /// With none, all that match
        runs: Vec<RunId>,
        #[command(flatten)]
        search: Search,
    },
}

#[derive(clap::Args)]
pub struct Start {
    saga: String,
    /// JSON, @FILE, or - for standard input
    #[arg(default_value = "null", allow_negative_numbers = true)]
    input: String,
    /// Makes it safe to repeat the command
    #[arg(long)]
    key: Option<String>,
    #[arg(long)]
    actor: Option<String>,
    #[arg(long, value_name = "NAME=VALUE", value_parser = input::pair)]
    metadata: Vec<(String, String)>,
    /// Keep it queued for a period, such as 10m
    #[arg(long, value_parser = input::duration)]
    delay: Option<Duration>,
    /// Wait for its end, and print its output
    #[arg(long)]
    wait: bool,
}

impl Command {
    pub async fn run(self, database: &Database, output: Output) -> Result<()> {
        let client = &database.client().await?;
        match self {
            Self::List { search, limit } => {
                let headings = ["RUN", "SAGA", "STATUS", "TENANT", "KEY", "CREATED"];
                output.list::<_, json::Run, _>(search.find(client, limit).await?, headings, |run| {
                    let status =
                        run.resolution.map_or(run.status.to_string(), |done| format!("{}, {done}", run.status));
                    let (id, key, created) =
                        (run.id.to_string(), or_blank(run.key.as_ref()), output::time(run.created_at));
                    [id, run.saga.clone(), status, run.tenant.clone(), key, created]
                })
            }
            Self::Show { run, values, graph } => show(client, run, values, graph, output).await,
            Self::Start(start) => start.run(client, output).await,
            Self::Send { run, channel, message, channel_key, id } => {
                let channel =
                    channel_key.into_iter().fold(Channel::<Json>::named(channel), |channel, key| channel.key(key));
                let send = client.by_id(run).await?.send(channel, input::json(&message)?);
                id.into_iter().fold(send, |send, id| send.id(id)).await?;
                output.one(json!({ "run": run }), "The message is stored.")
            }
            Self::Cancel { chosen, reason } => chosen.change(client, Deed::Cancel(reason), output).await,
            Self::Resume(chosen) => chosen.change(client, Deed::Resume, output).await,
            Self::Repair { chosen, no_wait } => chosen.change(client, Deed::Repair { waits: !no_wait }, output).await,
            Self::Dismiss { chosen, note } => chosen.change(client, Deed::Dismiss(note), output).await,
            Self::Export { runs, search } => {
                let runs = search.or_named(runs, client).await?;
                for run in output::progress("exporting", Some(runs.len()))?.wrap_iter(runs.into_iter()) {
                    if !output::line_is_read(client.by_id(run).await?.export().await?)? {
                        break;
                    }
                }
                Ok(())
            }
        }
    }
}

async fn show(client: &Client, run: RunId, values: bool, graph: Option<Format>, output: Output) -> Result<()> {
    let trail = client.by_id(run).await?.trail().await?;
    if let Some(format) = graph {
        return format.print(&sagaline_graph::Graph::of_trail(&trail));
    } else if output.json {
        return line(output::as_json(&json::Trail::from(trail))?);
    }
    line(format_args!("{}\n\n{trail}", Plain(&explain(&trail))))?;
    let mut shown = trail.entries.iter().filter(|entry| values && entry.value.text() != "null");
    shown.try_for_each(|entry| line(format_args!("\n{entry}:\n  {}", Plain(entry.value.text()))))
}

impl Start {
    async fn run(self, client: &Client, output: Output) -> Result<()> {
        let mut start = client.start_json(&self.saga, input::json(&self.input)?.text());
        start = self.key.into_iter().fold(start, |start, key| start.key(key));
        start = self.actor.into_iter().fold(start, |start, actor| start.actor(actor));
        start = self.metadata.into_iter().fold(start, |start, (name, value)| start.metadata(name, value));
        let run = self.delay.into_iter().fold(start, |start, delay| start.delay(delay)).await?;
        if run.deduplicated() {
            eprintln!("Run {} has this key already.", run.id());
        }
        if !self.wait {
            return output.one(json::Run::from(run.info().await?), run.id());
        }
        let result = run.result().await?;
        output.one(&result, Plain(result.text()))
    }
}
