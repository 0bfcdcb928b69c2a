//! The sagas that an engine knows, with their types erased, and the checks on what goes in and out of them.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use uuid::Uuid;

use super::{Cx, Result, Retries, Saga, Value};
use crate::journal::{Failure, Invalid, Json, Plain};
use crate::limits::Limits;
use crate::run::Scope;
use crate::store::Flow;

#[derive(Clone, Default)]
pub(crate) struct Registry {
    sagas: HashMap<&'static str, Arc<dyn Erased>>,
    /// The engine's own policies.
    pub retries: Retries,
}

/// An input that decodes and has passed its check.
pub(crate) struct Admitted {
    pub input: Json,
    pub derived_key: Option<String>,
    pub flow_key: Option<String>,
}

pub(crate) enum Rejected {
    Unknown,
    OtherTypes,
    Invalid(Invalid),
}

impl From<Invalid> for Rejected {
    fn from(problem: Invalid) -> Self {
        Self::Invalid(problem)
    }
}

type Body<I, O> = dyn Fn(Scope, Retries, I) -> BoxFuture<'static, Result<O>> + Send + Sync;

struct Registered<I, O> {
    saga: Saga<I, O>,
    body: Box<Body<I, O>>,
}

trait Erased: Any + Send + Sync {
    fn flow(&self) -> Flow;
    fn input_schema(&self) -> Option<Json>;
    fn admit_text(&self, input: &str, limits: &Limits) -> Result<Admitted, Invalid>;
    fn run(&self, scope: Scope, input: Json) -> BoxFuture<'_, Result<Json, Failure>>;
}

impl Registry {
    /// Says whether the name was free.
    pub fn add<A, I, O, F, Fut>(&mut self, app: Arc<A>, saga: Saga<I, O>, body: F) -> bool
    where
        A: Send + Sync + 'static,
        I: Value,
        O: Value,
        F: Fn(Cx<A>, I) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<O>> + Send + 'static,
    {
        let body: Box<Body<I, O>> = Box::new(move |scope, retries, input| {
            Box::pin(body(Cx::new(scope, app.clone(), Arc::new(retries)), input))
        });
        self.sagas.insert(saga.name, Arc::new(Registered { saga, body })).is_none()
    }

    pub fn knows(&self, name: &str) -> bool {
        self.sagas.contains_key(name)
    }

    pub fn flow(&self, name: &str) -> Flow {
        self.sagas.get(name).map_or(Flow::FREE, |saga| saga.flow())
    }

    pub fn check(&self, limits: &Limits) -> Result<(), String> {
        self.names().iter().try_for_each(|name| {
            let Flow { in_all, per_tenant, per_key, starts } = self.flow(name);
            if [in_all, per_tenant, per_key, starts.map(|(starts, _)| starts)].contains(&Some(0)) {
                return Err(format!("the saga `{}` has a bound of 0, so none of its runs could start", Plain(name)));
            }
            limits.check_name("saga name", name)
        })
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.sagas.keys().map(ToString::to_string).collect();
        names.sort();
        names
    }

    pub fn input_schemas(&self) -> BTreeMap<String, Json> {
        self.sagas.iter().filter_map(|(name, saga)| Some((name.to_string(), saga.input_schema()?))).collect()
    }

    /// A hook that the caller's `saga` lacks is taken from the registered one.
    pub fn admit<I: Value, O: Value>(
        &self,
        mut saga: Saga<I, O>,
        input: &I,
        limits: &Limits,
    ) -> Result<Admitted, Rejected> {
        if let Some(erased) = self.sagas.get(saga.name) {
            let known: &Registered<I, O> = (&**erased as &dyn Any).downcast_ref().ok_or(Rejected::OtherTypes)?;
            saga.key_from = saga.key_from.or(known.saga.key_from);
            saga.flow_key = saga.flow_key.or(known.saga.flow_key);
            saga.check_input = saga.check_input.or(known.saga.check_input);
        }
        Ok(admit(&saga, input, limits)?)
    }

    pub fn admit_text(&self, name: &str, input: &str, limits: &Limits) -> Result<Admitted, Rejected> {
        Ok(self.sagas.get(name).ok_or(Rejected::Unknown)?.admit_text(input, limits)?)
    }

    /// None of the user's code runs before the future is polled, where a panic is caught.
    pub fn body(&self, name: &str, scope: Scope, input: Json) -> BoxFuture<'static, Result<Json, Failure>> {
        let Some((&name, _)) = self.sagas.get_key_value(name) else {
            let reason =
                format!("the saga `{}` is not registered; add it with `Builder::saga` and deploy", Plain(name));
            return Box::pin(async move { scope.stick(reason).await });
        };
        Box::pin(async move { scope.run.env.sagas.sagas[name].run(scope.clone(), input).await })
    }
}

fn admit<I: Value, O>(saga: &Saga<I, O>, input: &I, limits: &Limits) -> Result<Admitted, Invalid> {
    let (input, decoded) = Json::round_trip(input, limits.value_bytes)?;
    saga.check_input.map_or(Ok(()), |check| check(&decoded))?;
    // A hash is short and holds no U+0000, whatever the input.
    let flow_key = saga.flow_key.map(|key| Uuid::new_v5(&Uuid::nil(), key(&decoded).as_bytes()).simple().to_string());
    Ok(Admitted { input, derived_key: saga.key_from.map(|key| key(&decoded)), flow_key })
}

impl<I: Value, O: Value> Erased for Registered<I, O> {
    fn flow(&self) -> Flow {
        self.saga.flow
    }

    fn input_schema(&self) -> Option<Json> {
        self.saga.input_schema.map(|schema| Json::of(&schema()))
    }

    fn admit_text(&self, input: &str, limits: &Limits) -> Result<Admitted, Invalid> {
        Json::check_size(input, limits.value_bytes)?;
        admit(&self.saga, &Json::parse(input)?, limits)
    }

    fn run(&self, scope: Scope, stored: Json) -> BoxFuture<'_, Result<Json, Failure>> {
        Box::pin(async move {
            let env = &scope.run.env;
            let input = match { stored }.decode() {
                Ok(input) => input,
                Err(problem) => {
                    let reason = format!("its input no longer decodes: {problem}; deploy a type that reads it");
                    return scope.stick(reason).await;
                }
            };
            let returned = (self.body)(scope.clone(), self.saga.retries.or(env.sagas.retries), input).await;
            let output = returned.map_err(|error| error.into_recorded(env.limits.value_bytes).0)?;
            let checked = Json::round_trip(&output, env.limits.value_bytes).and_then(|(stored, decoded)| {
                self.saga.check_output.map_or(Ok(()), |check| check(&decoded)).map(|()| stored)
            });
            checked.map_err(|problem| {
                Failure::permanent(format_args!("the output of `{}` is invalid: {problem}", self.saga.name))
            })
        })
    }
}
