//! Scripts that compilers and launchers are told to call, and that call the agent in turn.
//!
//! Each then does what the build would have done without it, which `variables` and `caller` tell.

mod caller;
mod launch;
mod link;
mod variables;

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result};

use self::caller::Caller;
use self::variables::{CLANG_EDITS, RUSTC_WRAPPER, Variables};
use super::{debug_info, own_folder};
use crate::agent::protocol::vary::Hooks;
use crate::agent::protocol::{Env, Task};
use crate::toolchain::{cargo, cc};

const RUSTC: &str = "rustc-wrapper";
const CARGO_LAUNCH: &str = "cargo-launch";
const GO_TOOL: &str = "go-tool";
const GO_LAUNCH: &str = "go-launch";
/// The folders of the scripts that are found by name. Each tool sees only its own, since a build may
/// ask a compiler which linkers there are.
const FOR_GCC: &str = "gcc";
const FOR_CLANG: &str = "clang";
const FOR_PATH: &str = "path";

fn folder(checkout: &Path) -> PathBuf {
    own_folder(checkout).join("hooks")
}

/// Writes the scripts, and gives the variables that bring them in. `var` reads the command's own.
pub fn install(task: &Task, checkout: &Path, var: impl Fn(&str) -> Option<String>) -> Result<Env> {
    let (folder, agent) = (folder(checkout), var("BENCHBOT_AGENT").context("no agent")?);
    let write = |inner: &str, names: &[&str]| -> Result<String> {
        let folder = folder.join(inner);
        fs::create_dir_all(&folder)?;
        for name in names {
            let words = [&agent, "agent", "hook", "--", &checkout.to_string_lossy(), name];
            let script = format!("#!/bin/sh\nexec {} \"$@\"\n", shlex::try_join(words)?);
            fs::write(folder.join(name), script)?;
            fs::set_permissions(folder.join(name), fs::Permissions::from_mode(0o755))?;
        }
        Ok(folder.to_string_lossy().into_owned())
    };
    let script = |name: &str| write("", &[name]).map(|folder| folder + name);
    let (mut variables, path) = (Variables::new(&var), var("PATH").unwrap_or_default());

    variables.prepend("COMPILER_PATH", write(FOR_GCC, &[cc::GCC_LINKER])?);
    if let names @ [_, ..] = &cc::ccache_names(&path)[..] {
        variables.prepend("PATH", write(FOR_PATH, names)?);
    }
    if task.debug_info {
        write(FOR_GCC, &cc::GCC_COMPILERS)?;
        variables.replace(RUSTC_WRAPPER, script(RUSTC)?);
    }
    // Clang, Go and Cargo split the other values at spaces, and Clang one of them at commas.
    if folder.to_string_lossy().contains(|c: char| c.is_whitespace() || c == ',') {
        return Ok(variables.env);
    }
    let own = var(CLANG_EDITS).unwrap_or_default();
    let lines = if task.debug_info { debug_info::clang_edits(checkout) } else { String::new() };
    let linkers = write(FOR_CLANG, &cc::clang_linkers(&path))?;
    variables
        .replace(CLANG_EDITS, format!("#{} {lines} ^-B{linkers}", own.trim_start_matches('#')));

    let mut go_flags = format!("-toolexec={}", script(GO_TOOL)?);
    if task.hooks == Hooks::Launches {
        go_flags += &format!(" -exec={}", script(GO_LAUNCH)?);
        for libc in ["gnu", "musl"] {
            let triple = format!("{}-unknown-linux-{libc}", env::consts::ARCH);
            let runner = format!("{} {triple}", script(CARGO_LAUNCH)?);
            variables.replace(&cargo::variable(&["target", &triple, "runner"]), runner);
        }
        variables.note_inherited(task.env.keys().cloned());
    }
    variables.add_go_flags(&go_flags);
    Ok(variables.env)
}

/// Does what the script `name` was called for.
pub fn run(checkout: &Path, name: &str, mut words: Vec<OsString>) -> Result<ExitCode> {
    let unhooked = |program: &Path| variables::unhooked(&folder(checkout), program);
    let mut command = match name {
        RUSTC => {
            let options = debug_info::rustc_options(checkout, &words);
            let wrapper = Caller::cargo()?.cargo_settings(|settings| settings.rustc_wrapper());
            let mut rustc = command(wrapper, words)?;
            // That wrapper may be the hook of another benchbot, which would call itself for ever.
            rustc.args(options).env_remove(variables::own_name(RUSTC_WRAPPER));
            rustc
        }
        CARGO_LAUNCH => {
            let triple = words.drain(..1).next().unwrap_or_default();
            let runner = Caller::cargo()?
                .cargo_settings(|settings| settings.runner(&triple.to_string_lossy()))?;
            return launch::note(checkout, runner, words);
        }
        GO_LAUNCH => {
            launch::keep_program(checkout, words.first_mut().context("no program")?)?;
            return launch::note(checkout, variables::own_go_command("exec"), words);
        }
        GO_TOOL => {
            let (tool, arguments) = words.split_first().context("no tool")?;
            let wrapper = variables::own_go_command("toolexec");
            if Path::new(tool).ends_with("link") {
                return link::go(checkout, &wrapper, tool.as_ref(), arguments);
            }
            command(wrapper, words)?
        }
        _ if cc::GCC_COMPILERS.contains(&name) => {
            let gcc = env::var_os("COLLECT_GCC").unwrap_or("gcc".into());
            let mut compiler = Command::new(cc::program_of(&mut unhooked(gcc.as_ref()), name)?);
            compiler.args(&words).args(debug_info::gcc_options(checkout, &words));
            compiler
        }
        _ if cc::CCACHE_NAMES.contains(&name) => ccache(checkout, name, &words)?,
        _ => return link::native(checkout, name, &words),
    };
    Err(command.exec()).with_context(|| format!("cannot start {}", command.get_program().display()))
}

fn command(wrapper: impl IntoIterator<Item = String>, words: Vec<OsString>) -> Result<Command> {
    let mut words = wrapper.into_iter().map(OsString::from).chain(words);
    let mut command = Command::new(words.next().context("no program")?);
    command.args(words);
    Ok(command)
}

/// ccache would miss for our `COMPILER_PATH`, and hand objects with our line tables to the user's own
/// builds. So it compiles without the hooks, and only its links go through them.
fn ccache(checkout: &Path, name: &str, words: &[OsString]) -> Result<Command> {
    let ours = folder(checkout);
    let path = variables::without_hooks(&ours, "PATH").unwrap_or_default();
    let program = which::which_in(name, Some(&path), env::current_dir()?)
        .with_context(|| format!("cannot find {name}"))?;
    let mut ccache = Command::new(&program);
    if words.iter().any(|word| word == "-c") {
        ccache = variables::unhooked(&ours, &program);
        fs::write(debug_info::own_lines_file(checkout), "")?;
    }
    ccache.args(words).env("PATH", path);
    Ok(ccache)
}
