//! What benchbot knows about each language's tools: one file for each, and its name in [`ALL`].
//!
//! `layouts/` and `profile` hold what those files share to repeat a link and to sample a runtime.

pub mod cargo;
mod cc;
pub mod go;
mod jvm;
pub mod layouts;
pub mod node;
pub mod profile;
pub mod python;

use std::env;
use std::path::{Path, PathBuf};

use self::layouts::Linking;
use self::profile::Runtime;

/// In the order in which a report lists their versions.
pub const ALL: &[&Toolchain] =
    &[&cargo::CARGO, &go::GO, &python::PYTHON, &node::NODE, &jvm::JVM, &cc::CC];

/// Reads a variable of the command in question, which need not be one of this process.
pub type Var<'a> = &'a dyn Fn(&str) -> Option<String>;
pub type Folders = Vec<(&'static str, PathBuf)>;

/// No field has a default, so that the compiler asks a new toolchain for each.
pub struct Toolchain {
    pub name: &'static str,
    /// The programs that show it in a suite's commands, and a command that prints their version.
    pub versions: &'static [(&'static [&'static str], &'static str)],
    /// Its main program, and a command that prints the folder in which that is installed.
    pub installation: Option<(&'static str, &'static str)>,
    /// A program that builds a benchmark before starting it.
    pub launcher: Option<&'static str>,
    /// The extensions of files that it runs as they are.
    pub code_extensions: &'static [&'static str],

    /// Variables that change what it builds. A `*` at the end matches any ending.
    pub build_variables: &'static [&'static str],
    /// Variables that list the folders in which it looks for code.
    pub search_paths: &'static [&'static str],
    /// Variables that must not be inherited, because both sides would then write to one folder.
    pub output_variables: &'static [&'static str],
    /// The variables that keep a build inside the given checkout, where a settings file leads out of it.
    pub own_folders: fn(&Path, Var<'_>) -> Folders,
    /// The variables that make its installer write under the given folder.
    pub install_under: fn(&Path) -> Folders,
    /// The user's folders that any build may write to without changing another build's programs.
    pub caches: fn() -> Vec<PathBuf>,
    /// The user's settings. A cached build is not reused once they have changed.
    pub settings: fn() -> Vec<PathBuf>,
    /// Files in a home folder that a sandbox must not see.
    pub credentials: &'static [&'static str],

    /// Folders in the base's home that hold only downloads, and are copied to the head's.
    pub downloads: &'static [&'static str],
    /// How the head's build can start from the dependencies that the base's has compiled.
    pub seed: Option<Seed>,
    /// How to record its links. None if it makes no native code.
    pub linking: Option<Linking>,
    /// How to have it sample its own stacks. None if the kernel's samples show its functions.
    pub runtime: Option<Runtime>,
    /// Patterns for what it adds to a function's name to name a closure or another part of it.
    pub function_suffixes: &'static [&'static str],
}

pub struct Seed {
    /// The name of a file that every project of this toolchain has.
    pub manifest: &'static str,
    /// A change to a path that contains this may change how dependencies are compiled.
    pub settings: &'static str,
    /// The compiled dependencies in a checkout, as paths from its root.
    pub find: fn(&Path) -> Vec<PathBuf>,
}

pub fn named(name: &str) -> Option<&'static Toolchain> {
    ALL.iter().copied().find(|toolchain| toolchain.name == name)
}

/// One list, made of that list of every toolchain.
pub fn all<List: IntoIterator>(
    list: impl Fn(&'static Toolchain) -> List,
) -> impl Iterator<Item = List::Item> {
    ALL.iter().copied().flat_map(list)
}

pub fn search_paths() -> impl Iterator<Item = &'static str> {
    const OTHERS: [&str; 4] = ["JULIA_LOAD_PATH", "PATH", "PERL5LIB", "RUBYLIB"];
    all(|toolchain| toolchain.search_paths).copied().chain(OTHERS)
}

/// Whether a variable is known to change what a build makes. No such list can be complete, so a
/// change that is found against a cached build is confirmed against a new one.
pub fn affects_builds(name: &str) -> bool {
    let matches = |known: &&str| {
        known.strip_suffix('*').map_or(*known == name, |start| name.starts_with(start))
    };
    // The cache looks at the programs that `PATH` leads to, and not at its value.
    name != "PATH" && search_paths().any(|known| known == name)
        || name.ends_with("FLAGS")
        || all(|toolchain| toolchain.build_variables).any(matches)
}

/// Whether a file's name says that it holds code. Native programs are known by their first bytes.
pub fn has_code_extension(file: &Path) -> bool {
    const OTHERS: &[&str] = &["dll", "jl", "lua", "php", "pl", "pm", "rb", "sh", "wasm"];
    let mut known = all(|toolchain| toolchain.code_extensions).chain(OTHERS);
    file.extension().is_some_and(|extension| known.any(|known| extension == *known))
}

pub fn in_home(path: &str) -> PathBuf {
    env::home_dir().unwrap_or_default().join(path)
}

/// The folder that the user's `variable` names, or else the `usual` one in their home.
fn user_folder(variable: &str, usual: &str) -> PathBuf {
    env::var_os(variable).map_or_else(|| in_home(usual), PathBuf::from)
}

fn user_cache(name: &str) -> PathBuf {
    user_folder("XDG_CACHE_HOME", ".cache").join(name)
}
