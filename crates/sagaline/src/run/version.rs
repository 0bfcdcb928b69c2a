use super::Scope;
use crate::journal::{Failure, Json, Kind, Name, Plain};

impl Scope {
    /// Which version of the change `name` this run follows. `None` takes a recorded marker and adds none.
    pub fn version(&self, name: &str, newest: Option<u32>) -> Result<u32, Failure> {
        self.run.env.limits.check_name("version name", name).map_err(Failure::permanent)?;
        let core = self.run.core.lock();
        if let Some(&version) = core.versions.get(name) {
            return Ok(version);
        }
        let upcoming = core.upcoming(self.id).map(|entry| &core.state[entry]);
        let is_marked = upcoming.is_some_and(|entry| entry.kind == Kind::Version && *entry.name == *name);
        let went_past = upcoming.is_some() || core.state[self.id].outcome.is_some();
        drop(core);
        let version = match newest {
            _ if is_marked => self.note(Kind::Version, name, Json::default())?.decode().unwrap_or(u32::MAX),
            Some(newest) if !went_past => self.note(Kind::Version, name, Json::of(&newest)).map(|_| newest)?,
            _ => 0,
        };
        let core = &mut *self.run.core.lock();
        if let Some(newest) = newest.filter(|&newest| version > newest) {
            let name = Plain(name);
            core.mismatch(format_args!(
                "the run follows version {version} of `{name}`, and the code's newest is {newest}"
            ));
        }
        core.versions.insert(Name::from(name), version);
        Ok(version)
    }
}
