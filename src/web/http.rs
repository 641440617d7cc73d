//! Every route, and the limits on connections.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::site::Site;
use super::{api, metrics, pages, sign_in, webhook};
use crate::server::App;

const MAX_CONNECTIONS: usize = 512;
const MAX_BUFFER_BYTES: usize = 64 << 10;
/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// Ends a client that holds its place by never reading an answer.
const CONNECTION_LIFE: Duration = Duration::from_mins(5);
const BUSY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: 21\r\n\r\ntoo many connections\n";

pub async fn serve(site: Site, mut listener: TcpListener) {
    let app = site.app.clone();
    let router = Router::new()
        .route("/webhook", post(webhook::receive))
        .route("/healthz", get(health))
        .route("/metrics", get(metrics::render))
        .merge(pages::routes())
        .merge(sign_in::routes())
        .nest("/api/v1", api::routes())
        .with_state(site);
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let (stream, _) = axum::serve::Listener::accept(&mut listener).await;
        let Ok(place) = places.clone().try_acquire_owned() else {
            _ = stream.into_std().and_then(|mut stream| std::io::Write::write(&mut stream, BUSY));
            continue;
        };
        _ = stream.set_nodelay(true);
        let service = TowerToHyperService::new(router.clone());
        app.spawn(async move {
            let mut builder = http1::Builder::new();
            builder
                .timer(TokioTimer::new())
                .header_read_timeout(HEADER_TIMEOUT)
                .max_buf_size(MAX_BUFFER_BYTES);
            let mut connection =
                std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
            if tokio::time::timeout(CONNECTION_LIFE, &mut connection).await.is_err() {
                connection.as_mut().graceful_shutdown();
                _ = tokio::time::timeout(3 * HEADER_TIMEOUT, connection).await;
            }
            drop(place);
        });
    }
}

async fn health(State(app): State<Arc<App>>) -> (StatusCode, String) {
    match app.store.check_room() {
        Ok(()) => (StatusCode::OK, "ok\n".to_owned()),
        Err(error) => (StatusCode::SERVICE_UNAVAILABLE, format!("{error}\n")),
    }
}
