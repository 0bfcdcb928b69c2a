//! A worker's process is stopped with SIGSTOP, replaced, and then let go on.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use sagaline::store::{Change, Write};
use sagaline::testing::Intercepted;

use super::*;

const VICTIM: &str = "SAGALINE_TEST_FROZEN";

static HAS_STOPPED: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);

fn signal(name: &str, process: u32) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).status().unwrap().success());
}

/// It says on its standard error what it does, and when to stop it.
async fn be_the_victim(schema: &str, in_a_commit: bool) {
    let store = Intercepted::new(postgres(&setting("POSTGRES"), schema).await, move |mut call| async move {
        let closes =
            |write: &Write| matches!(write, Write::Run(write) if matches!(write.change, Some(Change::Close(_))));
        assert!(!call.batch.iter().flat_map(|batch| &batch.writes).any(closes), "it went on to close the run");
        let sends = call.batch.iter().flat_map(|batch| &batch.writes).any(|write| matches!(write, Write::Signal(_)));
        if in_a_commit && sends && !HAS_STOPPED.swap(true, SeqCst) {
            // Another connection holds a row that this needs, so its transaction is open when the process stops.
            assert!(tokio::time::timeout(100 * MS, &mut call.proceed).await.is_err());
            eprintln!("now");
            std::thread::sleep(SECOND);
        }
        call.proceed.await
    });
    let body = move |mut cx: Cx<()>, ()| async move {
        let first = async |_| {
            eprintln!("{}", if in_a_commit { "a" } else { "now" });
            tokio::time::sleep(2 * SECOND).await;
            Ok("a".to_owned())
        };
        cx.step("a", first).await?;
        cx.step("b", async |_| Ok(std::io::Write::write_all(&mut std::io::stderr(), b"b\n")?)).await
    };
    let engine = Engine::builder(()).saga(SAGA, body).lease(2 * SECOND).open_store(store).await.unwrap();
    let run = engine.start(SAGA, ()).key("k").await.unwrap();
    if in_a_commit {
        tokio::time::sleep(500 * MS).await;
        let mut holder = connect(&setting("POSTGRES")).await;
        let hold = format!("BEGIN; SELECT FROM {schema}.runs FOR UPDATE; SELECT pg_sleep(0.4); COMMIT");
        tokio::spawn(async move { sqlx::raw_sql(AssertSqlSafe(hold)).execute(&mut holder).await.map(drop) });
        tokio::time::sleep(100 * MS).await;
        let _ = run.send(Channel::new("unread"), ()).await;
    }
    run.result().await.unwrap();
    tokio::time::sleep(2 * SECOND).await;
    eprintln!("told");
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn law_10_a_worker_that_thaws_after_its_lease_is_refused_and_starts_nothing() {
    if let Ok(told) = std::env::var(VICTIM) {
        return be_the_victim(told.trim_end_matches('!'), told.ends_with('!')).await;
    }
    for in_a_commit in ["", "!"] {
        let (schema, world) = (new_schema(), World::default());
        let mut victim = Command::new(std::env::current_exe().unwrap());
        victim.args(["postgres::frozen::", "--ignored", "--nocapture"]).env(VICTIM, format!("{schema}{in_a_commit}"));
        let mut victim = victim.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(victim.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert!(said.any(|line| line == "now"));
        signal("STOP", victim.id());

        let heir = two_steps(&world)
            .lease(2 * SECOND)
            .open_store(postgres(&setting("POSTGRES"), &schema).await)
            .await
            .unwrap();
        let run = heir.by_key(SAGA, "k").await.unwrap();
        let ended = tokio::time::timeout(60 * SECOND, run.result()).await;
        signal("CONT", victim.id());
        ended.unwrap().unwrap();
        assert_eq!(said.collect::<Vec<_>>(), ["told"]);
        assert!(victim.wait().unwrap().success());
        assert_eq!((world.calls(), run.events().await.unwrap().len()), (vec!["a".into(), "b".into()], 1));
    }
}
