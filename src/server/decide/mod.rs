//! Taking events from the inbox and the API to `bot::decide`, and storing what it decides.

pub mod apply;
mod facts;
pub mod inbox;
mod lookup;
pub mod requests;
