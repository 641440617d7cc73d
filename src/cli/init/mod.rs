//! `benchbot init`: write first suites for the project in this repository, and see that they run.

pub mod starter;
mod toolchain_steps;
mod trial;
mod workflows;

use std::fs;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anstream::{eprintln, println};
use anyhow::{Context, Result, bail};
use clap::builder::PossibleValuesParser;

use self::starter::Starter;
use super::local;
use crate::config;
use crate::config::Project;
use crate::measure::TriedSuite;

#[derive(clap::Args)]
pub struct Args {
    /// Start from this harness or language, whatever the project looks like
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = PossibleValuesParser::new(starter::choices()))]
    template: Option<String>,
    /// Write the suite without building and running it
    #[arg(long)]
    no_try: bool,
    /// Also write the workflows that measure pull requests on GitHub Actions
    #[arg(long)]
    actions: bool,
    /// Where those workflows get benchbot's action from
    #[arg(long, value_name = "OWNER/REPO@REF", requires = "actions", value_parser = workflows::action_name)]
    uses: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let root = config::repository_root()?;
    let mut is_broken = false;
    if !args.actions || Project::read(&root)?.suites.is_empty() {
        is_broken = !write_suites(&root, &args)?;
    }
    if args.actions {
        workflows::write(&root, args.uses, args.template.as_deref())?;
    }
    if is_broken {
        bail!(
            "the suite in {}/ does not work yet; the output above says what to edit",
            Project::FOLDER
        );
    }
    Ok(ExitCode::SUCCESS)
}

/// Gives false if the suites were tried and none of them works.
fn write_suites(root: &Path, args: &Args) -> Result<bool> {
    let mut starters = starter::for_project(root, args.template.as_deref());
    refuse_to_overwrite(
        root,
        starters
            .iter()
            .map(|starter| starter.name.as_str())
            .chain(["default"])
            .map(Project::suite_file),
    )?;
    let mut runs = Vec::new();
    if !args.no_try
        && let Err(error) = local::until_interrupted(async |rig| {
            trial::try_all(&mut starters, &mut runs, rig).await
        })
    {
        eprintln!("benchbot could not try out the suite: {error:#}");
    }
    // A failing suite is set aside as a draft, or it would fail every request that names no suite.
    let is_aside = |index: usize| {
        runs.get(index).is_some_and(|tried| !trial::works(&tried.run))
            && runs.iter().any(|tried| trial::works(&tried.run))
    };
    let is_alone = (0..starters.len()).filter(|index| !is_aside(*index)).count() == 1;
    for (index, starter) in starters.iter().enumerate() {
        let file = match is_aside(index) {
            true => Project::suite_file(&starter.name) + ".draft",
            false => Project::suite_file(if is_alone { "default" } else { &starter.name }),
        };
        write_suite(root, &file, starter, runs.get(index), is_alone && !is_aside(index))?;
    }
    let is_usable = runs.is_empty() || runs.iter().any(|tried| trial::works(&tried.run));
    if is_usable {
        println!("Compare your changes with `benchbot run`, and commit {}/.", Project::FOLDER);
    }
    Ok(is_usable)
}

fn write_suite(
    root: &Path,
    file: &str,
    starter: &Starter,
    run: Option<&TriedSuite>,
    is_alone: bool,
) -> Result<()> {
    let draft = &starter.drafts[0];
    let with_paths = draft.with_first("paths", toml_edit::Array::from_iter(&starter.paths));
    create(root, file, if is_alone { &draft.text } else { &with_paths.text })?;
    println!("Wrote {file} from the template `{}`.", draft.template);
    println!("{}", run.map_or("It has not been run.".to_owned(), trial::findings));
    if file.ends_with(".draft") {
        println!("benchbot ignores this file until you remove `.draft` from its name.");
    } else if draft.is_script {
        println!(
            "Timing that whole command is a guess. If it is what you want to measure, remove the `guess` line."
        );
    } else if draft.is_a_guess() {
        println!(
            "No benchmarks were found, so its `run` is a guess: set it to the work you care about."
        );
    }
    Ok(())
}

fn refuse_to_overwrite(root: &Path, files: impl IntoIterator<Item = String>) -> Result<()> {
    match files.into_iter().find(|file| root.join(file).exists()) {
        Some(file) => bail!(
            "{file} already exists and was left as it is; edit it, or move it away to start again"
        ),
        None => Ok(()),
    }
}

fn create(root: &Path, file: &str, text: &str) -> Result<()> {
    let path = root.join(file);
    fs::create_dir_all(path.parent().unwrap_or(root))?;
    File::create_new(&path)
        .and_then(|mut new| new.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {file}"))
}
