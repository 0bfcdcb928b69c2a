use crate::journal::Plain;

/// The bounds on what a run may hold. Going past one gives an error that names it.
///
/// ```
/// let limits = sagaline::Limits { value_bytes: 16 << 20, ..Default::default() };
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// An input, an output, an event's payload or an error's details, as JSON. 4 MiB by default.
    pub value_bytes: usize,
    /// The records of one run, apart from those that unwind it. 1,000,000 by default.
    pub run_records: u32,
    /// The branches of one fork. 100,000 by default.
    pub fork_branches: usize,
    /// The messages, requests and reports that callers and other runs send to one run. 250,000 by default.
    pub run_messages: u32,
    /// Scopes inside one another. 64 by default.
    pub scope_depth: usize,
    /// A name, key, tenant or actor. 512 by default.
    pub name_bytes: usize,
    /// All names and values of a run's metadata. 4 KiB by default.
    pub metadata_bytes: usize,
    /// Runs in one worker's memory. Others wait their turn. 10,000 by default.
    pub live_runs: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            value_bytes: 4 << 20,
            run_records: 1_000_000,
            fork_branches: 100_000,
            run_messages: 250_000,
            scope_depth: 64,
            name_bytes: 512,
            metadata_bytes: 4 << 10,
            live_runs: 10_000,
        }
    }
}

impl Limits {
    /// `what` says which identifier this is, as in "step name".
    pub(crate) fn check_name(&self, what: impl std::fmt::Display, name: &str) -> Result<(), String> {
        if name.is_empty() {
            Err(format!("the {what} is empty"))
        } else if name.len() > self.name_bytes {
            let start = Plain(&name[..name.floor_char_boundary(32)]);
            let (size, limit) = (name.len(), self.name_bytes);
            Err(format!("the {what} `{start}…` has {size} bytes, over the limit of {limit} (`name_bytes`)"))
        } else if name.contains('\0') {
            Err(format!("the {what} `{}` holds U+0000, which identifiers may not", Plain(name)))
        } else {
            Ok(())
        }
    }
}
