//! Runs workloads through the public API, with default settings, and prints a JSON line for each.

mod floor;
mod sagas;
mod scale;
mod throughput;
mod waking;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

const USAGE: &str = "usage: sagaline-bench STORE WORKLOAD:CALLERS...

STORE is a SQLite file. One that exists is used and kept; otherwise each workload gets a new one.

  seqN, longN   N steps in a row, under a caller's key
  fanN          N branches of one step, joined
  queuedN       seqN through `start` and `result`
  undoN         N steps with undos, then a failure
  sleepN        N runs that sleep for a day: memory and idle CPU (on Linux)
  resumeN       N interrupted runs are resumed
  wakeN         a message to each of N parked runs, until its next step
  cutlongN      longN is cut off in its last step and resumed, beside small runs; also cutfanN
  floor         the writes of seq3, with no engine
  commitsN      N bare commits in a row

Settings: SECS=5 per workload, ROUNDS=1 of the whole list, VALUE_BYTES=0 of padding a step, KEYS=ordered|random.";

pub struct Settings {
    pub span: Duration,
    pub value_bytes: usize,
    pub random_keys: bool,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Some((store, plan)) = arguments.split_first().filter(|(_, plan)| !plan.is_empty()) else { bail!(USAGE) };
    let settings = Settings {
        span: Duration::from_secs(setting("SECS", 5)?),
        value_bytes: setting("VALUE_BYTES", 0)? as usize,
        random_keys: std::env::var("KEYS").is_ok_and(|keys| keys == "random"),
    };
    for _ in 0..setting("ROUNDS", 1)? {
        for item in plan {
            let (workload, callers) = item.split_once(':').unwrap_or((item, "1"));
            let callers = callers.parse().ok().filter(|&callers| callers > 0).context(USAGE)?;
            let (peer, figures) = measure(Path::new(store), workload, callers, &settings)?;
            let workload = if workload == "floor" { "seq3" } else { workload };
            let version = env!("CARGO_PKG_VERSION");
            let head = format!(
                r#""peer":"{peer}","version":"{version}","store":"sqlite","workload":{},"callers":{callers}"#,
                json!(workload)
            );
            println!("{{{head},{}", &figures.to_string()[1..]);
        }
    }
    Ok(())
}

fn measure(store: &Path, workload: &str, callers: usize, settings: &Settings) -> Result<(&'static str, Value)> {
    let shape = workload.trim_end_matches(|c: char| c.is_ascii_digit());
    let size = || workload[shape.len()..].parse::<u64>().ok().filter(|&size| size > 0).context(USAGE);
    if matches!(shape, "floor" | "commits") {
        let file = Scratch(store.with_added_extension(format!("floor-{}", std::process::id())));
        let figures = if shape == "floor" {
            floor::seq3(&file.0, callers, settings.span)
        } else {
            floor::commits(&file.0, size()?, settings.span)
        };
        return Ok(("floor", figures?));
    }
    let (_scratch, size) = ((!store.exists()).then(|| Scratch(store.to_owned())), size()?);
    let figures = tokio::runtime::Runtime::new()?.block_on(async {
        match shape {
            "sleep" => scale::sleepers(store, size).await,
            "resume" => scale::resume(store, size).await,
            "wake" => waking::by_message(store, size).await,
            "cutlong" => waking::after_a_cut(store, sagas::Shape::Seq, size).await,
            "cutfan" => waking::after_a_cut(store, sagas::Shape::Fan, size).await,
            _ => throughput::measure(store, sagas::Shape::named(shape).context(USAGE)?, size, callers, settings).await,
        }
    });
    Ok(("sagaline", figures?))
}

fn setting(name: &str, default: u64) -> Result<u64> {
    std::env::var(name)
        .map_or(Ok(default), |text| text.parse().with_context(|| format!("{name} must be a whole number")))
}

pub fn rounded(number: f64) -> f64 {
    (number * 1e3).round() / 1e3
}

/// A database that we made, and remove again.
struct Scratch(PathBuf);

impl Drop for Scratch {
    fn drop(&mut self) {
        for suffix in ["", "-wal", "-shm"] {
            let _ = std::fs::remove_file(format!("{}{suffix}", self.0.display()));
        }
    }
}
