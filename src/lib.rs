//! benchbot compares two commits side by side and reports what changed.

pub mod address;
pub mod agent;
pub mod bot;
pub mod cli;
pub mod clock;
pub mod config;
pub mod demo;
pub mod fake_github;
pub mod files;
pub mod formats;
pub mod git;
pub mod github;
pub mod history;
pub mod matrix;
pub mod measure;
pub mod model;
pub mod random;
pub mod report;
pub mod rig;
pub mod server;
pub mod stats;
pub mod store;
pub mod sync;
pub mod text;
pub mod web;
