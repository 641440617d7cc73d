//! `GET /metrics`, for Prometheus. It is public, so it names no repository and no person.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use crate::bot::job::{Job, State as JobState};
use crate::clock::between;
use crate::server::App;
use crate::server::metrics::Labelled;

pub async fn render(State(app): State<Arc<App>>) -> impl IntoResponse {
    let mut registry = Registry::with_prefix("benchbot");
    registry.register("deliveries", "Webhook deliveries", app.metrics.deliveries.clone());
    registry.register("jobs_finished", "Jobs by their final state", app.metrics.jobs.clone());
    if let Some(left) = app.repos.github.quota_left() {
        registry.register(
            "github_quota_remaining",
            "API calls left to the installation that has fewest",
            ConstGauge::new(left),
        );
    }
    add_queue(&mut registry, &app);
    add_rigs(&mut registry, &app);
    let mut text = String::new();
    _ = encode(&mut text, &registry);
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}

fn add_queue(registry: &mut Registry, app: &App) {
    let slots = app.slots();
    let open = Labelled::<Gauge>::default();
    for job in slots.jobs() {
        open.get_or_create(&[("state", job.state.name())]).inc();
    }
    let queued: Vec<&Job> =
        slots.jobs().filter(|job| matches!(job.state, JobState::Queued { .. })).collect();
    let oldest =
        queued.iter().map(|job| between(job.bake_from, app.now())).max().unwrap_or_default();
    registry.register("jobs_open", "Open jobs by state", open);
    registry.register(
        "queue_depth",
        "Jobs waiting for a rig",
        ConstGauge::new(queued.len() as u64),
    );
    registry.register(
        "queue_age_seconds",
        "The longest wait of a queued job, its bake included",
        ConstGauge::new(oldest.as_secs()),
    );
}

fn add_rigs(registry: &mut Registry, app: &App) {
    let rigs = app.rigs.gauges();
    let mut add = |name, help, value: fn(&crate::rig::Gauge) -> f64| {
        let family = Family::<[(&str, String); 1], Gauge<f64, AtomicU64>>::default();
        for rig in &rigs {
            // The encoder does not escape.
            family
                .get_or_create(&[("rig", rig.rig.replace(['"', '\\', '\n'], "_"))])
                .set(value(rig));
        }
        registry.register(name, help, family);
    };
    add("rig_live", "Hosts at work, or instances alive", |rig| rig.live as f64);
    add("rig_hosts_down", "Hosts that are set aside", |rig| rig.hosts_down as f64);
    add("rig_failed_teardowns", "Instances that should have ended and have not", |rig| {
        rig.failed_teardowns as f64
    });
    add("rig_spent_today", "Spend since midnight UTC, at the configured price", |rig| {
        rig.spent_today
    });
}
