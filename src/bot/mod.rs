//! What the bot decides, with no I/O.

pub mod codeowners;
pub mod command;
