//! Cargo and rustc. Their links go through a C compiler, so `cc` records them.

mod settings;

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result};

use self::settings::Settings;
use super::layouts::Linking;
use super::layouts::hooks::{self, Call, Caller, Installer};
use super::layouts::variables::own_name;
use super::{Folders, Seed, Toolchain, Var, in_home, user_folder};

pub const CARGO: Toolchain = Toolchain {
    name: "cargo",
    versions: &[(&["cargo", "rustc"], "rustc --version")],
    installation: Some(("cargo", "rustc --print sysroot")),
    launcher: Some("cargo"),
    code_extensions: &[],
    build_variables: &["CARGO_*", "RUSTC*", "RUSTUP_*"],
    search_paths: &[],
    output_variables: &["CARGO_BUILD_BUILD_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_TARGET_DIR"],
    own_folders,
    install_under: |prefix| vec![("CARGO_INSTALL_ROOT", prefix.to_owned())],
    caches: || vec![home("git"), home("registry"), rustup()],
    settings: || {
        vec![home("config.toml"), in_home(".cargo/config.toml"), rustup(), in_home(".rustup")]
    },
    credentials: &[".cargo/credentials", ".cargo/credentials.toml"],
    downloads: &[".cargo/git", ".cargo/registry"],
    seed: Some(Seed { manifest: MANIFEST, settings: ".cargo/", find: compiled_dependencies }),
    linking: Some(Linking {
        install: install_hooks,
        hooks: &[(&[RUSTC_HOOK], run_rustc), (&[LAUNCH_HOOK], note_launch)],
        launch_needs: |_, _| None,
        build_helpers: &["build_script_"],
        is_scratch_folder: |name| name.strip_prefix("rustc").is_some_and(|rest| rest.len() == 6),
        variables: &[],
        linker: None,
    }),
    runtime: None,
    function_suffixes: &[r"::\{\{closure\}\}|::\{closure#\d+\}"],
};

/// The variables from which rustc gets a build's own options.
pub const FLAG_VARIABLES: [&str; 2] = ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS"];
const MANIFEST: &str = "Cargo.toml";
const RUSTC_HOOK: &str = "rustc-wrapper";
const LAUNCH_HOOK: &str = "cargo-launch";
const WRAPPER: &str = "RUSTC_WRAPPER";
/// The folders of a profile that hold dependencies. The finished programs lie beside them.
const COMPILED: [&str; 3] = [".fingerprint", "build", "deps"];
const MAX_DEPTH: usize = 16;

fn home(name: &str) -> PathBuf {
    user_folder("CARGO_HOME", ".cargo").join(name)
}

fn rustup() -> PathBuf {
    user_folder("RUSTUP_HOME", ".rustup")
}

fn own_folders(checkout: &Path, var: Var<'_>) -> Folders {
    // A suite may start Cargo in a subfolder that has settings of its own.
    let entries = checkout.read_dir().into_iter().flatten().flatten();
    let subfolders = entries.map(|entry| entry.path()).filter(|path| path.join(".cargo").is_dir());
    let mut variables = Folders::new();
    for folder in subfolders.chain([checkout.to_owned()]) {
        let settings = Settings::read(&folder, &[], var);
        for (name, path) in [
            ("CARGO_TARGET_DIR", settings.target_folder()),
            ("CARGO_BUILD_BUILD_DIR", settings.build_folder()),
        ] {
            if path.is_some_and(|path| !resolved(&path).starts_with(resolved(checkout))) {
                variables.push((name, checkout.join("target")));
            }
        }
    }
    variables
}

/// `path` without links or `..`, even if it does not exist yet.
fn resolved(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut resolved, part| {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(part),
        }
        resolved.canonicalize().unwrap_or(resolved)
    })
}

fn install_hooks(hooks: &mut Installer<'_>) -> Result<()> {
    if hooks.debug_info {
        hooks.replace(WRAPPER, hooks.script(RUSTC_HOOK)?);
    }
    if hooks.notes_launches && hooks.has_plain_path() {
        for libc in ["gnu", "musl"] {
            let triple = format!("{}-unknown-linux-{libc}", env::consts::ARCH);
            let runner = format!("{} {triple}", hooks.script(LAUNCH_HOOK)?);
            hooks.replace(&settings::variable(&["target", &triple, "runner"]), runner);
        }
    }
    Ok(())
}

/// Asks the settings of the Cargo that called this hook, as they would be without our variables.
fn ask_settings<T>(ask: impl Fn(&Settings<'_>) -> T) -> Result<T> {
    let var = |name: &str| {
        let is_ours =
            name == WRAPPER || name.starts_with("CARGO_TARGET_") && name.ends_with("_RUNNER");
        env::var(if is_ours { own_name(name) } else { name.to_owned() }).ok()
    };
    // A build script may stand between Cargo and the hook.
    Ok(match Caller::all().find(|caller| caller.program.ends_with("cargo")) {
        Some(cargo) => ask(&Settings::read(&cargo.folder, &cargo.words, &var)),
        None => ask(&Settings::read(&env::current_dir()?, &[], &var)),
    })
}

/// Adds debug information to the project's own crates, if Cargo will strip it from the program anyway.
fn run_rustc(call: &Call<'_>) -> Result<ExitCode> {
    let manifest_folder = env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from);
    let is_own = manifest_folder.is_some_and(|folder| folder.starts_with(call.checkout));
    let has = |start: &str| call.has_word(|word| word.trim_start_matches("-C").starts_with(start));
    let is_wanted = has("opt-level=") && has("strip=") && !has("strip=none") && !has("debuginfo=");
    let mut rustc = call.wrapped(ask_settings(|settings| settings.rustc_wrapper())?)?;
    // Line tables alone would lack the names of modules and types.
    rustc.args((is_own && is_wanted).then_some("-Cdebuginfo=1"));
    // The user's wrapper may be the hook of another benchbot, which would then call itself for ever.
    hooks::exec(rustc.env_remove(own_name(WRAPPER)))
}

fn note_launch(call: &Call<'_>) -> Result<ExitCode> {
    let (triple, words) = call.words.split_first().context("the hook was given no target")?;
    call.note_launch(ask_settings(|settings| settings.runner(&triple.to_string_lossy()))??, words)
}

/// Leaves out the repository's own crates. Cargo would not notice an edit to a vendored one, and
/// the head's build script would find the base's output.
fn compiled_dependencies(checkout: &Path) -> Vec<PathBuf> {
    let mut found = Found::default();
    found.search(checkout, Path::new(""));
    let is_kept = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_own =
            name.rsplit_once('-').is_some_and(|(package, _)| found.packages.contains(package));
        // A file without an extension is a program, which the head may no longer build.
        if checkout.join(path).is_dir() { !is_own } else { path.extension().is_some() }
    };
    let parts = found.profiles.iter().flat_map(|profile| COMPILED.map(|part| profile.join(part)));
    let inside = |part: PathBuf| {
        let entries = checkout.join(&part).read_dir().into_iter().flatten().flatten();
        entries.map(move |entry| part.join(entry.file_name()))
    };
    parts.flat_map(inside).filter(is_kept).collect()
}

/// The folders of a checkout's build profiles, and the names of its own packages.
#[derive(Default)]
struct Found {
    profiles: Vec<PathBuf>,
    packages: HashSet<String>,
}

impl Found {
    /// Follows no symbolic link.
    fn search(&mut self, root: &Path, folder: &Path) {
        let mut names = Vec::new();
        for entry in root.join(folder).read_dir().into_iter().flatten().flatten() {
            match entry.file_type() {
                Ok(kind) if kind.is_dir() => names.push(entry.file_name()),
                Ok(kind) if kind.is_file() && entry.file_name() == MANIFEST => {
                    self.packages.extend(package_name(&entry.path()))
                }
                _ => {}
            }
        }
        if COMPILED.iter().all(|part| names.iter().any(|name| name == part)) {
            self.profiles.push(folder.to_owned());
        } else if folder.iter().count() < MAX_DEPTH {
            let inner = names.iter().filter(|name| *name != ".git" && *name != "node_modules");
            inner.for_each(|name| self.search(root, &folder.join(name)));
        }
    }
}

fn package_name(manifest: &Path) -> Option<String> {
    let manifest: toml::Table = toml::from_slice(&fs::read(manifest).ok()?).ok()?;
    Some(manifest.get("package")?.get("name")?.as_str()?.to_owned())
}
