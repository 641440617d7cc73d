//! Scripts that compilers and launchers are told to call, and that call the agent in turn.

use std::env::consts::ARCH;
use std::env::{self};
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use super::{fingerprint, own_folder, record};
use crate::agent::protocol::Env;
use crate::agent::protocol::vary::{Hooks, LAUNCHES_FILE};
use crate::model::HarnessLaunch;

/// GCC links through `collect2`, even where rustc names its own linker. Clang calls one of the others.
const LINKERS: [&str; 6] = ["collect2", "ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold"];
const GO_TOOL: &str = "go-tool";
const GO_LAUNCH: &str = "go-launch";
const CARGO_LAUNCH: &str = "cargo-launch";

fn folder(checkout: &Path) -> PathBuf {
    own_folder(checkout).join("hooks")
}

/// Writes the scripts, and gives the variables that bring them in. `var` reads the command's own.
pub fn install(hooks: Hooks, checkout: &Path, var: impl Fn(&str) -> Option<String>) -> Result<Env> {
    let (folder, agent) = (folder(checkout), var("BENCHBOT_AGENT").context("no agent")?);
    fs::create_dir_all(&folder)?;
    for name in LINKERS.into_iter().chain([GO_TOOL, GO_LAUNCH, CARGO_LAUNCH]) {
        let words = [&agent, "agent", "hook", "--", &checkout.to_string_lossy(), name];
        fs::write(
            folder.join(name),
            format!("#!/bin/sh\nexec {} \"$@\"\n", shlex::try_join(words)?),
        )?;
        fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755))?;
    }
    let folder = folder.to_string_lossy();
    let compiler_path = var("COMPILER_PATH").map(|own| format!(":{own}")).unwrap_or_default();
    let mut env = Env::from([("COMPILER_PATH".to_owned(), format!("{folder}{compiler_path}"))]);
    // Go and Cargo split these values at spaces.
    if folder.contains(char::is_whitespace) {
        return Ok(env);
    }
    let mut go_flags = format!("-toolexec={folder}/{GO_TOOL}");
    if hooks == Hooks::Launches {
        go_flags += &format!(" -exec={folder}/{GO_LAUNCH}");
        for libc in ["GNU", "MUSL"] {
            let name = format!("CARGO_TARGET_{}_UNKNOWN_LINUX_{libc}_RUNNER", ARCH.to_uppercase());
            env.insert(name, format!("{folder}/{CARGO_LAUNCH}"));
        }
    }
    let own = var("GOFLAGS").or_else(|| saved_go_flags(&var)).unwrap_or_default();
    env.insert("GOFLAGS".to_owned(), format!("{go_flags} {own}"));
    Ok(env)
}

/// What `go env -w` has set, which the variable would hide.
fn saved_go_flags(var: impl Fn(&str) -> Option<String>) -> Option<String> {
    let config = var("XDG_CONFIG_HOME").or_else(|| Some(var("HOME")? + "/.config"));
    let saved = fs::read_to_string(var("GOENV").or(Some(config? + "/go/env"))?).ok()?;
    Some(saved.lines().find_map(|line| line.strip_prefix("GOFLAGS="))?.to_owned())
}

/// Does what the script `name` was called for.
pub fn run(checkout: &Path, name: &str, mut words: Vec<OsString>) -> Result<ExitCode> {
    let ours = folder(checkout);
    let compiler_path = env::var_os("COMPILER_PATH").unwrap_or_default();
    let others: Vec<_> = env::split_paths(&compiler_path).filter(|it| *it != ours).collect();
    let program = match name {
        GO_LAUNCH | CARGO_LAUNCH => {
            return note_launch(checkout, words, name == GO_LAUNCH).map(|()| ExitCode::SUCCESS);
        }
        GO_TOOL => PathBuf::from(words.drain(..1).next().context("no tool")?),
        linker => which::which_in(linker, env::join_paths(&others).ok(), "/")
            .or_else(|_| which::which(linker))
            .with_context(|| format!("cannot find {linker}"))?,
    };
    let mut command = Command::new(&program);
    command.args(&words).env("COMPILER_PATH", env::join_paths(others)?);
    if name == GO_TOOL && !program.ends_with("link") {
        return Err(command.exec().into());
    }
    let status = command.status()?;
    if status.success() {
        // A link that cannot be recorded is still a good link, and the report will say so.
        record::keep(checkout, &command, name == GO_TOOL).ok();
    }
    Ok(ExitCode::from(status.code().unwrap_or(1) as u8))
}

/// Go deletes a test's program once it has run, so that one is `temporary`.
fn note_launch(checkout: &Path, words: Vec<OsString>, temporary: bool) -> Result<()> {
    let text = |word: OsString| word.into_string().ok().context("a name is not UTF-8");
    let mut words = words.into_iter().map(text).collect::<Result<Vec<_>>>()?;
    let program = words.first_mut().context("no program")?;
    if temporary {
        let folder = own_folder(checkout).join("programs");
        let kept = folder.join(fingerprint(Path::new(program))?);
        fs::create_dir_all(folder)?;
        fs::copy(&program, &kept)?;
        *program = text(kept.into())?;
    }
    let ours = folder(checkout).to_string_lossy().into_owned();
    let env = env::vars_os().filter_map(|(name, value)| text(name).ok().zip(text(value).ok()));
    let env = env.filter(|(_, value)| !value.contains(&ours)).collect();
    let launch = HarnessLaunch {
        words,
        folder: text(env::current_dir()?.into())?,
        checkout: text(checkout.into())?,
        env,
    };
    let mut file = File::options().create(true).append(true).open(checkout.join(LAUNCHES_FILE))?;
    Ok(file.write_all((serde_json::to_string(&launch)? + "\n").as_bytes())?)
}
