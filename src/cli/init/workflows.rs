//! The workflows that `init --actions` writes.

use std::fs;
use std::path::Path;

use anstream::println;
use anyhow::{Context, Result};

use super::{starter, toolchain_steps};

const WORKFLOWS: [(&str, &str); 3] = [
    (".github/workflows/benchbot.yml", include_str!("benchbot.yml")),
    (".github/workflows/benchbot-request.yml", include_str!("benchbot-request.yml")),
    (".github/workflows/benchbot-comment.yml", include_str!("benchbot-comment.yml")),
];
/// The placeholders in those files.
const NO_ACTION: &str = "YOUR_COPY_OF/benchbot@main";
const NO_TOOLCHAIN: &str = "      # The project's toolchain\n";

pub fn action_name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@".contains(c));
    let is_whole = text
        .split_once('@')
        .is_some_and(|(repo, version)| repo.contains('/') && !version.is_empty());
    (is_plain && is_whole).then(|| text.to_owned()).ok_or("write it as OWNER/REPO@REF")
}

/// `template` is the one that the user chose for the suites.
pub fn write(root: &Path, uses: Option<String>, template: Option<&str>) -> Result<()> {
    // A release build has its own repository's name compiled in.
    let uses = uses.or(option_env!("BENCHBOT_ACTION").map(String::from));
    if let Some(uses) = &uses
        && fill_in(root, uses)?
    {
        return Ok(());
    }
    super::refuse_to_overwrite(root, WORKFLOWS.map(|(file, _)| file.to_owned()))?;
    let steps = toolchain_steps::for_starters(root, &starter::for_project(root, template));
    let steps: String = steps.iter().map(|line| format!("      {line}\n")).collect();
    for (file, text) in WORKFLOWS {
        let text = text.replace(NO_ACTION, uses.as_deref().unwrap_or(NO_ACTION));
        super::create(root, file, &text.replace(NO_TOOLCHAIN, &steps))?;
        println!("Wrote {file}.");
    }
    if uses.is_none() {
        println!(
            "They do not say yet where benchbot's action is. To fill in {NO_ACTION}, run \
             `benchbot init --actions --uses OWNER/REPO@REF` with the repository that you got benchbot from."
        );
    }
    println!("They start to work once they are on the default branch.");
    Ok(())
}

/// Puts `uses` for the placeholder in workflows that were written earlier. False if none has it.
fn fill_in(root: &Path, uses: &str) -> Result<bool> {
    let mut found_any = false;
    for (file, _) in WORKFLOWS {
        let text = fs::read_to_string(root.join(file)).unwrap_or_default();
        if text.contains(NO_ACTION) {
            fs::write(root.join(file), text.replace(NO_ACTION, uses))
                .with_context(|| format!("cannot write {file}"))?;
            println!("{file} now uses {uses}.");
            found_any = true;
        }
    }
    Ok(found_any)
}
