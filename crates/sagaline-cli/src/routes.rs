//! `sagaline routes`

use std::io::{BufRead, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use sagaline::{Client, DestinationInfo, Limits, Plain, Routes, WorkerInfo};
use serde_json::{Number, Value, json};

use crate::database::{Database, IfMissing};
use crate::exit::Refusal::Negative;
use crate::output::{self, Output, counted, line, or_blank};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Report the mistakes in a file. With a store, also the destinations that no live worker serves
    Check { file: PathBuf },
    /// For each payload on standard input, as JSON Lines, print the dispatches that it would get
    Test {
        file: PathBuf,
        /// The events' type. Without it, only routes for all types match
        #[arg(long)]
        r#type: Option<String>,
    },
    /// Show how a file differs from the stored routes
    Plan { file: PathBuf },
    /// Replace the stored routes with a file's, for all workers at once
    Apply { file: PathBuf },
    /// Show the stored routes, and how their destinations are doing
    Show,
}

impl Command {
    pub async fn run(self, database: &Database, output: Output) -> Result<()> {
        match self {
            Self::Check { file } => check(file, database, output).await,
            Self::Test { file, r#type } => test(&Routes::from_file(file)?, r#type),
            Self::Plan { file } => plan(&Routes::from_file(file)?, &database.client().await?, output).await,
            Self::Apply { file } => {
                let routes = Routes::from_file(file)?;
                let client = database.client_or(IfMissing::Create).await?;
                // Routes that cannot be read must still be replaceable.
                plan(&routes, &client, output).await.unwrap_or_else(|error| eprintln!("warning: {error}"));
                client.apply_routes(&routes).await?;
                eprintln!("The routes are applied.");
                Ok(())
            }
            Self::Show => show(&database.client().await?, output).await,
        }
    }
}

async fn check(file: PathBuf, database: &Database, output: Output) -> Result<()> {
    let routes = Routes::from_file(file).or_else(|error| {
        if output.json {
            line(output::as_json(&json!({ "mistakes": error.mistakes(), "unserved": [] }))?)?;
        }
        Err(anyhow::Error::from(error))
    })?;
    let workers = match database.db {
        Some(_) => Some(
            database.client().await?.workers().await?.into_iter().filter(|worker| worker.is_alive).collect::<Vec<_>>(),
        ),
        None => None,
    };
    let (destinations, mut unserved, mut notes) = (routes.destinations(), Vec::new(), Vec::new());
    for destination in &destinations {
        let (name, suggestion) = (Plain(&destination.name), destination.resembles.as_ref());
        let suggestion = or_blank(suggestion.map(|other| format!("; did you mean `{}`?", Plain(other))));
        match (lack(destination, workers.as_deref()), &workers) {
            (Some(lack), Some(_)) => unserved.push(format!("nothing serves `{name}`: {lack}{suggestion}")),
            (Some(lack), None) => notes.push(format!("nothing here serves `{name}`: {lack}{suggestion}")),
            (None, _) if destination.event_types.is_empty() => notes.push(format!("no route leads to `{name}`")),
            (None, _) => {}
        }
    }
    notes.iter().for_each(|note| eprintln!("note: {note}"));
    let text = format!(
        "{} and {}, with no mistakes.",
        counted(routes.sentences().len(), "route", "routes"),
        counted(destinations.len(), "destination", "destinations")
    );
    output.one(json!({ "mistakes": [], "unserved": unserved, "notes": notes }), text)?;
    ensure!(unserved.is_empty(), Negative(unserved.join("\nerror: ")));
    Ok(())
}

/// What is missing for a destination to be served, as far as the live workers or else this process can show.
fn lack(destination: &DestinationInfo, workers: Option<&[WorkerInfo]>) -> Option<String> {
    let DestinationInfo { name, kind, address, variables, .. } = destination;
    let profiles = || workers.into_iter().flatten().map(|worker| &worker.profile);
    match (&**kind, address) {
        ("handler", _) if !profiles().any(|profile| profile.handlers.contains(name)) => {
            Some("it needs a worker with a handler of that name".into())
        }
        ("saga", Some(saga)) if !profiles().any(|profile| profile.sagas.contains(saga)) => {
            Some(format!("it needs a worker with the saga `{}`", Plain(saga)))
        }
        ("handler" | "saga", _) => None,
        _ if workers.is_some() && !profiles().any(|profile| profile.executes) => Some("no worker is running".into()),
        _ if profiles().any(|profile| profile.destinations.contains(name)) => None,
        _ => variables
            .iter()
            .find(|variable| std::env::var_os(variable).is_none())
            .map(|variable| format!("it needs a worker with `{variable}` set")),
    }
}

fn test(routes: &Routes, event_type: Option<String>) -> Result<()> {
    if event_type.is_none()
        && routes.destinations().iter().flat_map(|one| &one.event_types).any(|pattern| pattern != "*")
    {
        eprintln!("note: some routes are for certain types, and match only with --type");
    }
    let (event_type, limit) = (event_type.unwrap_or_default(), Limits::default().value_bytes);
    let (mut input, mut text) = (std::io::stdin().lock(), String::new());
    for number in 1_u64.. {
        text.clear();
        let read = input.by_ref().take(limit as u64 + 3).read_line(&mut text);
        if read.with_context(|| format!("cannot read line {number}"))? == 0 {
            break;
        }
        ensure!(text.len() <= limit + 2, "line {number} is over the limit of {limit} bytes");
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            continue;
        }
        let payload: Value =
            serde_json::from_str(text).with_context(|| format!("line {number} of the input is not JSON"))?;
        routes
            .validate(&event_type, &payload)
            .with_context(|| format!("the payload on line {number} would be refused"))?;
        let found = routes.matches(&event_type, &payload).into_iter().map(|found| {
            let is_whole = found.delay.subsec_nanos() == 0;
            let seconds =
                if is_whole { Some(found.delay.as_secs().into()) } else { Number::from_f64(found.delay.as_secs_f64()) };
            Found { destination: found.destination, delay_seconds: seconds, max_retries: found.max_retries }
        });
        if !output::line_is_read(output::as_json(&found.collect::<Vec<_>>())?)? {
            break;
        }
    }
    Ok(())
}

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Found {
    destination: String,
    delay_seconds: Option<Number>,
    max_retries: u32,
}

async fn plan(routes: &Routes, client: &Client, output: Output) -> Result<()> {
    let (differences, kept) = (routes.differences(&client.routes().await?), routes.destinations());
    for state in client.destinations().await?.iter().filter(|state| state.backlog > 0) {
        if !kept.iter().any(|destination| destination.name == state.name) {
            let backlog = counted(state.backlog, "dispatch", "dispatches");
            eprintln!("warning: `{}` is removed, so its backlog of {backlog} ends misconfigured", Plain(&state.name));
        }
    }
    let lines: Vec<_> = differences.iter().map(ToString::to_string).collect();
    output.one(&differences, if lines.is_empty() { "No changes.".into() } else { lines.join("\n") })
}

async fn show(client: &Client, output: Output) -> Result<()> {
    let (routes, states, workers) = (client.routes().await?, client.destinations().await?, client.workers().await?);
    if output.json {
        return line(output::as_json(routes.to_json())?);
    } else if routes.destinations().is_empty() {
        return line("There are no routes. Store some with `sagaline routes apply FILE`.");
    }
    let rows = routes.destinations().into_iter().map(|DestinationInfo { name, kind, address, .. }| {
        let state = states.iter().find(|state| state.name == name).cloned().unwrap_or_default();
        let condition = match state.down_until {
            _ if state.is_paused => "paused".into(),
            _ if !workers.iter().any(|worker| worker.is_alive && worker.profile.destinations.contains(&name)) => {
                "not served".into()
            }
            Some(until) => format!("down, tried again at {}", output::time(until)),
            None => "up".into(),
        };
        [name, kind, or_blank(address), state.backlog.to_string(), condition]
    });
    let sentences: String = routes.sentences().iter().map(|sentence| format!("{}\n", Plain(sentence))).collect();
    line(format_args!("{sentences}\n{}", output::table(["DESTINATION", "TYPE", "ADDRESS", "BACKLOG", "STATE"], rows)))
}
