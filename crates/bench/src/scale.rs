//! What a great many runs cost while they wait, and to resume.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sagaline::{Engine, Filter, Saga, Status, Value as SagaValue};
use serde_json::{Value, json};

use crate::closed_loop::rounded;
use crate::place::Place;
use crate::sagas::{self, SEQ, SLEEP, Work};

const IDLE: Duration = Duration::from_secs(10);
const STARTS_PER_BATCH: u64 = 10_000;

pub async fn sleepers(store: &Place, runs: u64) -> Result<Value> {
    let engine = store.open(sagas::builder()).await?;
    let start = Instant::now();
    start_many(&engine, SLEEP, (), runs).await?;
    until_none(&engine, &[Status::Queued, Status::Running]).await?;
    let per_s = runs as f64 / start.elapsed().as_secs_f64();
    let cpu_before = cpu_seconds()?;
    tokio::time::sleep(IDLE).await;
    let idle_cpu_percent = 100.0 * (cpu_seconds()? - cpu_before) / IDLE.as_secs_f64();
    let (rss_mb, peak_rss_mb) = (memory_mb("VmRSS:")?, memory_mb("VmHWM:")?);
    engine.shutdown().await;
    Ok(
        json!({ "per_s": rounded(per_s), "rss_mb": rss_mb, "peak_rss_mb": peak_rss_mb, "idle_cpu_percent": rounded(idle_cpu_percent) }),
    )
}

/// Each run is cut off in the second of its three steps. To compare, as many are then started and run whole.
pub async fn resume(store: &Place, runs: u64) -> Result<Value> {
    let hangs = async |mut cx: sagaline::Cx<()>, _: Work| {
        cx.step("s", |_| async { Ok(json!({ "i": 0 })) }).await?;
        cx.step("s", |_| std::future::pending()).await
    };
    let limits = sagaline::Limits { live_runs: runs as usize, ..Default::default() };
    let first = store.open(Engine::builder(()).saga(SEQ, hangs).limits(limits).shutdown_grace(Duration::ZERO)).await?;
    start_many(&first, SEQ, Work::SMALL, runs).await?;
    until_none(&first, &[Status::Queued]).await?;
    tokio::time::sleep(Duration::from_secs(2)).await;
    first.shutdown().await;

    let start = Instant::now();
    let engine = store.open(sagas::builder()).await?;
    until_none(&engine, &[Status::Queued, Status::Running]).await?;
    let per_s = runs as f64 / start.elapsed().as_secs_f64();
    let start = Instant::now();
    start_many(&engine, SEQ, Work::SMALL, runs).await?;
    until_none(&engine, &[Status::Queued, Status::Running]).await?;
    let whole_per_s = runs as f64 / start.elapsed().as_secs_f64();
    let others = Status::ALL.into_iter().filter(|&status| status != Status::Completed).collect();
    ensure!(
        engine.list(Filter { statuses: others, ..Filter::default() }).await?.runs.is_empty(),
        "not all runs completed"
    );
    engine.shutdown().await;
    Ok(json!({ "per_s": rounded(per_s), "whole_per_s": rounded(whole_per_s) }))
}

async fn start_many<I: SagaValue + Copy, O: SagaValue>(
    engine: &Engine,
    saga: Saga<I, O>,
    input: I,
    runs: u64,
) -> Result<()> {
    for first in (0..runs).step_by(STARTS_PER_BATCH as usize) {
        let starts = (first..runs.min(first + STARTS_PER_BATCH)).map(|_| engine.start(saga, input));
        engine.start_batch(starts).await.into_iter().try_for_each(|started| started.map(drop))?;
    }
    Ok(())
}

pub async fn until_none(engine: &Engine, statuses: &[Status]) -> Result<()> {
    while !engine.list(Filter { statuses: statuses.to_vec(), limit: 1, ..Filter::default() }).await?.runs.is_empty() {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

pub fn memory_mb(field: &str) -> Result<u64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context("/proc does not show memory")?;
    Ok(line.trim_end_matches("kB").trim().parse::<u64>()? / 1024)
}

/// User and system time, which /proc gives in hundredths of a second.
fn cpu_seconds() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    let ticks: Result<u64, _> = after_name.split_whitespace().skip(11).take(2).map(str::parse::<u64>).sum();
    Ok(ticks? as f64 / 100.0)
}
