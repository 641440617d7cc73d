//! A repository with some text for gzip to compress.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use benchbot::internals::model::{Row, RunFile, Summary};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

/// By its full path, since hyperfine times the search of `PATH` and benchbot does not.
pub const GZIP: &str = "/bin/gzip -c text";

pub struct Workload(TempDir);

impl Workload {
    pub fn new(bytes: usize) -> Result<Workload> {
        let workload = Workload(TempDir::new()?);
        fs::create_dir_all(workload.folder().join(".benchbot/suites"))?;
        fs::write(workload.folder().join("text"), text(bytes))?;
        workload.shell("git init -q && git add text")?;
        workload.shell("git -c user.name=bench -c user.email=bench@example.org commit -qm text")?;
        Ok(workload)
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn shell(&self, line: &str) -> Result<Output> {
        self.finish(Command::new("sh").args(["-c", line]))
    }

    /// The commit against itself. `measure` is the body of the suite's `[measure]`.
    pub fn benchbot(&self, run: &str, measure: &str, rounds: Option<usize>) -> Result<RunFile> {
        let suite = format!("[[benchmark]]\nname = 'it'\nrun = '{run}'\n[measure]\n{measure}");
        fs::write(self.folder().join(".benchbot/suites/default.toml"), suite)?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_benchbot"));
        command.args(["run", "--json", "--base=HEAD", "--head=HEAD"]);
        command.args(rounds.map(|rounds| format!("--rounds={rounds}")));
        Ok(serde_json::from_slice(&self.finish(&mut command)?.stdout)?)
    }

    fn finish(&self, command: &mut Command) -> Result<Output> {
        // Cargo's library path would slow the start of every program.
        let command = command.env_remove("LD_LIBRARY_PATH");
        let done = command.current_dir(self.folder()).output()?;
        let said = String::from_utf8_lossy(&done.stderr);
        ensure!(done.status.success(), "{command:?} failed: {said}");
        Ok(done)
    }
}

/// Words of a few letters, which compress about as well as prose.
pub fn text(bytes: usize) -> Vec<u8> {
    let mut rng = StdRng::seed_from_u64(1);
    let items = b"   eeettaaoinshrdlu";
    let item = |_| items[rng.random_range(0..items.len())];
    (0..bytes).map(item).collect()
}

pub fn row<'a>(run: &'a RunFile, metric: &str) -> Result<&'a Row> {
    let row = run.rows.iter().find(|row| row.key.metric == metric);
    row.with_context(|| format!("no {metric} in the run"))
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Result<f64> {
    let summary = Summary::of(values.into_iter().collect());
    Ok(summary.context("no values")?.median)
}
