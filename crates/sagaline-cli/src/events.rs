//! `sagaline events`

use std::time::SystemTime;

use anyhow::Result;
use sagaline::{DispatchFilter, EventFilter, Paging, Plain, RunId};
use sagaline_console::json;
use serde_json::json;

use crate::database::Database;
use crate::input::{self, Consent};
use crate::output::{self, Output, counted, line, or_blank};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List events, newest first
    List {
        #[command(flatten)]
        search: Search,
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Show an event with its payload and its dispatches
    Show { number: i64 },
    /// Publish an event, and print its id
    Publish {
        r#type: String,
        /// JSON, @FILE, or - for standard input
        #[arg(allow_negative_numbers = true)]
        payload: String,
        /// A second event with this id is dropped
        #[arg(long)]
        id: Option<String>,
        #[arg(long)]
        actor: Option<String>,
    },
    /// Send stored events to a destination that has not had them, by today's routes
    Replay {
        destination: String,
        #[command(flatten)]
        consent: Consent,
        #[command(flatten)]
        search: Search,
    },
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filter")]
pub struct Search {
    #[arg(long)]
    r#type: Option<String>,
    #[arg(long)]
    id: Option<String>,
    /// The events of this run
    #[arg(long)]
    run: Option<RunId>,
    /// Published since this time, or this long ago
    #[arg(long, value_name = "TIME", value_parser = input::moment)]
    since: Option<SystemTime>,
    /// Published before it
    #[arg(long, value_name = "TIME", value_parser = input::moment)]
    before: Option<SystemTime>,
}

impl From<Search> for EventFilter {
    fn from(Search { r#type, id, run, since, before }: Search) -> Self {
        Self { event_type: r#type, id, run, from: since, before, ..Self::default() }
    }
}

impl Command {
    pub async fn run(self, database: &Database, output: Output) -> Result<()> {
        let client = &database.client().await?;
        match self {
            Self::List { search, limit } => {
                let filter = EventFilter::from(search);
                let page = async |after, limit| {
                    let paging = Paging { after, limit, quick: true, ..Paging::default() };
                    client.events(EventFilter { paging, ..filter.clone() }).await
                };
                let headings = ["EVENT", "TYPE", "TENANT", "ID", "BYTES", "TIME"];
                output.list::<_, json::Event, _>(output::gather(limit, page).await?, headings, |info| {
                    let (number, bytes, event) = (info.number.to_string(), info.bytes.to_string(), info.event.clone());
                    [number, event.event_type, event.tenant, event.id, bytes, output::time(event.time)]
                })
            }
            Self::Show { number } => {
                let event = client.event(number).await?;
                if output.json {
                    return line(output::as_json(&json::Event::from((number, event)))?);
                }
                let fields = [
                    ("type", event.event_type),
                    ("id", event.id),
                    ("tenant", event.tenant),
                    ("actor", or_blank(event.actor)),
                    ("run", or_blank(event.run)),
                    ("time", output::time(event.time)),
                    ("payload", event.payload.text().into()),
                ];
                let mut given = fields.iter().filter(|(_, value)| !value.is_empty());
                given.try_for_each(|(name, value)| line(format_args!("{name:<9}{}", Plain(value))))?;
                eprintln!("\nIts dispatches:");
                crate::dispatches::list(
                    client,
                    DispatchFilter { event: Some(number), ..Default::default() },
                    1_000,
                    output,
                )
                .await
            }
            Self::Publish { r#type, payload, id, actor } => {
                let client = actor.into_iter().fold(client.clone(), |client, actor| client.actor(actor));
                let publish = client.publish(r#type, &input::json(&payload)?);
                let id = id.into_iter().fold(publish, |publish, id| publish.id(id)).await?;
                output.one(json!({ "id": id }), Plain(&id))
            }
            Self::Replay { destination, consent, search } => {
                consent.ask(format_args!(
                    "send `{}` every stored event that matches and that it has not had",
                    Plain(&destination)
                ))?;
                let bar = output::progress("replaying", None)?;
                let added = client.replay(&destination, search.into()).await?;
                drop(bar);
                output.one(
                    json!({ "added": added }),
                    format_args!("{} added.", counted(added, "dispatch was", "dispatches were")),
                )
            }
        }
    }
}
