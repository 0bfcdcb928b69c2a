//! How soon a run goes on: after a message, and after it was cut off near its end.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sagaline::{Channel, Cx, Engine, Saga, Status};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::rounded;
use crate::sagas::{self, HANG_AT_THE_END, HAS_HUNG, Shape, Work};
use crate::scale::until_none;
use crate::throughput::latencies;

const WAIT: Saga<(), ()> = Saga::new("wait");
const GO: Channel<()> = Channel::new("go");

/// From the call of `send` until the parked run's next step is executing.
pub async fn by_message(store: &Path, runs: u64) -> Result<Value> {
    let (tell, mut told) = mpsc::unbounded_channel();
    let wait = async |mut cx: Cx<mpsc::UnboundedSender<Instant>>, ()| {
        let tell = cx.app();
        cx.recv(GO).await?;
        cx.step("s", async |_| Ok(tell.send(Instant::now())?)).await
    };
    let engine = Engine::builder(tell).saga(WAIT, wait).open(store).await?;
    let runs = engine.start_batch((0..runs).map(|_| engine.start(WAIT, ()))).await;
    until_none(&engine, &[Status::Queued, Status::Running]).await?;
    let mut times_ms = Vec::new();
    for run in runs {
        let (run, sent) = (run?, Instant::now());
        run.send(GO, ()).await?;
        times_ms.push((told.recv().await.context("the engine has stopped")? - sent).as_secs_f64() * 1e3);
        run.result().await?;
    }
    engine.shutdown().await;
    Ok(latencies(times_ms))
}

/// One large run is cut off in its last step and resumed, while small runs go on beside it.
pub async fn after_a_cut(store: &Path, shape: Shape, steps: u64) -> Result<Value> {
    let (large, key) = (Work { steps, value_bytes: 0 }, format!("cut {:?}", Instant::now()));
    HANG_AT_THE_END.store(true, Relaxed);
    let first = sagas::builder().shutdown_grace(Duration::from_millis(500)).open(store).await?;
    let cut_off = async {
        HAS_HUNG.notified().await;
        first.shutdown().await;
    };
    let _ = tokio::join!(shape.call(&first, large, key.clone()), cut_off);
    HANG_AT_THE_END.store(false, Relaxed);

    let (start, mut slowest) = (Instant::now(), Duration::ZERO);
    let engine = sagas::builder().open(store).await?;
    let small_runs = async {
        for number in 0_u64.. {
            let called = Instant::now();
            Shape::Seq.call(&engine, Work { steps: 3, ..large }, format!("{key} {number}")).await?;
            slowest = slowest.max(called.elapsed());
        }
        Ok(())
    };
    tokio::select! {
        ended = shape.call(&engine, large, key.clone()) => ended?,
        failed = small_runs => failed.map_err(|error: anyhow::Error| error)?,
    }
    let ms = |time: Duration| rounded(time.as_secs_f64() * 1e3);
    let figures = json!({ "resume_ms": ms(start.elapsed()), "slowest_small_run_ms": ms(slowest) });
    engine.shutdown().await;
    Ok(figures)
}
