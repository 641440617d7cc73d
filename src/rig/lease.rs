//! A job's hold on a rig.

use std::time::Duration;

use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use super::Agent;
use crate::config::MachineCount;

/// The job that wants a rig.
#[derive(Clone, Debug, Default)]
pub struct Claim {
    /// Zero for a run from the command line, which no server knows of.
    pub job: u64,
    pub repo: u64,
    pub pr: Option<u64>,
    pub root: bool,
    pub timeout: Duration,
    /// Work that merely uses a free rig.
    pub idle: bool,
    pub machine_count: MachineCount,
}

/// Dropping it releases the rig in the background.
pub struct Lease {
    agent: Option<Agent>,
    give_back: Option<oneshot::Sender<Agent>>,
    cost: oneshot::Receiver<Option<f64>>,
}

impl Lease {
    /// `teardown` gets the agent back, and runs to its end however the lease does.
    pub(super) fn new<F: Future<Output = Option<f64>> + Send + 'static>(
        agent: Agent,
        tasks: &TaskTracker,
        teardown: impl FnOnce(Agent) -> F + Send + 'static,
    ) -> Lease {
        let (give_back, returned) = oneshot::channel();
        let (report, cost) = oneshot::channel();
        tasks.spawn(async move {
            if let Ok(agent) = returned.await {
                report.send(teardown(agent).await).ok();
            }
        });
        Lease { agent: Some(agent), give_back: Some(give_back), cost }
    }

    pub fn agent(&mut self) -> &mut Agent {
        self.agent.as_mut().expect("the agent is given back only when the lease ends")
    }

    /// Ends whatever still runs. Gives the job's cost, where the rig has a price.
    pub async fn release(mut self) -> Option<f64> {
        self.give_back();
        (&mut self.cost).await.ok().flatten()
    }

    fn give_back(&mut self) {
        if let Some((to, agent)) = self.give_back.take().zip(self.agent.take()) {
            to.send(agent).ok();
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.give_back();
    }
}
