//! Writing down what `cargo bench` or `go test` would start.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::{folder, variables};
use crate::agent::layouts::{Fingerprint, own_folder};
use crate::agent::protocol::vary::LAUNCHES_FILE;
use crate::model::HarnessLaunch;

/// Go deletes a test's program once it has run.
pub fn keep_program(checkout: &Path, program: &mut OsString) -> Result<()> {
    let folder = own_folder(checkout).join("programs");
    let kept = folder.join(Fingerprint::of(Path::new(program))?.loaded);
    fs::create_dir_all(folder)?;
    // Another scenario may be measuring it, and would take a new file for a changed one.
    if !kept.exists() {
        fs::copy(&program, &kept)?;
    }
    *program = kept.into();
    Ok(())
}

pub fn note(checkout: &Path, runner: Vec<String>, words: Vec<OsString>) -> Result<ExitCode> {
    let text = |word: OsString| word.into_string().ok().context("a name is not UTF-8");
    let launch = HarnessLaunch {
        runner,
        words: words.into_iter().map(text).collect::<Result<_>>()?,
        folder: text(env::current_dir()?.into())?,
        checkout: text(checkout.into())?,
        env: variables::not_inherited(&folder(checkout)),
    };
    let mut file = File::options().create(true).append(true).open(checkout.join(LAUNCHES_FILE))?;
    file.write_all((serde_json::to_string(&launch)? + "\n").as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
