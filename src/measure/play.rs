//! Running one round on the rig.

use tokio::time::Instant;

use super::batch::Outcomes;
use super::context::Context;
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
}

pub async fn play(context: &mut Context<'_>, round: Round) -> Result<Outcomes, RigError> {
    let Round { mut tasks, load, first, together } = round;
    if let (true, Some(base), Some(head)) = (together, &tasks.base, &tasks.head) {
        let tasks = Sides { base: base.clone(), head: head.clone() };
        let Sides { base, head } =
            context.agent.duet(Sides::from_fn(Build::from), &tasks, first).await?;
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
        let outcome =
            outcomes[side].insert(play_side(context.agent, side, &task, load.as_ref()).await?);
        // A failure in a layout may be blamed on relinking, and then no report shows it.
        if outcome.fault.is_some() && task.vary.layout_order().is_some() {
            context.log(&outcome.log);
        }
        if outcome.fault.as_ref().is_some_and(is_timeout) {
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

fn is_timeout(fault: &Fault) -> bool {
    match fault {
        Fault::Before(fault) | Fault::After(fault) | Fault::Step(_, fault) => is_timeout(fault),
        fault => *fault == Fault::Timeout,
    }
}
