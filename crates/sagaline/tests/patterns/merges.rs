//! Advanced branching and synchronization.

use sagaline::{Branch, Fork};

use crate::*;

fn three(cx: &mut Cx<World>) -> Fork<'_, 'static, World, (String, String, String)> {
    cx.fork("f").branch("c", at(5, "c")).branch("a", at(1, "a")).branch("b", at(3, "b"))
}

fn chosen(needed: &str) -> Vec<Branch<'static, World, String>> {
    let services = [("police", 2), ("ambulance", 3), ("fire", 1)];
    services
        .into_iter()
        .filter(|(name, _)| needed.contains(name))
        .map(|(name, t)| Branch::new(name, at(t, name)))
        .collect()
}

#[tokio::test(start_paused = true)]
async fn wcp06_multi_choice() {
    expect("police and fire, fire, police", async |mut cx| {
        let needed = plain(&mut cx, "police and fire").await?;
        cx.fork("f").branches(chosen(&needed)).all().await.map(drop)
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp07_structured_synchronizing_merge() {
    expect("police, report, fire, ambulance, report", async |mut cx| {
        for needed in ["police", "ambulance and fire"] {
            cx.fork("f").branches(chosen(needed)).all().await?;
            task(&mut cx, "report").await?;
        }
        Ok(())
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp08_multi_merge() {
    expect("a, review, b, review, c, review", async |mut cx| {
        let mut fork = three(&mut cx).open().await?;
        while fork.next(&mut cx).await?.is_some() {
            task(&mut cx, "review").await?;
        }
        Ok(())
    })
    .await;
}

async fn partial_join(cx: &mut Cx<World>, need: usize) -> Result<()> {
    let (_, rest) = three(cx).quorum(need).keep_rest().await?;
    task(cx, "next").await?;
    rest.all(cx).await.map(drop)
}

/// Two threads reach one join, and the second is kept out until it has reset.
async fn blocking_join(mut cx: Cx<World>, need: usize) -> Result<()> {
    let thread = async move |mut cx: Cx<World>| cx.lock("join", async |mut cx| partial_join(&mut cx, need).await).await;
    cx.fork("threads").branch("1", thread).branch("2", thread).all().await.map(drop)
}

#[tokio::test(start_paused = true)]
async fn wcp09_structured_discriminator() {
    expect("a, next, b, c", async |mut cx| {
        let (_, rest) = three(&mut cx).first().keep_rest().await?;
        task(&mut cx, "next").await?;
        rest.all(&mut cx).await.map(drop)
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp28_blocking_discriminator() {
    expect("a, next, b, c, a, next, b, c", |cx| blocking_join(cx, 1)).await;
}

#[tokio::test(start_paused = true)]
async fn wcp29_cancelling_discriminator() {
    expect("a, next", async |mut cx| {
        three(&mut cx).first().await?;
        at(9, "next")(cx).await.map(drop)
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp30_structured_partial_join() {
    expect("a, b, next, c", async |mut cx| partial_join(&mut cx, 2).await).await;
}

#[tokio::test(start_paused = true)]
async fn wcp31_blocking_partial_join() {
    expect("a, b, next, c, a, b, next, c", |cx| blocking_join(cx, 2)).await;
}

#[tokio::test(start_paused = true)]
async fn wcp32_cancelling_partial_join() {
    expect("a, b, next", async |mut cx| {
        three(&mut cx).quorum(2).await?;
        at(9, "next")(cx).await.map(drop)
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp33_generalised_and_join() {
    const FRAME: Channel<u8> = Channel::new("frame");
    const WHEELS: Channel<u8> = Channel::new("wheels");
    // Both frames come before any wheels, and the second is kept for the join's second firing.
    expect("build 1 and 7, build 2 and 8", async |mut cx| {
        let supply = async |mut cx: Cx<World>| {
            for (channel, part) in [(FRAME, 1), (FRAME, 2), (WHEELS, 7), (WHEELS, 8)] {
                pause(&mut cx, 1).await?;
                cx.send(channel, part)?;
            }
            Ok(())
        };
        let join = async |mut cx: Cx<World>| {
            for _ in 0..2 {
                let (frame, wheels) = (cx.recv(FRAME).await?, cx.recv(WHEELS).await?);
                task(&mut cx, &format!("build {frame} and {wheels}")).await?;
            }
            Ok(())
        };
        cx.fork("f").branch("supply", supply).branch("join", join).all().await.map(drop)
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp37_acyclic_synchronizing_merge() {
    const CONFIRMED: Channel<()> = Channel::new("confirmed");
    // One path turns away after the split, by a choice of its own, and the merge does not wait for it.
    expect("a, merge of 1", async |mut cx| {
        let may_turn_away = async |mut cx: Cx<World>| match cx.recv(CONFIRMED).timeout(300 * MS).await? {
            Some(()) => at(0, "b")(cx).await.map(Some),
            None => Ok(None),
        };
        let (a, b) = cx.fork("f").branch("a", at(1, "a")).branch("b", may_turn_away).all().await?;
        task(&mut cx, &format!("merge of {}", [Some(a), b].iter().flatten().count())).await
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp38_general_synchronizing_merge() {
    // Composed: a path says where its thread went, and the body routes it back or to the merge.
    expect("a, draft 1, draft 2, merge of 2", async |mut cx| {
        let draft = |number: u32| {
            async move |cx| at(2, &format!("draft {number}"))(cx).await.map(|_| (number < 2).then_some(number + 1))
        };
        let direct = async |cx| at(1, "a")(cx).await.map(|_| None);
        let mut paths = cx.fork("f").branch("a", direct).branch("1", draft(1)).open().await?;
        let mut arrived = 0;
        while let Some((_, outcome)) = paths.next(&mut cx).await? {
            match outcome.into_result()? {
                Some(again) => paths.add(again.to_string(), draft(again))?,
                None => arrived += 1,
            }
        }
        task(&mut cx, &format!("merge of {arrived}")).await
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp41_thread_merge() {
    const SIGNED: Channel<u32> = Channel::new("signed");
    expect("file [1, 2], file [3, 4]", async |mut cx| {
        let sign =
            async |mut cx: Cx<World>, thread| pause(&mut cx, thread).await.and_then(|()| cx.send(SIGNED, thread));
        let _threads = cx.fork("f").each((1..=4).map(|n| (n, n)), sign).open().await?;
        for _ in 0..2 {
            let pair = cx.recv_many(SIGNED, 2).await?;
            task(&mut cx, &format!("file {pair:?}")).await?;
        }
        Ok(())
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp42_thread_split() {
    expect("check, check, check", async |mut cx| {
        cx.fork("f")
            .each((0..3).map(|n| (n, ())), async |mut cx, ()| task(&mut cx, "check").await)
            .all()
            .await
            .map(drop)
    })
    .await;
}
