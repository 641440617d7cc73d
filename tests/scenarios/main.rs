//! Stories told through signed webhooks, real HTTP, Git, the store and the sandbox.

#[path = "../support/browser.rs"]
mod browser;
#[path = "../support/clock.rs"]
mod clock;
#[cfg(feature = "ec2")]
#[path = "../support/cloud.rs"]
mod cloud;
#[path = "../support/exe.rs"]
mod exe;
#[path = "../support/github/mod.rs"]
mod github;
mod program;
mod sample;
#[path = "../support/script.rs"]
mod script;
#[cfg(feature = "ec2")]
#[path = "../support/sshd.rs"]
mod sshd;
mod world;

mod action;
mod api;
mod approval;
mod bisection;
mod clients;
#[cfg(feature = "ec2")]
mod cloud_jobs;
mod commands;
mod commits;
mod dashboard;
#[cfg(feature = "ec2")]
mod debian;
mod fair_use;
mod fake_github;
mod faults;
mod gate;
mod hosts;
mod install;
mod labels;
mod layouts;
mod matrices;
mod owners;
mod profiles;
mod pushes;
mod released;
mod results;
mod reuse;
mod schedules;
mod sign_in;
mod suites;
mod trust;
mod webhooks;
