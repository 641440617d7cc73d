//! Running the linker that a build asked for, and recording the link.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context, Result};

use super::caller::Caller;
use super::{folder, variables};
use crate::agent::layouts::{debug_info, record};
use crate::agent::sys;
use crate::toolchain::cc;

pub fn native(checkout: &Path, name: &str, words: &[OsString]) -> Result<ExitCode> {
    let ours = folder(checkout);
    let program = find(&ours, name)?;
    let linker = || {
        let mut command = variables::unhooked(&ours, &program);
        command.args(words);
        command
    };
    let mut command = linker();
    let mut all_words = record::words(&command, false).unwrap_or_default();
    let output = record::take_output(&mut all_words);
    let written = || output.metadata().and_then(|facts| facts.modified()).ok();
    let before = written();
    let status = command.status()?;
    // A call such as `ld --version` links nothing.
    if !status.success() || written() == before {
        return Ok(exit_code(status));
    }
    // Only the output tells whose debug information came in, through archives and link-time optimisation.
    if !record::is_partial(&all_words)
        && debug_info::has_only_ours(checkout, &output).unwrap_or(false)
    {
        let had_symbols = debug_info::has_symbols(&output)?;
        // mold may drop the symbols too.
        if sys::run(command.arg("--strip-debug")).is_err()
            || debug_info::has_symbols(&output)? != had_symbols
        {
            command = linker();
            sys::run(&mut command)?;
        }
    }
    // A link that cannot be recorded is still a good link, and the report will say so.
    record::keep(checkout, &command, false).ok();
    Ok(ExitCode::SUCCESS)
}

/// A layout is linked without the build's `wrapper`, and only if that gives the same program.
pub fn go(
    checkout: &Path,
    wrapper: &[String],
    tool: &Path,
    words: &[OsString],
) -> Result<ExitCode> {
    let ours = folder(checkout);
    let mut linker = variables::unhooked(&ours, tool);
    linker.args(words);
    let status = match wrapper.split_first() {
        None => linker.status()?,
        Some((program, arguments)) => {
            let mut wrapped = variables::unhooked(&ours, program.as_ref());
            wrapped.args(arguments).arg(tool).args(words).status()?
        }
    };
    if status.success() {
        record::keep(checkout, &linker, true).ok();
    }
    Ok(exit_code(status))
}

/// Clang is asked. GCC has put all of its own folders in `COMPILER_PATH`.
fn find(ours: &Path, name: &str) -> Result<PathBuf> {
    let found = match Caller::clang() {
        Some(clang) => cc::program_of(&mut clang.again(ours), name).ok(),
        None => which::which_in(name, variables::without_hooks(ours, "COMPILER_PATH"), "/").ok(),
    };
    which::which(found.unwrap_or(name.into())).with_context(|| format!("cannot find {name}"))
}

fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().unwrap_or(1) as u8)
}
