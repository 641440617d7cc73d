//! The command line: one file for each command.

mod agent;

use std::process::ExitCode;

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
    /// Serve a job on this rig; benchbot starts it itself
    Agent(agent::Args),
}

/// Exit codes: 0 done, 1 a regression under `--fail-on-regression`, 2 any error.
pub fn main() -> ExitCode {
    dispatch(Cli::parse().command).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::from(2)
    })
}

fn dispatch(command: Command) -> Result<ExitCode> {
    match command {
        Command::Agent(args) => agent::run(args),
    }
}

/// Only commands that need a runtime start one: the agent must stay small and single-threaded.
pub fn block_on<T>(task: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Runtime::new()?.block_on(task)
}
