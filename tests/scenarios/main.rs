//! Stories told through signed webhooks, real HTTP, Git, the store and the sandbox.

#[path = "../support/clock.rs"]
mod clock;
mod sample;
mod world;

mod approval;
mod bisection;
mod commands;
mod commits;
mod fair_use;
mod gate;
mod install;
mod labels;
mod matrices;
mod owners;
mod pushes;
mod results;
mod schedules;
mod standin;
mod suites;
mod trust;
mod webhooks;
