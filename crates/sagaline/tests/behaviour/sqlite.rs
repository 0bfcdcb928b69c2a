//! What is particular to SQLite. These run on the real clock, because its locks do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use sagaline::store::{Sqlite, SqliteOptions, conformance};
use sagaline::{Engine, Filter};
use tokio::task::JoinSet;

use crate::support::*;

async fn three_steps(mut cx: Cx<World>) -> Result<()> {
    for name in ["a", "b", "c"] {
        undoable(&mut cx, name).await?;
    }
    Ok(())
}

async fn open(location: impl AsRef<std::path::Path>) -> Result<Engine, CallError> {
    Engine::builder(World::default()).saga(SAGA, |cx, ()| three_steps(cx)).open(location).await
}

#[tokio::test(flavor = "multi_thread")]
async fn the_store_conforms() {
    let folder = tempfile::tempdir().unwrap();
    conformance::check(async |name| Sqlite::open(folder.path().join(name), SqliteOptions::default()).await.unwrap())
        .await;
}

#[tokio::test]
async fn a_file_that_is_no_database_or_is_from_a_newer_version_is_refused_and_left_alone() {
    let rig = Rig::new();
    let text = "name,seat\nann,12A\n".repeat(100);
    std::fs::write(rig.file(), &text).unwrap();
    assert_says(open(rig.file()).await.unwrap_err(), &["runs.db", "not a SQLite database"]);
    assert_eq!(std::fs::read_to_string(rig.file()).unwrap(), text);

    let rig = Rig::new();
    rig.sql()
        .execute_batch("CREATE TABLE sagaline_migrations (version); INSERT INTO sagaline_migrations VALUES (99)")
        .unwrap();
    let bytes = std::fs::read(rig.file()).unwrap();
    assert_says(open(rig.file()).await.unwrap_err(), &["a newer Sagaline wrote it", "format 99", "upgrade"]);
    assert_eq!(std::fs::read(rig.file()).unwrap(), bytes);
}

#[tokio::test]
async fn a_location_that_would_lose_runs_or_is_no_file_is_refused() {
    let rig = Rig::new();
    assert_says(open("").await.unwrap_err(), &["has no name"]);
    assert_says(open("file::memory:").await.unwrap_err(), &["`file:` URLs are not stores"]);
    assert!(!open("mysql://ann:hunter2@localhost/db").await.unwrap_err().to_string().contains("hunter2"));
    assert_says(open(rig.file().join("runs.db")).await.unwrap_err(), &["its folder must exist"]);
    assert_says(open(rig.file().parent().unwrap()).await.unwrap_err(), &["must not be a folder"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn engines_that_open_at_once_share_the_applications_file_and_leave_no_lock_behind() {
    let rig = Rig::new();
    rig.sql().execute_batch("PRAGMA user_version = 7; CREATE TABLE runs (own); INSERT INTO runs VALUES (1)").unwrap();
    let engines = (0..6).map(|_| open(rig.file())).collect::<JoinSet<_>>().join_all().await;
    for engine in engines.into_iter().map(Result::unwrap) {
        engine.run(SAGA, ()).await.unwrap();
        engine.shutdown().await;
    }
    let number = |sql: &str| rig.sql().query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap();
    assert_eq!(
        [
            number("PRAGMA user_version"),
            number("SELECT own FROM runs"),
            number("SELECT count(*) FROM sagaline_migrations")
        ],
        [7, 1, 1]
    );
    assert_eq!(number("SELECT count(*) FROM sagaline_records WHERE record = 'succeeded'"), 18);
    assert_eq!(number("SELECT journal_mode = 'wal' FROM pragma_journal_mode"), 1);
    let files = rig.file().parent().unwrap().read_dir().unwrap();
    assert!(files.map(|file| file.unwrap().file_name()).all(|name| !name.to_str().unwrap().contains("worker")));
}

#[tokio::test(flavor = "multi_thread")]
async fn law_13_a_held_write_lock_and_another_process_only_slow_runs_down() {
    let rig = Rig::new();
    (0..200).for_each(|_| rig.world.takes_once("b", 200 * MS));
    let engine = rig.open(|builder| builder.lease(SECOND).saga(SAGA, |cx, ()| three_steps(cx))).await;
    let other = rig.open(|builder| builder.lease(SECOND)).await;
    let runs: JoinSet<_> = (0..200).map(|_| engine.run(SAGA, ()).into_future()).collect();
    rig.world.until_called("b").await;

    let application = rig.sql();
    application.execute_batch("BEGIN IMMEDIATE").unwrap();
    let queued = tokio::spawn(other.start(SAGA, ()).into_future());
    // Past the busy timeout and the lease.
    tokio::time::sleep(2_500 * MS).await;
    assert!(!other.list(Filter::default()).await.unwrap().runs.is_empty() && !queued.is_finished());
    application.execute_batch("COMMIT").unwrap();

    runs.join_all().await.into_iter().for_each(Result::unwrap);
    queued.await.unwrap().unwrap().result().await.unwrap();
    assert_eq!(rig.world.calls().len(), 201 * 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_log_stays_bounded_under_overlapping_readers_one_of_which_stalls() {
    const WAL_BYTES: u64 = 1 << 20;
    let rig = Rig::new();
    let store = Sqlite::open(rig.file(), SqliteOptions { wal_bytes: WAL_BYTES, ..Default::default() }).await.unwrap();
    let engine =
        Engine::builder(World::default()).saga(SAGA, |cx, ()| three_steps(cx)).open_store(store).await.unwrap();
    let (done, readers) = (Arc::new(AtomicBool::new(false)), [rig.sql(), rig.sql()]);
    let stop = done.clone();
    let reading = std::thread::spawn(move || {
        for turn in (0..100_000).take_while(|_| !stop.load(SeqCst)) {
            readers[turn % 2].execute_batch("BEGIN; SELECT count(*) FROM sagaline_runs").unwrap();
            let _ = readers[(turn + 1) % 2].execute_batch("COMMIT");
            std::thread::sleep(if turn == 3 { 2 * SECOND } else { 2 * MS });
        }
    });
    let mut largest = 0;
    for _ in 0..300 {
        engine.run(SAGA, ()).await.unwrap();
        largest = largest.max(rig.file().with_extension("db-wal").metadata().unwrap().len());
    }
    done.store(true, SeqCst);
    reading.join().unwrap();
    assert!((WAL_BYTES / 2..WAL_BYTES + (128 << 10)).contains(&largest), "the log reached {largest} bytes");
}
