//! The suite's file as each commit has it, which may be older than the suite that is measured.

use crate::config::{BaseRun, Benchmark, MAX_FILE_BYTES, Project, Suite};
use crate::git::Source;
use crate::model::{Row, RowKey, Scenario, Side, Sides, Verdict};
use crate::rig::RigError;

pub struct OwnSuites(Sides<Option<Suite>>);

impl OwnSuites {
    pub async fn read(name: &str, sources: &Sides<Source>) -> Result<OwnSuites, RigError> {
        let (path, mut suites) = (Project::suite_file(name), Sides::default());
        for side in Side::BOTH {
            let file =
                sources[side].git.file(&sources[side].sha, &path, MAX_FILE_BYTES + 1).await?;
            let suite = file.and_then(|bytes| Suite::parse(&path, &bytes).ok());
            suites[side] = suite.filter(|suite| suite.extends.is_none());
        }
        Ok(OwnSuites(suites))
    }

    /// For each side, the `build` to try if that of `suite` fails.
    pub fn builds(&self, suite: &Suite) -> Sides<Option<&str>> {
        let base = self.0.base.as_ref().filter(|own| own.build != suite.build);
        let head =
            base.filter(|base| self.0.head.as_ref().is_some_and(|own| own.build == base.build));
        let [base, head] = [base, head].map(|own| Some(own?.build.as_deref().unwrap_or("true")));
        Sides { base, head }
    }

    /// A row for each benchmark of the base's suite that neither the head's nor `suite` has.
    pub fn removed(&self, suite: &Suite) -> Vec<Row> {
        let Sides { base: Some(base), head: Some(head) } = &self.0 else { return Vec::new() };
        let is_kept = |old: &Benchmark| {
            let is_same = |new: &Benchmark| {
                new.name == old.name || (&new.run, &new.steps) == (&old.run, &old.steps)
            };
            suite.benchmarks.iter().chain(&head.benchmarks).any(is_same)
        };
        let row = |Benchmark { name, .. }: &Benchmark| Row {
            verdict: Some(Verdict::Removed),
            ..Row::new(RowKey::new(name, name, "time", &Scenario::new()), "ns")
        };
        base.benchmarks.iter().filter(|old| !is_kept(old)).map(row).collect()
    }

    /// What the side's own suite has in place of `benchmark`. None if it has no suite.
    pub fn instead(&self, side: Side, benchmark: &Benchmark) -> Option<BaseRun> {
        let own = self.0[side].as_ref()?.benchmarks.iter().find(|own| own.name == benchmark.name);
        Some(match own {
            None => BaseRun::Absent,
            Some(own) if own.run == benchmark.run || own.format != benchmark.format => {
                BaseRun::Same
            }
            Some(own) => BaseRun::Own(own.run.clone()),
        })
    }
}
