//! `benchbot agent`: the part that runs on a rig, and starts, times and ends processes there.
//!
//! The agent proper (`host`) talks to the server and keeps the work folder. For each side it
//! starts a `runner`, which is pid 1 of that side's sandbox and the parent of its commands.

pub mod download;
pub mod frame;
pub mod helper;
pub mod host;
mod link;
mod machine;
pub mod profile;
pub mod protocol;
pub mod runner;
mod sandbox;
mod sys;
mod workspace;
