//! The `ec2` rig: one instance for each job, which cannot be left billing.
//!
//! An instance has three independent ends. Its lease terminates it. It shuts itself down, which
//! terminates it. And the sweep ends whatever has our tag and is overdue or held by no lease.

mod aws;
mod boot;
mod fleet;
mod inventory;
mod launch;
mod ledger;
mod teardown;

pub(super) use self::fleet::{Fleet, Fleets};
pub use self::inventory::Inventory;
pub use self::ledger::{Instance, Tags};
