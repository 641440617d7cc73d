//! Keeping each branch's history.

pub mod record;
