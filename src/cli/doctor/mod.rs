//! `benchbot doctor`: checks an installation, and gives the fix for each failure.

mod app;
mod checks;

use std::path::PathBuf;
use std::process::ExitCode;

use anstream::println;
use anyhow::{Result, ensure};
use console::style;
use serde_json::json;

use self::checks::{Diagnosis, Problem, examine};
use crate::config::Operator;
use crate::text::plain;

#[derive(clap::Args)]
pub struct Args {
    /// The operator's file
    #[arg(long, value_name = "FILE", default_value = crate::cli::setup::files::CONFIG)]
    config: PathBuf,
    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let config = Operator::load(&args.config)?;
    let mut findings = Vec::new();
    let mut report = |topic: &str, finding: Diagnosis| {
        if !args.json {
            print(topic, &finding);
        }
        findings.push(match finding {
            Ok(detail) => json!({"check": topic, "ok": true, "detail": detail}),
            Err(Problem { what, fix }) => {
                json!({"check": topic, "ok": false, "detail": what, "fix": fix})
            }
        });
    };
    super::block_on(async {
        examine(&config, &mut report).await;
        Ok(())
    })?;
    if args.json {
        println!("{:#}", json!({"checks": findings}));
    }
    let failed = findings.iter().filter(|finding| finding["ok"] == false).count();
    ensure!(failed == 0, "{failed} of {} checks failed; each has its fix above", findings.len());
    Ok(ExitCode::SUCCESS)
}

fn print(topic: &str, finding: &Diagnosis) {
    match finding {
        Ok(detail) => println!("{}    {topic}: {}", style("ok").green(), plain(detail)),
        Err(problem) => {
            println!("{}  {topic}: {}", style("FAIL").red().bold(), plain(&problem.what));
            println!("      fix: {}", plain(&problem.fix));
        }
    }
}
