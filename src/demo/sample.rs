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

/// Commits for `main`, each with its title and any release. One makes the program faster, one does not
/// build, and one makes it slower.
pub fn history() -> Vec<(&'static str, Edit, Option<&'static str>)> {
    let config = format!("{CONFIG}\n[[schedule]]\nsuite = \"default\"\non = \"push\"\n");
    let note = |title: &'static str| (title, Edit::file("NOTES", title), None);
    let release = |title, tag| (title, Edit::file("VERSION", tag), Some(tag));
    let program = |title, text: &str| (title, Edit::file("words.rs", text), None);
    let faster = PROGRAM.replace("(0..150_000u64)", "(0..500u64)").replace(
        ".collect();\n    match",
        ".collect();\n    let text = text.repeat(300);\n    match",
    );
    let slower = faster.replace("map(str::len)", "map(|word| word.to_uppercase().len())");
    vec![
        ("Measure every push", Edit::file(".benchbot/config.toml", config), None),
        note("Add a note"),
        note("Say what counts as a word"),
        release("Release 1.0", "v1.0.0"),
        note("Explain the sample text"),
        program("Repeat the text in place of formatting all of it", &faster),
        note("Mend a typo in the notes"),
        program("Rename a function", &faster.replace("fn longest", "fn widest")),
        program("Take the new name back", &faster),
        release("Release 1.1", "v1.1.0"),
        note("List what is left to do"),
        program("Measure words in upper case", &slower),
        note("Say why case matters"),
        note("Shorten the notes"),
        release("Release 1.2", "v1.2.0"),
    ]
}
