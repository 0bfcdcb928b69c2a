use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use sagaline::Happened;

use crate::evidence::{Evidence, Run};
use crate::interpret::FROM_INSIDE;
use crate::world::Fact;

pub fn each_is_received_once_in_order(run: &Run, _: &Evidence) -> Result<()> {
    let mut sent = BTreeMap::<&str, Vec<u32>>::new();
    for fact in &run.facts {
        if let Fact::Sent { channel, value, is_acknowledged: true, .. } = fact {
            sent.entry(channel).or_default().push(*value);
        }
    }
    // Each channel's queue, as the trail tells it.
    let (mut queues, mut arrived) = (BTreeMap::<&str, Vec<u32>>::new(), BTreeMap::<&str, Vec<u32>>::new());
    for entry in &run.trail.entries {
        let name = entry.path.last().map_or("", |name| name.split('#').next().unwrap());
        match (entry.kind, entry.happened) {
            ("message" | "send", _) => {
                let value = entry.value.decode()?;
                queues.entry(name).or_default().push(value);
                (value < FROM_INSIDE).then(|| arrived.entry(name).or_default().push(value));
            }
            ("receive", Happened::Succeeded) => {
                let values = entry.value.decode::<Option<Vec<u32>>>()?.unwrap_or_default();
                let mut from =
                    queues.iter_mut().filter(|(channel, _)| name.split(" or ").any(|named| named == **channel));
                let taken =
                    from.find(|(_, queue)| queue.starts_with(&values)).map(|(_, queue)| queue.drain(..values.len()));
                ensure!(taken.is_some() || values.is_empty(), "it took {values:?} out of turn: {entry}");
            }
            _ => {}
        }
    }
    ensure!(arrived == sent, "{sent:?} were acknowledged, and {arrived:?} arrived");
    let mut unread = BTreeMap::<&str, Vec<u32>>::new();
    for message in &run.unread {
        unread.entry(&message.channel).or_default().push(message.value.decode()?);
    }
    queues.retain(|_, queue| !queue.is_empty());
    ensure!(unread == queues, "{queues:?} were never received, and {unread:?} are listed");
    let counted: BTreeMap<_, _> = run.ending().unread.iter().map(|left| (&*left.channel, left.count)).collect();
    ensure!(
        counted == queues.iter().map(|(name, queue)| (*name, queue.len())).collect(),
        "its ending counts {counted:?}"
    );
    Ok(())
}
