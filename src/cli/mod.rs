//! The command line: one file for each command.

mod action;
mod agent;
mod backup;
mod calibrate;
mod cancel;
mod changes;
mod check;
mod completions;
mod demo;
mod doctor;
mod explore;
mod export;
pub mod init;
mod jobs;
mod local;
mod logs;
mod parse;
pub mod remote;
mod rig;
mod run;
mod serve;
mod setup;
mod submit;
mod toolchains;

use std::process::ExitCode;

use anstream::eprintln;
use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch the bot handle a pull request, against a built-in stand-in for GitHub
    Demo(demo::Args),
    /// Compare two commits of this repository
    Run(run::Args),
    /// Measure a commit against itself, to learn the smallest change that a machine can detect
    Calibrate(calibrate::Args),
    /// Measure many combinations of a suite's [matrix] settings, and say which settings matter
    Explore(explore::Args),
    /// Find the points where a series of numbers moves to a new level
    Changes(changes::Args),
    /// Internal: build and measure for a job. benchbot starts this itself
    Agent(agent::Args),
    /// Write a first suite for the project in this repository
    Init(init::Args),
    /// Measure a pull request, or post the result, as a step of a GitHub workflow
    Action(action::Args),
    /// Find the mistakes in this repository's .benchbot/
    Check(check::Args),
    /// Show what benchbot reads from a harness's output
    Parse(parse::Args),
    /// Run the GitHub App's server and its dashboard
    Serve(serve::Args),
    /// List the machines that run jobs, or remove their EC2 instances
    Rig(rig::Args),
    /// Copy the server's data to one file. The server may keep running
    Backup(backup::Args),
    /// Restore the server's data from a backup
    Restore(backup::Args),
    /// Ask a server to compare two commits
    Submit(submit::Args),
    /// List a repository's jobs on a server
    Jobs(jobs::Args),
    /// Print or follow a job's log
    Logs(logs::Args),
    /// Stop a job on a server
    Cancel(cancel::Args),
    /// Print every sample that a server has for a repository, as CSV
    Export(export::Args),
    /// Register the GitHub App, and write its key and a config
    Setup(setup::Args),
    /// Check an installation, and say how to fix what is wrong
    Doctor(doctor::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
}

/// Exit codes: 0 done, 1 a run that does not pass under `--fail-on-regression`, 2 any error.
pub fn main() -> ExitCode {
    dispatch(Cli::parse().command).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Submit(args) => submit::run(args),
        Command::Jobs(args) => jobs::run(args),
        Command::Logs(args) => logs::run(args),
        Command::Cancel(args) => cancel::run(args),
        Command::Export(args) => export::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Setup(args) => setup::run(args),
        Command::Doctor(args) => doctor::run(args),
        Command::Completions(args) => completions::run(args),
        Command::Run(args) => run::run(args),
        Command::Explore(args) => explore::run(args),
        Command::Calibrate(args) => calibrate::run(args),
        Command::Changes(args) => changes::run(args),
        Command::Agent(args) => agent::run(args),
        Command::Init(args) => init::run(args),
        Command::Action(args) => action::run(args),
        Command::Check(args) => check::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Rig(args) => rig::run(args),
        Command::Backup(args) => backup::backup(args),
        Command::Restore(args) => backup::restore(args),
        Command::Parse(args) => parse::run(args),
    }
}

/// Only commands that need a runtime start one: the agent must stay small and single-threaded.
pub fn block_on<T>(task: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Runtime::new()?.block_on(task)
}
