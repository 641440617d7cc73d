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

use super::{debug_info, fingerprint, own_folder, record};
use crate::agent::protocol::vary::{Hooks, LAUNCHES_FILE};
use crate::agent::protocol::{Env, Task};
use crate::model::HarnessLaunch;

/// GCC links through `collect2`, even where rustc names its own linker. Clang calls one of the others.
const LINKERS: [&str; 6] = ["collect2", "ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold"];
const GCC_COMPILERS: [&str; 2] = ["cc1", "cc1plus"];
const RUSTC: &str = "rustc-wrapper";
/// Names the wrapper that the build has of its own, such as a cache.
const NEXT_WRAPPER: &str = "BENCHBOT_RUSTC_WRAPPER";
const GO_TOOL: &str = "go-tool";
const GO_LAUNCH: &str = "go-launch";
const CARGO_LAUNCH: &str = "cargo-launch";

fn folder(checkout: &Path) -> PathBuf {
    own_folder(checkout).join("hooks")
}

/// Writes the scripts, and gives the variables that bring them in. `var` reads the command's own.
pub fn install(task: &Task, checkout: &Path, var: impl Fn(&str) -> Option<String>) -> Result<Env> {
    let (folder, agent) = (folder(checkout), var("BENCHBOT_AGENT").context("no agent")?);
    fs::create_dir_all(&folder)?;
    let compilers = GCC_COMPILERS.into_iter().chain([RUSTC]).filter(|_| task.debug_info);
    for name in LINKERS.into_iter().chain([GO_TOOL, GO_LAUNCH, CARGO_LAUNCH]).chain(compilers) {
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
    if task.debug_info {
        let (name, value) = debug_info::FOR_CLANG;
        env.insert(name.to_owned(), var(name).unwrap_or(value.to_owned()));
        let own = own_rustc_wrapper(checkout, &var);
        if own.is_some() || !mentions_rustc_wrapper(checkout, &task.run) {
            env.insert("RUSTC_WRAPPER".to_owned(), format!("{folder}/{RUSTC}"));
            env.insert(NEXT_WRAPPER.to_owned(), own.unwrap_or_default());
        }
    }
    // Go and Cargo split these values at spaces.
    if folder.contains(char::is_whitespace) {
        return Ok(env);
    }
    let mut go_flags = format!("-toolexec={folder}/{GO_TOOL}");
    if task.hooks == Hooks::Launches {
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

/// Ours would hide it.
fn own_rustc_wrapper(checkout: &Path, var: impl Fn(&str) -> Option<String>) -> Option<String> {
    let home = var("CARGO_HOME").or_else(|| Some(var("HOME")? + "/.cargo")).map(PathBuf::from);
    let saved = [checkout.join(".cargo")].into_iter().chain(home).find_map(|folder| {
        let config: toml::Table =
            fs::read_to_string(folder.join("config.toml")).ok()?.parse().ok()?;
        let name = config.get("build")?.get("rustc-wrapper")?.as_str()?;
        let from = folder.parent().filter(|_| name.contains('/')).unwrap_or(Path::new(""));
        Some(from.join(name).to_string_lossy().into_owned())
    });
    var("RUSTC_WRAPPER").or(var("CARGO_BUILD_RUSTC_WRAPPER")).or(saved)
}

/// In a place where only Cargo can tell whether it applies.
fn mentions_rustc_wrapper(checkout: &Path, command: &str) -> bool {
    let mut search = Command::new("git");
    search
        .args(["grep", "-q", "^[^#]*rustc-wrapper", "--", "*.cargo/config*"])
        .current_dir(checkout);
    command.contains("rustc-wrapper") || search.output().is_ok_and(|it| it.status.success())
}

/// Does what the script `name` was called for.
pub fn run(checkout: &Path, name: &str, mut words: Vec<OsString>) -> Result<ExitCode> {
    let ours = folder(checkout);
    let compiler_path = env::var_os("COMPILER_PATH").unwrap_or_default();
    let others: Vec<_> = env::split_paths(&compiler_path).filter(|it| *it != ours).collect();
    let compiler_path = env::join_paths(&others)?;
    let program = match name {
        RUSTC => {
            let options = debug_info::rustc_options(checkout, &words);
            let mut words =
                env::var_os(NEXT_WRAPPER).filter(|it| !it.is_empty()).into_iter().chain(words);
            let mut rustc = Command::new(words.next().context("no compiler")?);
            return Err(rustc.args(words).args(options).exec().into());
        }
        _ if GCC_COMPILERS.contains(&name) => {
            let mut gcc = Command::new(env::var_os("COLLECT_GCC").context("not called by GCC")?);
            let found = gcc
                .arg(format!("-print-prog-name={name}"))
                .env("COMPILER_PATH", compiler_path)
                .output()?;
            let mut compiler = Command::new(String::from_utf8(found.stdout)?.trim_end());
            return Err(compiler
                .args(&words)
                .args(debug_info::gcc_options(checkout, &words))
                .exec()
                .into());
        }
        GO_LAUNCH | CARGO_LAUNCH => {
            return note_launch(checkout, words, name == GO_LAUNCH).map(|()| ExitCode::SUCCESS);
        }
        GO_TOOL => PathBuf::from(words.drain(..1).next().context("no tool")?),
        linker => which::which_in(linker, Some(&compiler_path), "/")
            .or_else(|_| which::which(linker))
            .with_context(|| format!("cannot find {linker}"))?,
    };
    let mut command = Command::new(&program);
    command.args(&words).env("COMPILER_PATH", compiler_path);
    if name == GO_TOOL && !program.ends_with("link") {
        return Err(command.exec().into());
    }
    let has_added = name != GO_TOOL && ours.join(RUSTC).exists();
    if has_added && record::words(&command, false).is_ok_and(|it| debug_info::should_strip(&it)) {
        command.arg("--strip-debug");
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
        // Another scenario may be measuring it, and would take a new file for a changed one.
        if !kept.exists() {
            fs::copy(&program, &kept)?;
        }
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
