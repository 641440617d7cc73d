//! A suite file: how to build, and what to measure.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::checked_list::list;
use super::matrix::{Hypothesis, Matrix, hypotheses, matrix, partial_scenarios};
use super::mistake::require;
use super::place::{environment, folder};
use super::suite_values::{NameGlob, Prebuilt, Threshold, checkout_path, not_blank, some_time};
use super::values::{PathGlob, duration};
use super::workload::{Checkout, LoadStage, Service, Step};
use super::{Extends, Mistake, parse};
use crate::formats::Format;
use crate::model::{Better, Mode, Scenario, Side, Sides};

/// The most that `max_rounds`, `warmup` or a request's `rounds` may be.
pub const MAX_ROUNDS: u32 = 10_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    /// While this is set, the suite is only what its own file says; see [`Extends::resolve`].
    pub extends: Option<Extends>,
    #[serde(default = "default_rig")]
    pub rig: String,
    /// The folder that commands run in. [`Suite::parse`] has put it into them, and into their files' paths.
    #[serde(default, deserialize_with = "folder")]
    pub cwd: Option<String>,
    #[serde(default, deserialize_with = "environment")]
    pub env: BTreeMap<String, String>,
    /// A request that names no suite runs this one if any of these files changed.
    #[serde(default)]
    pub paths: Vec<PathGlob>,
    /// Files that are copied from the head to the base before it is built.
    #[serde(default)]
    pub from_head: Vec<PathGlob>,
    pub build: Option<String>,
    /// For the builds and the measuring together.
    #[serde(default = "default_timeout", deserialize_with = "some_time")]
    #[serde(serialize_with = "duration::serialize")]
    pub timeout: Duration,
    /// Asks for root, which only a throwaway instance can give.
    #[serde(default)]
    pub root: bool,
    /// Files that the build makes, whose sizes are reported.
    #[serde(default, deserialize_with = "outputs")]
    pub outputs: Vec<String>,
    /// Shell patterns for files to keep with the job.
    #[serde(default, deserialize_with = "outputs")]
    pub artifacts: Vec<String>,
    #[serde(default, rename = "checkout", deserialize_with = "checkouts")]
    pub checkouts: Vec<Checkout>,
    #[serde(default, deserialize_with = "prebuilt")]
    pub prebuilt: Sides<Option<Prebuilt>>,
    #[serde(default)]
    pub measure: Measure,
    #[serde(default, rename = "benchmark", deserialize_with = "benchmarks")]
    pub benchmarks: Vec<Benchmark>,
    #[serde(default, rename = "rule", deserialize_with = "rules")]
    pub rules: Vec<Rule>,
    #[serde(default, deserialize_with = "matrix")]
    pub matrix: Matrix,
    /// Each rules out the scenarios that have all of its values.
    #[serde(default, rename = "exclude", deserialize_with = "partial_scenarios")]
    pub exclusions: Vec<Scenario>,
    /// The scenarios that a comparison measures.
    #[serde(default, rename = "pin", deserialize_with = "partial_scenarios")]
    pub pins: Vec<Scenario>,
    #[serde(default, rename = "hypothesis", deserialize_with = "hypotheses")]
    pub hypotheses: Vec<Hypothesis>,
    /// Set while measuring: the build command to fall back on, for a side that predates `build`.
    #[serde(skip)]
    pub older_builds: Sides<Option<String>>,
}

impl Suite {
    /// Debug info is stripped from linked programs, but would change the size of an object file or archive in `outputs`.
    pub fn wants_debug_info(&self) -> bool {
        let is_unlinked =
            |path: &String| [".a", ".o", ".rlib"].iter().any(|end| path.ends_with(end));
        self.measure.profile && !self.outputs.iter().any(is_unlinked)
    }

    pub fn parse(file: &str, bytes: &[u8]) -> Result<Suite, Mistake> {
        let mut suite: Suite = parse(file, bytes)?;
        if let Some(extends) = &mut suite.extends {
            extends.own = (file.to_owned(), parse(file, bytes)?);
            if suite.matrix.is_empty() {
                return Ok(suite);
            }
        }
        if suite.benchmarks.is_empty() && suite.extends.is_none() {
            let message = "the suite measures nothing; add a [[benchmark]] with `name` and `run`";
            return Err(Mistake::in_file(file, message));
        }
        suite.check_matrix(file, bytes)?;
        for benchmark in &mut suite.benchmarks {
            benchmark.guess.take_if(|guess| *guess != benchmark.run);
            let format = benchmark.format.as_ref();
            if let Some(run) = format.and_then(|format| format.passing_environment(&benchmark.run))
            {
                benchmark.run = run;
            }
        }
        suite.move_to_cwd();
        Ok(suite)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Measure {
    /// Rounds that are run first and thrown away.
    #[serde(deserialize_with = "rounds::<_, 0>")]
    pub warmup: u32,
    #[serde(deserialize_with = "rounds::<_, 1>")]
    pub max_rounds: u32,
    /// For measuring all benchmarks together, with their listing, trials and warm-ups.
    #[serde(deserialize_with = "some_time", serialize_with = "duration::serialize")]
    pub budget: Duration,
    pub threshold: Threshold,
    /// With none it is paired, less any wait for a core on a busy machine.
    pub mode: Option<Mode>,
    /// Whether native code is measured over many link layouts.
    pub layouts: bool,
    /// Whether the rows that changed are profiled.
    pub profile: bool,
}

impl Default for Measure {
    fn default() -> Self {
        Measure {
            warmup: 1,
            max_rounds: 400,
            budget: Duration::from_secs(15 * 60),
            threshold: Threshold::DEFAULT,
            mode: None,
            layouts: true,
            profile: true,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Benchmark {
    #[serde(deserialize_with = "not_blank")]
    pub name: String,
    /// Empty in a lifecycle, and in a load test whose stages have their own.
    #[serde(default, deserialize_with = "not_blank", skip_serializing_if = "String::is_empty")]
    pub run: String,
    /// Prints a name on each line. `run` then gets one at a time, as `$BENCHBOT_BENCHMARK`.
    pub list: Option<String>,
    /// What `init` wrote as `run`, if it only guessed. It counts while `run` is still that.
    pub guess: Option<String>,
    pub before: Option<String>,
    pub after: Option<String>,
    /// Without one, the command itself is measured.
    pub format: Option<Format>,
    /// The file to read in place of the command's stdout.
    pub output: Option<String>,
    /// For a format that does not say which way is better.
    pub better: Option<Better>,
    pub service: Option<Service>,
    #[serde(default, rename = "stage")]
    pub stages: Vec<LoadStage>,
    #[serde(default, rename = "step")]
    pub steps: Vec<Step>,
    /// Set while measuring, if the base predates `run` and cannot use it.
    #[serde(skip)]
    pub base_run: BaseRun,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum BaseRun {
    #[default]
    Same,
    Own(String),
    Absent,
}

impl Benchmark {
    /// None where the side does not have the benchmark.
    pub fn run_on(&self, side: Side) -> Option<&str> {
        match (side, &self.base_run) {
            (Side::Head, _) | (_, BaseRun::Same) => Some(&self.run),
            (_, BaseRun::Own(run)) => Some(run),
            (_, BaseRun::Absent) => None,
        }
    }

    fn check(&self) -> Result<(), String> {
        let advice = "`output` needs a `format` to read it with; name the harness, such as `go`";
        require(self.format.is_some() || self.output.is_none(), advice)?;
        let advice = "`better` needs a `format`; for a plain command, put `better` in a [[rule]]";
        require(self.format.is_some() || self.better.is_none(), advice)?;
        let advice = "`list` cannot be used in a benchmark that has a service or steps; remove it";
        require(self.list.is_none() || self.service.is_none() && self.steps.is_empty(), advice)?;
        self.check_workload()?;
        self.output.as_deref().map_or(Ok(()), checkout_path)
    }
}

/// Settings for the rows that it matches. Later rules win.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Matches a benchmark's name, or its group's.
    #[serde(rename = "match")]
    pub benchmark: Option<NameGlob>,
    pub metric: Option<NameGlob>,
    pub threshold: Option<Threshold>,
    pub better: Option<Better>,
    /// An ignored row is shown, but gets no verdict.
    pub ignore: Option<bool>,
    /// The benchmark's name on the base.
    pub was: Option<String>,
}

impl Rule {
    fn check(&self) -> Result<(), String> {
        let advice = "`was` needs `match`, with the benchmark's new name";
        require(self.was.is_none() || self.benchmark.is_some(), advice)?;
        let advice = "the rule does nothing; add `threshold`, `better`, `ignore` or `was`";
        require(
            (self.threshold, self.better, self.ignore, &self.was) != (None, None, None, &None),
            advice,
        )
    }
}

fn default_rig() -> String {
    "default".to_owned()
}

fn default_timeout() -> Duration {
    Duration::from_secs(60 * 60)
}

fn rounds<'de, D: Deserializer<'de>, const LEAST: u32>(from: D) -> Result<u32, D::Error> {
    let rounds = u32::try_from(i64::deserialize(from)?).ok();
    rounds
        .filter(|rounds| (LEAST..=MAX_ROUNDS).contains(rounds))
        .ok_or_else(|| de::Error::custom(format!("write a number from {LEAST} to {MAX_ROUNDS}")))
}

/// `Sides` would let a misspelt side pass unnoticed.
fn prebuilt<'de, D: Deserializer<'de>>(from: D) -> Result<Sides<Option<Prebuilt>>, D::Error> {
    let mut sides = HashMap::<Side, Option<Prebuilt>>::deserialize(from)?;
    Ok(Sides::from_fn(|side| sides.remove(&side).flatten()))
}

fn checkouts<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Checkout>, D::Error> {
    let mut paths = HashSet::new();
    list(from, |checkout: &Checkout| match paths.insert(checkout.path.clone()) {
        true => checkout.check(),
        false => Err("another checkout has this `path`; give each [[checkout]] its own".to_owned()),
    })
}

fn outputs<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    list(from, |path: &String| checkout_path(path))
}

fn rules<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Rule>, D::Error> {
    list(from, Rule::check)
}

fn benchmarks<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Benchmark>, D::Error> {
    let mut names = HashSet::new();
    list(from, |benchmark: &Benchmark| {
        let name = &benchmark.name;
        let advice = format!("another benchmark is named `{name}`; rename one");
        require(names.insert(name.clone()), &advice).and_then(|()| benchmark.check())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const BENCHMARK: &str = "[[benchmark]]\nname = 'a'\nrun = 'true'\n";

    fn mistake(text: &str) -> String {
        let mistake = Suite::parse("s.toml", text.as_bytes()).unwrap_err();
        format!("{}: {}", mistake.line, mistake.message)
    }

    #[test]
    fn a_suite_with_every_key_survives_being_stored() {
        let sha256 = "AB".repeat(32);
        let text = format!(
            "rig = 'lab'\nbuild = 'make'\ntimeout = '2h'\nroot = true\noutputs = ['out/app']\n\
             [prebuilt.base]\nrelease = 'v1'\nasset = 'app.tar.gz'\nsha256 = '{sha256}'\n\
             [prebuilt.head]\nurl = 'https://example.org/app'\nsha256 = '{sha256}'\n\
             [measure]\nwarmup = 0\nmax_rounds = 9\nbudget = '1m'\nthreshold = '0.7 %'\nmode = 'duet'\n\
             {BENCHMARK}before = 'b'\nafter = 'c'\nformat = 'go'\noutput = 'r.txt'\nbetter = 'higher'\n\
             [[rule]]\nmatch = 'P*'\nmetric = 'time'\nthreshold = '5%'\nignore = false\nwas = 'Q'\n"
        );
        let suite = Suite::parse("s.toml", text.as_bytes()).unwrap();
        assert!((suite.measure.threshold.fraction() - 0.007).abs() < 1e-12);
        let stored = serde_json::to_string(&suite).unwrap();
        assert_eq!(serde_json::from_str::<Suite>(&stored).unwrap(), suite);

        let least = Suite::parse("s.toml", BENCHMARK.as_bytes()).unwrap();
        let stored = serde_json::to_string(&least).unwrap();
        assert_eq!(serde_json::from_str::<Suite>(&stored).unwrap(), least);
    }

    #[test]
    fn each_mistake_gets_its_own_line_and_a_way_out() {
        let after_one = |text: &str| mistake(&format!("{BENCHMARK}{text}"));
        let mistakes = [
            mistake("build = 'make'"),
            mistake("[benchmark]\nname = 'a'\nrun = 'true'"),
            mistake("timeout = '0s'"),
            mistake("outputs = ['../app']"),
            after_one(BENCHMARK),
            after_one("[[benchmark]]\nname = 'b'\nrun = ' '"),
            after_one("[[benchmark]]\nname = 'b'\nrun = 'c'\noutput = 'r.json'"),
            after_one("format = 'go'\noutput = '/etc/passwd'"),
            after_one("[measure]\nthreshold = 2"),
            after_one("[measure]\nthreshold = '-2%'"),
            after_one("[measure]\nmax_rounds = 0"),
            after_one("[measure]\nmode = 'duett'"),
            after_one("[[rule]]\nmatch = 'a'"),
            after_one("[[rule]]\nwas = 'a'"),
            after_one("[prebuilt.bsae]"),
            after_one("[prebuilt.base]\nurl = 'https://example.org/a'\nsha256 = 'abc'"),
        ];
        insta::assert_snapshot!(mistakes.join("\n"), @r#"
        1: the suite measures nothing; add a [[benchmark]] with `name` and `run`
        1: invalid type: map, expected a list; write this table's name in double brackets, as in [[benchmark]]
        1: this duration must be longer than zero
        1: `../app` must be a file in the checkout, with no `..` and no leading `/`
        4: another benchmark is named `a`; rename one
        6: this value must not be empty
        4: `output` needs a `format` to read it with; name the harness, such as `go`
        1: `/etc/passwd` must be a file in the checkout, with no `..` and no leading `/`
        5: invalid type: integer `2`, expected a percentage in quotes, such as "2%" or "0.5%"
        5: invalid value: string "-2%", expected a percentage in quotes, such as "2%" or "0.5%"
        5: write a number from 1 to 10000
        5: unknown value `duett`; did you mean `duet`?
        4: the rule does nothing; add `threshold`, `better`, `ignore` or `was`
        4: `was` needs `match`, with the benchmark's new name
        4: unknown value `bsae`; did you mean `base`?
        4: `sha256` must be the 64 hex digits that `sha256sum` prints
        "#);
    }
}
