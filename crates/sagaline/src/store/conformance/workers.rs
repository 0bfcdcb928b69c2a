//! Claims, leases and takeovers.

use futures_util::future::join_all;

use super::*;
use crate::journal::Status;
use crate::store::{Departure, StoreError};

pub async fn claims_take_due_runs_of_known_sagas_oldest_first(open: &impl Open) {
    let mut worker = Hand::join(open).await;
    let due_in = async |worker: &Hand| worker.store.survey(worker.id, sagas()).await.unwrap().due_in;
    worker.open_run(NewRun { saga: "unknown".into(), ..about(None) }, Some(Change::Queue(long_ago(1)))).await;
    worker.open_run(about(None), Some(Change::Park(None))).await;
    assert_eq!(due_in(&worker).await, None);
    worker.open_run(about(None), Some(Change::Park(Some(SystemTime::now() + 2 * HOUR)))).await;
    assert!(due_in(&worker).await.is_some_and(|wait| wait > HOUR && wait <= 2 * HOUR));

    let newer = worker.open_run(about(None), Some(Change::Queue(long_ago(3)))).await;
    let older = worker.open_run(about(None), Some(Change::Park(Some(long_ago(2))))).await;
    let info = worker.info(newer).await.unwrap();
    assert_eq!((info.status, info.wake_at), (Status::Queued, Some(long_ago(3))));
    assert_eq!(due_in(&worker).await, Some(Duration::ZERO));
    assert_eq!(worker.claim_ids(1).await, [older]);
    assert_eq!(worker.claim_ids(9).await, [newer]);
    assert_eq!(worker.info(newer).await.unwrap().status, Status::Running);
}

pub async fn no_run_is_claimed_twice(open: &impl Open) {
    let mut workers = join_all((0..4).map(|_| Hand::join(open))).await;
    let queued = (0..200).map(|_| RunWrite { change: Some(Change::Queue(long_ago(1))), ..opening(about(None)) });
    let (mut all, writes): (Vec<_>, Vec<_>) = queued.map(|write| (write.run, write.into())).unzip();
    workers[0].try_commit(writes).await.unwrap();
    let drains = workers.iter_mut().map(async |worker| {
        let mut taken = Vec::new();
        while let [claims @ .., last] = &worker.claim_ids(7).await[..] {
            taken.extend(claims.iter().chain([last]));
        }
        taken
    });
    let mut taken: Vec<RunId> = join_all(drains).await.concat();
    taken.sort();
    all.sort();
    assert_eq!(taken, all);
}

pub async fn a_removed_worker_is_fenced_and_its_runs_are_free(open: &impl Open) {
    let (mut stale, mut heir) = (Hand::join(open).await, Hand::join(open).await);
    let gone = async |heir: &Hand| heir.store.survey(heir.id, sagas()).await.unwrap().gone;
    let (run, kept) = (stale.open_run(about(None), None).await, heir.open_run(about(None), None).await);
    heir.store.remove(stale.id, Departure::Expired).await.unwrap();
    assert!(gone(&heir).await.is_empty() && heir.claim(9).await.is_empty(), "a live lease is never taken");

    stale.lease = Duration::ZERO;
    stale.write(appending(run, 1)).await;
    assert_eq!(gone(&heir).await, [(stale.id, Departure::Expired)]);
    for _ in 0..2 {
        heir.store.remove(stale.id, Departure::Expired).await.unwrap();
    }
    assert_eq!(stale.try_commit(vec![opening(about(None)).into()]).await, Err(StoreError::Fenced));
    assert_eq!(heir.claim(9).await, [Claim { run, crashes: 1, crashes_alone: 0 }]);
    assert_eq!(heir.rows(run, Rows::All).await, [row(0), row(1)]);

    heir.store.remove(heir.id, Departure::Left).await.unwrap();
    let crashes: BTreeMap<_, _> =
        Hand::join(open).await.claim(9).await.into_iter().map(|claim| (claim.run, claim.crashes)).collect();
    assert_eq!(crashes, BTreeMap::from([(run, 1), (kept, 0)]), "a clean departure counts against nobody");
}

pub async fn only_the_named_suspect_is_blamed_for_a_crash(open: &impl Open) {
    let mut worker = Hand::join(open).await;
    let (suspect, bystander) = (worker.open_run(about(None), None).await, worker.open_run(about(None), None).await);
    let mut crash_after = async |writes: Vec<Write>| {
        worker.try_commit(writes).await.unwrap();
        worker.store.remove(worker.id, Departure::Died).await.unwrap();
        worker = Hand::join(open).await;
        let claims = worker.claim(9).await;
        [suspect, bystander]
            .map(|run| claims.iter().find(|claim| claim.run == run).map(|claim| (claim.crashes, claim.crashes_alone)))
    };
    assert_eq!(crash_after(vec![Write::Suspect(Some(suspect))]).await, [Some((1, 1)), Some((1, 0))]);
    let retried = vec![changing(suspect, Change::Stick("why".into())).into(), retry_stuck(false)];
    assert_eq!(crash_after(retried).await, [Some((1, 1)), Some((2, 0))]);
    let acquitted = vec![Write::Suspect(Some(bystander)), Write::Acquit(bystander)];
    assert_eq!(crash_after(acquitted).await, [Some((2, 1)), Some((1, 0))]);
    let resumed = vec![changing(suspect, Change::Stick("why".into())).into(), Write::Resume(suspect)];
    assert_eq!(crash_after(resumed).await, [Some((0, 0)), Some((2, 0))]);
}
