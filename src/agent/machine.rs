//! What the machine says of itself.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use procfs::{CpuInfo, Current, CurrentSI, KernelStats, LoadAverage, Meminfo};
use sha2::{Digest, Sha256};

use super::protocol::load::LoadHost;
use super::protocol::{Counters, InstructionCounter, Machine};
use super::runner::instructions;
use crate::toolchain;

const CPU: &str = "/sys/devices/system/cpu";

fn read(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

/// What follows `key` and its separator, on the first line that starts with it.
fn field(path: impl AsRef<Path>, key: &str) -> Option<String> {
    let text = read(path)?;
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.trim_matches([' ', '\t', ':', '=', '"']).to_owned())
}

/// `as_stranger` when commands will run under an account other than the agent's.
pub fn describe(as_stranger: bool) -> Machine {
    let flag = |file: &str| read(format!("{CPU}/{file}")).map(|value| value == "1");
    // Above 2, Debian's and Ubuntu's kernels keep the counters for root.
    let level =
        read("/proc/sys/kernel/perf_event_paranoid").and_then(|level| level.parse::<i32>().ok());
    let hardware = instructions::hardware_works() && !(as_stranger && level > Some(2));
    let cachegrind = which::which("valgrind").ok().map(|_| InstructionCounter::Cachegrind);
    Machine {
        cpu: CpuInfo::current().ok().and_then(|cpus| Some(cpus.model_name(0)?.to_owned())),
        cores: std::thread::available_parallelism().map_or(1, usize::from),
        memory: Meminfo::current().map_or(0, |memory| memory.mem_total),
        arch: std::env::consts::ARCH.to_owned(),
        os: field("/etc/os-release", "PRETTY_NAME"),
        kernel: read("/proc/sys/kernel/osrelease"),
        governor: read(format!("{CPU}/cpu0/cpufreq/scaling_governor")),
        turbo: flag("cpufreq/boost").or(flag("intel_pstate/no_turbo").map(|off| !off)),
        smt: flag("smt/active"),
        load: load(),
        instruction_counter: hardware.then_some(InstructionCounter::Hardware).or(cachegrind),
    }
}

pub fn locate() -> LoadHost {
    // The client's address and port, then the server's.
    let connection = std::env::var("SSH_CONNECTION").unwrap_or_default();
    LoadHost {
        now: std::time::SystemTime::now(),
        address: connection.split(' ').nth(2).and_then(|ours| ours.parse().ok()),
    }
}

fn load() -> f64 {
    // The kernel gives two decimals, which single precision would blur.
    LoadAverage::current().map_or(0.0, |load| (f64::from(load.one) * 100.0).round() / 100.0)
}

pub fn counters() -> Counters {
    let (work, steal, idle) =
        KernelStats::current().map_or((0, 0, 0), |KernelStats { total, .. }| {
            let interrupts = total.irq.unwrap_or(0) + total.softirq.unwrap_or(0);
            let idle = total.idle + total.iowait.unwrap_or(0);
            (total.user + total.nice + total.system + interrupts, total.steal.unwrap_or(0), idle)
        });
    let cgroup = field("/proc/self/cgroup", "0::").unwrap_or_default();
    let throttles = [
        field(format!("/sys/fs/cgroup{cgroup}/cpu.stat"), "nr_throttled"),
        read(format!("{CPU}/cpu0/thermal_throttle/package_throttle_count")),
    ];
    Counters {
        busy: work + steal,
        ours: own_ticks(),
        ticks: work + steal + idle,
        steal,
        throttled: throttles.iter().flatten().flat_map(|n| n.parse::<u64>()).sum(),
        load: load(),
    }
}

/// The CPU ticks of this process and its descendants, living or reaped.
fn own_ticks() -> u64 {
    let all = procfs::process::all_processes().into_iter().flatten().flatten();
    let all: Vec<_> = all.filter_map(|process| process.stat().ok()).collect();
    let (mut unvisited, mut ticks) = (vec![std::process::id() as i32], 0);
    while let Some(pid) = unvisited.pop() {
        unvisited.extend(all.iter().filter(|child| child.ppid == pid).map(|child| child.pid));
        let own = all.iter().find(|stat| stat.pid == pid);
        ticks += own.map_or(0, |own| own.utime + own.stime + (own.cutime + own.cstime) as u64);
    }
    ticks
}

/// A digest of the processor and the toolchains, so that a base built before an upgrade is never
/// compared with a head built after it. It looks at names, sizes and times, not contents.
pub fn image(mounts: &[PathBuf], skipped: &[PathBuf], with_times: bool) -> String {
    let Machine { cpu, arch, os, .. } = describe(false);
    let mut image = Image {
        digest: Sha256::new_with_prefix(format!("{:?}", (cpu, arch, os))),
        skipped,
        with_times,
    };
    let system = [("/usr/bin", 1), ("/usr/lib", 2), ("/usr/lib64", 1), ("/usr/local", 3)];
    for (folder, depth) in system {
        image.add(Path::new(folder), depth);
    }
    for mount in mounts {
        // Deep enough for `.rustup/toolchains/NAME/lib/FILE`.
        image.add(&mount.canonicalize().unwrap_or_default(), 4);
    }
    hex::encode(image.digest.finalize())
}

/// The same for builds with no sandbox, which also see the user's own tools and settings.
pub fn users_image() -> String {
    let version_managers = [".config/mise", ".tool-versions"].map(toolchain::in_home);
    let settings = toolchain::all(|toolchain| (toolchain.settings)()).chain(version_managers);
    let settings = image(&Vec::from_iter(settings), &[], true);
    let mut image =
        Image { digest: Sha256::new_with_prefix(settings), skipped: &[], with_times: true };
    let folders =
        Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    let entries = folders.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
    let tools = entries.map(|entry| entry.path());
    let mut first_found = std::collections::BTreeMap::new();
    for tool in tools.chain(std::env::current_exe()) {
        first_found.entry(tool.file_name().map(ToOwned::to_owned)).or_insert(tool);
    }
    // Symbolic links are followed, since `cc` is one.
    first_found.values().flat_map(|tool| tool.canonicalize()).for_each(|tool| image.add(&tool, 0));
    image.add(Path::new("/etc/alternatives"), 1);
    hex::encode(image.digest.finalize())
}

struct Image<'a> {
    digest: Sha256,
    skipped: &'a [PathBuf],
    with_times: bool,
}

impl Image<'_> {
    fn add(&mut self, path: &Path, depth: u8) {
        let Ok(facts) = path.symlink_metadata() else {
            return;
        };
        if !facts.is_dir() {
            let time = self.with_times.then(|| (facts.mtime(), facts.mtime_nsec()));
            self.digest.update(path.as_os_str().as_encoded_bytes());
            self.digest.update(format!("{:?}", (facts.len(), time)));
        } else if depth > 0 && !self.skipped.iter().any(|skipped| skipped == path) {
            let entries = fs::read_dir(path).into_iter().flatten().flatten();
            let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
            paths.sort();
            paths.iter().for_each(|path| self.add(path, depth - 1));
        }
    }
}
