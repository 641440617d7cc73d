//! What the machine says of itself.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::protocol::load::Whereabouts;
use super::protocol::{Counters, InstructionCounter, Machine};
use super::runner::instructions;

const CPU: &str = "/sys/devices/system/cpu";

fn read(path: impl AsRef<Path>) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim().to_owned())
}

/// What follows `key` and its separator, on the first line that starts with it.
pub fn field(path: impl AsRef<Path>, key: &str) -> Option<String> {
    let text = read(path)?;
    let value = text.lines().find_map(|line| line.strip_prefix(key))?;
    Some(value.trim_matches([' ', '\t', ':', '=', '"']).to_owned())
}

/// A line such as `MemTotal: 1024 kB`, in bytes.
pub fn kilobytes(path: impl AsRef<Path>, key: &str) -> Option<u64> {
    let number: u64 = field(path, key)?.strip_suffix(" kB")?.parse().ok()?;
    Some(number * 1024)
}

pub fn describe() -> Machine {
    let flag = |file: &str| read(format!("{CPU}/{file}")).map(|value| value == "1");
    let hardware = instructions::hardware_works();
    Machine {
        cpu: field("/proc/cpuinfo", "model name"),
        cores: std::thread::available_parallelism().map_or(1, usize::from),
        memory: kilobytes("/proc/meminfo", "MemTotal").unwrap_or_default(),
        arch: std::env::consts::ARCH.to_owned(),
        os: field("/etc/os-release", "PRETTY_NAME"),
        kernel: read("/proc/sys/kernel/osrelease"),
        governor: read(format!("{CPU}/cpu0/cpufreq/scaling_governor")),
        turbo: flag("cpufreq/boost").or(flag("intel_pstate/no_turbo").map(|off| !off)),
        smt: flag("smt/active"),
        load: load(),
        instruction_counter: (hardware.then_some(InstructionCounter::Hardware)).or(which::which(
            "valgrind",
        )
        .ok()
        .map(|_| InstructionCounter::Cachegrind)),
    }
}

pub fn locate() -> Whereabouts {
    // The client's address and port, then the server's.
    let connection = std::env::var("SSH_CONNECTION").unwrap_or_default();
    Whereabouts {
        now: std::time::SystemTime::now(),
        address: connection.split(' ').nth(2).and_then(|ours| ours.parse().ok()),
    }
}

fn load() -> f64 {
    let first = |text: String| text.split(' ').next()?.parse().ok();
    read("/proc/loadavg").and_then(first).unwrap_or_default()
}

pub fn counters() -> Counters {
    let ticks = field("/proc/stat", "cpu ").unwrap_or_default();
    let ticks: Vec<u64> = ticks.split(' ').flat_map(str::parse).collect();
    // The columns: user, nice, system, idle, iowait, irq, softirq, steal.
    let sum = |columns: &[usize]| columns.iter().filter_map(|&at| ticks.get(at)).sum();
    let cgroup = field("/proc/self/cgroup", "0::").unwrap_or_default();
    let throttles = [
        field(format!("/sys/fs/cgroup{cgroup}/cpu.stat"), "nr_throttled"),
        read(format!("{CPU}/cpu0/thermal_throttle/package_throttle_count")),
    ];
    Counters {
        busy: sum(&[0, 1, 2, 5, 6, 7]),
        steal: sum(&[7]),
        throttled: throttles.iter().flatten().flat_map(|n| n.parse::<u64>()).sum(),
        load: load(),
    }
}

/// A digest of the processor and the toolchains, so that a base built before an upgrade is never
/// compared with a head built after it. It looks at names, sizes and times, not contents.
pub fn image(mounts: &[PathBuf], skipped: &[PathBuf], with_times: bool) -> String {
    let Machine { cpu, arch, os, .. } = describe();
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
