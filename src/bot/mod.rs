//! What the bot decides, with no I/O. [`step::decide`] is the way in.

pub mod codeowners;
pub mod command;
pub mod decide;
pub mod event;
pub mod facts;
pub mod gate;
pub mod ids;
pub mod job;
pub mod messages;
pub mod owner;

pub mod policy;
pub mod pull;
pub mod queue;
pub mod records;
pub mod repo;
