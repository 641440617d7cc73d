//! Measuring, statistics and rendering from your own program, with no server. It compares the last
//! two commits of the repository that it is run in, on a command that you give.
//!
//!     cargo run --no-default-features --example library -- 'sh ./workload.sh'

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use benchbot::internals::config::Suite;
use benchbot::internals::git::worktree::Worktree;
use benchbot::internals::measure::{Plan, compare};
use benchbot::internals::model::Sides;
use benchbot::internals::rig::Agent;
use benchbot::internals::{cli, report, stats};

fn main() -> Result<ExitCode> {
    let command = std::env::args().nth(1).context("give a command to measure")?;
    // Commands are timed by an agent in a process of its own. This program can be that too.
    if command == "agent" {
        return Ok(cli::main());
    }
    cli::block_on(measure(command))?;
    Ok(ExitCode::SUCCESS)
}

async fn measure(command: String) -> Result<()> {
    let suite = toml::toml! { [[benchmark]] name = "workload" run = command };
    let tree = Worktree::around(Path::new(".")).await?;
    let plan = Plan {
        name: "example".to_owned(),
        suite: Suite::parse("example", suite.to_string().as_bytes())?,
        siblings: Vec::new(),
        sources: Sides {
            base: tree.source(tree.commit("HEAD~").await?),
            head: tree.source(tree.commit("HEAD").await?),
        },
        filter: None,
        rounds: Some(30),
        seed: 1,
        calibrate: false,
        axes: Default::default(),
        explore: None,
    };
    let mut agent = Agent::unsandboxed(&std::env::current_exe()?).await?;
    let run = compare(&mut agent, &plan, &mut |_progress| ()).await?;
    agent.close().await;

    println!("{}", report::markdown(&run, 65_536));
    // The statistics take plain numbers from anywhere.
    for side in run.rows.iter().take(1).flat_map(|row| &row.head) {
        println!("Steps in the head's samples: {:?}", stats::changes(&side.samples));
    }
    Ok(())
}
