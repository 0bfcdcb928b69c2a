//! The `sagaline` command.

mod database;
mod demo;
mod dispatches;
mod door;
mod events;
mod exit;
mod input;
mod output;
mod routes;
mod runs;
mod serve;
mod source;
mod upkeep;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};
use tracing_subscriber::filter::LevelFilter;

use database::Database;
use output::Output;

/// Durable sagas and events: see what they do, and mend what is stuck.
#[derive(Parser)]
#[command(name = "sagaline", version, after_help = exit::HELP)]
struct Cli {
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    output: Output,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a small travel shop, with its console
    Demo(demo::Demo),
    /// Serve the console and the HTTP API, and deliver events
    Serve(serve::Serve),
    /// List, show, start and mend runs
    #[command(subcommand)]
    Runs(runs::Command),
    /// List, show, publish and replay events
    #[command(subcommand)]
    Events(events::Command),
    /// List and retry deliveries, and pause their destinations
    #[command(subcommand)]
    Dispatches(dispatches::Command),
    /// Check, try and apply a routes file
    #[command(subcommand)]
    Routes(routes::Command),
    #[command(flatten)]
    Upkeep(upkeep::Command),
    #[command(flatten)]
    Source(source::Command),
    /// Print a script that completes commands in your shell
    Completions { shell: clap_complete::Shell },
}

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { database, output, command } = Cli::parse();
    tracing_subscriber::fmt().with_max_level(LevelFilter::WARN).with_target(false).with_writer(std::io::stderr).init();
    let outcome = run(command, &database, output).await;
    database.close().await;
    outcome.map_or_else(exit::report, |()| ExitCode::SUCCESS)
}

async fn run(command: Command, database: &Database, output: Output) -> Result<()> {
    match command {
        Command::Demo(demo) => demo.run(database).await,
        Command::Serve(serve) => serve.run(database).await,
        Command::Runs(command) => command.run(database, output).await,
        Command::Events(command) => command.run(database, output).await,
        Command::Dispatches(command) => command.run(database, output).await,
        Command::Routes(command) => command.run(database, output).await,
        Command::Upkeep(command) => command.run(database, output).await,
        Command::Source(command) => command.run(output),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sagaline", &mut script);
            output::line(String::from_utf8(script)?)
        }
    }
}
