//! What the records say of a run's channels: which messages wait in them, and which entries wait on them.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::state::{Applied, Entry};
use super::{EntryId, Json, Kind, Name, Position, Settled, State, Timestamp};

/// Names a channel of a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Address {
    Channel(Name),
    Keyed(Name, Name),
    /// Where an outside branch gets its result.
    Report {
        round: Name,
        branch: Name,
    },
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Channel(name) => f.write_str(name),
            Self::Keyed(name, key) => write!(f, "{name}[{key}]"),
            Self::Report { round, branch } => write!(f, "report of {branch} in round {round}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Want {
    Exactly(u32),
    Pending,
}

/// A message on its way into a channel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Letter {
    pub to: Address,
    pub value: Json,
    /// One from the run's own body has none.
    pub sent_at: Option<Timestamp>,
    /// It is dropped unless a wait is there for it.
    pub if_waiting: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Mailbox {
    /// Each with the position of the record that brought it.
    pub letters: VecDeque<(Position, Letter)>,
    /// The oldest is served first.
    pub waits: BTreeSet<EntryId>,
    /// How many of the letters are `if_waiting`.
    fleeting: usize,
}

/// The messages that a wait could receive now.
pub(crate) struct Offer {
    /// Which of the wait's channels they are in.
    pub channel: u32,
    pub values: Vec<Json>,
    /// Of the record that brought the last.
    pub position: Position,
}

/// A message that no wait has received.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Message {
    /// Its channel, shown as `name` or `name[key]`.
    pub channel: String,
    /// What was sent.
    pub value: Json,
}

/// The messages of one channel that were never received. [`RunHandle::messages`](crate::RunHandle::messages)
/// gives their values.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Unread {
    /// The channel, shown as `name` or `name[key]`.
    pub channel: String,
    /// How many.
    pub count: usize,
}

impl State {
    /// The channels that an entry waits on.
    pub fn addresses(&self, entry: EntryId) -> &[Address] {
        match self.entries.get(entry as usize).map(|entry| &entry.kind) {
            Some(Kind::Receive { from, .. }) => from,
            _ => &[],
        }
    }

    /// Of a wait's channels, the one whose message came first.
    pub fn offer(&self, entry: EntryId) -> Option<Offer> {
        let Kind::Receive { from, want, .. } = &self[entry].kind else { return None };
        let ready = (0..).zip(from).filter_map(|(channel, address)| {
            let mailbox = self.mailboxes.get(address)?;
            let count = match *want {
                Want::Pending => return Some((self.len, channel, mailbox, mailbox.letters.len())),
                Want::Exactly(0) => return Some((self.len, channel, mailbox, 0)),
                Want::Exactly(count) => count as usize,
            };
            let (position, _) = mailbox.letters.get(count - 1)?;
            (mailbox.waits.first() == Some(&entry)).then_some((*position, channel, mailbox, count))
        });
        let (position, channel, mailbox, count) = ready.min_by_key(|(position, ..)| *position)?;
        let values = mailbox.letters.iter().take(count).map(|(_, letter)| letter.value.clone()).collect();
        Some(Offer { channel, values, position })
    }

    /// The oldest messages in one of a wait's channels.
    pub fn first_messages(&self, entry: EntryId, channel: u32, count: u32) -> Vec<&Json> {
        let mailbox = self.addresses(entry).get(channel as usize).and_then(|address| self.mailboxes.get(address));
        mailbox
            .into_iter()
            .flat_map(|mailbox| &mailbox.letters)
            .take(count as usize)
            .map(|(_, letter)| &letter.value)
            .collect()
    }

    /// The messages that wait, oldest first.
    pub fn messages(&self) -> Vec<Message> {
        let mut letters: Vec<_> = self.mailboxes.values().flat_map(|mailbox| &mailbox.letters).collect();
        letters.sort_by_key(|(position, _)| *position);
        letters
            .into_iter()
            .map(|(_, letter)| Message { channel: letter.to.to_string(), value: letter.value.clone() })
            .collect()
    }

    pub(super) fn unread(&self) -> Vec<Unread> {
        let mut full: Vec<_> = self.mailboxes.iter().filter(|(_, mailbox)| !mailbox.letters.is_empty()).collect();
        full.sort_unstable_by_key(|(address, _)| *address);
        full.into_iter()
            .map(|(address, mailbox)| Unread { channel: address.to_string(), count: mailbox.letters.len() })
            .collect()
    }

    pub fn post(&mut self, letter: Letter) {
        if !letter.if_waiting || self.is_wanted(&letter) {
            let mailbox = self.mailboxes.entry(letter.to.clone()).or_default();
            mailbox.fleeting += usize::from(letter.if_waiting);
            mailbox.letters.push_back((self.len, letter));
        }
    }

    /// Whether the waits that were on its channel when it was sent want more messages than are there.
    fn is_wanted(&self, letter: &Letter) -> bool {
        let Some(mailbox) = self.mailboxes.get(&letter.to) else { return false };
        let mut wanted = 0;
        mailbox.waits.iter().any(|&wait| {
            if let Kind::Receive { want: Want::Exactly(count), since, until, .. } = self[wait].kind
                && letter.sent_at.is_none_or(|sent_at| (since..=until.unwrap_or(Timestamp::MAX)).contains(&sent_at))
            {
                wanted += count as usize;
            }
            wanted > mailbox.letters.len()
        })
    }

    pub(super) fn receive(&mut self, entry: EntryId, channel: u32, count: u32) -> Applied {
        let is_wanted = |want| want == Want::Pending || want == Want::Exactly(count);
        if !matches!(self.entries.get(entry as usize), Some(Entry { kind: Kind::Receive { want, .. }, .. }) if is_wanted(*want))
        {
            return Err("messages are received that were not asked for");
        }
        let address = self.addresses(entry).get(channel as usize).cloned();
        let mailbox = address.and_then(|address| self.mailboxes.get_mut(&address));
        let mailbox = mailbox
            .filter(|mailbox| mailbox.letters.len() >= count as usize)
            .ok_or("a message is received that never came")?;
        let letters: Vec<_> = mailbox.letters.drain(..count as usize).map(|(_, letter)| letter).collect();
        mailbox.fleeting -= letters.iter().filter(|letter| letter.if_waiting).count();
        let values: Vec<_> = letters.into_iter().map(|letter| letter.value).collect();
        self.settle(entry, Settled::Succeeded(Json::of(&(channel, values))))
    }

    pub(super) fn start_listening(&mut self, entry: EntryId) {
        for address in self.addresses(entry).to_vec() {
            self.mailboxes.entry(address).or_default().waits.insert(entry);
        }
    }

    pub(super) fn stop_listening(&mut self, entry: EntryId) {
        for address in self.addresses(entry).to_vec() {
            let Some(mailbox) = self.mailboxes.get_mut(&address) else { continue };
            mailbox.waits.remove(&entry);
            if mailbox.waits.is_empty() && std::mem::take(&mut mailbox.fleeting) > 0 {
                mailbox.letters.retain(|(_, letter)| !letter.if_waiting);
            }
            if mailbox.waits.is_empty() && mailbox.letters.is_empty() {
                self.mailboxes.remove(&address);
            }
        }
    }
}
