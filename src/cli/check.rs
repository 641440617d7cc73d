//! `benchbot check`: the mistakes in this repository's `.benchbot/`.

use std::fs;
use std::path::Path;
use std::process::ExitCode;

use anstream::{eprintln, println};
use anyhow::{Context, Result};
use serde_json::json;

use crate::config;
use crate::config::{Mistake, Project};
use crate::text::{decode, plain};

#[derive(clap::Args)]
pub struct Args {
    /// Print the suites and the mistakes as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let root = config::repository_root()?;
    let project = Project::read(&root).context("cannot read .benchbot/")?;
    let no_suites = Mistake::in_file(
        &Project::suite_file("default"),
        "there is no suite; `benchbot init` writes one",
    );
    let mut mistakes = project.mistakes();
    if mistakes.is_empty() && project.suites.is_empty() {
        mistakes.push(&no_suites);
    }
    if args.json {
        let suites: Vec<&String> = project.suites.keys().collect();
        println!(
            "{:#}",
            json!({"ok": mistakes.is_empty(), "suites": suites, "mistakes": mistakes})
        );
    } else if mistakes.is_empty() {
        summarise(&project);
    } else {
        for mistake in &mistakes {
            eprintln!("{mistake}{}", excerpt(&root, mistake).unwrap_or_default());
        }
    }
    Ok(ExitCode::from(if mistakes.is_empty() { 0 } else { 2 }))
}

fn summarise(project: &Project) {
    let names: Vec<&str> = project.suites.keys().map(String::as_str).collect();
    println!("No mistakes. Suites: {}.", names.join(", "));
    let chosen = project.default_suites();
    if !chosen.is_empty() && chosen.iter().all(|name| names.contains(&name.as_str())) {
        println!("`/bench` alone runs: {}.", chosen.join(", "));
    } else {
        println!("`/bench` must name a suite, unless .benchbot/config.toml sets `default_suites`.");
    }
}

/// The mistake's line, with a caret under its column.
fn excerpt(root: &Path, mistake: &Mistake) -> Option<String> {
    let path = root.join(&mistake.file);
    let is_small = fs::metadata(&path).ok()?.len() <= config::MAX_FILE_BYTES as u64;
    let bytes = is_small.then(|| fs::read(path).ok())??;
    let line = plain(decode(&bytes).lines().nth(mistake.line - 1)?);
    let is_useful = (1..=200).contains(&line.len());
    is_useful.then(|| format!("\n    {line}\n    {:>1$}", "^", mistake.column.min(line.len() + 1)))
}
