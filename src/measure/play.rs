//! Running one round on the rig.

use tokio::time::Instant;

use super::batch::Outcomes;
use super::context::Context;
use super::sample_limit::SampleLimit;
use crate::model::{Build, Side, Sides};
use crate::rig::{Agent, Fault, Load, Outcome, RigError, Task};

/// What the rig is to do next.
#[derive(Clone)]
pub struct Round {
    /// A side that lacks the benchmarks has none.
    pub tasks: Sides<Option<Task>>,
    pub load: Option<Load>,
    pub first: Side,
    /// Both at once, on one core.
    pub together: bool,
    pub limit: SampleLimit,
}

pub async fn play(context: &mut Context<'_>, round: Round) -> Result<Outcomes, RigError> {
    let Round { mut tasks, load, first, together, mut limit } = round;
    if let (true, Some(base), Some(head)) = (together, &tasks.base, &tasks.head) {
        let mut tasks = Sides { base: base.clone(), head: head.clone() };
        let faults = Sides::from_fn(|side| shorten(&mut tasks[side], limit));
        let both = context.agent.duet(Sides::from_fn(Build::from), &tasks, first).await?;
        let (base, head) = (renamed(both.base, faults.base), renamed(both.head, faults.head));
        return Ok(Sides { base: Some(base), head: Some(head) });
    }
    let start = Instant::now();
    if let (None, Some(base), Some(head)) = (&load, &tasks.base, &tasks.head) {
        context.agent.relink(Sides { base, head }).await?;
    }
    let mut outcomes = Outcomes::default();
    for side in [first, first.other()] {
        let Some(mut task) = tasks[side].take() else {
            outcomes[side] = Some(Outcome::default());
            continue;
        };
        task.timeout = task.timeout.saturating_sub(start.elapsed());
        let (began, has_layout) = (Instant::now(), task.vary.layout_order().is_some());
        let outcome = play_side_within(context.agent, side, task, load.as_ref(), limit).await?;
        let outcome = outcomes[side].insert(outcome);
        limit = limit.after(began.elapsed());
        // A failure in a layout may be blamed on relinking, and then no report shows it.
        if outcome.fault.is_some() && has_layout {
            context.log(&outcome.log);
        }
        if outcome.fault.as_ref().is_some_and(leaves_no_time) {
            break;
        }
    }
    Ok(outcomes)
}

pub async fn play_side(
    agent: &mut Agent,
    side: Side,
    task: &Task,
    load: Option<&Load>,
) -> Result<Outcome, RigError> {
    match load {
        Some(load) => agent.load_test(side.into(), task, load).await,
        None => agent.sample(side, task).await,
    }
}

pub async fn play_side_within(
    agent: &mut Agent,
    side: Side,
    mut task: Task,
    load: Option<&Load>,
    limit: SampleLimit,
) -> Result<Outcome, RigError> {
    let fault = shorten(&mut task, limit);
    Ok(renamed(play_side(agent, side, &task, load).await?, fault))
}

/// Gives what a timeout now means, if the limit comes before the task's own.
fn shorten(task: &mut Task, limit: SampleLimit) -> Option<Fault> {
    let (time, fault) = Some(limit.get()).filter(|(time, _)| *time < task.timeout)?;
    task.timeout = time;
    Some(fault)
}

fn renamed(mut outcome: Outcome, timeout: Option<Fault>) -> Outcome {
    if outcome.fault.as_ref().is_some_and(leaves_no_time) {
        outcome.fault = timeout.or(outcome.fault);
    }
    outcome
}

/// Whether the other side is not to run after this.
pub fn leaves_no_time(fault: &Fault) -> bool {
    match fault {
        Fault::Before(fault) | Fault::After(fault) | Fault::Step(_, fault) => leaves_no_time(fault),
        fault => matches!(fault, Fault::Timeout | Fault::OverBudget),
    }
}
