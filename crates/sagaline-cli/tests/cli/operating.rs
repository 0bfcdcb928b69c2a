use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use sagaline::{Channel, Delivery, Engine, Error, Retry, Route, Routes, Saga};

use super::*;

const HOLD: Saga<u32, u32> = Saga::<u32, u32>::new("hold").undo_retry(Retry::NEVER);
const GO: Channel<bool> = Channel::new("go");
const HOSTILE: &str = "\u{1b}[2J<b>\u{202e}";

/// Its undo and its handler fail until the flag is set.
async fn worker(desk: &Desk) -> (Engine, Arc<AtomicBool>) {
    let is_mended = Arc::new(AtomicBool::new(false));
    let try_it = |is_mended: &AtomicBool| if is_mended.load(SeqCst) { Ok(()) } else { Err(Error::permanent(HOSTILE)) };
    let builder = Engine::builder(is_mended.clone())
        .saga(HOLD, move |mut cx, number| async move {
            cx.step(HOSTILE, |_| async { Ok(()) }).undo(move |app, (), _| async move { try_it(&app) }).await?;
            if cx.recv(GO).await? { Ok(number) } else { Err(Error::permanent("refused")) }
        })
        .handler("h", move |app, _: Delivery<u32>| async move { try_it(&app) })
        .routes(Routes::builder().route(Route::new("*", "h")).build().unwrap());
    (builder.open(desk.0.path().join("shop.db")).await.unwrap(), is_mended)
}

#[test]
fn a_mistyped_store_is_an_error_and_is_not_created() {
    let desk = Desk::new();
    for command in ["runs list", "events list", "dispatches list", "routes show", "workers", "prune --older-than 1d -y"]
    {
        desk.run(command).exits(5, &["shop.db", "no such file"]);
    }
    assert_eq!(desk.0.path().read_dir().unwrap().count(), 0);
    desk.write("shop.db", "");
    desk.run("runs list").exits(5, &["no Sagaline tables", "sagaline migrate"]);
    desk.run("migrate").exits(0, &[]);
    assert_eq!(desk.run("runs list --json").exits(0, &[]).out, "[]\n");
    desk.run("demo shop.db").exits(2, &["not the demo's own file"]);
    desk.run("runs start hold").exits(3, &["not registered in any live worker"]);
    desk.run("schema --db-schema sagas").exits(0, &["CREATE TABLE \"sagas\".runs"]);
    desk.run("completions bash").exits(0, &["dispatches"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn runs_are_started_told_mended_exported_and_pruned() {
    let desk = Desk::new();
    let (_engine, is_mended) = worker(&desk).await;
    let start = |key: &str| desk.run(&format!("runs start hold 7 --key {key}")).exits(0, &[]).out.trim().to_owned();
    let (done, failed) = (start("a"), start("b"));
    desk.run("runs start hold 8 --key a").exits(4, &["with other input"]);
    desk.feed("runs start hold -", "\"seven\"").exits(2, &["expected u32"]);
    desk.run(&format!("runs send {done} go true")).exits(0, &[]);
    assert_eq!(desk.run("runs start hold 7 --key a --wait").exits(0, &["has this key already"]).out, "7\n");
    desk.run(&format!("runs send {failed} go false")).exits(0, &[]);
    assert_eq!(desk.until_listed("runs list --status failed,stuck", 1)[0]["key"], "b");
    let shown = desk.run(&format!("runs show {failed} --values")).exits(0, &["may still stand", "\\u{1b}[2J"]);
    let drawn = desk.run(&format!("runs show {failed} --graph text")).exits(0, &[]);
    let repaired = desk.run(&format!("runs repair {failed}")).exits(1, &["is not repaired"]);
    assert!(![shown.out, drawn.out, repaired.err].concat().contains(['\u{1b}', '\u{202e}']));
    desk.run(&format!("runs show {failed} --tenant other")).exits(3, &[]);
    desk.run(&format!("runs cancel {done}")).exits(4, &["too late"]);

    is_mended.store(true, SeqCst);
    desk.run("runs repair").exits(2, &["say which runs"]);
    desk.run("runs repair --all").exits(2, &["would repair 1 run; add --yes"]);
    desk.run("runs repair --all --yes").exits(0, &["1 run is repaired"]);
    ["c", "d"].map(start).iter().for_each(|run| assert_eq!(run.len(), 36));
    assert_eq!(desk.json("runs cancel --saga hold --since 1h -y")["changed"], 2);
    desk.until_listed("runs list --status cancelled", 2);
    assert_eq!(desk.run("runs export --saga hold").exits(0, &[]).out.lines().count(), 4);
    assert_eq!(desk.json("prune --older-than 1d -y")["runs"], 0);
    assert_eq!(desk.json("prune --older-than 0s --only runs -y")["runs"], 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repair_is_not_waited_for_while_workers_serve_only_other_sagas() {
    let desk = Desk::new();
    let (engine, _) = worker(&desk).await;
    let run = engine.start(HOLD, 7).send(GO, false).await.unwrap();
    run.result().await.unwrap_err();
    engine.shutdown().await;
    let other = Engine::builder(()).saga(Saga::<(), ()>::new("other"), async |_, ()| Ok(()));
    let _other = other.open(desk.0.path().join("shop.db")).await.unwrap();

    desk.run(&format!("runs repair {}", run.id()))
        .exits(0, &["no live worker serves `hold`", "1 run is being repaired"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn failed_dispatches_are_shown_and_retried() {
    let desk = Desk::new();
    let (_engine, is_mended) = worker(&desk).await;
    for id in ["1", "2", "2", HOSTILE] {
        desk.run(&format!("events publish n 5 --id {id}")).exits(0, &[]);
    }
    desk.until_listed("dispatches list --status failed", 3);
    let shown = ["dispatches list", "dispatches show 3", "events list", "events show 3"]
        .map(|words| desk.run(words).exits(0, &["\\u{1b}"]).out);
    assert!(!shown.concat().contains(['\u{1b}', '\u{202e}']));
    for words in ["dispatches list", "dispatches show 3", "events list", "events show 3"] {
        assert!(!desk.run(&format!("{words} --json")).exits(0, &[]).out.contains(['\u{1b}', '\u{202e}']), "{words}");
    }
    assert_eq!(desk.json("events show 3")["id"], HOSTILE);
    is_mended.store(true, SeqCst);
    desk.run("dispatches pause h").exits(0, &[]);
    desk.run("dispatches dismiss 1").exits(0, &["1 dispatch was dismissed"]);
    desk.run("dispatches retry --destination h").exits(2, &["would retry 2 dispatches"]);
    desk.run("dispatches retry --destination h -y").exits(0, &["2 dispatches were retried"]);
    desk.run("dispatches retry 2").exits(4, &["nothing to retry"]);
    desk.run("routes show").exits(0, &["paused"]);
    desk.run("dispatches resume h").exits(0, &[]);
    assert_eq!(desk.until_listed("dispatches list --status complete", 2)[1]["retryOf"], 2);
    assert_eq!(desk.json("events replay h -y")["added"], 0);
}
