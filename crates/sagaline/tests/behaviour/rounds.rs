//! Outside branches.

use sagaline::{Report, State};

use crate::support::*;

const REVIEW: Saga<(), Vec<String>> = Saga::new("review");

fn shown(outcomes: sagaline::ByName<Outcome<u8>>) -> Vec<String> {
    outcomes
        .into_iter()
        .map(|(name, outcome)| {
            format!(
                "{name} {} {}",
                outcome.status(),
                outcome.into_result().map_or_else(|why| why.to_string(), |n| n.to_string())
            )
        })
        .collect()
}

#[tokio::test(start_paused = true)]
async fn law_15_each_outside_branch_takes_one_report_and_an_early_one_waits() {
    async fn review(mut cx: Cx<World>, (): ()) -> Result<Vec<String>> {
        let round = cx.round_with_key("r1", ["ann", "bob", "cy", "di", "ed"])?;
        assert_eq!(serde_json::to_string(&round)?, r#"{"roundKey":"r1","branchCount":5}"#);
        assert_says(cx.round_with_key::<u8>("r1", ["x"]).unwrap_err(), &["has had a round with the key `r1`"]);
        Ok(shown(cx.fork("reviewers").outside(round).settled().await?))
    }
    let rig = Rig::new();
    let engine = rig.open(|builder| builder.saga(REVIEW, review)).await;
    let run = engine.start(REVIEW, ()).delay(SECOND).await.unwrap();
    let early = run.round("r1").await.unwrap();
    assert_eq!(early.branch_count(), None);
    early.report("ann", &1).await.unwrap();
    assert_eq!(early.report("ann", &2).await.unwrap_err().kind(), CallErrorKind::AlreadyReported);
    until_status(&run, Status::Parked).await;

    let round = run.round("r1").await.unwrap();
    assert_eq!((round.branch_count(), round.pending()), (Some(5), vec!["bob", "cy", "di", "ed"]));
    assert!(matches!(&round.reports()["ann"], Report::Result(score) if score.text() == "1"));
    assert_says(round.report("bib", &2).await.unwrap_err(), &["has no branch `bib` in round `r1`"]);
    round.substitute("bob", &2).await.unwrap();
    assert_eq!(round.cancel("bob", "too slow").await.unwrap_err().kind(), CallErrorKind::AlreadyReported);
    round.cancel("cy", "on leave").await.unwrap();
    round.fail("di", "cannot judge").await.unwrap();
    assert!(matches!(run.round("r1").await.unwrap().reports()["bob"], Report::Substitute(_)));
    round.report("ed", &"five").await.unwrap();

    let outcomes = run.result().await.unwrap();
    assert_eq!(
        outcomes[..4],
        ["ann succeeded 1", "bob succeeded 2", "cy cancelled on leave", "di failed cannot judge"]
    );
    assert_says(&outcomes[4], &["ed failed its report does not decode"]);
}

#[tokio::test(start_paused = true)]
async fn a_generated_key_is_stable_and_a_late_report_never_counts_for_the_next_round() {
    const ROUND: State<(u32, String)> = State::new("round");
    async fn review(mut cx: Cx<World>, (): ()) -> Result<Vec<String>> {
        let mut winners = Vec::new();
        for number in 0..2 {
            let round = cx.round::<u8>(["ann", "bob"])?;
            cx.publish(ROUND, (number, round.key().to_owned()))?;
            winners.push(format!("{:?}", cx.fork("reviewers").outside(round).first().await?));
        }
        Ok(winners)
    }
    let rig = Rig::new();
    let (worker, client) = (rig.open(|builder| builder.saga(REVIEW, review)).await, rig.open(|builder| builder).await);
    let run = client.start(REVIEW, ()).await.unwrap();
    let round =
        async |number| run.round(run.wait_for(ROUND, |(now, _)| *now == number).await.unwrap().1).await.unwrap();
    let first = round(0).await;
    worker.crash().await;
    let _worker = rig.open(|builder| builder.saga(REVIEW, review)).await;
    first.report("ann", &1).await.unwrap();
    let second = round(1).await;
    assert_says(
        run.round(first.key()).await.unwrap().report("bob", &9).await.unwrap_err(),
        &["no longer waits for branch `bob`"],
    );
    first.report("bob", &9).await.unwrap();
    second.report("ann", &2).await.unwrap();
    assert_eq!(run.result().await.unwrap(), [r#"("ann", 1)"#, r#"("ann", 2)"#]);
}

#[tokio::test(start_paused = true)]
async fn with_no_worker_running_only_reports_made_before_the_deadline_count() {
    async fn review(mut cx: Cx<World>, (): ()) -> Result<Vec<String>> {
        let round = cx.round_with_key("r", ["late", "timely", "silent"])?;
        Ok(shown(cx.fork("f").outside(round).deadline(DAY).settled().await?))
    }
    let rig = Rig::new();
    let first = rig.open(|builder| builder.saga(REVIEW, review)).await;
    let run = rig.open(|builder| builder).await.start(REVIEW, ()).await.unwrap();
    until_status(&run, Status::Parked).await;
    first.shutdown().await;
    let round = run.round("r").await.unwrap();
    round.report("timely", &1).await.unwrap();
    rig.jump(2 * DAY);
    round.report("late", &2).await.unwrap();
    let _second = rig.open(|builder| builder.saga(REVIEW, review)).await;
    let too_late = |name| format!("{name} cancelled the deadline of fork `f` passed");
    assert_eq!(run.result().await.unwrap(), [too_late("late"), "timely succeeded 1".into(), too_late("silent")]);
}

#[tokio::test(start_paused = true)]
async fn a_loser_that_never_started_is_not_pending() {
    let rig = Rig::new();
    let engine = rig
        .with(async |mut cx| {
            let round = cx.round_with_key::<u8>("r", ["ann", "bob"])?;
            cx.fork("f").outside(round).first().await?;
            cx.sleep("later", DAY).await
        })
        .await;
    let run = engine.start(SAGA, ()).delay(SECOND).await.unwrap();
    run.round("r").await.unwrap().report("ann", &1).await.unwrap();
    until_status(&run, Status::Parked).await;
    assert_eq!(branch_ends(&run).await, ["ann succeeded", "bob cancelled"]);
    let round = run.round("r").await.unwrap();
    assert_eq!((round.pending(), round.report("bob", &1).await.is_err()), (vec![], true));
}
