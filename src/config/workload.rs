//! The parts of a suite that are more than one command: services under load, lifecycles, and a
//! second repository.

use std::collections::HashSet;
use std::num::NonZeroU64;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::mistake::require;
use super::suite_values::{not_blank, some_time};
use super::values::{duration, is_plain_name};
use super::{Benchmark, Suite};
use crate::model::Sha;

/// Of servers, and of loaders.
const MAX_MACHINES: usize = 16;
/// Of stages, and of steps.
const MAX_PARTS: usize = 100;

/// What a benchmark's `run` puts load on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// It must stay in the foreground.
    #[serde(deserialize_with = "not_blank")]
    pub run: String,
    /// Repeated until it succeeds.
    #[serde(deserialize_with = "not_blank")]
    pub ready: String,
    #[serde(default = "half_a_minute", deserialize_with = "some_time")]
    #[serde(serialize_with = "duration::serialize")]
    pub ready_timeout: Duration,
    /// A regular expression. A sample is void if the service logs it.
    pub fail_on: Option<String>,
    #[serde(default = "one")]
    pub servers: usize,
    #[serde(default = "one")]
    pub loaders: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LoadStage {
    #[serde(deserialize_with = "not_blank")]
    pub name: String,
    /// In place of the benchmark's `run`.
    pub run: Option<String>,
    /// Requests a second from all loaders together. Without one, they go as fast as they can.
    pub rate: Option<NonZeroU64>,
    #[serde(default, with = "duration")]
    pub warmup: Duration,
    #[serde(deserialize_with = "some_time", serialize_with = "duration::serialize")]
    pub duration: Duration,
}

/// One timed step of a lifecycle.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    #[serde(deserialize_with = "not_blank")]
    pub name: String,
    #[serde(deserialize_with = "not_blank")]
    pub run: String,
}

/// A second repository, at `../PATH` from each side's checkout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checkout {
    #[serde(deserialize_with = "super::extends::repo_name")]
    pub repo: String,
    pub commit: Sha,
    pub path: String,
}

/// How many machines a suite's load tests could use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MachineCount {
    pub servers: usize,
    pub loaders: usize,
}

fn half_a_minute() -> Duration {
    Duration::from_secs(30)
}

fn one() -> usize {
    1
}

impl Benchmark {
    /// Whether its rows are the figures of one command, which any mode can measure.
    pub fn is_one_command(&self) -> bool {
        self.format.is_none() && self.steps.is_empty()
    }

    pub(super) fn check_workload(&self) -> Result<(), String> {
        let stages = self.stages.iter().map(|stage| &stage.name);
        let names: Vec<_> = stages.chain(self.steps.iter().map(|step| &step.name)).collect();
        let limit = format!("a benchmark may have at most {MAX_PARTS} stages or steps");
        require(names.len() <= MAX_PARTS, &limit)?;
        let distinct = names.iter().collect::<HashSet<_>>().len() == names.len();
        require(distinct, "two stages or steps have the same name; rename one")?;
        match &self.service {
            _ if !self.steps.is_empty() => require(
                self.run.is_empty()
                    && self.format.is_none()
                    && self.service.is_none()
                    && self.stages.is_empty(),
                "a benchmark with steps can have no `run`, `format`, service or stage; move those to a [[benchmark]] of their own",
            ),
            Some(service) => self.check_load(service),
            None => {
                require(
                    self.stages.is_empty(),
                    "stages need a [benchmark.service] to put load on",
                )?;
                require(!self.run.is_empty(), "a benchmark needs `run`, or a [[benchmark.step]]")
            }
        }
    }

    fn check_load(&self, service: &Service) -> Result<(), String> {
        require(self.format.is_some(), "a load test needs the `format` of its loader's output")?;
        require(
            self.output.is_none(),
            "a load test reads what its loader prints, so `output` does not apply; remove it",
        )?;
        require(!self.stages.is_empty(), "a load test needs a [[benchmark.stage]]")?;
        let counts = [service.servers, service.loaders];
        let complaint = format!("`servers` and `loaders` must be from 1 to {MAX_MACHINES}");
        require(counts.iter().all(|count| (1..=MAX_MACHINES).contains(count)), &complaint)?;
        if let Some(pattern) = &service.fail_on {
            regex::bytes::Regex::new(pattern).map_err(|error| format!("`fail_on`: {error}"))?;
        }
        self.stages.iter().try_for_each(|stage| {
            let command = stage.run.as_ref().unwrap_or(&self.run);
            require(!command.trim().is_empty(), "a stage needs `run`, here or in its benchmark")?;
            let whole = stage.warmup.subsec_nanos() == 0 && stage.duration.subsec_nanos() == 0;
            require(whole, "a stage's `warmup` and `duration` must be whole seconds")?;
            let enough = stage.rate.is_none_or(|rate| rate.get() >= service.loaders as u64);
            require(enough, "a stage's `rate` must be at least `loaders`, because each loader sends one request a second or more")
        })
    }
}

impl Checkout {
    pub(super) fn check(&self) -> Result<(), String> {
        let path = self.path.as_str();
        let is_name = path.len() <= 100 && is_plain_name(path) && !path.starts_with('-');
        let taken = ["agent", "bwrap", "home", "objects", "src", "tmp"].contains(&path);
        require(
            is_name && !taken,
            "`path` must be one folder's name, with no `/`; agent, bwrap, home, objects, src and tmp are reserved",
        )
    }
}

impl Suite {
    pub fn machine_count(&self) -> MachineCount {
        let services = self.benchmarks.iter().filter_map(|benchmark| benchmark.service.as_ref());
        services.fold(MachineCount::default(), |most, service| MachineCount {
            servers: most.servers.max(service.servers),
            loaders: most.loaders.max(service.loaders),
        })
    }

    /// Just enough to see that everything runs: one round, and one second for each stage.
    pub fn smoke(mut self) -> Suite {
        (self.measure.warmup, self.measure.max_rounds) = (0, 1);
        for stage in self.benchmarks.iter_mut().flat_map(|benchmark| &mut benchmark.stages) {
            (stage.warmup, stage.duration) = (Duration::ZERO, Duration::from_secs(1));
        }
        self
    }
}
