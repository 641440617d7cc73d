//! Running a helper program on the rig, with its own complaint as the error.

use std::io;
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

pub fn run(command: &mut Command) -> Result<()> {
    output(command).map(drop)
}

/// What the program printed, if it succeeded.
pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output();
    check(command, output)
}

pub fn check(command: &Command, output: io::Result<Output>) -> Result<Vec<u8>> {
    let program = command.get_program().display();
    let output = output.with_context(|| format!("cannot start `{program}` on the rig"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{program}` failed: {}", said.trim());
    Ok(output.stdout)
}
