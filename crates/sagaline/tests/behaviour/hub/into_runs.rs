//! Events that start a run, or are sent to one, exactly once.

use sagaline::store::Write;
use sagaline::{Filter, Json};

use super::*;

const ORDER: Saga<Json, Vec<Json>> = Saga::new("order");
const PAID: Channel<Json> = Channel::new("paid");
const TRACE: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

fn shop(builder: Builder<World>) -> Builder<World> {
    let routes = Routes::builder()
        .route(Route::new("placed", "keyed"))
        .route(Route::new("visited", "keyless"))
        .route(Route::new("paid", "tell").retry(Retry::constant(SECOND)))
        .destination("keyed", Destination::saga(ORDER).with("key", "$.id").with("input", "$.lines[0]"))
        .destination("keyless", Destination::saga(ORDER))
        .destination("tell", Destination::channel(ORDER, "$.id", PAID));
    builder.saga(ORDER, async |mut cx, input| Ok(vec![input, cx.recv(PAID).await?])).routes(routes.build().unwrap())
}

#[tokio::test(start_paused = true)]
async fn a_message_waits_for_its_run_and_both_keep_the_events_tenant_trace_and_digits() {
    let rig = Rig::new();
    let engine = rig.open(shop).await;
    let acme = engine.tenant("acme").actor("ann").metadata("traceparent", TRACE);
    acme.publish("paid", &json!({ "id": 7 })).await.unwrap();
    sleep(2 * SECOND).await;
    let payload: Json = serde_json::from_str(r#"{"id": "7", "lines": [123456789012345678901234567890]}"#).unwrap();
    let id = acme.publish("placed", &payload).await.unwrap();
    assert_eq!(statuses(&engine).await, [DispatchStatus::Complete; 2]);
    let run = acme.by_key(ORDER, "7").await.unwrap();
    assert_eq!(format!("{:?}", run.result().await.unwrap()), r#"[123456789012345678901234567890, {"id":7}]"#);
    let (info, end) = (run.info().await.unwrap(), run.events().await.unwrap().remove(0));
    assert_eq!(
        (&info.metadata["event"], end.actor.as_deref(), end.traceparent.as_deref()),
        (&id, Some("ann"), Some(TRACE))
    );
    assert!(dispatches(&engine).await.iter().all(|dispatch| dispatch.run == Some(run.id())));

    for (event_type, payload) in
        [("paid", json!({ "id": 7 })), ("paid", json!({})), ("placed", json!({ "id": 7, "lines": [1] }))]
    {
        acme.publish(event_type, &payload).await.unwrap();
    }
    assert_eq!(statuses(&engine).await[2..], [DispatchStatus::Failed; 3]);
    assert_says(
        format!("{:?}", dispatches(&engine).await),
        &["takes no messages", "`key` must select", "with other input"],
    );
}

#[tokio::test(start_paused = true)]
async fn law_16_no_crash_or_retry_starts_a_run_or_sends_a_message_twice() {
    for (event_type, is_after) in [("visited", false), ("visited", true), ("paid", false), ("paid", true)] {
        let rig = Rig::new();
        let first = rig.open(|b| shop(b).saga(SAGA, async |_, ()| Ok(()))).await;
        let waiting = first.start(ORDER, Json::default()).key("7").delay(DAY).await.unwrap().id();
        first.store.plan(move |batch| {
            let is_it = batch.writes.iter().any(|write| matches!(write, Write::Guarded(..)));
            is_it.then_some(if is_after { Fault::CrashAfter } else { Fault::CrashBefore })
        });
        first.publish(event_type, &json!({ "id": 7 })).await.unwrap();
        until(async || first.store.has_crashed()).await;
        let second = rig.open(shop).await;
        statuses(&second).await;
        let numbers = vec![dispatches(&second).await[0].number];
        assert_eq!(second.retry_dispatches(DispatchFilter { numbers, ..Default::default() }).await.unwrap(), 1);
        assert_eq!(statuses(&second).await, [DispatchStatus::Complete; 2]);
        let runs = second.list(Filter::default()).await.unwrap().runs.len();
        let messages = second.by_id(waiting).await.unwrap().messages().await.unwrap().len();
        assert_eq!((runs, messages), if event_type == "paid" { (1, 1) } else { (2, 0) });
    }
}

#[tokio::test(start_paused = true)]
async fn an_engine_without_the_types_starts_a_saga_through_a_worker_that_has_them() {
    const PAY: Saga<u32, u32> = Saga::<u32, u32>::new("pay")
        .key_from(|cents| (cents % 10).to_string())
        .input_schema(|| json!({ "minimum": 1 }));
    let rig = Rig::new();
    let client = rig.open(|b| b.client_only()).await;
    assert_eq!(client.start_json("pay", "1").await.unwrap_err().kind(), CallErrorKind::UnknownSaga);
    let _worker = rig.open(|b| b.saga(PAY, async |_, cents| Ok(cents * 2))).await;
    assert_eq!(client.run_json("pay", "21").await.unwrap().text(), "42");
    let twins = client.start_batch([client.start_json("pay", "22"), client.start_json("pay", "22")]).await;
    assert_eq!(twins.into_iter().filter(|twin| twin.as_ref().unwrap().deduplicated()).count(), 1);
    assert_eq!(client.start_json("pay", "31").await.unwrap_err().kind(), CallErrorKind::KeyConflict);
    assert_says(client.start_json("pay", "0").await.unwrap_err(), &["minimum of 1"]);
    let undecodable = client.start_json("pay", "\"x\"").await.unwrap_err();
    assert_eq!(undecodable.invalid_input().unwrap().path(), "");
    assert_says(undecodable, &["expected u32"]);
}
