//! Where a command-line run is measured: right here, or on one of an operator's rigs.

use anyhow::{Result, ensure};

use super::Options;
use crate::config::Suite;
use crate::rig::Agent;

pub enum Bench {
    Here(Agent),
}

impl Bench {
    pub async fn open(options: &Options, suite: &Suite) -> Result<Bench> {
        let exe = std::env::current_exe()?;
        ensure!(
            options.config.is_none() && options.rig.is_none(),
            "rig `{}`: rigs need the operator's file, which cannot be read yet",
            suite.rig
        );
        Ok(Bench::Here(Agent::unsandboxed(&exe).await?))
    }

    pub fn agent(&mut self) -> &mut Agent {
        match self {
            Bench::Here(agent) => agent,
        }
    }

    /// Gives the cost, where there is one.
    pub async fn release(self) -> Option<f64> {
        match self {
            Bench::Here(mut agent) => agent.close().await,
        }
        None
    }
}
