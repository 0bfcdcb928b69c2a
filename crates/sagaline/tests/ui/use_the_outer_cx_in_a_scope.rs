use sagaline::{Cx, Result};

async fn body(mut cx: Cx<()>) -> Result<()> {
    cx.scope("inner", async |_| cx.step("work", |_| async { Ok(()) }).await).await
}

fn main() {
    let _ = body;
}
