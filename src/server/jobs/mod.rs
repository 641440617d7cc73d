//! Running queued jobs on rigs.

mod bisect;
pub mod dispatch;
mod other_repos;
mod plan;
mod runner;
