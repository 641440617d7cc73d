//! The whole record of a comparison. It is stored, so fields are only ever added, with defaults.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Better, Cause, Exploration, Profile, RowKey, Sha, Side, Sides};
pub use crate::stats::{Basis, Shape, Summary};
use crate::stats::{CONFIDENCE, Call};

pub const SCHEMA: &str = "benchbot-run/1";
pub const PROFILE_FILES: Sides<&str> =
    Sides { base: "base.speedscope.json", head: "head.speedscope.json" };
/// Every name that an artifact can have.
pub const ARTIFACTS: [&str; 5] =
    ["base.tar.gz", "head.tar.gz", "loaders.txt", PROFILE_FILES.base, PROFILE_FILES.head];

/// Changes, intervals and thresholds are fractions: 0.05 is 5%. Names, units, errors, notes and
/// logs may come from the measured code, and are untrusted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunFile {
    pub schema: String,
    pub suite: String,
    pub verdict: Verdict,
    pub base: Commit,
    pub head: Commit,
    pub rig: RigFacts,
    pub seed: u64,
    pub mode: Mode,
    pub filter: Option<String>,
    /// It only shows that the suite runs.
    #[serde(default)]
    pub smoke: bool,
    /// A benchmark is still what `benchbot init` guessed.
    #[serde(default)]
    pub is_a_guess: bool,
    /// The versions of the compilers and runtimes that the head was built with.
    #[serde(default)]
    pub toolchains: Vec<String>,
    /// A row changed, but the two commits differ in no code but the benchmarks' own.
    #[serde(default)]
    pub only_benchmarks_changed: bool,
    /// The chance that no row is called falsely, and that a row which changed by its threshold is not `unchanged`.
    pub confidence: f64,
    /// Of the change in each benchmark's main metric, turned so that above zero is worse.
    pub geometric_mean: Option<f64>,
    /// In the suite's order, then the harness's.
    pub rows: Vec<Row>,
    /// Of the rows that changed most.
    #[serde(default)]
    pub profiles: Vec<Profile>,
    /// With a commit, a slash and a path after it, this is the address of a file's page.
    pub source_url: Option<String>,
    pub outputs: Vec<Output>,
    pub failures: Vec<Failure>,
    pub caveats: Vec<Caveat>,
    /// Plain sentences about the checkouts and builds.
    pub notes: Vec<String>,
    /// The names of the files that were kept with the job.
    #[serde(default)]
    pub artifacts: Vec<String>,
    /// Only in a calibration, where both sides are one commit.
    pub calibration: Option<Vec<Sensitivity>>,
    /// Only in an exploration, which has no rows.
    pub exploration: Option<Exploration>,
    /// Of the whole run, with its builds.
    pub seconds: f64,
    #[serde(default)]
    pub measuring_seconds: f64,
    #[serde(default)]
    pub profiling_seconds: f64,
    /// In the currency of the rig's hourly price.
    pub cost: Option<f64>,
    /// The command that repeats the run locally.
    pub repeat: String,
}

impl RunFile {
    /// A run that has measured nothing yet.
    pub fn new(suite: &str, base: Sha, head: Sha) -> RunFile {
        let commit = |sha| Commit { sha, label: None };
        RunFile {
            schema: SCHEMA.to_owned(),
            suite: suite.to_owned(),
            verdict: Verdict::Failed,
            base: commit(base),
            head: commit(head),
            rig: RigFacts::default(),
            seed: 0,
            mode: Mode::Paired,
            filter: None,
            smoke: false,
            is_a_guess: false,
            toolchains: Vec::new(),
            only_benchmarks_changed: false,
            confidence: CONFIDENCE,
            geometric_mean: None,
            rows: Vec::new(),
            profiles: Vec::new(),
            source_url: None,
            outputs: Vec::new(),
            failures: Vec::new(),
            caveats: Vec::new(),
            notes: Vec::new(),
            artifacts: Vec::new(),
            calibration: None,
            exploration: None,
            seconds: 0.0,
            measuring_seconds: 0.0,
            profiling_seconds: 0.0,
            cost: None,
            repeat: String::new(),
        }
    }
}

/// Of a run or of a row. A run is never `Changed`, `Added` or `Removed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Regressed,
    Improved,
    /// A change in a metric whose better direction is unknown.
    Changed,
    Unchanged,
    Inconclusive,
    Added,
    Removed,
    Failed,
}

impl Verdict {
    pub fn is_called(self) -> bool {
        matches!(self, Verdict::Regressed | Verdict::Improved | Verdict::Changed)
    }
}

impl From<Call> for Verdict {
    fn from(call: Call) -> Verdict {
        match call {
            Call::Worse => Verdict::Regressed,
            Call::Better => Verdict::Improved,
            Call::Unchanged => Verdict::Unchanged,
            Call::Inconclusive => Verdict::Inconclusive,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// One side after the other.
    #[default]
    Paired,
    /// Both sides at once on one core, compared by CPU time.
    Duet,
    /// Instructions counted, not time.
    Instructions,
}

impl std::fmt::Display for Mode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub sha: Sha,
    /// What the user called it: a branch, a tag or "working tree".
    pub label: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RigFacts {
    /// None for `benchbot run` on the user's own machine.
    pub name: Option<String>,
    /// Whatever the rig could say of itself: `cpu`, `kernel`, `governor` and so on.
    #[serde(flatten)]
    pub facts: IndexMap<String, serde_json::Value>,
}

/// One benchmark and one metric.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    #[serde(flatten)]
    pub key: RowKey,
    pub unit: String,
    pub better: Better,
    /// Whether it is unknown which way is better. `better` is then only a placeholder.
    #[serde(default)]
    pub direction_unknown: bool,
    /// None on a row that is shown but not judged.
    pub verdict: Option<Verdict>,
    /// `head / base - 1`. None where the base is zero or nothing was compared.
    pub change: Option<f64>,
    /// None also where the rounds are too few for one.
    pub interval: Option<[f64; 2]>,
    /// `head - base`, in `unit`.
    pub difference: Option<f64>,
    pub threshold: f64,
    pub rounds: usize,
    /// The rounds behind the change and the verdict. Fewer than `rounds` where other rows kept the
    /// benchmark going, and the later rounds gave no clear answer of their own.
    pub judged_rounds: usize,
    /// Whether each round ran programs that were linked anew, in a layout of their own.
    #[serde(default)]
    pub relinked: bool,
    /// A change that the two builds show as they were linked, and that other layouts do not.
    pub as_linked: Option<f64>,
    /// What the interval rests on.
    pub basis: Option<Basis>,
    /// On an inconclusive row, the smallest change that this run would probably have detected.
    pub detectable: Option<f64>,
    /// A change in the distribution although the median did not change.
    pub shape: Option<Shape>,
    /// The benchmark's name on the base, where a rule renamed it.
    pub was: Option<String>,
    /// Why the row failed, or was denied the verdict that its numbers suggest.
    pub error: Option<String>,
    pub base: Option<Summary>,
    pub head: Option<Summary>,
    /// Largest first.
    #[serde(default)]
    pub causes: Vec<Cause>,
}

impl Row {
    pub fn is_called(&self) -> bool {
        self.verdict.is_some_and(Verdict::is_called)
    }

    /// For a benchmark that the budget had no room for.
    pub fn unmeasured(key: RowKey, is_judged: bool) -> Row {
        Row {
            verdict: is_judged.then_some(Verdict::Inconclusive),
            error: Some("not measured, because the budget had no time for it".to_owned()),
            ..Row::new(key, "ns")
        }
    }

    pub fn is_unmeasured(&self) -> bool {
        self.verdict == Some(Verdict::Inconclusive) && self.rounds == 0 && self.error.is_some()
    }

    /// The greatest loss that its interval allows.
    pub fn possible_loss(&self) -> Option<f64> {
        let [low, high] = self.interval.filter(|_| self.error.is_none())?;
        Some(match self.better {
            _ if self.direction_unknown => high.max(-low),
            Better::Lower => high,
            Better::Higher => -low,
        })
    }

    /// A row with no samples, where lower is better.
    pub fn new(key: RowKey, unit: &str) -> Row {
        Row { key, unit: unit.to_owned(), ..Row::default() }
    }
}

/// A file that the build makes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub path: String,
    /// In bytes. None where that side's build did not make it.
    pub base_size: Option<u64>,
    pub head_size: Option<u64>,
    pub identical: bool,
}

impl Output {
    /// False if there are none.
    pub fn all_identical(outputs: &[Output]) -> bool {
        !outputs.is_empty() && outputs.iter().all(|output| output.identical)
    }
}

/// Something that could not be built or measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure<Reason = String> {
    /// None where neither side is to blame, as when a filter matches nothing.
    pub side: Option<Side>,
    pub stage: FailureStage,
    /// The `[[benchmark]]` that was running.
    pub group: Option<String>,
    /// Such as "exited with status 101".
    pub reason: Reason,
    /// The end of the log.
    pub log: String,
}

impl<Reason> Failure<Reason> {
    pub fn of_run(reason: Reason) -> Self {
        Failure { side: None, stage: FailureStage::Run, group: None, reason, log: String::new() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FailureStage {
    Build,
    Run,
}

/// How small a change a rig can see in one row, within the suite's budget.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sensitivity {
    #[serde(flatten)]
    pub key: RowKey,
    /// Each mode that could measure the row, sharpest first.
    pub modes: Vec<ModeSensitivity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModeSensitivity {
    pub mode: Mode,
    pub detectable: f64,
}

/// The sentences are stored with the run, so that an old run file needs no old code to explain it.
/// They are our own words: a benchmark's name is only ever in `groups`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Caveat {
    /// Such as `steal` or `too_short`.
    pub kind: String,
    /// The `[[benchmark]]`s concerned. Empty when it is the whole run.
    pub groups: Vec<String>,
    pub cause: String,
    pub next_step: String,
}
