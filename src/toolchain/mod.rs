//! What benchbot knows about each language's tools.

pub mod cargo;
pub mod cc;
