//! benchbot compares two commits side by side and reports what changed.

pub mod address;
pub mod agent;
pub mod bot;
pub mod cli;
pub mod client;
pub mod clock;
pub mod commit;
pub mod config;
pub mod demo;
pub mod formats;
pub mod git;
pub mod github;
pub mod history;
pub mod install;
pub mod matrix;
pub mod measure;
pub mod metric;
pub mod pages;
pub mod random;
pub mod report;
pub mod rig;
pub mod server;
pub mod standin;
pub mod starter;
pub mod stats;
pub mod store;
mod sync;
