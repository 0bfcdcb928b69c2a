//! Cancelling, resuming, repairing and watching, and the sentence that explains a run.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sagaline::{Error, Resolution, Retry, RunHandle, Saga, Status};
use sagaline_console::explain;
use serde_json::json;

use crate::support::{Rig, until, until_status};

async fn explained<O>(run: &RunHandle<O>) -> String {
    explain(&run.trail().await.unwrap())
}

#[tokio::test]
async fn a_cancel_keeps_its_reason_and_comes_only_once() {
    let rig = Rig::new().await;
    let run = rig.waiting_run().await;
    assert_eq!(explained(&run).await, "It waits for a message on `approval`.");
    let cancel = format!("/api/runs/{}/cancel", run.id());
    rig.post(&cancel, json!({ "reason": "a duplicate" })).await.json(204);
    until_status(&run, Status::Cancelled).await;
    assert_eq!(explained(&run).await, "It was cancelled (a duplicate), and all its undos succeeded.");
    assert_eq!(rig.post(&cancel, "").await.json(409)["type"], "urn:sagaline:wrong-status");

    let again = rig.post(&format!("/api/runs/{}/again", run.id()), "").await.json(202);
    assert_eq!(
        rig.get(&format!("/api/runs/{}", again["id"].as_str().unwrap())).await.json(200)["rerunOf"],
        json!(run.id())
    );
}

#[tokio::test]
async fn a_stuck_run_says_why_and_is_tried_again_on_request() {
    let rig = Rig::new().await;
    let run = rig.stuck_run().await;
    let why = explained(&run).await;
    assert!(why.starts_with("It is stuck: ") && why.contains("approval"), "{why}");
    run.cancel("no longer wanted").await.unwrap();
    assert!(explained(&run).await.ends_with("; it will be cancelled (no longer wanted)."));
    let begun = rig.shop.bookings_begun.load(Relaxed);
    rig.post(&format!("/api/runs/{}/resume", run.id()), "").await.json(204);
    until(async || rig.shop.bookings_begun.load(Relaxed) > begun).await;
}

#[tokio::test]
async fn failed_runs_are_repaired_in_bulk_or_dismissed() {
    let rig = Rig::new().await;
    let (first, second, sound) = (rig.failed_run().await, rig.failed_run().await, rig.approved_run().await);
    let stands = "It failed (step `charge` failed: card declined), and `reserve / hotel / hold room` may still stand.";
    assert_eq!(explained(&first).await, stands);
    rig.post(&format!("/api/runs/{}/dismiss", second.id()), json!({ "reason": "phoned them" })).await.json(204);
    assert!(explained(&second).await.ends_with("and was dismissed: phoned them."));

    rig.shop.hotel_takes_cancellations.store(true, Relaxed);
    let outcome =
        rig.post("/api/bulk", json!({ "action": "repair", "runs": [first.id(), sound.id()] })).await.json(200);
    assert_eq!((&outcome["count"], &outcome["refused"][0]["run"]), (&json!(1), &json!(sound.id())));
    until(async || first.info().await.unwrap().resolution == Some(Resolution::Repaired)).await;
    rig.post("/api/bulk", json!({ "action": "cancel", "runs": vec![sound.id(); 10_001] }))
        .await
        .says(400, "limit of 10000");
}

#[tokio::test]
async fn a_back_off_is_explained_with_its_error_also_while_unwinding() {
    const SLOW: Saga<bool, ()> = Saga::new("slow").retry(HOURLY).undo_retry(HOURLY);
    const HOURLY: Retry = Retry::constant(Duration::from_hours(1)).attempts(2);
    let rig = Rig::with(|builder| {
        builder.saga(SLOW, async |mut cx, gives_up| {
            cx.step("hold", |_| async { Ok(()) }).undo(|_, (), _| async { Err(Error::retryable("locked")) }).await?;
            let error = move || if gives_up { Error::permanent("no") } else { Error::retryable("busy") };
            cx.step("pay", |_| async move { Err(error()) }).await
        })
    })
    .await;
    let cases = [
        (false, "It waits for another attempt of `pay` at 2", "UTC (busy)."),
        (
            true,
            "It is unwinding (step `pay` failed: no), and waits for another attempt to undo `hold` at 2",
            "UTC (locked).",
        ),
    ];
    for (gives_up, start, end) in cases {
        let run = rig.engine.start(SLOW, gives_up).await.unwrap();
        until_status(&run, Status::Parked).await;
        let sentence = explained(&run).await;
        assert!(sentence.starts_with(start) && sentence.ends_with(end), "{sentence}");
    }
}

#[tokio::test]
async fn metrics_and_charts_count_what_happened() {
    let rig = Rig::new().await;
    let _ = (rig.failed_run().await, rig.stuck_run().await, rig.failed_dispatch().await);
    until(async || rig.get("/metrics").await.text.contains("sagaline_runs_ended_total{ending=\"failed\"} 1\n")).await;
    let metrics = rig.get("/metrics").await;
    metrics
        .says(200, "sagaline_runs{status=\"stuck\"} 1\n")
        .says(200, "sagaline_dispatches_failed{destination=\"ledger\"} 1\n");
    let value = |name: &str| metrics.text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok());
    for histogram in ["sagaline_step_duration_seconds", "sagaline_commit_duration_seconds"] {
        let count = value(&format!("{histogram}_count"));
        assert!(count >= Some(3) && count == value(&format!("{histogram}_bucket{{le=\"+Inf\"}}")), "{}", metrics.text);
    }
    for hours in [1, 24] {
        rig.get(&format!("/overview?hours={hours}")).await.says(200, "UTC: 1 failed</title>");
    }
}

#[tokio::test]
async fn a_filter_that_is_left_empty_is_refused_and_does_not_match_everything() {
    let rig = Rig::new().await;
    rig.failed_dispatch().await;
    assert_eq!(rig.post("/api/dispatches/dismiss?event=", "").await.json(400)["field"], "event");
    assert_eq!(rig.post("/api/dispatches/dismiss", "").await.json(200)["count"], 1);
}
