//! `.benchbot/config.toml`: who may run what, and what runs unasked.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::Schedule;
use super::values::{PathGlob, duration};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Repository {
    pub default_suites: Option<Vec<String>>,
    pub policy: Policy,
    /// The suites that each label runs, besides the built-in `bench` and `bench:NAME`.
    pub labels: BTreeMap<String, Vec<String>>,
    pub auto: Vec<Auto>,
    pub schedule: Vec<Schedule>,
}

impl Repository {
    pub const FILE: &str = ".benchbot/config.toml";

    /// None for a label that starts nothing, and no names for one that starts the defaults.
    pub fn suites_of_label(&self, label: &str) -> Option<Vec<String>> {
        let name = label.to_lowercase();
        match (
            self.labels.iter().find(|(known, _)| known.to_lowercase() == name),
            name.strip_prefix("bench:"),
        ) {
            (Some((_, suites)), _) => Some(suites.clone()).filter(|suites| !suites.is_empty()),
            (_, Some(suite)) => Some(vec![suite.trim().to_owned()]),
            _ => (name == "bench").then(Vec::new),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "one [policy] table")]
pub struct Policy {
    #[serde(with = "duration")]
    pub bake_time: Duration,
    #[serde(with = "duration")]
    pub settle_time: Duration,
    pub trust: Trust,
    /// Logins as written, less any `@`. Compare them without regard to case.
    #[serde(deserialize_with = "logins")]
    pub allow: Vec<String>,
    pub follow_pushes: bool,
    pub require_checks: Vec<String>,
    pub gate: bool,
    pub measure_merge_groups: bool,
    pub max_open_jobs: usize,
}

impl Default for Policy {
    fn default() -> Self {
        Policy {
            bake_time: Duration::from_secs(10 * 60),
            settle_time: Duration::from_secs(30),
            trust: Trust::AfterRun,
            allow: Vec::new(),
            follow_pushes: true,
            require_checks: Vec::new(),
            gate: false,
            measure_merge_groups: false,
            max_open_jobs: 3,
        }
    }
}

/// When a new contributor becomes a returning one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trust {
    AfterRun,
    AfterMerge,
    Never,
}

/// A suite that runs on pull requests unasked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [[auto]] table")]
pub struct Auto {
    pub suite: String,
    #[serde(default)]
    pub paths: Vec<PathGlob>,
}

impl Auto {
    /// Without `paths`, a change to anything but documentation starts the suite.
    pub fn is_started_by(&self, changed: &[String]) -> bool {
        let is_ours =
            |path: &str| self.paths.is_empty() || self.paths.iter().any(|glob| glob.matches(path));
        changed.iter().any(|path| is_ours(path) && !crate::paths::is_documentation(path))
    }
}

fn logins<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let login = |written: &String| {
        let login = written.trim().trim_start_matches('@');
        let name = login.strip_suffix("[bot]").unwrap_or(login);
        let legal = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if name.is_empty() || !name.chars().all(legal) {
            return Err(de::Error::custom(format!(
                "`{written}` is not a GitHub login; list each user, as in [\"ann\", \"renovate[bot]\"]"
            )));
        }
        Ok(login.to_owned())
    };
    Vec::deserialize(from)?.iter().map(login).collect()
}
