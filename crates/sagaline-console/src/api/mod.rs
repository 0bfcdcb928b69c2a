//! The HTTP API. Each route is declared once, for both the router and the OpenAPI document.

mod cloud_event;
mod declared;
mod dispatches;
mod document;
mod events;
mod fleet;
mod health;
mod messages;
mod metrics;
mod operate;
mod replies;
mod runs;
mod start;

use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use utoipa::openapi::{OpenApi, Server};
use utoipa_axum::router::OpenApiRouter;

use crate::access::Caller;
use declared::Declared;

pub fn router() -> Router {
    let parts = [
        start::routes(),
        runs::routes(),
        operate::routes(),
        messages::routes(),
        events::routes(),
        dispatches::routes(),
        fleet::routes(),
        health::routes(),
        metrics::routes(),
    ];
    let (router, paths) = parts.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::merge).split_for_parts();
    let document = Arc::new(document::complete(paths));
    let router = router.route_layer(from_fn_with_state(Arc::new(Declared::of(&document)), declared::check));
    let serve_document = async move |caller: Caller| {
        let mut document = OpenApi::clone(&document);
        document.servers = Some(vec![Server::new(caller.site.mount())]);
        axum::Json(document)
    };
    router.route("/openapi.json", get(serve_document))
}
