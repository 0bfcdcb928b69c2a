//! The sagas that are measured. Step i returns `{"i": i}`, and the caller checks the sum.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use sagaline::{Cx, Engine, Error, Saga, Status};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Work {
    pub steps: u64,
    pub value_bytes: usize,
}

#[derive(Serialize, Deserialize)]
struct Item {
    i: u64,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    padding: String,
}

pub const SEQ: Saga<Work, u64> = Saga::new("seq");
const UNDO: Saga<Work, u64> = Saga::new("undo");
pub const SLEEP: Saga<(), ()> = Saga::new("sleep");

#[derive(Clone, Copy)]
pub enum Shape {
    Seq,
    Queued,
    Undo,
}

impl Shape {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "seq" | "long" => Some(Self::Seq),
            "queued" => Some(Self::Queued),
            "undo" => Some(Self::Undo),
            _ => None,
        }
    }

    pub async fn call(self, engine: &Engine, work: Work, key: String) -> Result<()> {
        let sum = match self {
            Self::Seq => engine.run(SEQ, work).key(key).await?,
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

pub async fn open(store: &Path) -> Result<Engine> {
    Ok(Engine::builder(()).saga(SEQ, seq).saga(UNDO, undo).saga(SLEEP, sleep).open(store).await?)
}

async fn item(i: u64, work: Work) -> sagaline::Result<Item> {
    Ok(Item { i, padding: "x".repeat(work.value_bytes) })
}

pub async fn seq(mut cx: Cx<()>, work: Work) -> sagaline::Result<u64> {
    let mut sum = 0;
    for i in 0..work.steps {
        sum += cx.step("s", |_| item(i, work)).await?.i;
    }
    Ok(sum)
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
