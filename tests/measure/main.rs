//! `benchbot run` and `benchbot calibrate`, through the built binary and real repositories.

mod batches;
mod budget;
mod busy;
mod cache;
mod checks;
mod commits;
#[path = "../support/exe.rs"]
mod exe;
mod gate;
mod hooks;
mod init;
mod layouts;
mod matrices;
mod measuring;
mod older;
mod plugins;
mod profiles;
mod repo;
mod shapes;
mod sides;
