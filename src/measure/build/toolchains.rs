//! Which compilers and runtimes a suite's commands really get.

use std::time::Duration;

use crate::config::Suite;
use crate::measure::context::Context;
use crate::model::{Side, Sides};
use crate::rig::{Capture, RigError, Task};
use crate::text::{decode, shorten};

/// The programs by which each is known, and the command that gives its version.
const TOOLCHAINS: [(&[&str], &str); 7] = [
    (&["cargo", "rustc"], "rustc --version"),
    (&["go"], "go version"),
    (&["python", "python3", "pytest"], "python3 --version"),
    (&["node", "npm", "npx", "pnpm", "yarn"], "echo node $(node --version)"),
    (&["java", "mvn", "mvnw", "gradle", "gradlew"], "java --version"),
    (&["make", "cmake", "meson", "cc", "gcc", "c++", "g++"], "${CC:-cc} --version"),
    (&["clang", "clang++"], "clang --version"),
];
const PATIENCE: Duration = Duration::from_secs(20);

fn script(suite: &Suite) -> String {
    let commands = suite.build.iter().chain(suite.benchmarks.iter().map(|it| &it.run));
    let words = commands.flat_map(|it| it.split(|c: char| c.is_whitespace() || ";&|(".contains(c)));
    let programs: Vec<_> = words.map(|word| word.trim_start_matches("./")).collect();
    let used = TOOLCHAINS.iter().filter(|(names, _)| names.iter().any(|it| programs.contains(it)));
    used.map(|(_, command)| format!("{command} 2>/dev/null | head -n 1\n")).collect()
}

pub async fn versions(context: &mut Context<'_>) -> Result<Sides<Vec<String>>, RigError> {
    let suite = &context.plan.suite;
    let (script, mut found) = (script(suite), Sides::<Vec<String>>::default());
    let task = Task { capture: Capture::Stdout, ..Task::new(suite.in_cwd(&script), PATIENCE) };
    for side in Side::BOTH.into_iter().filter(|_| !script.is_empty()) {
        let output = context.agent.sample(side, &task).await?.output;
        found[side]
            .extend(decode(&output).lines().take(TOOLCHAINS.len()).map(|line| shorten(line, 100)));
    }
    Ok(found)
}
