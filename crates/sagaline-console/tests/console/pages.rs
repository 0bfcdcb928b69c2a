//! What the pages show and do, without a browser.

use std::collections::BTreeSet;

use sagaline::{Json, Saga, Status};

use crate::support::shop::ECHO;
use crate::support::{ACME, READER, Rig, until, until_status};

/// Those of the links on a page that lead within the console, as paths below its mount.
pub fn links(page: &str) -> impl Iterator<Item = String> {
    let all = page.split("href=\"").skip(1).map(|rest| rest.split(['"', '#']).next().unwrap().replace("&amp;", "&"));
    let ours = all.filter(|link| !link.starts_with("data:"));
    ours.map(|link| format!("/{}", link.trim_start_matches("/ops").trim_start_matches(['.', '/'])))
}

/// Follows every link, and gives each page with its path.
pub async fn crawl(rig: &Rig) -> Vec<(String, String)> {
    let (mut seen, mut to_visit, mut pages) = (BTreeSet::new(), vec!["/".to_owned()], Vec::new());
    while let Some(path) = to_visit.pop() {
        if seen.insert(path.clone()) {
            let answer = rig.get(&path).await;
            assert_eq!(answer.status, 200, "{path}: {}", answer.text);
            if answer.header("content-type").starts_with("text/html") {
                assert!(answer.header("content-security-policy").starts_with("default-src 'none'"));
                to_visit.extend(links(&answer.text));
                pages.push((path, answer.text));
            }
        }
    }
    pages
}

#[tokio::test]
async fn an_empty_console_says_how_to_begin() {
    let rig = Rig::new().await;
    rig.get("/").await.says(200, "Nothing is stuck").says(200, "POST /ops/api/sagas/{saga}/runs").says(200, "staging");
    rig.get("/events").await.says(200, "POST /ops/api/events");
    rig.get("/workers").await.says(200, "shop-1").says(200, "Europe/Lisbon");
    rig.get("/runs?saga=&key=&from=&status=stuck").await.says(200, "No run matches");
    let missing = rig.get("/nothing").await;
    assert_eq!(missing.says(404, "Go to the overview").header("content-type"), "text/html; charset=utf-8");
}

#[tokio::test]
async fn the_overview_leads_to_all_trouble_and_no_link_is_broken() {
    let rig = Rig::new().await;
    let (failed, stuck, _) = (rig.failed_run().await, rig.stuck_run().await, rig.failed_dispatch().await);
    let unserved = rig.engine.start(Saga::<(), ()>::new("retired"), ()).await.unwrap();
    let overview = rig.get("/").await.text;
    let attention = overview.split("Needs attention").nth(1).unwrap().split("</section>").next().unwrap();
    for trouble in [&*failed.id().to_string(), &stuck.id().to_string(), "retired", "1 dispatch has failed"] {
        assert!(attention.contains(trouble), "{trouble}");
    }
    rig.get(&format!("/runs/{}", unserved.id())).await.says(200, "No live worker knows this saga");
    assert!(crawl(&rig).await.len() > 30);
}

#[tokio::test]
async fn a_tenant_s_overview_is_not_all_clear_while_a_dispatch_of_its_own_has_failed() {
    let rig = Rig::new().await;
    let overview = async || rig.call(ACME, "GET", "/", &[], "").await;
    rig.failed_dispatch().await;
    overview().await.says(200, "all clear");

    rig.engine.tenant("acme").publish("invoice.issued", &serde_json::json!({ "cents": 900 })).await.unwrap();
    until(async || rig.dispatches(sagaline::DispatchStatus::Failed).await.len() == 2).await;
    assert!(!overview().await.says(200, "1 dispatch has failed").text.contains("all clear"));
    rig.call(ACME, "POST", "/api/dispatches/dismiss", &[], "").await.json(200);
    overview().await.says(200, "all clear");
}

#[tokio::test]
async fn a_bulk_action_touches_only_the_runs_that_were_counted() {
    let rig = Rig::new().await;
    let (counted, _ended) = (rig.waiting_run().await, rig.failed_run().await);
    let confirmation = rig.get("/bulk/cancel?saga=trip.book").await;
    confirmation.says(200, "Cancel 1 run?").says(200, &format!(r#"name="runs" value="{}""#, counted.id()));
    rig.get("/bulk/cancel?status=completed").await.says(200, "Nothing to cancel");
    rig.get("/bulk/cancel?sgaa=trip.book").await.says(400, "sgaa");

    let latecomer = rig.waiting_run().await;
    rig.post("/bulk", format!("action=cancel&runs={}&reason=", counted.id())).await.says(200, "Asked to cancel 1 run");
    until_status(&counted, Status::Cancelled).await;
    assert!(!latecomer.status().await.unwrap().is_ended());
}

#[tokio::test]
async fn failed_dispatches_are_counted_before_they_are_dismissed() {
    let rig = Rig::new().await;
    let _ = (rig.failed_dispatch().await, rig.failed_dispatch().await);
    rig.get("/failed-dispatches?destination=ledger").await.says(200, "Dismiss 2 dispatches");
    rig.get("/failed-dispatches?status=complete").await.says(200, "matches 0 dispatches");
    rig.failed_dispatch().await;
    rig.post("/failed-dispatches", "remedy=dismiss").await.says(400, "numbers");
    rig.post("/api/dispatches/dismiss", r#"{"destination": "other"}"#).await.says(400, "takes no body");
    rig.post("/api/dispatches/3/dismiss?dryRun=true", "").await.says(400, "takes no query");
    rig.post("/failed-dispatches", "remedy=dismiss&numbers=1&numbers=2").await.says(200, "2 dismissed");
    rig.post("/api/dispatches/dismiss", "").await.says(200, r#""count":1"#);
    rig.get("/").await.says(200, "Nothing is stuck");
}

#[tokio::test]
async fn a_value_is_indented_and_otherwise_left_as_it_is() {
    let rig = Rig::new().await;
    let input: Json = serde_json::from_str(r#"{"z":[1e400, {}],"a":"x\\\",[ y"}"#).unwrap();
    let run = rig.engine.run(ECHO, input).handle().await.unwrap();
    let shown = "{\n  \"z\": [\n    1e400,\n    {}\n  ],\n  \"a\": \"x\\\\\\\",[ y\"\n}\n".replace('"', "&quot;");
    rig.get(&format!("/runs/{}/trail/0", run.id())).await.says(200, &shown);
}

#[tokio::test]
async fn a_reader_is_offered_no_change() {
    let rig = Rig::new().await;
    let (run, dispatch) = (rig.stuck_run().await, rig.failed_dispatch().await);
    for path in
        ["/runs".into(), "/events".into(), format!("/runs/{}", run.id()), format!("/dispatches/{}", dispatch.number)]
    {
        let forms = async |token| rig.call(token, "GET", &path, &[], "").await.text.matches("method=\"post\"").count();
        // The one that is left logs out.
        assert!(forms(READER).await == 1 && forms(crate::support::ADMIN).await > 1, "{path}");
    }
}
