//! Work that the agent does in a new process of its own, which a runner starts like one of the side's
//! commands. It reads the build's files, so it needs the same sandbox, limits and timeout.

use std::process::ExitCode;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::profile;
use super::protocol::profile::ProfileOrder;
use super::protocol::vary::LayoutOrder;
use crate::toolchain::layouts::relink::relink;

#[derive(Serialize, Deserialize)]
pub enum Helper {
    Relink(LayoutOrder),
    Profile { command: String, order: ProfileOrder },
}

impl Helper {
    /// The working folder must be the checkout.
    pub fn run(&self) -> Result<ExitCode> {
        let checkout = std::env::current_dir()?;
        match self {
            Helper::Profile { command, order } => profile::run(&checkout, command, order),
            Helper::Relink(LayoutOrder { links, layout }) => {
                links.iter().try_for_each(|link| relink(&checkout, link, *layout))?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}
