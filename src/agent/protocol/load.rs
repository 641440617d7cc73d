//! The protocol of a load test. One sample takes several requests, and the service keeps running between them.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Env;
use super::profile::ProfileOrder;
use super::vary::Vary;

/// The most that one loader may print. It travels inside the reply.
pub const MAX_LOADER_OUTPUT: u64 = 128 << 10;

/// Each is answered with an outcome. `Close` must follow `Open`, whatever happens between.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum LoadRequest {
    Open(Box<StartServices>),
    Drive(RunLoaders),
    Close { after: Option<String> },
}

/// Starts this machine's services, if it has any, and waits until they are ready.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StartServices {
    pub before: Option<String>,
    pub run: String,
    pub ready: String,
    pub ready_timeout: Duration,
    pub fail_on: Option<String>,
    /// For `before` and `after`.
    pub env: Env,
    pub vary: Vary,
    pub profile: Option<ProfileOrder>,
    /// One for each service.
    pub services: Vec<Env>,
    /// The other roles are on other machines. So this one needs the rig's own network, and need
    /// not share out its cores.
    pub spread: bool,
}

/// Runs this machine's loaders. With none, it watches the services for `duration`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunLoaders {
    pub run: String,
    /// One for each loader.
    pub loaders: Vec<Env>,
    /// By this machine's clock.
    pub start: SystemTime,
    pub duration: Duration,
    /// The statuses with which a loader may end although its output is whole.
    pub accepted_exits: Vec<i32>,
}

/// What one stage gave.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StageResult {
    pub loaders: Vec<LoaderResult>,
    pub service_cpu: Duration,
    /// The highest sum of the services' resident memory that was seen.
    pub service_rss: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoaderResult {
    /// Untrusted.
    pub output: String,
    pub late_by: Duration,
    /// The share of the time in which its busiest thread ran, or waited for a core.
    pub busy: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoadHost {
    pub now: SystemTime,
    /// The address that the server reached this machine at, over SSH.
    pub address: Option<std::net::IpAddr>,
}
