//! Sides whose declared outputs are identical need no rounds, unless the benchmarks use something else.

use std::path::{Path, PathBuf};

use super::compare::Driver;
use super::rounds::Pass;
use super::sample;
use crate::model::{Output, Side, Sides};
use crate::rig::{RigError, Task, Vary};

const MAX_CHANGED_FILES: usize = 1000;

impl Driver<'_> {
    /// Runs each benchmark once on the head, to see that it works and that it opens neither a file
    /// that the commits differ in nor a program that is not among the `outputs`.
    pub(super) async fn are_alike(
        &mut self,
        pass: Pass<'_>,
        outputs: &[Output],
    ) -> Result<bool, RigError> {
        let (suite, Sides { base, head }) = (pass.suite, &self.plan.sources);
        // A launcher compiles what it runs, and a load test's first sample is long.
        let is_plain = suite.benchmarks.iter().all(|it| {
            it.service.is_none()
                && it.list.is_none()
                && !["cargo ", "go "].iter().any(|name| it.run.contains(name))
        });
        if self.plan.needs_rows
            || outputs.is_empty()
            || !is_plain
            || !outputs.iter().all(|it| it.identical)
        {
            return Ok(false);
        }
        let diff = ["diff-tree", "-r", "-z", "--raw", base.sha.as_str(), head.sha.as_str()];
        let Some(changed) = head.git.run(diff).await.ok().and_then(|diff| edited_files(&diff))
        else {
            return Ok(false);
        };
        let declared: Vec<&Path> =
            suite.outputs.iter().map(|it| Path::new(it.trim_start_matches("./"))).collect();
        for rules in pass.benchmarks() {
            let task = sample::task(rules.benchmark, rules.scenario, rules.mode, self.time_left());
            // So that what `before` opens is seen too.
            let run = task.before.iter().chain(&task.steps).chain([&task.run]);
            let run = run
                .filter(|it| !it.is_empty())
                .map(|it| format!("({it}\n)"))
                .collect::<Vec<_>>()
                .join(" && ");
            let task = Task {
                vary: Vary::Watch(changed.clone()),
                run,
                before: None,
                steps: Vec::new(),
                ..task
            };
            let outcome = self.agent.sample(Side::Head, &task).await?;
            let is_declared =
                |paths: &[PathBuf]| paths.iter().any(|path| declared.contains(&path.as_path()));
            if outcome.fault.is_some() || !outcome.programs.iter().all(|it| is_declared(&it.paths))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// None if a change is one that no watch can see: a removal, a link or a submodule.
fn edited_files(raw_diff: &str) -> Option<Vec<PathBuf>> {
    let parts: Vec<&str> = raw_diff.split_terminator('\0').collect();
    let is_file = |modes: &str| modes.split(' ').nth(1).is_some_and(|new| new.starts_with("100"));
    let files = parts.as_chunks().0.iter().map(|[modes, path]| is_file(modes).then(|| path.into()));
    files.collect::<Option<Vec<_>>>().filter(|files| files.len() <= MAX_CHANGED_FILES)
}
