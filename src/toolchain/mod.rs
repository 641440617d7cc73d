//! What benchbot knows about each language's tools.

pub mod cargo;
pub mod cc;
pub mod go;
pub mod python;
pub mod shared;
