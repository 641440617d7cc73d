//! Which of the machine's files a sandbox shows, as bubblewrap's arguments.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// Everything of ours lies under this folder of the sandbox.
pub const OURS: &str = "/benchbot";

const SYSTEM: [&str; 13] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/ssl/certs",
    "/etc/ssl/cert.pem",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/certs",
    "/sys/devices/system/cpu",
    "/sys/devices/system/node",
    "/sys/kernel/mm/transparent_hugepage",
];

/// The starts of the names in `/etc` that programs need. The rest is hidden, as it may hold secrets.
const ETC: [&str; 23] = [
    "R",
    "alternatives",
    "ca-certificates",
    "crypto-policies",
    "debian_version",
    "fonts",
    "java",
    "ld.so.",
    "localtime",
    "maven/logging",
    "maven/m2.conf",
    "mime.types",
    "mono",
    "os-release",
    "perl",
    "php",
    "pki/ca-trust",
    "pki/java",
    "pki/tls/cert.pem",
    "protocols",
    "python",
    "services",
    "terminfo",
];

#[derive(Clone, Default)]
pub struct View {
    pub args: Vec<OsString>,
    hidden: Vec<PathBuf>,
}

impl View {
    /// The system's folders, read-only. `hidden` is covered in them and in any later mount.
    pub fn new(hidden: &[PathBuf]) -> Result<View> {
        let mut view =
            View { args: Vec::new(), hidden: hidden.iter().flat_map(fs::canonicalize).collect() };
        view.hidden.sort();
        view.hidden.dedup();
        for path in SYSTEM.iter().map(PathBuf::from).chain(settings()) {
            match fs::read_link(&path) {
                Ok(target) if path.parent() == Some(Path::new("/")) => {
                    view.push("--symlink", [&target, &path]);
                }
                _ if path.exists() => view.show(&path)?,
                _ => {}
            }
        }
        Ok(view)
    }

    /// One of the operator's `mounts`. `as_stranger` when the sandbox has an account of its own.
    pub fn mount(&mut self, path: &Path, as_stranger: bool) -> Result<()> {
        let name = path.display();
        let facts = path.metadata().with_context(|| format!("cannot mount {name}"))?;
        let reserved = [OURS, "/proc", "/dev"].iter().any(|ours| path.starts_with(ours));
        ensure!(!reserved && path.parent().is_some(), "{name} cannot be one of the `mounts`");
        if as_stranger && facts.is_dir() && facts.permissions().mode() & 0o005 != 0o005 {
            // The operator meant its contents to be seen, and only the folder itself is closed.
            let entries = fs::read_dir(path)?.flatten().map(|entry| entry.path());
            return entries.into_iter().try_for_each(|entry| match fs::read_link(&entry) {
                Ok(target) => {
                    self.push("--symlink", [&target, &entry]);
                    Ok(())
                }
                Err(_) => self.show(&entry),
            });
        }
        self.show(path)
    }

    fn show(&mut self, path: &Path) -> Result<()> {
        let source = path.canonicalize()?;
        self.push("--ro-bind", [&source, path]);
        let mut covered: Option<PathBuf> = None;
        for secret in self.hidden.clone() {
            let Ok(inside) = secret.strip_prefix(&source) else {
                continue;
            };
            let shown: PathBuf = path.components().chain(inside.components()).collect();
            if covered.as_ref().is_some_and(|folder| secret.starts_with(folder)) {
                continue;
            } else if secret.is_dir() {
                self.push("--tmpfs", [&shown]);
                self.push("--remount-ro", [&shown]);
                covered = Some(secret);
            } else {
                self.push("--ro-bind", [Path::new("/dev/null"), &shown]);
            }
        }
        Ok(())
    }

    pub fn push<const N: usize>(&mut self, option: &str, paths: [&Path; N]) {
        // Left to itself, bubblewrap makes the folders on the way for their owner only.
        if let Some(folder) = paths.last().and_then(|shown| shown.parent()) {
            self.args.extend(["--dir".into(), folder.into()]);
        }
        self.args.push(option.into());
        self.args.extend(paths.map(OsString::from));
    }
}

fn settings() -> Vec<PathBuf> {
    let mut found = Vec::new();
    for start in ETC {
        let start = format!("/etc/{start}");
        let folder = Path::new(&start).parent().map(fs::read_dir);
        let paths = folder.into_iter().flatten().flatten().flatten().map(|entry| entry.path());
        found.extend(paths.filter(|path| path.to_string_lossy().starts_with(&start)));
    }
    found
}
