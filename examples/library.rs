//! The engine in your own program, with no server. It compares the last two commits of the
//! repository that it is run in, on a command that you give.
//!
//!     cargo run --no-default-features --example library -- 'sh ./workload.sh'

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use benchbot::{Agent, Plan, Request, Sides, Suite, Worktree};

fn main() -> Result<ExitCode> {
    let command = std::env::args().nth(1).context("give a command to measure")?;
    // Commands are timed by an agent in a process of its own. This program can be that too.
    if command == "agent" {
        return Ok(benchbot::main());
    }
    tokio::runtime::Runtime::new()?.block_on(measure(command))?;
    Ok(ExitCode::SUCCESS)
}

async fn measure(command: String) -> Result<()> {
    let suite = toml::toml! { [[benchmark]] name = "workload" run = command };
    let suite = Suite::parse("example.toml", suite.to_string().as_bytes())?;
    let tree = Worktree::around(Path::new(".")).await?;
    let sources = Sides {
        base: tree.source(tree.commit("HEAD~").await?),
        head: tree.source(tree.commit("HEAD").await?),
    };
    let request = Request { rounds: Some(30), ..Request::of("example") };
    let plan = Plan::new(request, suite, sources)?;

    let mut agent = Agent::unsandboxed(&std::env::current_exe()?).await?;
    let run = benchbot::compare(&mut agent, &plan, &mut |_progress| ()).await?;
    agent.close().await;
    println!("{}", benchbot::terminal(&run));
    Ok(())
}
