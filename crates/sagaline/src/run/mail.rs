//! Receives and sends messages inside a run.

use super::core::Core;
use super::wait::{Counted, OnStop};
use super::{Run, Scope};
use crate::journal::{Address, EntryId, Failure, Invalid, Json, Kind, Record, Timestamp, Want};

impl Scope {
    /// `Ok(None)` is a timeout. `decode` is given the number of the channel and the messages.
    pub async fn receive<T>(
        &self,
        from: Box<[Address]>,
        want: Want,
        until: Option<Timestamp>,
        decode: impl FnOnce(usize, Vec<Json>) -> Result<T, Invalid>,
    ) -> Result<Option<T>, Failure> {
        let name = from.iter().map(Address::to_string).collect::<Vec<_>>().join(" or ");
        let verb =
            self.begin_named_by_us(Kind::Receive { from, want, since: self.run.env.now(), until }, &name).await?;
        let entry = verb.entry();
        let (channel, values, is_new) = match verb.recorded_outcome().await {
            Some(outcome) => match outcome?.decode::<Option<(u32, Vec<Json>)>>() {
                Ok(Some((channel, values))) => (channel, values, false),
                Ok(None) | Err(_) => return Ok(None),
            },
            None => match self.run.wait_for_offer(entry, want, verb.deadline()).await {
                Ok(Some((channel, values))) => (channel, values, true),
                nothing => {
                    let core = &mut *self.run.core.lock();
                    let settled = core.settle(entry, nothing.map(|_| None));
                    core.wake_next_in_line(entry);
                    return settled;
                }
            },
        };
        // Messages that this code cannot read stay in their channel, for the code that can.
        let count = values.len() as u32;
        let received = match decode(channel as usize, values) {
            Ok(received) => received,
            Err(problem) => {
                let wait = self.run.core.lock().state.describe(entry);
                return self
                    .stick(format!("a message for {wait} does not decode: {problem}; deploy a type that reads it"))
                    .await;
            }
        };
        if is_new {
            let core = &mut *self.run.core.lock();
            core.record(Record::Received { entry, channel, count });
            let _ = core.take_outcome(entry);
            core.wake_next_in_line(entry);
        }
        Ok(Some(received))
    }

    pub fn send(&self, to: Address, value: Json, if_waiting: bool) -> Result<(), Failure> {
        self.note(Kind::Send { to: Box::new(to.clone()), if_waiting }, &to.to_string(), value)?;
        self.run.core.lock().wake_first_in_line(&to);
        Ok(())
    }
}

impl Run {
    async fn wait_for_offer(
        &self,
        entry: EntryId,
        want: Want,
        until: Option<Timestamp>,
    ) -> Result<Option<(u32, Vec<Json>)>, Failure> {
        if want == Want::Pending {
            // What was acknowledged by now is pending, even if nobody has told us of it.
            let reading = Counted::attempt(self);
            self.read_signals().await;
            drop(reading);
            self.core.lock().arrivals.clock = None;
            self.wait_until(entry, Some(self.env.now()), OnStop::End).await?;
        }
        let _listening = Counted::listener(self);
        let check = |core: &mut Core| {
            let offer = core.state.offer(entry)?;
            if offer.position < core.state[entry].began_at && !core.live[entry as usize].is_served {
                core.arrivals.served_next.insert((offer.position, entry));
                return None;
            }
            Some((offer.channel, offer.values))
        };
        self.wait_for(entry, until, OnStop::End, check).await
    }
}

impl Core {
    pub(super) fn wake_first_in_line(&mut self, address: &Address) {
        if let Some(&first) = self.state.mailboxes.get(address).and_then(|mailbox| mailbox.waits.first()) {
            self.wake(first);
        }
    }

    fn wake_next_in_line(&mut self, ended: EntryId) {
        self.state.addresses(ended).to_vec().iter().for_each(|address| self.wake_first_in_line(address));
    }
}
