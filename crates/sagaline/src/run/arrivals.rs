//! Lets a body hear of messages, timers and deadlines one at a time, in the order that they came. So a race goes to
//! what happened first, even if the run was parked or no worker was up.

use std::collections::{BTreeSet, VecDeque};

use super::core::Core;
use super::{Run, Signal};
use crate::journal::{EntryId, Position, Record, Timestamp};

#[derive(Default)]
pub(super) struct Arrivals {
    /// Waits whose messages were there before them, by the age of those.
    pub served_next: BTreeSet<(Position, EntryId)>,
    /// Signals that have been read, each with its time and number.
    pub inbox: VecDeque<(Timestamp, u32, Signal)>,
    /// Signals that were stored before this have been read.
    pub read_up_to: Option<Timestamp>,
    /// The timers up to this have been let go.
    pub clock: Option<Timestamp>,
}

#[derive(PartialEq)]
pub(super) enum Released {
    One,
    Nothing,
    /// A timer is due, but a signal that nobody has told us of may have come before it.
    NeedsSignals,
}

impl Run {
    /// The body must be blocked, and through with its replay.
    pub(super) fn release_next(&self, core: &mut Core) -> Released {
        if let Some((_, entry)) = core.arrivals.served_next.pop_first() {
            core.live[entry as usize].is_served = true;
            core.wake(entry);
            return Released::One;
        }
        let due = core.next_deadline().filter(|&due| due <= self.env.now());
        if let Some((_, number, signal)) = core.arrivals.inbox.pop_front_if(|(at, ..)| due.is_none_or(|due| *at <= due))
        {
            core.deliver(number, signal);
            return Released::One;
        }
        let Some(due) = due else { return Released::Nothing };
        if core.listeners > 0 && core.arrivals.read_up_to < Some(due) {
            return Released::NeedsSignals;
        } else if core.timers.lowest() == Some(due) {
            core.arrivals.clock = Some(due);
            core.timers.open_to(due);
        } else {
            self.expire_next_fork(core);
        }
        Released::One
    }
}

impl Core {
    /// For a run that is about to close, whose ending lists the messages that it never received.
    pub(super) fn deliver_all(&mut self) {
        while let Some((_, number, signal)) = self.arrivals.inbox.pop_front() {
            self.deliver(number, signal);
        }
    }

    /// A resumed run reads all of its signals again, so each must be harmless the second time.
    fn deliver(&mut self, number: u32, signal: Signal) {
        match signal {
            Signal::Message(letter) if number > self.state.last_arrival => {
                let address = letter.to.clone();
                self.record(Record::Arrived { signal: number, letter });
                self.wake_first_in_line(&address);
            }
            Signal::ChildEnded { entry, ending, .. }
                if self.state.entries.get(entry as usize).is_some_and(|child| child.outcome.is_none()) =>
            {
                self.ended_children.insert(entry, ending);
                self.wake(entry);
            }
            Signal::Message(_) | Signal::ChildEnded { .. } | Signal::Cancel { .. } => {}
        }
    }
}
