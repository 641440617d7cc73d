//! Keeping each branch's timeline, and following up the steps in it.

mod inserted;
mod record;
mod suspects;

pub use self::inserted::{fetch_for, index_results};
pub use self::record::{prune, record, record_finding, upgrade};
