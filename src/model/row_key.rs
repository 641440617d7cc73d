//! The key that identifies a row, in a run file, a timeline or a bisection.

use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::Scenario;
use super::scenario::qualified;

/// One metric of one benchmark, in one scenario.
#[derive(Clone, Debug, Default, Eq, Serialize, Deserialize)]
pub struct RowKey {
    /// The name of the suite's `[[benchmark]]`.
    pub group: String,
    /// As reports show it, with the scenario at its end: `Parse/gc=immix`.
    pub benchmark: String,
    pub metric: String,
    /// Its values of the matrix's axes. Records of format 1 have them only in `benchmark`.
    #[serde(default, skip_serializing_if = "Scenario::is_empty")]
    pub scenario: Scenario,
}

impl RowKey {
    /// `name` is the harness's own.
    pub fn new(group: &str, name: &str, metric: &str, scenario: &Scenario) -> RowKey {
        RowKey {
            group: group.to_owned(),
            benchmark: qualified(name, scenario),
            metric: metric.to_owned(),
            scenario: scenario.clone(),
        }
    }

    /// The benchmark as its harness names it: `Parse`.
    pub fn harness_name(&self) -> &str {
        self.benchmark.strip_suffix(&qualified("", &self.scenario)).unwrap_or(&self.benchmark)
    }

    /// These alone identify the row, since `benchmark` spells out the scenario.
    pub fn names(&self) -> [&str; 3] {
        [&self.group, &self.benchmark, &self.metric]
    }
}

impl PartialEq for RowKey {
    fn eq(&self, other: &RowKey) -> bool {
        self.names() == other.names()
    }
}

impl Hash for RowKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.names().hash(state);
    }
}
