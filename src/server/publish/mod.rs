//! Sending the outbox to GitHub.

pub mod outbox;
pub mod writes;
