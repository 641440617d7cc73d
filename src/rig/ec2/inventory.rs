//! What an installation has in a region, from EC2 alone: it needs no server and no data folder.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::aws::{Aws, Group};
use super::{Instance, ledger};
use crate::config::rig::Ec2Rig;

/// A security group can go only once its instance has shut down, which takes longest on metal.
const SHUTDOWN_TIME: Duration = Duration::from_mins(10);

pub struct Inventory {
    aws: Aws,
    pub instances: Vec<Instance>,
    pub groups: Vec<Group>,
}

impl Instance {
    pub fn cost_so_far(&self, price_per_hour: f64, now: Timestamp) -> f64 {
        ledger::cost(price_per_hour, self.launched, now)
    }
}

impl Inventory {
    pub async fn take(rig: &Ec2Rig, app_id: u64) -> Result<Inventory> {
        let aws = Aws::new(rig, app_id).await;
        let instances = aws.instances().await?;
        let groups = aws.groups().await?;
        Ok(Inventory { aws, instances, groups })
    }

    /// Removes it all, telling `removed` each id. One failure does not spare the other instances.
    pub async fn nuke(self, mut removed: impl FnMut(&str)) -> Result<()> {
        let mut failures = Vec::new();
        for Instance { id, .. } in &self.instances {
            match self.aws.terminate(id).await {
                Ok(true) => removed(id),
                Ok(false) => failures.push(format!(
                    "{id}: EC2 does not list this instance yet; try again in a minute"
                )),
                Err(error) => failures.push(format!("{id}: {error}")),
            }
        }
        ensure!(failures.is_empty(), "still running: {}", failures.join("; "));
        let deadline = Instant::now() + SHUTDOWN_TIME;
        for group @ Group { id, .. } in &self.groups {
            while !self.aws.delete_group(group).await? {
                ensure!(
                    Instant::now() < deadline,
                    "the security group {id} is still in use; try again once its instance has ended"
                );
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
            removed(id);
        }
        Ok(())
    }
}
