//! Starts a saga that only other workers know, by way of the inbox.

use super::submit::Submit;
use super::{CallError, CallErrorKind, RunHandle, StartCall};
use crate::hub::{Refusal, Schema};
use crate::journal::{Json, Plain};
use crate::store::{Profile, StoreError};

impl<O> StartCall<O> {
    pub(super) async fn hand_over(mut self) -> Result<RunHandle<O>, CallError> {
        let (request, input) = (&self.request, self.request.unchecked.clone().unwrap_or_default());
        let (env, saga) = (&request.client.worker().env, &request.about.saga);
        let workers = env.store.workers().await?.into_iter().filter(|worker| worker.is_alive);
        let profiles: Vec<_> = workers.map(|worker| worker.profile).collect();
        let Some(newest) = profiles.iter().rfind(|profile| profile.sagas.contains(saga)) else {
            let served: std::collections::BTreeSet<_> = profiles.iter().flat_map(|profile| &profile.sagas).collect();
            let problem =
                format!("the saga `{}` is not registered in any live worker; they know {served:?}", Plain(saga));
            return Err(CallError::new(CallErrorKind::UnknownSaga, problem));
        };
        check(newest, saga, &input)?;
        self.request.input = Ok(input);
        let (client, entry) = self.into_marked_entry()?;
        let run = entry.insert(client.clone()).await?.outcome().await?;
        let run = run.ok_or_else(|| StoreError::Refused("the inbox names no run".into()))?;
        Ok(RunHandle { deduplicated: run.deduplicated, ..RunHandle::new(client, run.id) })
    }
}

/// The worker checks the input in any case. The schema gives the field at fault, and at once.
fn check(worker: &Profile, saga: &str, input: &Json) -> Result<(), CallError> {
    let schema = worker.input_schemas.get(saga).and_then(|schema| Schema::new(&schema.decode().ok()?).ok());
    match schema.zip(input.decode().ok()).map(|(schema, input)| schema.check(&input)) {
        Some(Err(Refusal::Invalid(problem))) => {
            Err(CallError::bad_value(format_args!("the input of `{saga}`"), problem))
        }
        _ => Ok(()),
    }
}
