//! Events that belong to no run.

use futures_util::future::BoxFuture;
use serde::Serialize;

use super::submit::{Entry, Submit, Verb, in_transaction};
use super::{CallError, Client};
use crate::journal::RunId;
use crate::saga::event_payload;
use crate::store::{DEFAULT_TENANT, Event, Write};

/// An event that has not been published. Awaiting it queues it in the outbox, and gives its id once that is durable.
#[must_use = "nothing is published until this is awaited"]
pub struct PublishCall {
    client: Client,
    event: Result<Event, String>,
}

impl Client {
    /// Publishes an event for this client's tenant.
    pub fn publish(&self, event_type: impl Into<String>, payload: &impl Serialize) -> PublishCall {
        let (env, event_type) = (&self.worker().env, event_type.into());
        let tenant = self.caller.tenant.as_deref().unwrap_or(DEFAULT_TENANT).to_owned();
        let payload =
            env.limits.check_name("tenant", &tenant).and_then(|()| event_payload(&event_type, payload, &env.limits));
        let id = RunId::new(env.now(), env.host.random()).to_string();
        PublishCall { client: self.clone(), event: payload.map(|payload| Event { id, tenant, event_type, payload }) }
    }
}

impl PublishCall {
    in_transaction!();
}

impl Submit for PublishCall {
    fn into_entry(self) -> Result<(Client, Entry), CallError> {
        let Event { tenant, event_type, payload, .. } = self.event.map_err(CallError::invalid)?;
        Ok((self.client, Entry { tenant: Some(tenant), name: Some(event_type), ..Entry::new(Verb::Publish, payload) }))
    }
}

impl IntoFuture for PublishCall {
    type Output = Result<String, CallError>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let event = self.event.map_err(CallError::invalid)?;
            let id = event.id.clone();
            self.client.write(Write::Event(event)).await.map(|_| id)
        })
    }
}
