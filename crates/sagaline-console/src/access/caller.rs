//! Someone who has been let in.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use sagaline::{Client, Plain};
use serde::Deserialize;
use utoipa::IntoParams;

use super::{Grant, Site};
use crate::problem::{Problem, Result};

/// Handlers reach the engine through this, and so within the caller's tenant.
#[derive(Clone)]
pub struct Caller {
    pub client: Client,
    pub grant: Grant,
    pub site: Site,
}

/// On whose behalf a call starts a run or publishes an event.
#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Whose {
    #[param(min_length = 1)]
    pub tenant: Option<String>,
    #[param(min_length = 1)]
    pub actor: Option<String>,
}

impl Caller {
    pub(super) fn new(site: Site, grant: Grant) -> Result<Self> {
        let whose = Whose { tenant: grant.tenant.clone(), actor: grant.actor.clone() };
        Ok(Self { client: whose.narrow(&site.settings.client)?, grant, site })
    }

    pub fn sees_all_tenants(&self) -> bool {
        self.client.confined_to().is_none()
    }

    /// The client for what belongs to no tenant.
    pub fn shared(&self) -> Result<&Client> {
        match self.client.confined_to() {
            None => Ok(&self.client),
            Some(own) => {
                Err(Problem::forbidden(format!("all tenants share this, and you are limited to `{}`", Plain(own))))
            }
        }
    }

    /// The client for a new run or event, which passes on the request's trace context.
    pub fn acting_for(&self, whose: Whose, headers: &HeaderMap) -> Result<Client> {
        let own_and_named = self.grant.actor.as_ref().zip(whose.actor.as_ref());
        if let Some((own, _)) = own_and_named.filter(|(own, named)| own != named) {
            return Err(Problem::forbidden(format!("you act as `{}`, and cannot name another actor", Plain(own))));
        }
        let client = whose.narrow(&self.client)?;
        Ok(match headers.get("traceparent").and_then(|trace| trace.to_str().ok()) {
            Some(trace) => client.metadata("traceparent", trace),
            None => client,
        })
    }
}

impl Whose {
    fn narrow(self, client: &Client) -> Result<Client> {
        let client = match self.tenant {
            Some(tenant) => client.for_tenant(tenant).map_err(Problem::forbidden)?,
            None => client.clone(),
        };
        Ok(self.actor.into_iter().fold(client, |client, actor| client.actor(actor)))
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        request.extensions.get::<Arc<Self>>().map(|caller| Self::clone(caller)).ok_or_else(Problem::unauthorized)
    }
}
