//! The settings and folders through which one checkout's commands can reach another's files.

use std::path::{Path, PathBuf};

use super::{go, python};

/// Lists of folders in which tools look for code, each earlier one winning.
pub const SEARCH_PATHS: [&str; 14] = [
    "CLASSPATH",
    "CMAKE_PREFIX_PATH",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
    "C_INCLUDE_PATH",
    "JULIA_LOAD_PATH",
    "LD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "NODE_PATH",
    "PATH",
    "PERL5LIB",
    "PKG_CONFIG_PATH",
    python::SEARCH_VARIABLE,
    "RUBYLIB",
];

/// Whether a variable is known to change what a build makes. No such list can be complete, so a
/// change found against a kept build is confirmed against a new one.
pub fn affects_builds(name: &str) -> bool {
    const NAMES: [&str; 8] =
        ["AR", "CC", "CONDA_PREFIX", "CXX", "JAVA_HOME", "LD", "NODE_ENV", "VIRTUAL_ENV"];
    const STARTS: [&str; 7] = ["CARGO_", "CGO_", "CMAKE_", "PIP_", "RUSTC", "RUSTUP_", "UV_"];
    // What is found on `PATH` counts, not how it is spelt.
    name != "PATH" && SEARCH_PATHS.contains(&name)
        || name.ends_with("FLAGS")
        || NAMES.contains(&name)
        || go::BUILD_VARIABLES.contains(&name)
        || STARTS.iter().any(|start| name.starts_with(start))
}

/// The variables that make `pip install`, `go install` and the like write under `prefix`.
pub fn install_under(prefix: &Path) -> Vec<(&'static str, PathBuf)> {
    let others = [
        ("CARGO_INSTALL_ROOT", prefix.to_owned()),
        (go::INSTALL_VARIABLE, prefix.join("bin")),
        ("npm_config_prefix", prefix.to_owned()),
    ];
    others.into_iter().chain(python::install_under(prefix)).collect()
}

/// Where tools keep their own state, and downloads that are filed by version or content. Any build
/// may write there without changing what another build's programs do.
pub fn tool_caches(var: impl Fn(&str) -> Option<String>) -> Vec<PathBuf> {
    let home = PathBuf::from(var("HOME").unwrap_or("/root".to_owned()));
    let folder =
        |name: &str, usual: &str| var(name).map_or_else(|| home.join(usual), PathBuf::from);
    let (cargo, caches) = (folder("CARGO_HOME", ".cargo"), folder("XDG_CACHE_HOME", ".cache"));
    let mut all = vec![
        cargo.join("git"),
        cargo.join("registry"),
        folder("RUSTUP_HOME", ".rustup"),
        folder("GOPATH", "go").join("pkg"),
        folder("XDG_CONFIG_HOME", ".config").join("go"),
        folder("GRADLE_USER_HOME", ".gradle"),
        folder("npm_config_cache", ".npm"),
    ];
    all.extend(["ccache", "go-build", "node", "pip", "pnpm", "uv"].map(|name| caches.join(name)));
    all.extend(
        ["CCACHE_DIR", "GOCACHE", "GOMODCACHE"].into_iter().filter_map(&var).map(Into::into),
    );
    all
}

/// Whether a file's name says that it holds code. Programs are known by their first bytes.
pub fn is_source_or_archive(file: &Path) -> bool {
    const ENDINGS: [&str; 16] = [
        "cjs", "class", "dll", "jar", "jl", "js", "lua", "mjs", "php", "pl", "pm", "py", "rb",
        "sh", "ts", "wasm",
    ];
    file.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known))
}
