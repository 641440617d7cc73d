//! Deciding on the events in the inbox.

pub mod apply;
pub mod facts;
pub mod inbox;
pub mod lookup;
pub mod requests;
