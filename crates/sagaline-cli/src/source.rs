//! Commands that read Rust source, and need no store.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use sagaline::{Plain, Routes};
use sagaline_graph::{Graph, Source};

use crate::exit::Refusal::Negative;
use crate::output::{Output, counted, line};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Draw the sagas in a Rust file, crate or workspace
    Graph {
        path: PathBuf,
        /// Only this one
        #[arg(long)]
        saga: Option<String>,
        /// Show which events start which sagas
        #[arg(long, value_name = "FILE")]
        routes: Option<PathBuf>,
        #[arg(long, value_enum, default_value = "text")]
        format: Format,
    },
    /// Report what would go wrong when the sagas in a Rust file, crate or workspace are replayed
    Check { path: PathBuf },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Mermaid,
    Svg,
}

impl Format {
    pub fn print(self, graph: &Graph) -> Result<()> {
        line(match self {
            Self::Text => graph.text(),
            Self::Json => graph.json(),
            Self::Mermaid => graph.mermaid(),
            Self::Svg => graph.svg(),
        })
    }
}

impl Command {
    pub fn run(self, output: Output) -> Result<()> {
        match self {
            Self::Graph { path, saga, routes, format } => {
                let destinations =
                    routes.map(Routes::from_file).transpose()?.map(|routes| routes.destinations()).unwrap_or_default();
                let sagas = destinations
                    .iter()
                    .filter(|one| one.kind == "saga")
                    .filter_map(|one| Some((one, one.address.as_deref()?)));
                let starts: Vec<_> = sagas
                    .flat_map(|(one, saga)| one.event_types.iter().map(move |pattern| (&**pattern, saga)))
                    .collect();
                let graph = Source::read(&path)?.graph(saga.as_deref(), &starts)?;
                for diagnostic in &graph.diagnostics {
                    eprintln!("note: {diagnostic}");
                }
                if graph.roots.is_empty() {
                    eprintln!("note: there is no saga in `{}`", Plain(&path.to_string_lossy()));
                }
                if output.json { Format::Json } else { format }.print(&graph)
            }
            Self::Check { path } => {
                let source = Source::read(path)?;
                let report = source.check();
                if output.json || !report.is_clean() {
                    line(if output.json { report.json() } else { report.text() })?;
                }
                let count = report.findings.len() + report.unread.len();
                ensure!(report.is_clean(), Negative(format!("found {}", counted(count, "problem", "problems"))));
                Ok(())
            }
        }
    }
}
