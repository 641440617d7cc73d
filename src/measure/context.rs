//! What every stage is given: the agent, the plan, and the job's clocks and log.

use std::time::Duration;

use tokio::time::Instant;

use super::budget::Budget;
use super::filter::Filter;
use super::own_suites::OwnSuites;
use super::plan::Plan;
use super::progress::{Observer, Progress};
use super::sample_limit::SampleLimit;
use crate::model::Sides;
use crate::model::scenario::environment;
use crate::rig::{Agent, RigError};

/// No stage leaves a result here. Results are in the values that the stages return.
pub struct Context<'a> {
    pub agent: &'a mut Agent,
    pub plan: &'a Plan,
    pub progress: Observer<'a>,
    pub own_suites: OwnSuites,
    /// None if the commits are in different repositories, as a caller of the library may have them.
    pub changed_files: Option<Vec<String>>,
    pub started: Instant,
    /// That of the build which is on the rig.
    pub budget: Budget,
}

impl<'a> Context<'a> {
    pub async fn new(
        agent: &'a mut Agent,
        plan: &'a Plan,
        progress: Observer<'a>,
    ) -> Result<Self, RigError> {
        agent.set_env(&plan.suite.env, &Sides::from_fn(|side| environment(&plan.contrast[side])));
        let sources = plan.measured_sources();
        let own_suites = OwnSuites::read(&plan.request.suite, &sources).await?;
        let Sides { base, head } = sources;
        let changed_files = match head.git.resolve(base.sha.as_str()).await? {
            Some(_) => Some(head.git.changed_files(&base.sha, &head.sha).await?),
            None => None,
        };
        let (started, budget) = (Instant::now(), Budget::start(Duration::MAX));
        Ok(Context { agent, plan, progress, own_suites, changed_files, started, budget })
    }

    pub fn filter(&self) -> Result<Option<Filter>, RigError> {
        let Plan { request, suite, .. } = self.plan;
        request
            .filter
            .as_ref()
            .map(|text| Filter::new(text, suite))
            .transpose()
            .map_err(RigError::Refused)
    }

    pub fn time_left(&self) -> Duration {
        self.plan.suite.timeout.saturating_sub(self.started.elapsed())
    }

    /// For a trial before the rounds.
    pub fn sample_limit(&self) -> SampleLimit {
        let unknown = SampleLimit::affordable(self.budget.total);
        SampleLimit::first(unknown, self.plan.suite.measure.budget, self.budget.left())
    }

    pub fn log(&mut self, text: &str) {
        (self.progress)(Progress::Log(format!("{}\n", text.trim_end())));
    }

    /// Shows what is being done with a `[[benchmark]]` before its rounds begin.
    pub fn show(&mut self, group: &str, what: &str) {
        let group = format!("{group} ({what})");
        (self.progress)(Progress::Measuring { group, round: 0, settled: 0, rows: 0 });
    }
}
