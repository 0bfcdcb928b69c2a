//! Decides when a run that only waits is dropped from memory.

use std::time::Duration;

use super::Run;
use super::core::Core;
use crate::journal::{Position, Timestamp};

/// A timer that is nearer than this is always waited for in memory.
const NEAR: Duration = Duration::from_secs(1);
/// The longer a journal, the more a replay costs, and so the longer a wait is worth spending in memory. This is
/// thousands of times what a record takes to replay, which keeps replays to a sliver of a core.
const WORTH_PER_RECORD: Duration = Duration::from_millis(5);

#[derive(PartialEq)]
pub(super) enum Idle {
    Stay,
    /// Until this time, or a signal.
    Park(Option<Timestamp>),
    /// Nothing could ever wake it.
    ForEver,
}

/// A signal may come at any moment, so a run that listens stays for as long as its replay is worth, and then parks.
#[derive(Default)]
pub(super) struct Parking {
    /// The length of the journal when the run fell idle, and when it parks if that has not changed.
    lingering: Option<(Position, Timestamp)>,
}

impl Parking {
    pub fn consider(&mut self, core: &Core, run: &Run, is_idle: bool) -> Idle {
        let env = &run.env;
        let lingering = self.lingering.take().filter(|(len, _)| *len == core.state.len);
        if !is_idle {
            return Idle::Stay;
        }
        let (now, until) = (env.now(), core.next_deadline());
        let worth = WORTH_PER_RECORD * core.state.len;
        let parks_at = lingering.map_or(Timestamp::deadline(now.into(), worth), |(_, time)| time);
        let is_near = until.is_some_and(|until| until.since(now) <= NEAR + worth);
        // The store may think a near timer due already, and hand the run straight back.
        let would_bounce = is_near && core.state.len == core.resumed_at;
        let is_in_the_way = || {
            env.sagas.flow(&run.about.saga).bounds_concurrency()
                || env.worker().is_some_and(|worker| worker.is_short_of_slots())
        };
        if core.listeners > 0 && !would_bounce && is_in_the_way() {
            // Those that wait for its slot may be its own children.
            Idle::Park(until)
        } else if is_near {
            Idle::Stay
        } else if core.listeners == 0 && until.is_none() {
            Idle::ForEver
        } else if core.listeners > 0 && now < parks_at {
            self.lingering = Some((core.state.len, parks_at));
            Idle::Stay
        } else {
            Idle::Park(until)
        }
    }

    /// When to consider it again.
    pub fn due(&self) -> Option<Timestamp> {
        self.lingering.map(|(_, time)| time)
    }
}

impl Core {
    /// The earliest time that the run waits for.
    pub(super) fn next_deadline(&self) -> Option<Timestamp> {
        let of_a_fork = self.deadlines.first().map(|(deadline, _)| *deadline);
        self.timers.lowest().into_iter().chain(of_a_fork).min()
    }
}
