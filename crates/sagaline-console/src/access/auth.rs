//! From a request to what its sender may do.

use std::fmt;

use axum::http::header::{AUTHORIZATION, COOKIE};
use axum::http::request::Parts;
use futures_util::future::BoxFuture;

use super::{Site, Ticket, Token};

/// How a [`Console`](crate::Console) tells who is calling.
pub struct Auth(Scheme);

enum Scheme {
    Tokens(Vec<Token>),
    Custom(Box<dyn Fn(Parts) -> BoxFuture<'static, Option<Grant>> + Send + Sync>),
}

/// What a caller may do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub(crate) may_write: bool,
    pub(crate) tenant: Option<String>,
    pub(crate) actor: Option<String>,
}

impl Grant {
    /// Everything, in every tenant.
    pub fn full() -> Self {
        Self { may_write: true, tenant: None, actor: None }
    }

    /// It changes nothing.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { may_write: false, ..self }
    }

    /// It sees no other tenant, and nothing that tenants share: routes, destinations, workers and statistics.
    #[must_use]
    pub fn tenant(self, name: impl Into<String>) -> Self {
        Self { tenant: Some(name.into()), ..self }
    }

    /// The runs that it starts and the events that it publishes name this actor.
    #[must_use]
    pub fn actor(self, name: impl Into<String>) -> Self {
        Self { actor: Some(name.into()), ..self }
    }
}

impl Auth {
    /// Programs send one of these as `Authorization: Bearer`, and people log in with one. With none, nobody gets in.
    /// Give each its own secret: of two that share one, the first applies.
    pub fn tokens(tokens: impl IntoIterator<Item = Token>) -> Self {
        Self(Scheme::Tokens(tokens.into_iter().collect()))
    }

    /// An application's own login. `check` is given each request's head, with the extensions that outer layers have
    /// added. `None` refuses the request.
    ///
    /// ```
    /// use sagaline_console::{Auth, Grant};
    ///
    /// #[derive(Clone)]
    /// struct Staff(String);
    ///
    /// let auth = Auth::custom(async |request| {
    ///     let Staff(name) = request.extensions.get()?;
    ///     Some(Grant::full().actor(name))
    /// });
    /// ```
    pub fn custom<Checked>(check: impl Fn(Parts) -> Checked + Send + Sync + 'static) -> Self
    where
        Checked: Future<Output = Option<Grant>> + Send + 'static,
    {
        Self(Scheme::Custom(Box::new(move |request| Box::pin(check(request)))))
    }

    pub(super) async fn grant(&self, request: &Parts, site: &Site) -> Option<Grant> {
        if let Scheme::Custom(check) = &self.0 {
            return check(request.clone()).await;
        }
        let token = match bearer(request) {
            Some(secret) => self.by_secret(secret),
            None => cookies(request, &site.cookie_name()).find_map(|ticket| self.by_ticket(Ticket::Session, ticket)),
        };
        token.map(|token| token.grant.clone())
    }

    pub(crate) fn takes_tokens(&self) -> bool {
        matches!(self.0, Scheme::Tokens(_))
    }

    pub(crate) fn by_secret(&self, secret: &str) -> Option<&Token> {
        self.find(|token| token.has_secret(secret.trim()))
    }

    pub(crate) fn by_ticket(&self, kind: Ticket, ticket: &str) -> Option<&Token> {
        self.find(|token| token.has_issued(kind, ticket))
    }

    fn find(&self, is_it: impl Fn(&&Token) -> bool) -> Option<&Token> {
        if let Scheme::Tokens(tokens) = &self.0 { tokens.iter().find(is_it) } else { None }
    }
}

fn bearer(request: &Parts) -> Option<&str> {
    let (scheme, secret) = request.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(secret)
}

/// Other programs on the same host set cookies too, and theirs need not be text.
fn cookies<'a>(request: &'a Parts, name: &str) -> impl Iterator<Item = &'a str> {
    let all = request.headers.get_all(COOKIE).iter().flat_map(|header| header.as_bytes().split(|byte| *byte == b';'));
    all.filter_map(move |cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(name)?.strip_prefix('='))
}

impl fmt::Debug for Auth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Scheme::Tokens(tokens) => f.debug_tuple("Auth::tokens").field(tokens).finish(),
            Scheme::Custom(_) => f.write_str("Auth::custom"),
        }
    }
}
