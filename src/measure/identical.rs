//! Sides whose declared outputs are identical need no rounds, unless the benchmarks use something else.

use super::check::Interruption;
use super::compare::Driver;
use super::rounds::Pass;
use super::sample;
use crate::model::{Output, Side, Sides};
use crate::paths;
use crate::rig::{Task, Vary};

impl Driver<'_> {
    /// Runs each benchmark once on each side, to see that it works and that every file it opens is the same.
    pub(super) async fn are_alike(
        &mut self,
        pass: Pass<'_>,
        outputs: &[Output],
    ) -> Result<bool, Interruption> {
        // These would take long to run whole, and a launcher reads files that always differ.
        let is_plain = pass.suite.benchmarks.iter().all(|it| {
            let has_launcher =
                it.run.split_whitespace().any(|word| ["cargo", "go"].contains(&word));
            it.service.is_none() && it.list.is_none() && !has_launcher
        });

        if self.plan.needs_rows || !is_plain || !Output::all_identical(outputs) {
            return Ok(false);
        }
        // A command can depend on a file's being there without opening it.
        let Sides { base, head } = &self.plan.sources;
        let unshared = head.git.unshared_files(&base.sha, &head.sha).await;
        if !unshared.is_ok_and(|files| files.iter().all(|path| paths::is_documentation(path))) {
            return Ok(false);
        }
        for rules in pass.benchmarks() {
            let task = sample::task(rules.benchmark, rules.scenario, rules.mode, self.time_left());
            // As one command, so that what `before` opens is seen too.
            let commands = task.before.iter().chain(&task.steps).chain([&task.run]);
            let commands: Vec<_> =
                commands.filter(|it| !it.is_empty()).map(|it| format!("( {it}\n)")).collect();
            let task = Task {
                vary: Vary::Trace,
                run: commands.join(" && "),
                before: None,
                steps: Vec::new(),
                ..task
            };
            self.begin_trace().await?;
            let base = self.agent.sample(Side::Base, &task).await?;
            let head = self.agent.sample(Side::Head, &task).await?;
            self.end_trace(&rules.benchmark.name).await?;
            if base.fault.or(head.fault).is_some()
                || base.digest.is_none()
                || base.digest != head.digest
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
