//! The demo's project: a small Rust program, and a change that makes it slower.

use crate::standin::Edit;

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

const SUITE: &str = r#"build = '"$RUSTC" -O words.rs'

[measure]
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
