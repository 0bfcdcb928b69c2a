//! Real processes, really killed. The victim is this test binary, told by its environment what to do.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use sagaline::{Attempt, Engine, Filter};

use crate::support::*;

const PAY: Saga<u32, ()> = Saga::new("pay");
const POISON: u32 = 1_000_000;
const VICTIM: &str = "SAGALINE_TEST_VICTIM";

/// Appends whole lines to a file, which outlives the process.
struct Ledger(PathBuf);

impl Ledger {
    fn note(&self, what: &str, order: u32, key: &str) -> Result<()> {
        let mut file = std::fs::File::options().create(true).append(true).open(&self.0)?;
        Ok(file.write_all(format!("{what} {order} {key}\n").as_bytes())?)
    }

    async fn call(&self, what: &str, order: u32, attempt: Attempt) -> Result<u32> {
        self.note(what, order, attempt.key())?;
        if order == POISON {
            tokio::time::sleep(20 * MS).await;
            std::process::abort();
        }
        tokio::time::sleep(order % 5 * 10 * MS).await;
        Ok(order)
    }

    /// For each order, what was done under a new key, in order.
    fn effects(&self) -> HashMap<u32, Vec<String>> {
        let (text, mut effects) = (std::fs::read_to_string(&self.0).unwrap_or_default(), HashMap::<_, Vec<_>>::new());
        let mut seen = HashSet::new();
        for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n') && seen.insert(*line)) {
            let words: Vec<_> = line.split(' ').collect();
            effects.entry(words[1].parse().unwrap()).or_default().push(words[0].to_owned());
        }
        effects
    }
}

async fn pay(mut cx: Cx<Ledger>, order: u32) -> Result<()> {
    let ledger = &*cx.app();
    for (step, undo) in [("hold", "free"), ("charge", "refund")] {
        let undo = move |ledger: std::sync::Arc<Ledger>, order, attempt| async move {
            ledger.call(undo, order, attempt).await.map(drop)
        };
        cx.step(step, |attempt| ledger.call(step, order, attempt)).undo(undo).await?;
    }
    if order.is_multiple_of(3) { Err(Error::permanent("sold out")) } else { cx.emit("paid", &order) }
}

async fn open(folder: &Path) -> Engine {
    Engine::builder(Ledger(folder.join("ledger"))).saga(PAY, pay).open(folder.join("runs.db")).await.unwrap()
}

/// It is killed if the test panics, and ends by itself if the test is killed.
struct Victim(Child);

impl Victim {
    /// It runs `test` again, which must begin with `be_the_victim_if_asked`.
    fn start(test: &str, folder: &Path, orders: std::ops::Range<u32>) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", test]).env(VICTIM, format!("{} {}", orders.start, orders.end)).current_dir(folder);
        Self(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }
}

impl Drop for Victim {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

async fn be_the_victim_if_asked() {
    let Ok(orders) = std::env::var(VICTIM) else { return };
    let orders: Vec<u32> = orders.split(' ').map(|number| number.parse().unwrap()).collect();
    let engine = open(Path::new(".")).await;
    for order in orders[0]..orders[1] {
        let call = engine.run(PAY, order).key(order.to_string());
        tokio::spawn(async move {
            let run = call.handle().await.unwrap();
            Ledger("told".into()).note(end_of(&run).await.as_str(), order, "").unwrap();
        });
        tokio::time::sleep(MS).await;
    }
    tokio::time::sleep(60 * SECOND).await;
    std::process::exit(0);
}

async fn runs(engine: &Engine, statuses: &[Status]) -> Vec<sagaline::RunInfo> {
    let (mut runs, mut filter) = (Vec::new(), Filter { statuses: statuses.to_vec(), ..Filter::default() });
    loop {
        let page = engine.list(filter.clone()).await.unwrap();
        runs.extend(page.runs);
        let Some(next) = page.next else { return runs };
        filter.after = Some(next);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn after_kill_9_every_run_ends_wholly_done_or_wholly_undone() {
    be_the_victim_if_asked().await;
    let folder = tempfile::tempdir().unwrap();
    let (ledger, told) = (Ledger(folder.path().join("ledger")), Ledger(folder.path().join("told")));
    for round in 0..12 {
        let first = round * 10_000;
        let _victim = Victim::start(
            "kills::after_kill_9_every_run_ends_wholly_done_or_wholly_undone",
            folder.path(),
            first..first + 9_999,
        );
        until(async || told.effects().keys().filter(|order| **order >= first).count() > 5 + 7 * round as usize).await;
    }

    let engine = open(folder.path()).await;
    until(async || runs(&engine, &[Status::Queued, Status::Running]).await.is_empty()).await;
    let (mut effects, mut told, mut cut_off) = (ledger.effects(), told.effects(), 0);
    for info in runs(&engine, &[]).await {
        let (order, run) = (info.key.unwrap().parse::<u32>().unwrap(), engine.by_id(info.id).await.unwrap());
        let (status, calls, events): (_, &[&str], _) = match order % 3 {
            0 => (Status::Compensated, &["hold", "charge", "refund", "free"], 1),
            _ => (Status::Completed, &["hold", "charge"], 2),
        };
        assert_eq!(info.status, status, "{}", run.trail().await.unwrap());
        assert_eq!(effects.remove(&order).unwrap(), calls);
        assert_eq!(run.events().await.unwrap().len(), events);
        assert!(told.remove(&order).is_none_or(|said| said == [status.as_str()]));
        cut_off += usize::from(run.trail().await.unwrap().entries.iter().any(|entry| entry.attempt > Some(1)));
    }
    assert!(effects.is_empty() && told.is_empty(), "an effect or a result has no run");
    assert!(cut_off > 0, "no kill hit an attempt");
}

#[tokio::test(flavor = "multi_thread")]
async fn law_13_a_step_that_aborts_the_process_is_stuck_alone_after_a_few_claims() {
    be_the_victim_if_asked().await;
    let folder = tempfile::tempdir().unwrap();
    let client = Engine::builder(()).open(folder.path().join("runs.db")).await.unwrap();
    client.start_batch((0..20).map(|n| 4 + 15 * n).chain([POISON]).map(|order| client.start(PAY, order))).await;
    let settled = async || runs(&client, &[Status::Queued, Status::Running]).await.is_empty();
    let mut aborts = 0;
    while !settled().await {
        let mut victim = Victim::start(
            "kills::law_13_a_step_that_aborts_the_process_is_stuck_alone_after_a_few_claims",
            folder.path(),
            0..0,
        );
        until(async || victim.0.try_wait().unwrap().is_some() || settled().await).await;
        aborts += usize::from(victim.0.try_wait().unwrap().is_some());
        assert!(aborts <= 4);
    }
    assert_eq!((runs(&client, &[Status::Completed]).await.len(), aborts), (20, 4));
    assert_says(runs(&client, &[Status::Stuck]).await[0].reason.as_ref().unwrap(), &["crashed again and again"]);
}
