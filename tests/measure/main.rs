//! `benchbot run` and `benchbot calibrate`, through the built binary and real repositories.

mod commits;
mod matrices;
mod measuring;
mod repo;
