//! Journals that a disk, a tool or a person has damaged.

use std::sync::Arc;

use fastrand::Rng;
use sagaline::store::{Sqlite, SqliteOptions};
use sagaline::testing::replay;
use sagaline::{Engine, Filter, Status};
use serde_json::Value;
use tokio::time::sleep;

use crate::host::{Clock, TestHost};
use crate::interpret::{RUN, builder, ms};
use crate::program::Program;
use crate::seeds::{has_panicked, notice_panics};
use crate::world::World;

const RUNS: usize = 300;

/// Runs that were cut off at all sorts of points, and a way to open an engine on them.
async fn unfinished_runs(file: &std::path::Path, rng: &mut Rng) -> (World, impl AsyncFn() -> Engine + use<>) {
    notice_panics();
    let clock = Clock::new();
    let store = Sqlite::open(file, SqliteOptions { host: clock.clone(), ..Default::default() }).await.unwrap();
    let world = World { note: Arc::new(drop), store: Arc::new(store.clone()), clock: None };
    let app = world.clone();
    let open = async move || {
        let builder = builder(app.clone()).host(TestHost::seeded(&clock, 1, false, 0)).shutdown_grace(ms(0));
        builder.open_store(store.clone()).await.unwrap()
    };
    let engine = open().await;
    engine.start_batch((0..RUNS).map(|_| engine.start(RUN, Program::generate(rng, 1_500, true).body))).await;
    sleep(ms(205)).await;
    engine.shutdown().await;
    (world, open)
}

fn unended() -> Filter {
    Filter { statuses: vec![Status::Queued, Status::Running, Status::Parked], limit: RUNS * 3, ..Filter::default() }
}

#[tokio::test(start_paused = true)]
async fn law_13_a_damaged_row_makes_its_run_stuck_and_nothing_panics() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    let file = folder.path().join("runs.db");
    let (world, open) = unfinished_runs(&file, &mut rng).await;
    let (db, runs) = (rusqlite::Connection::open(&file).unwrap(), world.store.list(unended()).await.unwrap().runs);
    assert!(runs.len() > RUNS / 3);
    for run in &runs {
        let rows = world.store.journal(run.id, sagaline::store::Rows::All).await.unwrap();
        let row = &rows[rng.usize(..rows.len())];
        let (mut bytes, at) = (row.records.clone(), rng.usize(..row.records.len()));
        match rng.u8(..5) {
            0 => bytes[at] ^= 1 << rng.u8(..8),
            1 => bytes.truncate(at),
            2 => bytes.insert(at, rng.u8(..)),
            3 => bytes[at..].fill(0),
            _ => drop(bytes.remove(at)),
        }
        let damage = "UPDATE sagaline_journal SET records = CAST(?3 AS TEXT)
                      WHERE run = (SELECT number FROM sagaline_runs WHERE id = ?1) AND row = ?2";
        assert_eq!(db.execute(damage, (run.id.to_string(), row.number, bytes)).unwrap(), 1);
    }
    let engine = open().await;
    for run in runs {
        let run = engine.by_id(run.id).await.unwrap();
        run.cancel("to wake it").await.unwrap();
        let error = run.result().await.unwrap_err();
        assert!(
            error.status() == Some(Status::Stuck) && error.to_string().contains("the journal is damaged"),
            "{error}"
        );
        assert!(run.trail().await.unwrap().damage.is_some());
    }
    assert!(!has_panicked());
}

/// This gets past the checksums, as only a bug or an edited export could.
#[tokio::test(start_paused = true)]
async fn law_13_records_that_make_no_sense_never_cause_a_panic() {
    let (folder, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(2));
    let (world, _) = unfinished_runs(&folder.path().join("runs.db"), &mut rng).await;
    let store = Sqlite::open(folder.path().join("runs.db"), SqliteOptions::default()).await.unwrap();
    let (reader, mut stuck) = (Engine::builder(()).open_store(store).await.unwrap(), 0);
    let runs = reader.list(unended()).await.unwrap().runs;
    let rounds = std::env::var("SAGALINE_DAMAGE_ROUNDS").map_or(5, |rounds| rounds.parse().unwrap());
    for run in &runs {
        let whole = reader.by_id(run.id).await.unwrap().export().await.unwrap();
        assert!(replay(builder(world.clone()), &whole).await.unwrap().stuck.is_empty(), "{whole}");
        for _ in 0..rounds {
            let mut export: Value = serde_json::from_str(&whole).unwrap();
            let records = export["records"].as_array_mut().unwrap();
            let (count, at, other) = (records.len(), rng.usize(..records.len()), rng.usize(..records.len()));
            match rng.u8(..6) {
                0 => drop(records.remove(at)),
                1 => records.insert(other, records[at].clone()),
                2 => records.swap(at, other),
                // The first holds the program, and the test's own interpreter trusts that.
                _ if at > 0 => scramble(&mut records[at], count as u64, &mut rng),
                _ => {}
            }
            stuck += replay(builder(world.clone()), &export.to_string()).await.unwrap().stuck.len();
            assert!(!has_panicked(), "{}", Value::from(&export["records"].as_array().unwrap()[1..]));
        }
    }
    assert!(stuck > runs.len() * rounds / 4, "only {stuck} were stuck");
}

fn scramble(value: &mut Value, entries: u64, rng: &mut Rng) {
    match value {
        Value::Number(_) if rng.bool() => {
            *value = [0, rng.u64(..entries), rng.u64(..4), u32::MAX.into()][rng.usize(..4)].into()
        }
        Value::Bool(flag) => *flag = rng.bool(),
        Value::Array(items) => items.iter_mut().for_each(|item| scramble(item, entries, rng)),
        Value::Object(fields) => fields.values_mut().for_each(|field| scramble(field, entries, rng)),
        _ => {}
    }
}
