//! Every route, and the limits on connections.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONNECTION;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use nix::sys::socket::{setsockopt, sockopt};
use tokio::net::TcpListener;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::site::Site;
use super::{api, metrics, pages, webhook};
use crate::server::App;

/// Connections that have asked for a page or used the API.
const MAX_VISITORS: usize = 256;
/// Of all others the oldest gives way, so that there is always room for a webhook.
const MAX_OTHERS: usize = 256;
const MAX_BUFFER_BYTES: usize = 64 << 10;
/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// Until an answer begins. A download may take any time after that.
const ANSWER_TIMEOUT: Duration = Duration::from_mins(5);
/// Ends a client that holds its place by reading nothing.
const STALL_MILLISECONDS: u32 = 60_000;

#[derive(Default)]
struct Connection {
    visitors_place: OnceLock<OwnedSemaphorePermit>,
    evicted: CancellationToken,
}

pub async fn serve(site: Site, mut listener: TcpListener) {
    let app = site.app.clone();
    let places = Arc::new(Semaphore::new(MAX_VISITORS));
    let router = Router::new()
        .merge(pages::routes())
        .nest("/api/v1", api::routes())
        .layer(axum::middleware::from_fn_with_state(site.clone(), pages::explain_refusal))
        .layer(axum::middleware::from_fn_with_state(places, admit_visitor))
        .route("/webhook", post(webhook::receive))
        .route("/healthz", get(health))
        .route("/metrics", get(metrics::render))
        .with_state(site);
    let mut others = VecDeque::<Weak<Connection>>::new();
    loop {
        let (stream, _) = axum::serve::Listener::accept(&mut listener).await;
        _ = stream.set_nodelay(true);
        _ = setsockopt(&stream, sockopt::TcpUserTimeout, &STALL_MILLISECONDS);
        others.retain(|other| {
            other.upgrade().is_some_and(|other| other.visitors_place.get().is_none())
        });
        if others.len() == MAX_OTHERS {
            others
                .pop_front()
                .and_then(|other| other.upgrade())
                .inspect(|other| other.evicted.cancel());
        }
        let connection = Arc::<Connection>::default();
        others.push_back(Arc::downgrade(&connection));
        let (evicted, routes) =
            (connection.evicted.clone(), TowerToHyperService::new(router.clone()));
        let service = service_fn(move |mut request: Request<_>| {
            request.extensions_mut().insert(connection.clone());
            routes.call(request)
        });
        let serving = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(MAX_BUFFER_BYTES)
            .serve_connection(TokioIo::new(stream), service);
        app.spawn(async move { _ = evicted.run_until_cancelled(serving).await });
    }
}

async fn admit_visitor(
    State(places): State<Arc<Semaphore>>,
    Extension(connection): Extension<Arc<Connection>>,
    request: Request,
    next: Next,
) -> Response {
    let refusal = |status, why| (status, [(CONNECTION, "close")], why).into_response();
    if connection.visitors_place.get().is_none() {
        let Ok(place) = places.try_acquire_owned() else {
            return refusal(StatusCode::SERVICE_UNAVAILABLE, "too many connections\n");
        };
        _ = connection.visitors_place.set(place);
    }
    let answer = tokio::time::timeout(ANSWER_TIMEOUT, next.run(request)).await;
    answer.unwrap_or_else(|_| refusal(StatusCode::REQUEST_TIMEOUT, "the request took too long\n"))
}

async fn health(State(app): State<Arc<App>>) -> (StatusCode, String) {
    match app.store.check_room() {
        Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
    }
}
