//! Which compilers and runtimes a suite's commands really get.

use std::time::Duration;

use crate::config::Suite;
use crate::measure::context::Context;
use crate::model::{Side, Sides};
use crate::rig::{Capture, RigError, Task};
use crate::shell::Script;
use crate::text::{decode, shorten};
use crate::toolchain;

const PATIENCE: Duration = Duration::from_secs(20);

/// For each toolchain that the suite's commands name, a command that prints one line about it.
fn version_commands(suite: &Suite) -> Vec<String> {
    let commands =
        suite.build.iter().chain(suite.benchmarks.iter().map(|benchmark| &benchmark.run));
    let scripts: Vec<_> = commands.map(|command| Script::parse(command)).collect();
    let is_used = |program: &&str| scripts.iter().any(|script| script.mentions(program));
    let known = toolchain::all(|toolchain| toolchain.versions);
    let used = known.filter(|(programs, _)| programs.iter().any(is_used));
    used.map(|(_, command)| format!("{command} 2>/dev/null | head -n 1\n")).collect()
}

pub async fn versions(context: &mut Context<'_>) -> Result<Sides<Vec<String>>, RigError> {
    let suite = &context.plan.suite;
    let (commands, mut found) = (version_commands(suite), Sides::<Vec<String>>::default());
    let task =
        Task { capture: Capture::Stdout, ..Task::new(suite.in_cwd(&commands.concat()), PATIENCE) };
    for side in Side::BOTH.into_iter().filter(|_| !commands.is_empty()) {
        let output = context.agent.sample(side, &task).await?.output;
        found[side]
            .extend(decode(&output).lines().take(commands.len()).map(|line| shorten(line, 100)));
    }
    Ok(found)
}
