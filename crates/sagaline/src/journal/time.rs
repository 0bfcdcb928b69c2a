use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// Whole milliseconds since 1970. It saturates, so that no duration or stored number can cause a panic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "i64")]
pub struct Timestamp(i64);

impl Timestamp {
    /// The start of the year 9999.
    pub const MAX: Self = Self(253_370_764_800_000);

    pub fn millis(self) -> i64 {
        self.0
    }

    /// Rounds up, so that a wait for the deadline never ends early.
    pub fn deadline(start: SystemTime, wait: Duration) -> Self {
        let since_epoch = start.duration_since(UNIX_EPOCH).unwrap_or_default().saturating_add(wait);
        Self::from(i64::try_from(since_epoch.as_nanos().div_ceil(1_000_000)).unwrap_or(i64::MAX))
    }

    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0).unsigned_abs())
    }
}

impl From<i64> for Timestamp {
    fn from(millis: i64) -> Self {
        Self(millis.clamp(0, Self::MAX.0))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        let millis = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        Self::from(i64::try_from(millis).unwrap_or(i64::MAX))
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        UNIX_EPOCH + Duration::from_millis(time.0.unsigned_abs())
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", jiff::Timestamp::from_millisecond(self.0).map_err(|_| fmt::Error)?)
    }
}
