//! What the bot decides, with no I/O. [`step::decide`] is the way in.

pub mod codeowners;
pub mod command;
pub mod docket;
pub mod event;
pub mod facts;
pub mod ids;
pub mod job;
mod paths;
pub mod policy;
pub mod pull;
pub mod queue;
pub mod records;
pub mod step;
pub mod trunk;
pub mod words;
