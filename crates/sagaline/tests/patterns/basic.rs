use crate::*;

#[tokio::test(start_paused = true)]
async fn wcp01_sequence() {
    expect("a, b", async |mut cx| {
        task(&mut cx, "a").await?;
        task(&mut cx, "b").await
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp02_parallel_split() {
    expect("fast, slow", async |mut cx| {
        cx.fork("f").branch("slow", at(2, "slow")).branch("fast", at(1, "fast")).all().await.map(drop)
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp03_synchronization() {
    expect("a, b, after a and b", async |mut cx| {
        let (a, b) = cx.fork("f").branch("a", at(1, "a")).branch("b", at(3, "b")).all().await?;
        task(&mut cx, &format!("after {a} and {b}")).await
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp04_exclusive_choice() {
    expect("large, freight", async |mut cx| match &*plain(&mut cx, "large").await? {
        "large" => task(&mut cx, "freight").await,
        _ => task(&mut cx, "post").await,
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp05_simple_merge() {
    expect("card, receipt, cash, receipt", async |mut cx| {
        for by_card in [true, false] {
            if by_card {
                task(&mut cx, "card").await?
            } else {
                task(&mut cx, "cash").await?
            }
            task(&mut cx, "receipt").await?;
        }
        Ok(())
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp11_implicit_termination() {
    // The two paths share no last task. The run ends when neither has anything left to do.
    expect("a, b, c", async |mut cx| {
        let longer = async |mut cx| {
            task(&mut cx, "a").await?;
            at(2, "c")(cx).await
        };
        cx.fork("f").branch("longer", longer).branch("shorter", at(1, "b")).all().await.map(drop)
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn wcp43_explicit_termination() {
    expect("done, last", async |mut cx| {
        let _others = cx.fork("f").branch("done", at(0, "done")).branch("never", at(9, "never")).open().await?;
        at(2, "last")(cx).await.map(drop)
    })
    .await;
}
