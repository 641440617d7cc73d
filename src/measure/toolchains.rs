//! Which compilers and runtimes a suite's commands really get.

use std::time::Duration;

use super::compare::Driver;
use crate::config::Suite;
use crate::model::{RunFile, Side, Sides};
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
/// What a shell exits with when it finds no such command.
const NOT_FOUND: &str = "status 127";

fn script(suite: &Suite) -> String {
    let commands = suite.build.iter().chain(suite.benchmarks.iter().map(|it| &it.run));
    let words = commands.flat_map(|it| it.split(|c: char| c.is_whitespace() || ";&|(".contains(c)));
    let programs: Vec<_> = words.map(|word| word.trim_start_matches("./")).collect();
    let used = TOOLCHAINS.iter().filter(|(names, _)| names.iter().any(|it| programs.contains(it)));
    used.map(|(_, command)| format!("{command} 2>/dev/null | head -n 1\n")).collect()
}

impl Driver<'_> {
    pub(super) async fn note_toolchains(&mut self, run: &mut RunFile) -> Result<(), RigError> {
        let (script, mut found) = (script(&self.plan.suite), Sides::<Vec<String>>::default());
        if script.is_empty() || !run.toolchains.is_empty() {
            return Ok(());
        }
        let task = Task {
            capture: Capture::Stdout,
            ..Task::new(self.plan.suite.in_cwd(&script), PATIENCE)
        };
        for side in Side::BOTH {
            let output = self.agent.sample(side, &task).await?.output;
            found[side].extend(
                decode(&output).lines().take(TOOLCHAINS.len()).map(|line| shorten(line, 100)),
            );
        }
        let only_on_base = found.base.iter().filter(|it| !found.head.contains(it));
        run.notes.extend(
            only_on_base
                .map(|it| format!("The sides have different toolchains: the base has `{it}`.")),
        );
        run.toolchains = found.head;
        Ok(())
    }
}

/// For a run in a sandbox.
pub fn note_missing_program(run: &mut RunFile) {
    if run.failures.iter().any(|failure| failure.reason.contains(NOT_FOUND)) {
        run.notes.push(
            "A command was not found. The sandbox sees only the system's folders, so any other toolchain \
             must be in the rig's `mounts`; `benchbot doctor` gives the line."
                .to_owned(),
        );
    }
}
