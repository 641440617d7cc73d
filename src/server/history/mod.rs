//! Keeping each branch's timeline, and following up the steps in it.

mod describe;
mod inserted;
mod record;
mod suspects;

pub use self::describe::describe;
pub use self::inserted::{index_result, index_results};
pub use self::record::{prune, record, setups};
pub use self::suspects::record_finding;
