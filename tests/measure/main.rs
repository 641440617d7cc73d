//! `benchbot run` and `benchbot calibrate`, through the built binary and real repositories.

mod batches;
mod commits;
mod gate;
mod layouts;
mod matrices;
mod measuring;
mod older;
mod profiles;
mod repo;
