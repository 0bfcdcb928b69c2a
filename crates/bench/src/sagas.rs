//! The sagas that are measured. Step i returns `{"i": i}`, and the caller checks the sum.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, ensure};
use sagaline::{Builder, Cx, Engine, Error, Saga, Status};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Work {
    pub steps: u64,
    pub value_bytes: usize,
}

/// While this is set, the last step of each run hangs.
pub static HANG_AT_THE_END: AtomicBool = AtomicBool::new(false);
pub static HAS_HUNG: Notify = Notify::const_new();

#[derive(Serialize, Deserialize)]
struct Item {
    i: u64,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    padding: String,
}

pub const SEQ: Saga<Work, u64> = Saga::new("seq");
const FAN: Saga<Work, u64> = Saga::new("fan");
const UNDO: Saga<Work, u64> = Saga::new("undo");
pub const SLEEP: Saga<(), ()> = Saga::new("sleep");

#[derive(Clone, Copy)]
pub enum Shape {
    Seq,
    Fan,
    Queued,
    Undo,
}

impl Shape {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "seq" | "long" => Some(Self::Seq),
            "fan" => Some(Self::Fan),
            "queued" => Some(Self::Queued),
            "undo" => Some(Self::Undo),
            _ => None,
        }
    }

    pub async fn call(self, engine: &Engine, work: Work, key: String) -> Result<()> {
        let sum = match self {
            Self::Seq => engine.run(SEQ, work).key(key).await?,
            Self::Fan => engine.run(FAN, work).key(key).await?,
            Self::Queued => engine.start(SEQ, work).key(key).await?.result().await?,
            Self::Undo => {
                let status = engine.run(UNDO, work).key(key).await.err().and_then(|error| error.status());
                ensure!(status == Some(Status::Compensated), "the run ended as {status:?}");
                return Ok(());
            }
        };
        ensure!(sum == work.steps * (work.steps - 1) / 2, "the sum is wrong: {sum}");
        Ok(())
    }
}

pub fn builder() -> Builder<()> {
    Engine::builder(()).saga(SEQ, seq).saga(FAN, fan).saga(UNDO, undo).saga(SLEEP, sleep)
}

async fn item(i: u64, work: Work) -> sagaline::Result<Item> {
    if i + 1 == work.steps && HANG_AT_THE_END.load(Relaxed) {
        HAS_HUNG.notify_one();
        std::future::pending::<()>().await;
    }
    Ok(Item { i, padding: "x".repeat(work.value_bytes) })
}

async fn seq(mut cx: Cx<()>, work: Work) -> sagaline::Result<u64> {
    let mut sum = 0;
    for i in 0..work.steps {
        sum += cx.step("s", |_| item(i, work)).await?.i;
    }
    Ok(sum)
}

async fn fan(mut cx: Cx<()>, work: Work) -> sagaline::Result<u64> {
    let branch = async |mut cx: Cx<()>, i| Ok(cx.step("s", |_| item(i, work)).await?.i);
    Ok(cx.fork("f").each((0..work.steps).map(|i| (i, i)), branch).all().await?.values().sum())
}

async fn undo(mut cx: Cx<()>, work: Work) -> sagaline::Result<u64> {
    for i in 0..work.steps {
        cx.step("s", |_| item(i, work)).undo(|_, _, _| async { Ok(()) }).await?;
    }
    Err(Error::permanent("on purpose"))
}

async fn sleep(mut cx: Cx<()>, (): ()) -> sagaline::Result<()> {
    cx.sleep("a day", Duration::from_secs(86_400)).await
}
