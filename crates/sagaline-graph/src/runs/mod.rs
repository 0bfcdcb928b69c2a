//! The graph of a run: a tree from its trail, with repeats folded, and trimmed if it is still too large.

mod fold;
mod progress;
mod tree;
mod trim;

use sagaline::Trail;

use crate::{Diagnostic, Graph};

impl Graph {
    /// The picture of one run, in time linear in its trail.
    ///
    /// It has at most 300 nodes. Repeats and like branches are folded into one with a count, and then the middle of
    /// long stretches is summed up. What failed, is in doubt, waits or runs is the last to go: if that alone is too
    /// much, some of each outcome stay, and the summaries count the rest.
    ///
    /// ```
    /// use sagaline::{Engine, Saga};
    /// use sagaline_graph::Graph;
    ///
    /// const SHIP: Saga<(), ()> = Saga::new("ship");
    ///
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), sagaline::CallError> {
    /// let builder = Engine::builder(()).saga(SHIP, async |mut cx, ()| cx.step("pack", async |_| Ok(())).await);
    /// let engine = builder.open(":memory:").await?;
    /// let trail = engine.run(SHIP, ()).handle().await?.trail().await?;
    /// assert_eq!(Graph::of_trail(&trail).text(), "run `ship`: completed\n└─ step `pack`: succeeded\n");
    /// # Ok(())
    /// # }
    /// ```
    pub fn of_trail(trail: &Trail) -> Self {
        let root = trim::trim(fold::fold(tree::build(trail)));
        let message = "the journal is damaged, so this is only the start of the run";
        let damage = trail.damage.iter().map(|_| Diagnostic { span: None, message: message.into() });
        Self { roots: vec![root], diagnostics: damage.collect() }
    }
}
