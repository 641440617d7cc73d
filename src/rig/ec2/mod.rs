//! The `ec2` rig: one instance for each job, which cannot be left billing.
//!
//! Three things can terminate an instance, each without the others: the end of its lease, its own
//! shutdown timer, and the sweep for instances with our tag that are overdue or belong to no lease.

mod aws;
mod boot;
mod fleet;
mod inventory;
mod launch;
mod ledger;
mod teardown;

pub use self::fleet::LaunchStore;
pub(super) use self::fleet::{Fleet, Fleets};
pub use self::inventory::Inventory;
pub use self::ledger::{Instance, Launch, Tags};
