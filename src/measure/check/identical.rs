//! Sides whose declared outputs are identical need no rounds, unless the benchmarks use something else.

use crate::measure::context::Context;
use crate::measure::failure::Interruption;
use crate::measure::pass::Pass;
use crate::measure::reading;
use crate::measure::trace::Tracer;
use crate::model::{Output, Side, Sides};
use crate::rig::{Task, Vary};
use crate::shell::Script;
use crate::{paths, toolchain};

/// Runs each benchmark once on each side, to see that it works and that every file it opens is the same.
pub async fn are_identical(
    context: &mut Context<'_>,
    tracer: &mut Tracer<'_>,
    pass: Pass<'_>,
) -> Result<bool, Interruption> {
    // These would take long to run whole, and a launcher reads files that always differ.
    let is_plain = pass.suite.benchmarks.iter().all(|benchmark| {
        let run = Script::parse(&benchmark.run);
        let has_launcher =
            toolchain::all(|toolchain| toolchain.launcher).any(|name| run.mentions(name));
        benchmark.service.is_none() && benchmark.list.is_none() && !has_launcher
    });

    if !is_plain || !Output::all_identical(&tracer.built.outputs) {
        return Ok(false);
    }
    // A command can depend on a file's being there without opening it.
    let Sides { base, head } = &context.plan.sources;
    let unshared = head.git.unshared_files(&base.sha, &head.sha).await;
    if !unshared.is_ok_and(|files| files.iter().all(|path| paths::is_documentation(path))) {
        return Ok(false);
    }
    for rules in pass.benchmarks() {
        if context.budget.left().is_zero() {
            return Ok(false);
        }
        let task = reading::task(rules.benchmark, rules.scenario, rules.mode, context.time_left());
        // As one command, so that what `before` opens is seen too.
        let commands = task.before.iter().chain(&task.steps).chain([&task.run]);
        let commands: Vec<_> = commands
            .filter(|command| !command.is_empty())
            .map(|command| format!("( {command}\n)"))
            .collect();
        let task = Task {
            vary: Vary::Trace,
            run: commands.join(" && "),
            before: None,
            steps: Vec::new(),
            ..task
        };
        tracer.begin(context).await?;
        let base = context.agent.sample(Side::Base, &task).await?;
        let head = context.agent.sample(Side::Head, &task).await?;
        tracer.end(context, &rules.benchmark.name).await?;
        if base.fault.or(head.fault).is_some()
            || base.digest.is_none()
            || base.digest != head.digest
        {
            return Ok(false);
        }
    }
    Ok(true)
}
