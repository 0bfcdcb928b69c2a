//! The application's own transaction, from Rust. These run on the real clock.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use sagaline::sqlx::{self, AssertSqlSafe, Connection};
use sagaline::store::{Sqlite, SqliteOptions, Store};
use sagaline::testing::Intercepted;
use sagaline::{Attempt, Engine, Filter};
use tokio::time::sleep;

use crate::support::server::*;
use crate::support::*;

const ECHO: Saga<u32, u32> = Saga::new("echo");
const WAIT: Saga<(), u32> = Saga::new("wait");
const GO: Channel<u32> = Channel::new("go");
const PAY: Saga<bool, i64> = Saga::new("pay");

async fn echoing(store: impl Store) -> Engine {
    Engine::builder(())
        .saga(ECHO, async |_, n| Ok(n))
        .saga(WAIT, async |mut cx, ()| cx.recv(GO).await)
        .open_store(store)
        .await
        .unwrap()
}

#[tokio::test]
async fn on_sqlite_calls_happen_only_if_the_transaction_commits() {
    let rig = Rig::new();
    let engine = echoing(Sqlite::open(rig.file(), SqliteOptions::default()).await.unwrap()).await;
    let (waiting, mut db) = (engine.start(WAIT, ()).await.unwrap(), rig.sql());
    for number in [1, 2] {
        let transaction = db.transaction().unwrap();
        let started = engine.start(ECHO, number).key("k").in_sqlite(&transaction).unwrap();
        waiting.send(GO, number).in_sqlite(&transaction).unwrap();
        let published = engine.publish("made", &number).in_sqlite(&transaction).unwrap();
        if number == 1 {
            drop(transaction);
            assert_says(started.outcome().await.unwrap_err(), &["has not committed"]);
        } else {
            transaction.commit().unwrap();
            assert_eq!(started.outcome().await.unwrap().unwrap().result().await.unwrap().text(), "2");
            assert!(published.outcome().await.unwrap().is_none());
        }
    }
    assert_eq!(waiting.result().await.unwrap(), 2);
    assert_eq!(
        db.query_row("SELECT group_concat(payload) FROM sagaline_events WHERE type = 'made'", [], |row| row.get(0)),
        Ok("2".to_owned())
    );
    let repeat = engine.start(ECHO, 2).key("k").in_sqlite(&db).unwrap().outcome().await.unwrap().unwrap();
    assert_eq!(repeat.id(), engine.by_key(ECHO, "k").await.unwrap().id());
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn law_9_on_postgres_a_transaction_that_stays_open_holds_up_nobody() {
    for url in [setting("POSTGRES"), setting("PGBOUNCER")] {
        let engine = echoing(postgres(&url, &new_schema()).await).await;
        let (waiting, mut one, mut two) =
            (engine.start(WAIT, ()).await.unwrap(), connect(&url).await, connect(&url).await);
        let (mut first, mut second) = (one.begin().await.unwrap(), two.begin().await.unwrap());
        engine.start(ECHO, 1).key("k").in_postgres(&mut first).await.unwrap();
        waiting.send(GO, 1).in_postgres(&mut first).await.unwrap();
        let late = engine.start(ECHO, 2).key("k").in_postgres(&mut second).await.unwrap();
        waiting.send(GO, 3).await.unwrap();
        assert_eq!((engine.run(ECHO, 4).await.unwrap(), waiting.result().await.unwrap()), (4, 3));
        first.rollback().await.unwrap();
        second.commit().await.unwrap();
        assert_eq!(late.outcome().await.unwrap().unwrap().result().await.unwrap().text(), "2");
        assert_eq!(engine.list(Filter { key: Some("k".into()), ..Filter::default() }).await.unwrap().runs.len(), 1);
    }
}

/// Appends to the application's ledger, and gives its sum.
#[derive(Clone)]
enum Ledger {
    Sqlite(std::path::PathBuf),
    Postgres(String, String),
}

impl Ledger {
    async fn add(&self, cents: i64, attempt: Attempt) -> Result<i64> {
        // The first attempt of each fails after its write.
        let fails = attempt.number() == 1;
        let output = move || if fails { Err(Error::retryable("too early")) } else { Ok(cents) };
        match self {
            Self::Sqlite(_) => {
                attempt
                    .in_sqlite(move |db| {
                        Ok(db.execute("INSERT INTO ledger VALUES (?1)", [cents])?).and_then(|_| output())
                    })
                    .await
            }
            Self::Postgres(_, schema) => {
                let insert = || sqlx::raw_sql(AssertSqlSafe(format!("INSERT INTO {schema}.ledger VALUES ({cents})")));
                attempt
                    .in_postgres(|mut db| async move { Ok(insert().execute(&mut *db).await?).and_then(|_| output()) })
                    .await
            }
        }
    }

    async fn number(&self, sql: &str) -> Option<i64> {
        match self {
            Self::Sqlite(file) => rusqlite::Connection::open(file)
                .unwrap()
                .query_row(&sql.replace("sagaline_", ""), [], |row| row.get(0))
                .ok(),
            Self::Postgres(url, schema) => number_in(url, schema, sql).await,
        }
    }
}

async fn pay(mut cx: Cx<Ledger>, fails: bool) -> Result<i64> {
    let ledger = &*cx.app();
    let debit = cx.step("debit", |attempt| ledger.add(5, attempt)).retry(Retry::constant(MS));
    let cents = debit
        .undo(|ledger, cents, attempt| async move { ledger.add(-cents, attempt).await.map(drop) })
        .undo_retry(Retry::constant(MS))
        .await?;
    if fails { Err(Error::permanent("no")) } else { Ok(cents) }
}

/// Each worker stops for good at one of its commits, so that results are lost after their transactions.
async fn writes_exactly_once<S: Store + Clone>(ledger: Ledger, store: S) {
    ledger.number("CREATE TABLE sagaline_ledger (cents bigint)").await;
    let open = async |last_commit| {
        let commits = AtomicU32::new(0);
        let store = Intercepted::new(store.clone(), move |call| {
            let writes = call
                .batch
                .iter()
                .flat_map(|batch| &batch.writes)
                .any(|write| matches!(write, sagaline::store::Write::Run(_)));
            let hangs = commits.fetch_add(writes.into(), SeqCst) + u32::from(writes) > last_commit;
            async move { if hangs { std::future::pending().await } else { call.proceed.await } }
        });
        Engine::builder(ledger.clone()).saga(PAY, pay).lease(400 * MS).open_store(store).await.unwrap()
    };
    let mut hung = Vec::new();
    for last_commit in 1..=6 {
        let engine = open(last_commit).await;
        tokio::spawn(engine.run(PAY, true).key(format!("undone {last_commit}")).into_future());
        sleep(60 * MS).await;
        hung.push(engine);
    }
    let engine = open(u32::MAX).await;
    for last_commit in 1..=6 {
        assert_eq!(
            engine.run(PAY, true).key(format!("again {last_commit}")).await.unwrap_err().status(),
            Some(Status::Compensated)
        );
    }
    assert_eq!(engine.run(PAY, false).await.unwrap(), 5);
    let runs =
        async |status| engine.list(Filter { statuses: vec![status], ..Filter::default() }).await.unwrap().runs.len();
    until(async || runs(Status::Compensated).await == 12).await;
    let count =
        async |cents| ledger.number(&format!("SELECT count(*) FROM sagaline_ledger WHERE cents = {cents}")).await;
    assert_eq!((count(5).await, count(-5).await), (Some(13), Some(12)));
}

#[tokio::test]
async fn a_transactional_step_and_its_undo_write_exactly_once_on_sqlite() {
    let rig = Rig::new();
    writes_exactly_once(Ledger::Sqlite(rig.file()), Sqlite::open(rig.file(), SqliteOptions::default()).await.unwrap())
        .await;
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn a_transactional_step_and_its_undo_write_exactly_once_on_postgres() {
    let (url, schema) = (setting("POSTGRES"), new_schema());
    writes_exactly_once(Ledger::Postgres(url.clone(), schema.clone()), postgres(&url, &schema).await).await;
}

#[tokio::test]
async fn law_7_a_transactional_step_that_fails_after_a_crash_or_panics_is_not_in_doubt() {
    let body = async |mut cx: Cx<()>, ()| {
        let step = cx.step("debit", |attempt| attempt.in_sqlite(|_| std::panic::resume_unwind(Box::new("boom"))));
        step.undo(async |_, (), _| Ok(())).await
    };
    let test = sagaline::testing::Test::open(Engine::builder(()).saga(SAGA, body)).await;
    test.inject(sagaline::testing::Fault::crash_after(1));
    assert_eq!(test.run(SAGA, ()).await.unwrap_err().status(), Some(Status::Compensated));
}

#[tokio::test]
async fn a_rolled_back_submission_has_no_outcome() {
    let rig = Rig::new();
    let store = Sqlite::open(rig.file(), SqliteOptions::default()).await.unwrap();
    let engine = Engine::builder(()).saga(ECHO, async |_, n| Ok(n)).open_store(store).await.unwrap();
    let mut db = rig.sql();
    let transaction = db.transaction().unwrap();
    let mine = engine.tenant("a").start(ECHO, 1).in_sqlite(&transaction).unwrap();
    drop(transaction);
    engine.tenant("b").start(ECHO, 777).in_sqlite(&db).unwrap();
    assert_eq!(mine.outcome().await.unwrap_err().kind(), CallErrorKind::NotFound);
}

#[tokio::test]
async fn law_7_a_transactional_step_that_times_out_succeeds_if_it_commits() {
    const SLOW: Saga<bool, ()> = Saga::new("slow");
    let rig = Rig::new();
    rig.sql().execute("CREATE TABLE ledger (n)", []).unwrap();
    let body = async |mut cx: Cx<()>, by_own_timer: bool| {
        let (own, engines) = if by_own_timer { (50 * MS, DAY) } else { (DAY, 50 * MS) };
        let debit = |db: &rusqlite::Connection| {
            std::thread::sleep(300 * MS);
            Ok(db.execute("INSERT INTO ledger VALUES (5)", [])?)
        };
        let step =
            cx.step("debit", |attempt| async move { tokio::time::timeout(own, attempt.in_sqlite(debit)).await? });
        step.timeout(engines).undo(async |_, _, _| Ok(())).await.map(drop)
    };
    let engine = Engine::builder(()).saga(SLOW, body).open(rig.file()).await.unwrap();
    engine.run(SLOW, false).await.unwrap();
    engine.run(SLOW, true).await.unwrap();
    assert_eq!(rig.sql().query_row("SELECT count(*) FROM ledger", [], |row| row.get(0)), Ok(2));
}

#[tokio::test]
async fn law_10_a_full_disk_in_a_transactional_step_is_no_failure() {
    const FILL: Saga<String, ()> = Saga::new("fill");
    let rig = Rig::new();
    rig.sql().execute("CREATE TABLE ledger (n NOT NULL)", []).unwrap();
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let body = async |mut cx: Cx<()>, insert: String| {
        let work = move |db: &rusqlite::Connection| {
            if CALLS.fetch_add(1, SeqCst).is_multiple_of(2) {
                db.query_row("PRAGMA max_page_count = 1", [], |_| Ok(()))?;
            }
            let inserted = db.execute(&insert, []);
            db.query_row("PRAGMA max_page_count = 1000000", [], |_| Ok(()))?;
            Ok(inserted?)
        };
        cx.step("debit", move |attempt| attempt.in_sqlite(work.clone())).await.map(drop)
    };
    let engine = Engine::builder(()).saga(FILL, body).open(rig.file()).await.unwrap();
    // SQLite rolls back the whole transaction for one row, and only the statement for several.
    for rows in ["(zeroblob(1000000))", "(1), (zeroblob(1000000))"] {
        engine.run(FILL, format!("INSERT INTO ledger VALUES {rows}")).await.unwrap();
    }
    assert_eq!(CALLS.load(SeqCst), 4);
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn a_step_that_rolls_back_its_postgres_transaction_is_not_reported_done() {
    let body = async |mut cx: Cx<()>, ()| {
        let work =
            async |mut db: sagaline::PgTransaction| Ok(sqlx::raw_sql("ROLLBACK").execute(&mut *db).await.map(drop)?);
        cx.step("debit", move |attempt| attempt.in_postgres(work)).await
    };
    let store = postgres(&setting("POSTGRES"), &new_schema()).await;
    let engine = Engine::builder(()).saga(SAGA, body).open_store(store).await.unwrap();
    assert_says(engine.run(SAGA, ()).await.unwrap_err(), &["must leave the transaction open"]);
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn steps_that_wait_for_a_lock_hold_up_no_other_run() {
    let (url, schema) = (setting("POSTGRES"), new_schema());
    let store = postgres(&url, &schema).await;
    number_in(&url, &schema, "CREATE TABLE sagaline_acct (n bigint); INSERT INTO sagaline_acct VALUES (0)").await;
    let update = format!("UPDATE {schema}.acct SET n = n + 1");
    let body = async |mut cx: Cx<String>, ()| {
        let update = &*cx.app();
        cx.step("debit", |attempt| {
            attempt.in_postgres(move |mut db| async move {
                Ok(sqlx::raw_sql(AssertSqlSafe(update.clone())).execute(&mut *db).await.map(drop)?)
            })
        })
        .await
    };
    let engine = Engine::builder(update.clone())
        .saga(SAGA, body)
        .saga(ECHO, async |_, n| Ok(n))
        .open_store(store)
        .await
        .unwrap();
    let mut user = connect(&url).await;
    sqlx::raw_sql(AssertSqlSafe(format!("BEGIN; {update}"))).execute(&mut user).await.unwrap();
    engine.start(ECHO, 1).await.unwrap().result().await.unwrap();
    engine.start_batch((0..8).map(|_| engine.start(SAGA, ()))).await;
    sleep(2 * SECOND).await;
    let other = engine.start(ECHO, 1).await.unwrap();
    tokio::time::timeout(20 * SECOND, other.result()).await.expect("it is held up").unwrap();
}

#[tokio::test]
async fn law_13_steps_share_a_sqlite_transaction_and_none_suffers_for_another() {
    const MANY: Saga<(), Vec<bool>> = Saga::new("many");
    const SPOILERS: [&str; 5] = [
        "INSERT OR ROLLBACK INTO account VALUES (1), (1)",
        "SELECT nothing",
        "INSERT INTO ledger VALUES (NULL, 9)",
        "COMMIT",
        "ROLLBACK",
    ];
    let rig = Rig::new();
    let tables = "CREATE TABLE account (id INTEGER PRIMARY KEY);
                  CREATE TABLE ledger (n, account REFERENCES account DEFERRABLE INITIALLY DEFERRED)";
    rig.sql().execute_batch(tables).unwrap();
    fn spoiler_of(n: usize) -> &'static str {
        if n % 4 == 3 { SPOILERS[n % 5] } else { "" }
    }
    static SHARED: AtomicU32 = AtomicU32::new(0);
    let step = async |mut cx: Cx<std::sync::Mutex<rusqlite::Connection>>, n: usize| {
        let outside = cx.app();
        let work = move |db: &rusqlite::Connection| {
            let rows =
                |db: &rusqlite::Connection| db.query_row("SELECT count(*) FROM ledger", [], |row| row.get::<_, u32>(0));
            SHARED.fetch_add((rows(db)? > rows(&outside.lock().unwrap())?).into(), SeqCst);
            db.execute("INSERT INTO ledger VALUES (?1, NULL)", [n as i64])?;
            Ok(db.execute_batch(spoiler_of(n))?)
        };
        cx.step("write", move |attempt| attempt.in_sqlite(work.clone())).await
    };
    let body = move |mut cx: Cx<_>, ()| async move {
        let outcomes = cx.fork("all").each((0..200).map(|n| (n, n)), step).settled().await?;
        Ok(outcomes.into_values().map(|outcome| outcome.ok().is_some()).collect())
    };
    let engine = Engine::builder(std::sync::Mutex::new(rig.sql())).saga(MANY, body).open(rig.file()).await.unwrap();
    for (n, succeeded) in engine.run(MANY, ()).await.unwrap().into_iter().enumerate() {
        let spoiler = spoiler_of(n);
        let rows = rig.sql().query_row("SELECT count(*) FROM ledger WHERE n = ?1", [n as i64], |row| row.get(0));
        assert_eq!((succeeded, rows), (spoiler.is_empty(), Ok(u32::from(["", "COMMIT"].contains(&spoiler)))), "{n}");
    }
    assert!(SHARED.load(SeqCst) > 0);
}
