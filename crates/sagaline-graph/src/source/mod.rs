//! Reads sagas from Rust source.
//!
//! `project` parses the files and resolves names. `walk` goes through a body as a run would, but with what can be
//! known of each value in place of the value. `discover` decides which bodies to walk, and `link` joins the results.

mod discover;
mod error;
mod finding;
mod hazards;
mod link;
mod project;
mod routes;
mod walk;

use std::path::Path;

use discover::Discovered;
pub use error::Error;
pub use finding::{Finding, Report, Rule};

use crate::Graph;

/// Parsing and walking recurse. Their limits on nesting keep them within this, of which ordinary code touches little.
const STACK_BYTES: usize = 512 << 20;

/// The sagas of a file, a crate or a workspace.
///
/// ```
/// use sagaline_graph::{Rule, Source};
///
/// let code = r#"
///     async fn ship(mut cx: sagaline::Cx<()>, (): ()) -> sagaline::Result<()> {
///         let started = std::time::Instant::now();
///         cx.step("pack", |_| pack()).await
///     }
/// "#;
/// let folder = tempfile::tempdir()?;
/// std::fs::write(folder.path().join("ship.rs"), code)?;
///
/// let source = Source::read(folder.path())?;
/// assert!(source.graph(Some("ship"), &[])?.text().contains("step `pack`: no undo"));
/// assert_eq!(source.check().findings[0].rule, Rule::Clock);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Source {
    sagas: Vec<Discovered>,
    report: Report,
}

impl Source {
    /// Reads a file with the modules that it declares, or every Rust file below a folder. Nothing is built or run.
    ///
    /// A file that cannot be read or parsed does not stop the others: it is listed in every graph and report.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let analyse = || {
            let arena = typed_arena::Arena::new();
            let project = project::Project::read(path, &arena)?;
            let (sagas, report) = discover::discover(&project);
            Ok(Self { sagas, report })
        };
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, analyse);
            let thread = thread.map_err(|cause| Error::Unreadable { path: path.into(), cause })?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// The graph of the saga of this name, or of all in the order of their names. It has no roots if there are none.
    ///
    /// Each route is a pattern of event types, in which `*` stands for any text, and the saga that it starts.
    pub fn graph(&self, saga: Option<&str>, routes: &[(&str, &str)]) -> Result<Graph, Error> {
        let mut graph = link::link(&self.sagas, saga);
        if let Some(name) = saga.filter(|_| graph.roots.is_empty()) {
            let mut known: Vec<_> = self.sagas.iter().map(|saga| saga.root.name.clone()).collect();
            known.dedup();
            return Err(Error::UnknownSaga { name: name.into(), known, unread: self.report.unread.clone() });
        }
        graph.roots.iter_mut().for_each(|root| routes::annotate(root, routes));
        graph.diagnostics.extend_from_slice(&self.report.unread);
        graph.diagnostics.sort();
        graph.diagnostics.dedup();
        Ok(graph)
    }

    /// The replay hazards and mistakes in all bodies, without those that are allowed in place.
    pub fn check(&self) -> &Report {
        &self.report
    }
}
