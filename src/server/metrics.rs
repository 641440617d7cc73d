//! What the server counts for `/metrics`.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;

pub type Labelled<M> = Family<[(&'static str, &'static str); 1], M>;

/// Since the server started.
#[derive(Default)]
pub struct Metrics {
    pub deliveries: Labelled<Counter>,
    pub jobs: Labelled<Counter>,
}

impl Metrics {
    pub fn delivery(&self, outcome: &'static str) {
        self.deliveries.get_or_create(&[("outcome", outcome)]).inc();
    }

    pub fn job_ended(&self, state: &'static str) {
        self.jobs.get_or_create(&[("state", state)]).inc();
    }
}
