//! bubblewrap around a runner.

mod network;
mod view;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use bytesize::ByteSize;

pub use self::network::Network;
use self::view::{OURS, View};
use super::protocol::{Env, Machine, Sandbox};
use super::runner::Caps;
use super::workspace;
use super::workspace::Workspace;
use crate::model::{Build, Side};
use crate::toolchain;

/// Root's files and its exemption from limits must not pass to the measured code.
const NOBODY: u32 = 65534;
pub const CHECKOUT: &str = "/benchbot/src";
const HOME: &str = "/benchbot/home";
const AGENT: &str = "/benchbot/agent";
/// The descriptor on which bubblewrap tells the pid of the runner.
pub const INFO_FD: i32 = 3;

/// Hidden in the rig user's home, with each toolchain's own, since an operator may mount that home.
const CREDENTIALS: &[&str] = &[".aws", ".config/gh", ".git-credentials", ".netrc", ".ssh"];

/// The account that sandboxes run as, where that is not the agent's own.
pub fn stranger() -> Option<u32> {
    // In a user namespace with a single id, root has no other account to switch to, and no real privileges.
    let ids = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    let alone = ids.split_whitespace().skip(2).eq(["1"]);
    (nix::unistd::geteuid().is_root() && !alone).then_some(NOBODY)
}

/// Where AppArmor needs it, `rig/prepare-host.sh` makes this copy and gives it a profile.
const ALLOWED_BWRAP: &str = "/usr/local/libexec/benchbot/bwrap";

/// A session's recipe for sandboxes.
pub struct SandboxBuilder {
    pub settings: Sandbox,
    pub caps: Caps,
    view: View,
    bwrap: PathBuf,
}

impl SandboxBuilder {
    pub fn new(
        mut settings: Sandbox,
        workspace: &Workspace,
        machine: &Machine,
    ) -> Result<SandboxBuilder> {
        let bwrap = which::which(ALLOWED_BWRAP).or_else(|_| installed("bwrap", "bubblewrap"))?;
        installed("slirp4netns", "slirp4netns")?;
        let credentials = toolchain::all(|toolchain| toolchain.credentials).chain(CREDENTIALS);
        settings.hidden.extend(credentials.map(|name| toolchain::in_home(name)));
        settings.hidden.extend(workspace.root.parent().map(Path::to_owned));
        let mut view = View::new(&settings.hidden)?;
        for (name, text) in etc_files() {
            let file = workspace.root.join(name);
            fs::write(&file, text)?;
            view.push("--ro-bind", [&file, &Path::new("/etc").join(name)]);
        }
        view.push("--ro-bind", [&std::env::current_exe()?, Path::new(AGENT)]);
        settings.mounts.sort();
        let memory = settings.max_memory.unwrap_or(ByteSize(machine.memory / 4 * 3));
        let caps = Caps { memory, processes: settings.max_processes };
        Ok(SandboxBuilder { settings, caps, view, bwrap })
    }

    /// What commands see before the operator's `env` is added.
    pub fn env(&self) -> Env {
        let bin = |mount: &PathBuf| {
            if mount.ends_with("bin") { mount.clone() } else { mount.join("bin") }
        };
        let tools = self.settings.mounts.iter().map(bin);
        let tools = tools.filter(|bin| bin.is_dir()).map(|bin| format!("{}:", bin.display()));
        let path = tools.collect::<String>()
            + "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
        let env = [
            ("PATH", path.as_str()),
            ("HOME", HOME),
            ("USER", "bench"),
            ("LANG", "C.UTF-8"),
            ("BENCHBOT_AGENT", AGENT),
        ];
        env.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
    }

    /// Where a sandbox shows [`Workspace::objects`].
    pub fn objects(side: Side) -> PathBuf {
        Path::new(OURS).join(format!("objects/{side}"))
    }

    /// The command that starts a runner for `build`. None of its processes may be alive.
    pub fn command(
        &self,
        workspace: &Workspace,
        build: Build,
        rigs_network: bool,
    ) -> Result<Command> {
        let mut command = Command::new(&self.bwrap);
        command.env_clear().args(self.files(workspace, build)?);
        if let Some(id) = stranger() {
            // Root mounts the files, as only root may reach them. The other account then makes the namespaces.
            command.args(words("--die-with-parent --bind /proc /proc --dev /dev"));
            command.arg("--ro-bind").arg(&self.bwrap).arg("/benchbot/bwrap");
            command.args(words("--cap-add CAP_SETUID --cap-add CAP_SETGID /usr/bin/setpriv"));
            command.args([format!("--reuid={id}"), format!("--regid={id}")]);
            command.args(words("--clear-groups --inh-caps=-all /benchbot/bwrap --bind / /"));
        }
        command.args(words(
            "--unshare-all --unshare-user --disable-userns --uid 1000 --gid 1000 --cap-drop ALL \
             --hostname bench --die-with-parent --new-session --as-pid-1 --chdir / \
             --proc /proc --remount-ro /proc --dev /dev --size",
        ));
        command.arg(self.caps.memory.0.to_string());

        command.args(words("--tmpfs /dev/shm --remount-ro /dev --remount-ro / --info-fd"));
        command.arg(INFO_FD.to_string());
        command.args(rigs_network.then_some("--share-net"));
        command.args([AGENT, "agent", "runner"]);
        Ok(command)
    }

    fn files(&self, workspace: &Workspace, build: Build) -> Result<Vec<OsString>> {
        let (mut view, folder) = (self.view.clone(), workspace.folder(build));
        for (name, shown) in [("src", CHECKOUT), ("home", HOME), ("tmp", "/tmp")] {
            view.push("--bind", [&folder.join(name), Path::new(shown)]);
        }
        for name in workspace.siblings(build) {
            view.push("--bind", [&folder.join(name), &Path::new(OURS).join(name)]);
        }
        for side in Side::BOTH.into_iter().filter(|other| *other <= build.side) {
            view.push("--ro-bind", [&workspace.objects(side), &SandboxBuilder::objects(side)]);
        }
        for mount in &self.settings.mounts {
            // bubblewrap would follow a link that the side had left on the way to the mount.
            if let Some(first) = mount.strip_prefix("/tmp").ok().and_then(|p| p.iter().next()) {
                workspace::remove(&folder.join("tmp").join(first))?;
            }
            view.mount(mount, stranger().is_some())?;
        }
        Ok(view.args)
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split_whitespace()
}

fn installed(program: &str, package: &str) -> Result<PathBuf> {
    which::which(program).ok().with_context(|| {
        format!("the sandbox needs `{program}`; install the package `{package}` on the rig")
    })
}

/// The sandbox's own accounts and name service.
fn etc_files() -> [(&'static str, String); 5] {
    let host = |path| fs::read_to_string(path).unwrap_or_default();
    let resolver = host("/etc/resolv.conf");
    let search = resolver.lines().find(|line| line.starts_with("search"));
    let search = search.unwrap_or_default();
    let hosts = host("/etc/hosts");
    [
        ("passwd", format!("bench:x:1000:1000::{HOME}:/bin/sh\n")),
        ("group", "bench:x:1000:\n".to_owned()),
        ("hosts", format!("127.0.0.1 localhost bench\n::1 localhost\n{hosts}")),
        ("nsswitch.conf", "hosts: files dns\n".to_owned()),
        ("resolv.conf", format!("nameserver {}\n{search}\n", network::RESOLVER)),
    ]
}
