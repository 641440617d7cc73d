//! `benchbot init`: write a first suite for the project in this repository.

pub mod starter;

use std::fs;
use std::fs::File;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::builder::PossibleValuesParser;

use crate::config;
use crate::config::Project;

#[derive(clap::Args)]
pub struct Args {
    /// Start from this harness or language, whatever the project looks like
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = PossibleValuesParser::new(starter::choices()))]
    template: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let root = config::repository_root()?;
    let starter = starter::for_project(&root, args.template.as_deref());
    let name = Project::suite_file("default");
    let path = root.join(&name);
    fs::create_dir_all(path.parent().unwrap_or(&root))?;
    let written =
        File::create_new(&path).and_then(|mut file| file.write_all(starter.suite.as_bytes()));
    if written.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
        bail!(
            "{name} already exists and was left as it is; edit it, or move it away to start again"
        );
    }
    written.with_context(|| format!("cannot write {name}"))?;
    println!("Wrote {name} from the template `{}`.", starter.template);
    if starter.is_a_guess {
        println!(
            "No benchmarks were found, so its `run` is a guess: set it to the work you care about."
        );
    }
    println!("Try it with `benchbot run`, then commit it.");
    Ok(ExitCode::SUCCESS)
}
