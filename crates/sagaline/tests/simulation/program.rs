//! Programs, and how a seed becomes one. They have no loops, so each node is met once in a run.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

/// Numbers the steps, events and messages of one program in the order of its text.
pub type Id = u32;

pub const CHANNELS: u8 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub nodes: Vec<Node>,
    /// The ids inside it.
    pub ids: std::ops::Range<Id>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    Step(Step),
    Sleep(u32),
    Emit(Id),
    Random,
    Fail,
    Panic,
    Scope {
        body: Block,
        is_lock: bool,
    },
    Fork(Fork),
    Receive {
        channel: u8,
        count: u8,
        or_other: bool,
        timeout_ms: u32,
    },
    /// A wait with no timeout, for a message that the caller is bound to send.
    Await(Id),
    Send {
        channel: u8,
        id: Id,
    },
    Child {
        id: Id,
        body: Block,
        has_undo: bool,
        detached: bool,
    },
    /// The body goes on if this fails.
    Catch(Box<Node>, std::ops::Range<Id>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub id: Id,
    pub takes_ms: u32,
    pub attempts: u32,
    pub backoff_ms: u32,
    /// How attempts 1, 2, … go wrong. Later ones succeed.
    pub mishaps: Vec<Mishap>,
    pub has_undo: bool,
    pub has_undo_unsure: bool,
    /// Its undo has three attempts.
    pub undo_failures: u32,
    pub emits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Mishap {
    Retryable,
    Permanent,
    /// These three happen after the effect.
    LostReply,
    Hang,
    Panic,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fork {
    pub branches: Vec<Block>,
    pub join: Join,
    pub abort: bool,
    pub limit: Option<usize>,
    pub deadline_ms: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Join {
    All,
    Settled,
    Race(usize),
    /// With a number, it is a quorum that keeps the rest.
    Open(Option<usize>, Vec<Move>, Seal),
}

/// What a body does beside an open fork.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Move {
    Next(Option<u32>),
    Add(Block),
    Stop(usize),
    StopAll,
    Step(Step),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Seal {
    All,
    Settled,
    Abandon,
}

pub struct Generator<'a> {
    rng: &'a mut Rng,
    next_id: Id,
    nodes_left: u32,
    /// Of each hundred nodes. With none, the program must complete unless it is cancelled.
    trouble: u32,
    /// Long waits park a run.
    longest_ms: u32,
    awaited: Vec<Id>,
}

#[derive(Clone, Copy)]
struct Place {
    depth: u32,
    may_await: bool,
    may_lock: bool,
}

#[derive(Clone, Debug)]
pub struct Program {
    pub body: Block,
    pub awaited: Vec<Id>,
    pub is_sound: bool,
}

impl Program {
    pub fn generate(rng: &mut Rng, longest_ms: u32, may_await: bool) -> Self {
        let (nodes_left, trouble) = (rng.u32(2..24), [0, 5, 15, 30][rng.usize(..4)]);
        let mut generator = Generator { rng, next_id: 0, nodes_left, trouble, longest_ms, awaited: Vec::new() };
        let body = generator.block(Place { depth: 0, may_await, may_lock: true });
        Self { body, awaited: generator.awaited, is_sound: trouble == 0 }
    }
}

impl Generator<'_> {
    fn block(&mut self, place: Place) -> Block {
        let first = self.next_id;
        let count = self.rng.u32(1..=if place.depth == 0 { 5 } else { 3 });
        let nodes = (0..count).map(|_| self.node(Place { depth: place.depth + 1, ..place })).collect();
        Block { nodes, ids: first..self.next_id }
    }

    fn node(&mut self, place: Place) -> Node {
        self.nodes_left = self.nodes_left.saturating_sub(1);
        let first = self.next_id;
        let node = match self.rng.u32(..if self.nodes_left == 0 || place.depth > 3 { 16 } else { 26 }) {
            0 if self.is_troubled() => return Node::Fail,
            1 if self.is_troubled() => return Node::Panic,
            2 | 3 => Node::Sleep(self.time()),
            4 => Node::Emit(self.id()),
            5 => Node::Random,
            6 => Node::Receive {
                channel: self.channel(),
                count: self.rng.u8(1..=2),
                or_other: self.rng.bool(),
                timeout_ms: self.time(),
            },
            7 if place.may_await => {
                self.awaited.push(self.next_id);
                Node::Await(self.id())
            }
            8 => Node::Send { channel: self.channel(), id: self.id() },
            16 | 17 => {
                let is_lock = place.may_lock && self.rng.bool();
                Node::Scope { body: self.block(Place { may_lock: place.may_lock && !is_lock, ..place }), is_lock }
            }
            18 | 19 => {
                let (id, detached) = (self.id(), self.rng.u8(..4) == 0);
                let body = self.block(Place { may_await: false, may_lock: true, ..place });
                Node::Child { id, body, has_undo: !detached && self.rng.bool(), detached }
            }
            20.. => Node::Fork(self.fork(place)),
            _ => Node::Step(self.step()),
        };
        if self.rng.u8(..3) == 0 { Node::Catch(Box::new(node), first..self.next_id) } else { node }
    }

    fn step(&mut self) -> Step {
        let attempts = self.rng.u32(1..=3);
        let mut kinds = vec![Mishap::Retryable, Mishap::LostReply, Mishap::Hang, Mishap::Panic];
        let count = if self.is_troubled() {
            kinds.extend([Mishap::Permanent; 2]);
            self.rng.u32(1..=4)
        } else {
            self.rng.u32(..attempts * 2).saturating_sub(attempts)
        };
        let has_undo = self.rng.u8(..8) > 0;
        Step {
            id: self.id(),
            takes_ms: [0, 0, 1, 10, 200][self.rng.usize(..5)].min(self.longest_ms / 10),
            attempts,
            backoff_ms: self.time(),
            mishaps: (0..count).map(|_| kinds[self.rng.usize(..kinds.len())]).collect(),
            has_undo,
            has_undo_unsure: has_undo && (self.trouble == 0 || self.rng.u8(..3) > 0),
            undo_failures: if self.is_troubled() { self.rng.u32(1..=4) } else { self.rng.u32(..8) / 7 },
            emits: self.rng.u8(..5) == 0,
        }
    }

    fn fork(&mut self, place: Place) -> Fork {
        let count = self.rng.usize(1..=4);
        let kind = self.rng.u8(..6);
        let branches = (0..count).map(|_| self.block(place)).collect();
        let need = self.rng.usize(1..=count);
        let join = match kind {
            0 | 1 => Join::All,
            2 => Join::Settled,
            3 => Join::Race(need),
            _ => {
                let moves: Vec<_> = (0..self.rng.u8(..5)).map(|_| self.next_move(count, place)).collect();
                let seal = [Seal::All, Seal::Settled, Seal::Abandon][self.rng.usize(usize::from(self.trouble == 0)..3)];
                Join::Open((kind == 4).then_some(need), moves, seal)
            }
        };
        let limit = (self.rng.u8(..4) == 0).then(|| self.rng.usize(1..=count));
        Fork { branches, join, abort: self.rng.bool(), limit, deadline_ms: self.is_troubled().then(|| self.time()) }
    }

    fn next_move(&mut self, branches: usize, place: Place) -> Move {
        match self.rng.u8(..9) {
            0 | 1 => Move::Next(None),
            2 => Move::Next(Some(self.time())),
            3 | 4 => Move::Add(self.block(place)),
            5 => Move::Stop(self.rng.usize(..branches)),
            6 => Move::StopAll,
            _ => Move::Step(self.step()),
        }
    }

    fn time(&mut self) -> u32 {
        [0, 1, 10, 10, 200, self.longest_ms][self.rng.usize(..6)].min(self.longest_ms)
    }

    fn channel(&mut self) -> u8 {
        self.rng.u8(..CHANNELS)
    }

    fn is_troubled(&mut self) -> bool {
        self.rng.u32(..100) < self.trouble
    }

    fn id(&mut self) -> Id {
        self.next_id += 1;
        self.next_id - 1
    }
}
