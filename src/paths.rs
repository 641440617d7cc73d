//! What kind of file a changed path is.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

/// Files that decide what a build or a measurement does, which an approver should read first.
pub fn is_sensitive(path: &str) -> bool {
    const NAMES: &[&str] = &[
        ".gitmodules",
        ".npmrc",
        "build",
        "build.bazel",
        "build.gradle",
        "build.gradle.kts",
        "build.rs",
        "build.sbt",
        "build.zig",
        "cargo.lock",
        "cargo.toml",
        "cmakelists.txt",
        "configure",
        "configure.ac",
        "conftest.py",
        "dockerfile",
        "gemfile",
        "gnumakefile",
        "go.mod",
        "go.sum",
        "gradlew",
        "justfile",
        "makefile",
        "meson.build",
        "mvnw",
        "package-lock.json",
        "package.json",
        "pnpm-lock.yaml",
        "pom.xml",
        "pyproject.toml",
        "requirements.txt",
        "rust-toolchain",
        "rust-toolchain.toml",
        "settings.gradle",
        "setup.cfg",
        "setup.py",
        "yarn.lock",
    ];
    const ENDINGS: &[&str] = &[".bash", ".bzl", ".cmake", ".csproj", ".mk", ".sh"];
    let name = file_name(path);
    is_setup(path)
        || path.split('/').any(|part| part == ".cargo")
        || NAMES.contains(&name.as_str())
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

pub fn is_setup(path: &str) -> bool {
    path.starts_with(".benchbot/")
}

pub fn is_documentation(path: &str) -> bool {
    const STEMS: &[&str] = &[
        "authors",
        "changelog",
        "changes",
        "contributing",
        "copying",
        "licence",
        "license",
        "notice",
        "readme",
    ];
    const ENDINGS: &[&str] = &[".adoc", ".markdown", ".md", ".mdx", ".rst"];
    let name = file_name(path);
    let stem = name.strip_suffix(".txt").unwrap_or(&name);
    path.starts_with("docs/")
        || path.starts_with("doc/")
        || STEMS.contains(&stem)
        || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// By the usual names of a benchmark's own code.
pub fn is_benchmark(path: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let source = r"(?i:(?:^|[/_.-])(?:bench(?:es|marks?|marking)?|jmh)(?:[/_.-]|$))|Bench(?:marks?)?(?:[A-Z.])";
        Regex::new(source).expect("a valid pattern")
    });
    NAME.is_match(path)
}

/// Whether it lies where a package manager installs other people's programs.
pub fn is_installed(path: &Path) -> bool {
    path.iter()
        .any(|part| [".venv", "node_modules", "site-packages"].iter().any(|name| part == *name))
}

/// The same, or where other people's source is kept.
pub fn is_dependency(path: &Path) -> bool {
    is_installed(path)
        || path
            .iter()
            .any(|part| ["_deps", "third_party", "vendor"].iter().any(|name| part == *name))
}

fn file_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase()
}
