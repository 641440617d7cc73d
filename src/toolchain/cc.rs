//! GCC, Clang and ccache. `linker` repeats their links, and `debug_info` has them add what a profile needs.

mod debug_info;
mod likeness;
mod linker;
mod padding;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result};

use super::layouts::Linking;
use super::layouts::hooks::{self, Call, Caller, Installer};
use super::layouts::record;
use super::{Toolchain, user_cache};
use crate::process;

#[rustfmt::skip]
pub const CC: Toolchain = Toolchain {
    name: "cc",
    versions: &[
        (&["make", "cmake", "meson", "cc", "gcc", "c++", "g++"], "${CC:-cc} --version"),
        (&["clang", "clang++"], "clang --version"),
    ],
    installation: None,
    launcher: None,
    code_extensions: &[],
    build_variables: &["AR", "CC", "CMAKE_*", "CXX", "LD"],
    search_paths: &["CMAKE_PREFIX_PATH", "CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH",
        "LD_LIBRARY_PATH", "LIBRARY_PATH", "PKG_CONFIG_PATH"],
    output_variables: &[],
    own_folders: |_, _| vec![],
    install_under: |_| vec![],
    caches: || env::var_os("CCACHE_DIR").map(Into::into).into_iter().chain([user_cache("ccache")]).collect(),
    settings: Vec::new,
    credentials: &[],
    downloads: &[],
    seed: None,
    linking: Some(Linking {
        install: install_hooks,
        hooks: &[(&GCC_COMPILERS, run_gcc_compiler), (&CCACHE_NAMES, run_ccache),
            (&[GCC_LINKER], run_linker), (&CLANG_LINKERS, run_linker)],
        launch_needs: |_, _| None,
        build_helpers: &["cmTC_", "conftest", "sanitycheck"],
        is_scratch_folder: |_| false,
        variables: &["COLLECT_GCC", "COLLECT_GCC_OPTIONS", "COLLECT_LTO_WRAPPER", "COMPILER_PATH",
            "GNUTARGET", "LDEMULATION", "LD_LIBRARY_PATH", "LD_RUN_PATH", "LIBRARY_PATH", "PATH",
            "SOURCE_DATE_EPOCH"],
        linker: Some(linker::LINKER),
    }),
    runtime: None,
    function_suffixes: &[r"::\{lambda\(.*|::\$_\d+::operator\(\)",
        r"\.(?:constprop|isra|part|llvm|lto_priv)\.\d+|\.cold(?:\.\d+)?"],
};

/// Clang applies the edits in this variable to its own arguments.
pub const CLANG_EDITS: &str = "CCC_OVERRIDE_OPTIONS";
/// GCC links through this program, even where rustc names its own linker.
const GCC_LINKER: &str = "collect2";
const GCC_COMPILERS: [&str; 2] = ["cc1", "cc1plus"];
/// Clang calls one of these directly.
const CLANG_LINKERS: [&str; 5] = ["ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold"];
/// ccache is often installed under the names of compilers too.
const CCACHE_NAMES: [&str; 7] = ["ccache", "cc", "c++", "gcc", "g++", "clang", "clang++"];

/// Each tool gets a folder with only its own hooks, since a build may ask a compiler which linkers exist.
fn install_hooks(hooks: &mut Installer<'_>) -> Result<()> {
    let path = (hooks.var)("PATH").unwrap_or_default();
    hooks.prepend("COMPILER_PATH", hooks.scripts("gcc", &[GCC_LINKER])?);
    if let names @ [_, ..] = &ccache_names(&path)[..] {
        hooks.prepend("PATH", hooks.scripts("path", names)?);
    }
    if hooks.debug_info {
        hooks.scripts("gcc", &GCC_COMPILERS)?;
    }
    if hooks.has_plain_path() {
        let own = (hooks.var)(CLANG_EDITS).unwrap_or_default();
        let lines = hooks.debug_info.then(|| debug_info::clang_edits(hooks.checkout));
        let (own, lines) = (own.trim_start_matches('#'), lines.unwrap_or_default());
        let linkers = hooks.scripts("clang", &clang_linkers(&path))?;
        hooks.replace(CLANG_EDITS, format!("#{own} {lines} ^-B{linkers}"));
    }
    Ok(())
}

fn is_clang(program: &Path) -> bool {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    name.strip_prefix("clang").is_some_and(|rest| {
        rest.trim_start_matches(['+', '-']).chars().all(|c| c.is_ascii_digit() || c == '.')
    })
}

/// The linkers that a Clang on `path` would find. Clang also looks in its own folder, where Debian puts lld.
fn clang_linkers(path: &str) -> Vec<&'static str> {
    let mut folders: Vec<_> = std::env::split_paths(path).collect();
    let entries = folders.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
    let clangs = entries.map(|entry| entry.path()).filter(|file| is_clang(file));
    let homes: Vec<_> =
        clangs.filter_map(|file| Some(file.canonicalize().ok()?.parent()?.to_owned())).collect();
    folders.extend(homes);
    let is_there = |name: &&str| folders.iter().any(|folder| folder.join(name).is_file());
    CLANG_LINKERS.into_iter().filter(is_there).collect()
}

/// The names under which ccache is on `path`.
fn ccache_names(path: &str) -> Vec<&'static str> {
    let is_ccache = |name: &&str| {
        let file = which::which_in(name, Some(path), "/").ok();
        file.and_then(|file| file.canonicalize().ok()).is_some_and(|file| file.ends_with("ccache"))
    };
    CCACHE_NAMES.into_iter().filter(is_ccache).collect()
}

/// What the compiler `driver` runs for `name`. A bare name is left for `PATH`.
fn program_of(mut driver: Command, name: &str) -> Result<PathBuf> {
    let found = process::output(driver.arg(format!("-print-prog-name={name}")))?;
    Ok(String::from_utf8(found)?.trim_end().into())
}

fn run_gcc_compiler(call: &Call<'_>) -> Result<ExitCode> {
    let gcc = Command::new(env::var_os("COLLECT_GCC").unwrap_or("gcc".into()));
    let mut compiler = Command::new(program_of(call.unhooked(gcc), call.name)?);
    hooks::exec(compiler.args(call.words).args(debug_info::gcc_options(call)))
}

/// ccache compiles without the hooks, and only links with them. Otherwise our `COMPILER_PATH` would
/// make it miss its cache, and it would hand objects with our line tables to the user's own builds.
fn run_ccache(call: &Call<'_>) -> Result<ExitCode> {
    let path = call.unhooked_value("PATH").unwrap_or_default();
    let program = which::which_in(call.name, Some(&path), env::current_dir()?);
    let mut ccache = Command::new(program.with_context(|| format!("cannot find {}", call.name))?);
    if call.has_word(|word| word == "-c") {
        ccache = call.unhooked(ccache);
        fs::write(debug_info::own_lines_file(call.checkout), "")?;
    }
    hooks::exec(ccache.args(call.words).env("PATH", path))
}

/// Runs the linker that the build asked for, strips the debug information that we added, and records the link.
fn run_linker(call: &Call<'_>) -> Result<ExitCode> {
    let program = find_linker(call)?;
    let as_asked = || {
        let mut command = call.unhooked(Command::new(&program));
        command.args(call.words);
        command
    };
    let mut command = as_asked();
    let mut words = record::words(&command, shlex::split).unwrap_or_default();
    let output = record::take_output(&mut words);
    let written = || output.metadata().and_then(|facts| facts.modified()).ok();
    let before = written();
    let status = command.status()?;
    // A call such as `ld --version` links nothing, and `-r` gives only an object for a later link.
    let is_partial = words.iter().any(|word| word == "-r" || word == "--relocatable");
    if !status.success() || written() == before || is_partial {
        return Ok(hooks::exit_code(status));
    }
    // Debug information also comes from archives and link-time optimisation, so the output is inspected.
    if debug_info::has_only_ours(call.checkout, &output).unwrap_or(false) {
        let had_symbols = debug_info::has_symbols(&output)?;
        // mold may drop the symbols too.
        if process::run(command.arg("--strip-debug")).is_err()
            || debug_info::has_symbols(&output)? != had_symbols
        {
            command = as_asked();
            process::run(&mut command)?;
        }
    }
    // The build goes on if the link cannot be recorded. The report then says that it has no layouts.
    linker::record_link(call.checkout, &command).ok();
    Ok(ExitCode::SUCCESS)
}

/// Clang is asked which linker it would run. GCC has listed all of its folders in `COMPILER_PATH`.
fn find_linker(call: &Call<'_>) -> Result<PathBuf> {
    let found = match Caller::all().next().filter(|caller| is_clang(&caller.program)) {
        Some(clang) => program_of(call.unhooked(clang.command()), call.name).ok(),
        None => which::which_in(call.name, call.unhooked_value("COMPILER_PATH"), "/").ok(),
    };
    let found = which::which(found.unwrap_or(call.name.into()));
    found.with_context(|| format!("cannot find {}", call.name))
}
