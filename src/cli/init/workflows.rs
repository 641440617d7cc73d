//! The workflows that `init --actions` writes.

use std::path::Path;

use anyhow::Result;

const WORKFLOWS: [(&str, &str); 2] = [
    (".github/workflows/benchbot.yml", include_str!("benchbot.yml")),
    (".github/workflows/benchbot-comment.yml", include_str!("benchbot-comment.yml")),
];
/// As the files have it.
const NO_ACTION: &str = "YOUR_COPY_OF/benchbot@main";

pub fn action_name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@".contains(c));
    let is_whole = text
        .split_once('@')
        .is_some_and(|(repo, version)| repo.contains('/') && !version.is_empty());
    (is_plain && is_whole).then(|| text.to_owned()).ok_or("write it as OWNER/REPO@REF")
}

pub fn write(root: &Path, uses: Option<String>) -> Result<()> {
    super::refuse_to_overwrite(root, WORKFLOWS.map(|(file, _)| file.to_owned()))?;
    // A release knows where it came from.
    let uses = uses.or(option_env!("BENCHBOT_ACTION").map(String::from));
    for (file, text) in WORKFLOWS {
        super::create(root, file, &text.replace(NO_ACTION, uses.as_deref().unwrap_or(NO_ACTION)))?;
        println!("Wrote {file}.");
    }
    if uses.is_none() {
        println!(
            "In both, replace {NO_ACTION} with the repository on GitHub that you got benchbot from."
        );
    }
    println!("They start to work once they are on the default branch.");
    Ok(())
}
