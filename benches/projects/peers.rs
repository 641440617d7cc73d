//! The tool that a project would use without benchbot, with that tool's own settings.
//!
//! `benchstat` and Google Benchmark's `compare.py` must be on the `PATH`.

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use benchbot::internals::config::{Benchmark, Suite};
use benchbot::internals::formats::Format;
use benchbot::internals::model::{Row, RowKey, RunFile, Scenario, Side, Sides, Verdict};
use regex::Regex;
use serde_json::Value;

use crate::output;

/// The p-value under which `compare.py` marks a change.
const SIGNIFICANT: f64 = 0.05;

type Verdicts = Vec<(String, Verdict)>;

/// The peer's verdicts on the times of the project's default suite. Building is not timed.
pub fn compare(project: &Path, branch: &str) -> Result<RunFile> {
    let file = project.join(".benchbot/suites/default.toml");
    let suite = Suite::parse("default.toml", &std::fs::read(file)?)?;
    let folder = tempfile::tempdir()?;
    let peer = Peer(folder.path());
    for (side, name) in [(Side::Base, "base"), (Side::Head, branch)] {
        let mut clone = Command::new("git");
        output(
            clone.args(["clone", "-q", "-b", name]).arg(project).arg(peer.0.join(side.to_string())),
        )?;
        peer.run(side, suite.build.as_deref().unwrap_or_default())?;
    }
    let shas = Sides::from_fn(|side| peer.run(side, "git rev-parse HEAD"));
    let mut run = RunFile::new("default", shas.base?.trim().parse()?, shas.head?.trim().parse()?);
    let began = Instant::now();
    for Benchmark { name: group, run: command, format, .. } in &suite.benchmarks {
        let verdicts = match format {
            Some(Format::Criterion) => peer.criterion(command)?,
            Some(Format::Go) => peer.benchstat(command)?,
            Some(Format::PytestBenchmark) => peer.pytest(command)?,
            Some(Format::GoogleBenchmark) => peer.compare_py(command)?,
            _ => bail!("there is no peer for `{group}`"),
        };
        run.rows.extend(verdicts.into_iter().map(|(name, verdict)| Row {
            verdict: Some(verdict),
            ..Row::new(RowKey::new(group, &name, "time", &Scenario::new()), "ns")
        }));
    }
    run.measuring_seconds = began.elapsed().as_secs_f64();
    run.seconds = run.measuring_seconds;
    Ok(run)
}

/// The folder that holds both checkouts.
struct Peer<'a>(&'a Path);

impl Peer<'_> {
    fn run(&self, side: Side, script: &str) -> Result<String> {
        output(Command::new("sh").current_dir(self.0.join(side.to_string())).args(["-c", script]))
    }

    fn criterion(&self, command: &str) -> Result<Verdicts> {
        let cargo = without(command, &["CRITERION_HOME"]);
        let cargo = cargo.split(" -- ").next().unwrap_or_default();
        let with =
            |option| format!("CRITERION_HOME=$PWD/../criterion {cargo} -- --noplot {option}");
        self.run(Side::Base, &with("--save-baseline=base"))?;
        let report = self.run(Side::Head, &with("--baseline=base"))?;
        let result = Regex::new(
            r"(?m)^(\S.*?)\s+time: (?s:.*?)(has regressed|has improved|No change|within noise)",
        )?;
        let verdict = |words| match words {
            "has regressed" => Verdict::Regressed,
            "has improved" => Verdict::Improved,
            _ => Verdict::Unchanged,
        };
        let found = result.captures_iter(&report).map(|found| found.extract().1);
        Ok(found.map(|[name, words]| (name.to_owned(), verdict(words))).collect())
    }

    fn benchstat(&self, command: &str) -> Result<Verdicts> {
        let go = command.replace("-benchtime 100ms", "-count 10 -timeout 0");
        for side in Side::BOTH {
            self.run(side, &format!("{go} > ../{side}.txt"))?;
        }
        let table =
            "benchstat -filter .unit:ns/op -row .fullname -format csv ../base.txt ../head.txt";
        let table = self.run(Side::Head, table)?;
        let row = Regex::new(r"(?m)^(.+?)(?:-[0-9]+)?(?:,[^,\n]*){4},([~+-]).*,p=")?;
        let verdict = |sign| match sign {
            "+" => Verdict::Regressed,
            "-" => Verdict::Improved,
            _ => Verdict::Unchanged,
        };
        let found = row.captures_iter(&table).map(|found| found.extract().1);
        Ok(found.map(|[name, sign]| (format!(".{name}"), verdict(sign))).collect())
    }

    /// It has no test of its own, so it gets benchbot's threshold. It calls only regressions.
    fn pytest(&self, command: &str) -> Result<Verdicts> {
        let pytest = without(command, &["--benchmark-max-time", "--benchmark-min-rounds"]);
        let pytest = format!("{pytest} --benchmark-storage=../saved");
        self.run(Side::Base, &format!("{pytest} --benchmark-save=base"))?;
        let compare = "--benchmark-compare --benchmark-compare-fail=median:2% 2>&1 || true";
        let report = self.run(Side::Head, &format!("{pytest} {compare}"))?;
        let all: Value = serde_json::from_str(&self.run(Side::Base, "cat benchbot.json")?)?;
        let verdict = |benchmark: &Value| {
            let name = benchmark["name"].as_str()?;
            let has_failed = report.contains(&format!("\t{name} ("));
            Some((
                name.to_owned(),
                if has_failed { Verdict::Regressed } else { Verdict::Unchanged },
            ))
        };
        Ok(all["benchmarks"].as_array().into_iter().flatten().filter_map(verdict).collect())
    }

    /// With nine repetitions, the fewest that its test asks for.
    fn compare_py(&self, command: &str) -> Result<Verdicts> {
        let program = without(command, &["--benchmark_min_time"]);
        for side in Side::BOTH {
            self.run(side, &format!("{program} --benchmark_repetitions=9"))?;
        }
        let compare =
            "compare.py -d ../changes.json benchmarks ../base/benchbot.json benchbot.json";
        let changes = self.run(Side::Head, &format!("{compare} >&2 && cat ../changes.json"))?;
        let changes: Value = serde_json::from_str(&changes)?;
        let verdict = |change: &Value| {
            let measurements = change["measurements"].as_array()?.iter();
            let rise: f64 = measurements.filter_map(|pair| pair["time"].as_f64()).sum();
            let verdict = match change["utest"]["time_pvalue"].as_f64()? < SIGNIFICANT {
                true if rise > 0.0 => Verdict::Regressed,
                true => Verdict::Improved,
                false => Verdict::Unchanged,
            };
            Some((change["name"].as_str()?.to_owned(), verdict))
        };
        Ok(changes
            .as_array()
            .context("compare.py wrote no list")?
            .iter()
            .filter_map(verdict)
            .collect())
    }
}

/// The suite's command, less the settings that `benchbot init` chose.
fn without(command: &str, settings: &[&str]) -> String {
    let is_kept = |word: &&str| !settings.iter().any(|setting| word.starts_with(setting));
    Vec::from_iter(command.split(' ').filter(is_kept)).join(" ")
}
