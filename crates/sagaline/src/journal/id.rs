use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Timestamp;

/// Names one run. It is a UUID of version 7, so no two databases share one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RunId(pub(crate) Uuid);

impl RunId {
    pub(crate) fn new(now: Timestamp, random: u128) -> Self {
        let [random @ .., _, _, _, _, _, _] = random.to_le_bytes();
        Self(uuid::Builder::from_unix_timestamp_millis(now.millis().unsigned_abs(), &random).into_uuid())
    }

    /// The id of a child: as old as this one, and otherwise made from the key of its entry.
    pub(crate) fn child(self, key: Uuid) -> Self {
        Self::new(Timestamp::from((self.0.as_u128() >> 80) as i64), key.as_u128().swap_bytes())
    }
}

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RunId({self})")
    }
}

impl FromStr for RunId {
    type Err = uuid::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().parse().map(Self)
    }
}
