//! Which benchmarks one build is measured with, and within which limits.

use std::time::Duration;

use indexmap::IndexMap;

use super::filter::Filter;
use super::plan::Plan;
use super::rules::Rules;
use crate::config::{MAX_ROUNDS, Suite};
use crate::formats::Harness;
use crate::model::scenario::named_in;
use crate::model::{Mode, Scenario};
use crate::stats::{FEWEST_ROUNDS, Rounds};

/// One pass over a suite.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub suite: &'a Suite,
    pub scenarios: &'a [Scenario],
    /// The report has this many passes like this one, which share its risk and its limits.
    pub builds: usize,
    pub mode: Mode,
    pub filter: Option<&'a Filter>,
    pub rounds: Rounds,
    /// For all that follows the builds, up to the last round.
    pub budget: Duration,
    pub seed: u64,
    pub is_for_history: bool,
}

impl<'a> Pass<'a> {
    /// The pass that the plan asks for, as one of so many `builds`.
    pub fn new(
        plan: &'a Plan,
        scenarios: &'a [Scenario],
        filter: Option<&'a Filter>,
        builds: usize,
    ) -> Self {
        let Plan { suite, request, seed, .. } = plan;
        let (rounds, budget) = match request.rounds {
            Some(rounds) => (Rounds::Exactly(rounds.clamp(1, MAX_ROUNDS) as usize), Duration::MAX),
            None if request.smoke => {
                (Rounds::UpTo(suite.measure.max_rounds as usize), Duration::MAX)
            }
            None => (Rounds::UpTo(suite.measure.max_rounds as usize), suite.measure.budget),
        };
        let (mode, budget) = (suite.measure.mode.unwrap_or_default(), budget / builds as u32);
        Pass {
            suite,
            scenarios,
            builds,
            mode,
            filter,
            rounds,
            budget,
            seed: *seed,
            is_for_history: plan.is_for_history,
        }
    }

    /// Whether there will be enough rounds to repay finding and checking the best way to run a batch.
    pub fn repays_tuning(self) -> bool {
        self.rounds.most() >= FEWEST_ROUNDS
    }

    /// The mode in which `harness` can be measured. Any but the paired one needs a fixed count of iterations.
    pub fn mode_of(self, harness: Option<&Harness>) -> Mode {
        harness.and_then(|harness| harness.count).map_or(Mode::Paired, |_| self.mode)
    }

    /// Each `[[benchmark]]` in each scenario, unless the filter rules it out.
    pub fn benchmarks(self) -> impl Iterator<Item = Rules<'a>> {
        let Pass { suite, filter, .. } = self;
        let each =
            move |benchmark| self.scenarios.iter().map(move |scenario| (benchmark, scenario));
        suite.benchmarks.iter().flat_map(each).filter_map(move |(benchmark, scenario)| {
            // A harness times itself. Only a batch with a fixed count can have another mode.
            let mode = if benchmark.is_one_command() { self.mode } else { Mode::Paired };
            let rules = Rules { suite, benchmark, scenario, mode };
            filter.is_none_or(|filter| filter.needs(rules)).then_some(rules)
        })
    }
}

/// The scenarios that share each build. A build sees only the axes that its command names.
pub fn by_build(suite: &Suite, scenarios: Vec<Scenario>) -> IndexMap<Scenario, Vec<Scenario>> {
    let mut builds = IndexMap::<_, Vec<_>>::new();
    for scenario in scenarios {
        let build = named_in(suite.build.as_deref().unwrap_or_default(), &scenario);
        builds.entry(build).or_default().push(scenario);
    }
    builds
}
