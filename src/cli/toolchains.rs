//! The toolchains of this machine that a sandbox does not see.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::toolchain;

/// The programs that a local rig with these `mounts` lacks, and the line that would give it them.
pub fn missing(mounts: &[PathBuf]) -> Option<(String, String)> {
    let is_mounted = |program: &str| {
        let has = |mount: &PathBuf| {
            mount.join("bin").join(program).exists()
                || mount.ends_with("bin") && mount.join(program).exists()
        };
        mounts.iter().any(has)
    };
    let wanted = toolchain::all(|toolchain| toolchain.installation)
        .filter(|(program, _)| !is_mounted(program));
    let found =
        wanted.filter_map(|(program, command)| Some((program, folder_of(program, command)?)));
    let (programs, folders): (Vec<_>, Vec<_>) = found.unzip();
    let all = mounts.iter().chain(&folders).map(|folder| folder.display().to_string());
    (!programs.is_empty()).then(|| {
        (programs.join(", "), format!("mounts = {}", toml::Value::from(Vec::from_iter(all))))
    })
}

/// Asks the program itself, as a version manager's shim hides its folder. None if the sandbox has it anyway.
fn folder_of(program: &str, command: &str) -> Option<PathBuf> {
    let printed = Command::new("sh")
        .args(["-c", command])
        .current_dir("/")
        .stdin(Stdio::null())
        .output()
        .ok()?
        .stdout;
    let folder = PathBuf::from(String::from_utf8(printed).ok()?.trim());
    let real =
        folder.join("bin").join(program).canonicalize().ok().filter(|_| folder.is_absolute())?;
    let is_same = |system: &&str| {
        Path::new(system).join(program).canonicalize().is_ok_and(|found| found == real)
    };
    (!["/usr/local/bin", "/usr/bin"].iter().any(is_same)).then_some(folder)
}
