//! `benchbot run` and `benchbot calibrate`, through the built binary and real repositories.

mod commits;
mod measuring;
mod repo;
