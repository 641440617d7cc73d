//! What to compare, and what to tell the caller on the way.

use crate::config::Suite;
use crate::git::Source;
use crate::model::{Mode, RunFile, Scenario, Side, Sides};

#[derive(Clone, Debug)]
pub struct Plan {
    /// The suite's name.
    pub name: String,
    pub suite: Suite,
    pub sources: Sides<Source>,
    /// The suite's `[[checkout]]`s, each with its `path`.
    pub siblings: Vec<(String, Source)>,
    /// A glob for the benchmarks to measure.
    pub filter: Option<String>,
    /// Exactly this many rounds, whatever `max_rounds` and `budget` say. `timeout` still holds.
    pub rounds: Option<u32>,
    pub seed: u64,
    /// Measure the head against itself, to learn how small a change each mode can see.
    pub calibrate: bool,
    /// Values picked from the suite's matrix.
    pub axes: Scenario,
    /// Instead of comparing, take this many samples of the head's matrix. The base counts only
    /// where the suite compares with the last release, and must then be that release.
    pub explore: Option<u32>,
}

impl Plan {
    /// The suite's scenarios for one rig: that in `suite.rig`, or else the first that has any.
    pub(super) fn scenarios(&self) -> Result<Vec<Scenario>, String> {
        let mut scenarios = self.suite.scenarios(&self.axes)?;
        let rigs = self.suite.rigs(&self.axes)?;
        let rig = rigs.iter().find(|rig| **rig == self.suite.rig).or(rigs.first());
        scenarios.retain(|it| it.get("rig").is_none_or(|own| Some(own) == rig));
        Ok(scenarios)
    }

    /// An exploration stays on one rig too.
    pub(super) fn explored_axes(&self) -> Scenario {
        let rigs = self.suite.matrix.get("rig");
        let rig =
            rigs.and_then(|rigs| rigs.iter().find(|it| **it == self.suite.rig).or(rigs.first()));
        let rig = rig.map(|rig| ("rig".to_owned(), rig.clone()));
        rig.into_iter().chain(self.axes.clone()).collect()
    }

    pub(super) fn has_release(&self) -> bool {
        self.suite.compares_with_release() && self.sources.base.sha != self.sources.head.sha
    }

    fn has_base(&self) -> bool {
        !self.calibrate && (self.explore.is_none() || self.has_release())
    }

    pub(super) fn measured_sources(&self) -> Sides<Source> {
        Sides::from_fn(|side| self.sources[if self.has_base() { side } else { Side::Head }].clone())
    }

    pub(super) fn blank_run_file(&self) -> RunFile {
        let Sides { base, head } = self.measured_sources();
        RunFile {
            seed: self.seed,
            mode: match self.calibrate {
                true => Mode::Paired,
                false => self.suite.measure.mode,
            },
            filter: self.filter.clone(),
            repeat: self.repeat(Some(head.sha.as_str())),
            ..RunFile::new(&self.name, base.sha, head.sha)
        }
    }

    /// The command that repeats the run locally. Without a `head` it measures the working tree.
    pub fn repeat(&self, head: Option<&str>) -> String {
        let compares = !self.calibrate && self.explore.is_none();
        let base = compares.then(|| self.sources.base.sha.to_string());
        let options = [
            ("base", base),
            ("head", head.map(str::to_owned)),
            ("filter", self.filter.clone()),
            ("rounds", self.rounds.map(|rounds| rounds.to_string())),
            ("samples", self.explore.map(|samples| samples.to_string())),
            ("seed", Some(self.seed.to_string())),
        ];
        let quote = |word: &str| shlex::try_quote(word).unwrap_or_default().into_owned();
        let axes = self.axes.iter().map(|(axis, value)| ("axis", Some(format!("{axis}={value}"))));
        let options = options.into_iter().chain(axes).filter_map(|(name, value)| {
            let value = value?;
            // After a space, a value that starts with a dash would be read as an option.
            let joint = if value.starts_with('-') { '=' } else { ' ' };
            Some(format!(" --{name}{joint}{}", quote(&value)))
        });
        let command = match (self.explore, self.calibrate) {
            (Some(_), _) => "explore",
            (None, true) => "calibrate",
            (None, false) => "run",
        };
        let options: String = options.collect();
        format!("benchbot {command} {}{options}", quote(&self.name))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Building(Side),
    Measuring {
        /// The name of the `[[benchmark]]`.
        group: String,
        /// The round that starts now, from 1. Warm-up is round 0.
        round: usize,
        /// Rows with a clear answer, out of all the `rows` that get one.
        settled: usize,
        rows: usize,
    },
    /// Text for the job's log. It may be the measured code's own.
    Log(String),
    /// A file to keep with the job. Its name is one of [`super::ARTIFACTS`], and its bytes are untrusted.
    Artifact {
        name: &'static str,
        bytes: Vec<u8>,
    },
}
