//! Getting events into the inbox.

pub mod accept;
pub mod discover;
pub mod redeliver;
