//! Running queued jobs on rigs.

pub mod bisect;
pub mod dispatch;
pub mod other_repos;
pub mod plan;
pub mod runner;
