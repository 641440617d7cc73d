//! Sending the outbox to GitHub: comments, checks, labels and issues.

mod finding;
pub mod outbox;
mod writes;
