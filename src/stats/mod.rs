//! Numbers in, verdicts out. Nothing here imports the rest of benchbot; docs/method.md explains it.

mod summary;

pub use summary::Summary;
