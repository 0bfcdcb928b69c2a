//! Events, dispatches, routes and destinations over HTTP.

use std::sync::atomic::Ordering::Relaxed;

use sagaline::DispatchStatus;
use serde_json::{Value, json};

use crate::support::{ADMIN, Answer, Rig, until};

const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
const STRUCTURED: (&str, &str) = ("content-type", "application/cloudevents+json; charset=utf-8");

async fn stored(rig: &Rig, query: &str) -> Answer {
    let listed = rig.get(&format!("/api/events?{query}")).await.json(200);
    assert_eq!(listed["items"].as_array().unwrap().len(), 1, "{listed}");
    rig.get(&format!("/api/events/{}", listed["items"][0]["number"])).await
}

fn cloud_event(id: &str) -> Value {
    json!({ "specversion": "1.0", "id": id, "source": "/till", "type": "sale", "data": [1], "traceparent": TRACE })
}

#[tokio::test]
async fn an_event_with_an_id_is_stored_once_with_its_payload_intact() {
    let rig = Rig::new().await;
    let payload = r#"{"n":18446744073709551617}"#;
    let event = format!(r#"{{"type":"sale","payload":{payload}}}"#);
    for _ in 0..2 {
        assert_eq!(
            rig.call(ADMIN, "POST", "/api/events", &[("idempotency-key", "e")], &event).await.json(202)["id"],
            "e"
        );
    }
    stored(&rig, "type=sale").await.says(200, payload);
    rig.post("/api/events", json!({ "type": "sale", "id": "e" })).await.json(409);
    rig.call(ADMIN, "POST", "/api/events", &[("idempotency-key", "")], &event).await.says(400, "header is empty");
    rig.post("/api/events", json!({ "type": "sale", "paylaod": 1 })).await.says(400, "paylaod");
}

#[tokio::test]
async fn cloud_events_come_structured_binary_or_batched() {
    let rig = Rig::new().await;
    rig.call(ADMIN, "POST", "/api/events", &[STRUCTURED], &cloud_event("a").to_string()).await.json(202);
    let binary = [
        ("ce-specversion", "1.0"),
        ("ce-id", "%62"),
        ("ce-source", "/till"),
        ("ce-type", "sale"),
        ("traceparent", TRACE),
    ];
    rig.call(ADMIN, "POST", "/api/events", &binary, "[1]").await.json(202);
    let (batched, batch) = ([("content-type", "application/cloudevents-batch+json")], json!([cloud_event("c")]));
    assert_eq!(
        rig.call(ADMIN, "POST", "/api/event-batches", &batched, &batch.to_string()).await.json(200),
        json!([{ "id": "/till#c" }])
    );
    for id in ["a", "b", "c"] {
        let event = stored(&rig, &format!("id=/till%23{id}")).await.json(200);
        assert_eq!(
            [&event["type"], &event["payload"], &event["traceparent"]],
            [&json!("sale"), &json!([1]), &json!(TRACE)]
        );
        assert_eq!(rig.get(&format!("/api/events/{}/cloudevent", event["number"])).await.json(200)["data"], json!([1]));
    }

    rig.call(ADMIN, "POST", "/api/events", &binary[..3], "[1]").await.says(400, "ce-type");
    for (attribute, value) in [("specversion", "0.3"), ("data_base64", "AA=="), ("id", ""), ("source", "")] {
        let mut event = cloud_event("d");
        event[attribute] = value.into();
        rig.call(ADMIN, "POST", "/api/events", &[STRUCTURED], &event.to_string()).await.says(400, attribute);
    }
}

#[tokio::test]
async fn a_cloud_event_is_a_repeat_only_if_its_source_and_its_id_are() {
    let rig = Rig::new().await;
    let distinct = [("/till", "1"), ("/web", "1"), ("/a", "b#1"), ("/a#b", "1"), ("/a%23b", "1")];
    for (source, id) in [distinct, distinct].concat() {
        let mut event = cloud_event(id);
        event["source"] = source.into();
        rig.call(ADMIN, "POST", "/api/events", &[STRUCTURED], &event.to_string()).await.json(202);
    }
    assert_eq!(rig.get("/api/events").await.json(200)["items"].as_array().unwrap().len(), distinct.len());
}

#[tokio::test]
async fn each_event_of_a_batch_stands_alone_and_a_batch_is_bounded() {
    let rig = Rig::new().await;
    let results =
        rig.post("/api/event-batches", json!([{ "type": "" }, { "type": "sale", "id": "x" }])).await.json(200);
    assert_eq!((&results[0]["problem"]["status"], &results[1]["id"]), (&json!(400), &json!("x")));
    rig.post("/api/event-batches?tenant=", json!([{ "type": "sale" }])).await.says(400, "not left empty");
    rig.post("/api/event-batches", json!(vec![json!({ "type": "sale" }); 1_001])).await.says(400, "limit of 1000");
    stored(&rig, "type=sale").await;
}

#[tokio::test]
async fn a_trace_context_goes_from_the_caller_through_the_run_to_its_events() {
    let rig = Rig::new().await;
    rig.call(ADMIN, "POST", "/api/sagas/trip.book/runs?wait=true", &[("traceparent", TRACE)], "{}").await.json(200);
    assert_eq!(stored(&rig, "type=trip.booked").await.json(200)["traceparent"], TRACE);
}

#[tokio::test]
async fn failed_dispatches_show_their_attempts_and_are_retried_or_dismissed() {
    let rig = Rig::new().await;
    let [first, second, _] = [rig.failed_dispatch().await, rig.failed_dispatch().await, rig.failed_dispatch().await];
    let shown = rig.get(&format!("/api/dispatches/{}", first.number)).await.json(200);
    assert_eq!(shown["history"][0]["error"], "the ledger is closed for the month");
    rig.post("/api/dispatches/retry?limit=1", "").await.says(400, "all that match");

    rig.shop.ledger_is_up.store(true, Relaxed);
    let (retry, dismiss) = (format!("{}/retry", first.number), format!("{}/dismiss", second.number));
    for (call, count) in [(&*retry, 1), (&retry, 0), (&dismiss, 1), ("retry?destination=mailer", 0), ("retry", 1)] {
        assert_eq!(rig.post(&format!("/api/dispatches/{call}"), "").await.json(200)["count"], count, "{call}");
    }
    until(async || rig.dispatches(DispatchStatus::Complete).await.len() == 2).await;
    assert_eq!(rig.get("/api/dispatches?status=failed&unresolved=true").await.json(200)["items"], json!([]));
}

#[tokio::test]
async fn routes_can_be_tried_and_destinations_paused_and_replayed_to() {
    let rig = Rig::new().await;
    let tried = async |cents| {
        rig.post("/api/routes/test", json!({ "type": "invoice.paid", "payload": { "cents": cents } })).await
    };
    assert_eq!(
        (tried(100).await.json(200)[0]["destination"].take(), tried(99).await.json(200)),
        (json!("ledger"), json!([]))
    );

    rig.post("/api/destinations/ledger/pause", "").await.json(204);
    rig.post("/api/destinations/leger/pause", "").await.json(404);
    rig.post("/api/events", json!({ "type": "invoice.paid", "payload": { "cents": 100 } })).await.json(202);
    let ledger = rig.get("/api/destinations").await.json(200)[0].take();
    assert_eq!([&ledger["isPaused"], &ledger["backlog"]], [&json!(true), &json!(1)]);
    rig.post("/api/destinations/ledger/resume", "").await.json(204);
    until(async || rig.dispatches(DispatchStatus::Failed).await.len() == 1).await;

    rig.post("/api/destinations/leger/replay", "").await.json(404);
    let wider = sagaline::Routes::builder().route(sagaline::Route::new("invoice.*", "mailer")).build().unwrap();
    rig.engine.apply_routes(&wider).await.unwrap();
    assert_eq!(rig.post("/api/destinations/mailer/replay", "").await.json(200)["count"], 1);
}
