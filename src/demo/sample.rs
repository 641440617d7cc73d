//! The demo's project: a small Rust program, and a change that makes it slower.

use crate::fake_github::Edit;

const PROGRAM: &str = include_str!("words.rs.in");

pub const TITLE: &str = "Count distinct words without hashing";
pub const SLOWED: &str = "distinct";

pub const BEFORE: &str = "    let seen: HashSet<&str> = text.split(' ').collect();";
pub const AFTER: &str = "    let mut seen = Vec::new();
    for word in text.split(' ') {
        if !seen.contains(&word) {
            seen.push(word);
        }
    }";

const SUITE: &str = r#"build = '"$RUSTC" -O -g words.rs'

[measure]
warmup = 3
max_rounds = 100
budget = "15s"
threshold = "10%"

[[benchmark]]
name = "distinct"
run = "./words distinct"

[[benchmark]]
name = "longest"
run = "./words longest"
"#;

/// The default settle time is 30 s, which nobody wants to watch.
const CONFIG: &str = "[policy]\nsettle_time = \"1s\"\n";

pub fn project(owner: &str) -> Edit {
    Edit::file("words.rs", PROGRAM)
        .and(".benchbot/suites/default.toml", SUITE)
        .and(".benchbot/config.toml", CONFIG)
        .and(".github/CODEOWNERS", format!("*.rs @{owner}\n"))
}

pub fn change() -> Edit {
    let program = PROGRAM.replace("use std::collections::HashSet;\n\n", "");
    Edit::file("words.rs", program.replace(BEFORE, AFTER))
}

/// Commits for `main`, each with a few words on it. One of them makes the program faster.
pub fn history() -> Vec<(&'static str, Edit)> {
    let schedule = "[[schedule]]\nsuite = \"default\"\non = \"push\"\n";
    let notes = |count: usize| ("Add a note", Edit::file("NOTES", "A note.\n".repeat(count)));
    let faster = PROGRAM.replace("(0..150_000u64)", "(0..500u64)").replace(
        ".collect();\n    match",
        ".collect();\n    let text = text.repeat(300);\n    match",
    );
    let mut commits = vec![(
        "Measure every push",
        Edit::file(".benchbot/config.toml", format!("{CONFIG}\n{schedule}")),
    )];
    commits.extend((1..8).map(notes));
    commits
        .push(("Repeat the text in place of formatting all of it", Edit::file("words.rs", faster)));
    commits.extend((8..15).map(notes));
    commits
}
