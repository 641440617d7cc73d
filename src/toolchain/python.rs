//! Python and pip.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::profile::Runtime;
use super::{Toolchain, in_home, user_cache};

pub const PYTHON: Toolchain = Toolchain {
    name: "python",
    versions: &[(&["python", "python3", "pytest"], "python3 --version")],
    installation: Some(("python3", "python3 -c 'import sys; print(sys.base_prefix)'")),
    launcher: None,
    code_extensions: &["py"],
    build_variables: &["CONDA_PREFIX", "PIP_*", "UV_*", "VIRTUAL_ENV"],
    search_paths: &[SEARCH_VARIABLE],
    // Bytecode is looked up there by its source's path, size and time, which two sides can share.
    output_variables: &["PYTHONPYCACHEPREFIX"],
    own_folders: |_, _| vec![],
    // The second keeps pip from uninstalling the copy in the user's active environment.
    install_under: |prefix| {
        vec![("PIP_PREFIX", prefix.into()), ("PIP_IGNORE_INSTALLED", "1".into())]
    },
    caches: || vec![user_cache("pip"), user_cache("uv")],
    settings: || vec![in_home(".config/pip"), in_home(".pyenv/version")],
    credentials: &[],
    downloads: &[],
    seed: None,
    linking: None,
    runtime: Some(Runtime {
        file: ("sitecustomize.py", include_str!("python/sitecustomize.py")),
        // asv replaces `PYTHONPATH` with the second.
        variables: &[(SEARCH_VARIABLE, "{folder}", ":"), ("ASV_PYTHONPATH", "{folder}", ":")],
        format: None,
    }),
    function_suffixes: &[r"\.<locals>\.<\w+>"],
};

pub const SEARCH_VARIABLE: &str = "PYTHONPATH";
/// The start of the name of the native function that interprets Python code.
pub const INTERPRETER: &str = "_PyEval_EvalFrame";

/// The source file for bytecode in `__pycache__`. Python opens the bytecode instead of the source.
pub fn source_of(bytecode: &Path) -> Option<PathBuf> {
    let folder = bytecode.parent().filter(|folder| folder.ends_with("__pycache__"))?;
    let (module, _) = bytecode.file_name()?.to_str()?.split_once('.')?;
    Some(folder.with_file_name(format!("{module}.py")))
}

/// The folder that has to be on the search path for `file` to be imported.
pub fn import_root(file: &Path) -> Option<&Path> {
    file.ancestors().skip(1).find(|folder| !folder.join("__init__.py").exists())
}

/// An installed file's path from the folder of packages that holds it.
pub fn installed_as(file: &Path) -> Option<&Path> {
    file.strip_prefix(file.ancestors().find(|folder| holds_packages(folder))?).ok()
}

fn holds_packages(folder: &Path) -> bool {
    folder.ends_with("site-packages") || folder.ends_with("dist-packages")
}

/// Whether `folder` is a virtual environment, or holds pip's notes about a package.
pub fn is_environment(folder: &Path) -> bool {
    folder.extension().is_some_and(|ending| ending == "egg-info")
        || ["pyvenv.cfg", "conda-meta"].iter().any(|mark| folder.join(mark).exists())
}

/// The folders of packages under `prefix`. Their names depend on Python's version and distribution.
pub fn packages_under(prefix: &Path) -> Vec<PathBuf> {
    let folders = WalkDir::new(prefix).max_depth(4).into_iter().flatten();
    folders.map(|entry| entry.into_path()).filter(|folder| holds_packages(folder)).collect()
}
