//! Starts, messages and events in plain SQL.

use sagaline::Filter;
use tokio::time::{sleep, timeout};

use crate::support::*;

const ECHO: Saga<u32, u32> = Saga::new("echo");
const WAIT: Saga<(), u32> = Saga::new("wait");
const GO: Channel<u32> = Channel::new("go");
const SUM: Saga<u32, Vec<u32>> = Saga::new("sum");
const ITEM: Channel<u32> = Channel::new("item");

async fn worker(rig: &Rig) -> Process {
    rig.open(|b| b.saga(SUM, async |mut cx, count| cx.recv_many(ITEM.key("k"), count as usize).await)).await
}

#[tokio::test(start_paused = true)]
async fn rows_are_carried_out_once_and_in_order_by_workers_that_race_and_lose_replies() {
    let rig = Rig::new();
    let (first, _second) = (worker(&rig).await, worker(&rig).await);
    let mut commits = 0..;
    first.store.plan(move |_| (commits.next().unwrap() % 2 == 0).then_some(Fault::LoseReply));
    let sends = (0..300).map(|n| format!(r#"('send', 'acme', 'sum', 'a', 'item', '{n}', '{{"channelKey": "k"}}')"#));
    let rows = format!(
        r#"INSERT INTO sagaline_inbox (kind, tenant, saga, key, name, payload, options) VALUES
           ('start', 'acme', 'sum', 'a', NULL, '{} 300\r\n', '{{"actor": "ann", "metadata": {{"shop": "7"}}, "priority": 2}}'),
           ('publish', 'acme', NULL, NULL, 'signed.up', '{{"id": 18446744073709551615}}', NULL), {}"#,
        '\u{feff}',
        sends.collect::<Vec<_>>().join(", ")
    );
    rig.number(&rows.replace("\\r\\n", "\r\n")).await;
    let acme = first.tenant("acme");
    until(async || acme.by_key(SUM, "a").await.is_ok()).await;
    let run = acme.by_key(SUM, "a").await.unwrap();
    assert_eq!(run.result().await.unwrap(), (0..300).collect::<Vec<_>>());
    let info = run.info().await.unwrap();
    assert_eq!((info.actor.unwrap(), &*info.metadata["shop"], info.priority), ("ann".into(), "7", 2));
    let events =
        r#"SELECT count(*) FROM sagaline_events WHERE tenant = 'acme' AND payload = '{"id": 18446744073709551615}'"#;
    assert_eq!((rig.number(events).await, run.messages().await.unwrap().len()), (Some(1), 0));
}

#[tokio::test(start_paused = true)]
async fn a_bad_row_keeps_its_payload_says_what_is_wrong_and_holds_up_no_other() {
    let rig = Rig::new();
    let engine = worker(&rig).await;
    engine.start(SUM, 9).key("taken").await.unwrap();
    let rows = [
        ("'start', 'sum', NULL, NULL, '\"nine\"', NULL", "expected u32"),
        ("'start', 'sum', NULL, NULL, '{', NULL", "its `payload` is invalid"),
        ("'start', 'sum', NULL, NULL, '1', '{\"prio\": 1}'", "unknown field `prio`"),
        ("'start', 'sum', 'taken', NULL, '1', NULL", "with other input"),
        ("'start', NULL, NULL, NULL, '1', NULL", "needs a `saga`"),
        ("'send', 'sum', 'nobody', 'item', '1', NULL", "has the key `nobody`"),
        ("'send', 'sum', 'taken', NULL, '1', NULL", "needs a channel"),
        ("'publish', NULL, NULL, 'sagaline.run.completed', '1', NULL", "are the engine"),
    ];
    let insert = async |row| {
        rig.number(&format!(
            "INSERT INTO sagaline_inbox (kind, saga, key, name, payload, options) VALUES ({row}) RETURNING number"
        ))
        .await
        .unwrap()
    };
    insert("'start', 'nobody serves this', NULL, NULL, '0', NULL").await;
    for (row, problem) in rows {
        let rejected = format!(
            "SELECT number FROM sagaline_inbox WHERE number = {} AND error LIKE '%{problem}%' AND payload <> 'null'",
            insert(row).await
        );
        until(async || rig.number(&rejected).await.is_some()).await;
    }
    assert_eq!(engine.list(Filter::default()).await.unwrap().runs.len(), 1);
    assert_eq!(rig.number("SELECT count(*) FROM sagaline_inbox WHERE done_at IS NULL").await, Some(1));
}

#[tokio::test(start_paused = true)]
async fn an_inbox_row_stays_in_its_tenant() {
    let rig = Rig::new();
    let engine = rig.open(|b| b.saga(WAIT, async |mut cx, ()| cx.recv(GO).await)).await;
    let run = engine.tenant("victim").start(WAIT, ()).await.unwrap();
    rig.number(&format!(
        "INSERT INTO sagaline_inbox (kind, tenant, run, name, payload) VALUES ('send', 'other', '{}', 'go', '666')",
        run.id()
    ))
    .await;
    let got = timeout(5 * SECOND, run.result()).await;
    assert!(got.is_err(), "the victim received {got:?}");
}

#[tokio::test(start_paused = true)]
async fn a_panic_on_one_row_holds_up_no_other() {
    const K: Saga<Vec<String>, ()> = Saga::<Vec<String>, ()>::new("k").key_from(|items| items[0].clone());
    let rig = Rig::new();
    let open = || rig.open(|b| b.saga(K, async |_, _| Ok(())).saga(ECHO, async |_, n| Ok(n)));
    let _first = open().await;
    rig.number("INSERT INTO sagaline_inbox (kind, saga, payload) VALUES ('start', 'k', '[]')").await;
    sleep(SECOND).await;
    let _second = open().await;
    sleep(SECOND).await;
    rig.number("INSERT INTO sagaline_inbox (kind, saga, payload) VALUES ('start', 'echo', '1')").await;
    sleep(20 * SECOND).await;
    assert_eq!(rig.number("SELECT count(*) FROM sagaline_inbox WHERE done_at IS NULL").await, Some(0));
}

#[tokio::test(start_paused = true)]
async fn an_old_worker_keeps_a_new_field() {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Old {
        cents: u32,
    }
    const PAY: Saga<Old, ()> = Saga::new("pay");
    let rig = Rig::new();
    let _old = rig.open(|b| b.saga(PAY, async |_, _| Ok(()))).await;
    rig.number(r#"INSERT INTO sagaline_inbox (kind, saga, payload, options) VALUES ('start', 'pay', '{"cents":5,"currency":"JPY"}', NULL)"#).await;
    sleep(SECOND).await;
    assert_eq!(rig.number("SELECT count(*) FROM sagaline_runs").await, Some(1));
    let kept = "SELECT (SELECT count(*) FROM sagaline_journal WHERE records LIKE '%JPY%') + (SELECT count(*) FROM sagaline_inbox WHERE payload LIKE '%JPY%')";
    assert_ne!(rig.number(kept).await, Some(0), "the field is gone");
}

#[tokio::test(start_paused = true)]
async fn an_event_that_this_worker_cannot_route_holds_up_no_start() {
    let rig = Rig::new();
    let engine = worker(&rig).await;
    rig.number("UPDATE sagaline_routes SET version = 9, document = '{\"of a newer version\": 1}'").await;
    sleep(SECOND).await;
    let rows = "('publish', NULL, NULL, 'paid', '1'), ('start', 'sum', 'a', NULL, '1')";
    rig.number(&format!("INSERT INTO sagaline_inbox (kind, saga, key, name, payload) VALUES {rows}")).await;
    until(async || engine.by_key(SUM, "a").await.is_ok()).await;
    assert_eq!(rig.number("SELECT count(*) FROM sagaline_inbox WHERE done_at IS NULL").await, Some(1));
}
