//! What the dashboard answers.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Query, Request, State},
    http::{HeaderValue, StatusCode, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use stormglass_core::{Error, Result, Time, store::Entry};

use super::{Site, overview::overview, prometheus};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

type Shared = State<Arc<Site>>;
type Refusal = (StatusCode, Json<Value>);

pub(super) fn router(site: Arc<Site>) -> Router {
    macro_rules! asset {
        ($file:literal, $type:literal) => {
            get(async || {
                (
                    [(header::CONTENT_TYPE, concat!($type, "; charset=utf-8"))],
                    include_str!(concat!("assets/", $file)),
                )
            })
        };
    }
    Router::new()
        .route("/", asset!("index.html", "text/html"))
        .route("/style.css", asset!("style.css", "text/css"))
        .route("/page.js", asset!("page.js", "text/javascript"))
        .route("/nodes.js", asset!("nodes.js", "text/javascript"))
        .route("/verdict.js", asset!("verdict.js", "text/javascript"))
        .route("/graph.js", asset!("graph.js", "text/javascript"))
        .route("/chart.js", asset!("chart.js", "text/javascript"))
        .route("/show.js", asset!("show.js", "text/javascript"))
        .route("/metrics", get(metrics))
        .route("/healthz", get(health))
        .route(
            "/api/job",
            get(async |State(site): Shared| Json(overview(&site.outline, &site.watch()))),
        )
        .route("/api/state", get(look_up))
        .layer(middleware::from_fn_with_state(site.clone(), admit))
        .with_state(site)
}

async fn admit(State(site): Shared, request: Request, next: Next) -> Response {
    let mut response =
        match site.guard.refusal(request.headers(), request.uri().path() == "/healthz") {
            // A challenge would hold the page's own request behind a prompt, each second.
            Some(refusal) if request.headers().contains_key("x-requested-with") => {
                refusal.into_response()
            }
            Some(refusal) => ([(header::WWW_AUTHENTICATE, "Basic realm=\"Stormglass\"")], refusal)
                .into_response(),
            None => next.run(request).await,
        };
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn metrics(State(site): Shared) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], prometheus::text(&site))
}

/// It needs no token, so it gives no cause.
async fn health(State(site): Shared) -> (StatusCode, &'static str) {
    match site.watch().is_healthy() {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "stalled\n"),
    }
}

#[derive(Deserialize)]
struct Lookup {
    node: String,
    key: String,
}

#[derive(Serialize)]
struct Found {
    key: String,
    /// The stored JSON as text too, since JavaScript would round a large integer.
    text: Option<String>,
    value: Option<Box<RawValue>>,
    timer: Option<String>,
}

async fn look_up(
    State(site): Shared,
    Query(Lookup { node, key }): Query<Lookup>,
) -> Result<Json<Found>, Refusal> {
    let refuse = |status, error: &dyn std::fmt::Display| {
        (status, Json(serde_json::json!({ "error": error.to_string() })))
    };
    let state = site.outline.nodes.iter().find(|it| it.name == node);
    let shape = state.and_then(|state| state.key.as_ref()).ok_or_else(|| {
        refuse(StatusCode::NOT_FOUND, &format_args!("there is no state `{node}`"))
    })?;
    let key = if shape == "()" && key.trim().is_empty() { "null".into() } else { key };
    let answer = async {
        let turn = site.lookups.clone().acquire_owned().await?;
        tokio::task::spawn_blocking(move || {
            (found(site.monitor.look_up(&node, &key)?, key), turn).0
        })
        .await?
    };
    answer.await.map(Json).map_err(|error: Error| {
        let status = if error.is_usage() {
            StatusCode::BAD_REQUEST
        } else {
            StatusCode::SERVICE_UNAVAILABLE
        };
        refuse(status, &error)
    })
}

fn found(entry: Option<Entry>, key: String) -> Result<Found> {
    let timer = entry.as_ref().and_then(|entry| Some(Time::from_micros(entry.due?).to_string()));
    let text = entry.map(|entry| entry.json);
    Ok(Found { key, value: text.clone().map(RawValue::from_string).transpose()?, text, timer })
}
