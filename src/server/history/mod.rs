//! Keeping each branch's timeline, and following up the steps in it.

mod record;
mod suspects;

pub use self::record::{prune, record};
