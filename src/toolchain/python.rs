//! Python and pip.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

pub const SEARCH_VARIABLE: &str = "PYTHONPATH";
/// Python files bytecode there by a source's path, size and second, all of which two sides can share.
pub const BYTECODE_VARIABLE: &str = "PYTHONPYCACHEPREFIX";

/// The source of a file in `__pycache__`, which Python opens in its place.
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

/// Whether it is a virtual environment, or what pip notes about a package.
pub fn is_environment(folder: &Path) -> bool {
    folder.extension().is_some_and(|ending| ending == "egg-info")
        || ["pyvenv.cfg", "conda-meta"].iter().any(|mark| folder.join(mark).exists())
}

/// The variables that make pip install under `prefix`, and leave the active environment as it is.
pub fn install_under(prefix: &Path) -> [(&'static str, PathBuf); 2] {
    [("PIP_PREFIX", prefix.to_owned()), ("PIP_IGNORE_INSTALLED", "1".into())]
}

/// Their names depend on Python's version and on who packaged it.
pub fn packages_under(prefix: &Path) -> Vec<PathBuf> {
    let folders = WalkDir::new(prefix).max_depth(4).into_iter().flatten();
    folders.map(|entry| entry.into_path()).filter(|folder| holds_packages(folder)).collect()
}
