//! All the processes below a runner: watching their caps, and ending them.

use std::collections::HashMap;
use std::io;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::prctl;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::sys::statvfs::statvfs;
use nix::sys::wait::{Id, WaitPidFlag, waitid, waitpid};
use nix::unistd::{Pid, getpid};
use procfs::process::Stat;

use super::Caps;
use crate::agent::protocol::Fault;
use crate::files::free_space;

/// The server's store may share the disk, so this much of it is kept free.
const DISK_RESERVE: u64 = 512 << 20;

/// Ends them all when dropped.
pub struct ProcessTree {
    caps: Option<Caps>,
    disk_floor: u64,
}

impl ProcessTree {
    pub fn found(caps: Option<Caps>) -> io::Result<ProcessTree> {
        prctl::set_child_subreaper(true)?;
        if let Some(caps) = caps {
            // The commands share this process's user. Now they cannot reach its memory or socket.
            prctl::set_dumpable(false)?;
            // Commands must not inherit the server's open files, such as its terminal.
            // SAFETY: the call takes only numbers, and closes nothing in this process.
            Errno::result(unsafe {
                libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC)
            })?;
            let most = caps.processes.min(getrlimit(Resource::RLIMIT_NPROC)?.1);
            setrlimit(Resource::RLIMIT_NPROC, most, most)?;
            setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
        }
        let disk_floor = DISK_RESERVE.min(free_space("/tmp".as_ref()).unwrap_or_default() / 2);
        Ok(ProcessTree { caps, disk_floor })
    }

    /// The cap that they have broken, if any. A rig may have no cgroups, so this adds up their use itself.
    pub fn offence(&self) -> Option<Fault> {
        let caps = self.caps?;
        let members: Vec<Process> = processes().collect();
        if members.iter().map(|member| member.threads).sum::<u64>() >= caps.processes {
            return Some(Fault::Processes(caps.processes));
        }
        let total = |size: fn(&Process) -> u64| {
            let commands = members.iter().filter(|member| member.pid != getpid());
            commands.map(size).sum::<u64>() + shared_memory()
        };
        // Shared pages count many times in the quick figure. The true one takes long to get.
        if total(|one| one.resident) > caps.memory.0 && total(Process::share) > caps.memory.0 {
            return Some(Fault::Memory(caps.memory));
        }
        self.judge_disk()
    }

    fn judge_disk(&self) -> Option<Fault> {
        free_space("/tmp".as_ref()).ok().filter(|free| *free < self.disk_floor).map(|_| Fault::Disk)
    }

    /// Catches a limit that a command broke after the last check, or before the first.
    pub fn judge_ended(&self, max_rss: u64) -> Option<Fault> {
        let cap = self.caps?.memory;
        (max_rss > cap.0).then_some(Fault::Memory(cap)).or_else(|| self.judge_disk())
    }

    /// Collects the orphans that have ended, since they count as processes until then.
    pub fn reap_all_but(&self, watched: &[Pid]) {
        let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
        while let Some(pid) = waitid(Id::All, peek).ok().and_then(|status| status.pid())
            && !watched.contains(&pid)
        {
            waitpid(pid, Some(WaitPidFlag::__WALL)).ok();
        }
    }

    pub fn is_sandboxed(&self) -> bool {
        self.caps.is_some()
    }

    /// Each with its ancestor among the runner's own children.
    pub fn members(&self) -> Vec<(Pid, Process)> {
        let mut children = HashMap::<Pid, Vec<Process>>::new();
        for process in processes() {
            children.entry(process.parent).or_default().push(process);
        }
        let mut below = |pid| children.remove(&pid).unwrap_or_default().into_iter();
        let mut members: Vec<_> = below(getpid()).map(|child| (child.pid, child)).collect();
        let mut next = 0;
        while let Some((ancestor, process)) = members.get(next) {
            let ancestor = *ancestor;
            members.extend(below(process.pid).map(|child| (ancestor, child)));
            next += 1;
        }
        members
    }

    /// Collects those that have ended.
    pub fn has_members(&self) -> bool {
        self.reap_all_but(&[]);
        reap(libc::WNOHANG)
    }

    pub fn signal(&self, signal: Signal) {
        if getpid().as_raw() == 1 && self.is_sandboxed() {
            // From pid 1 of the sandbox's namespace, this reaches the sandbox and no further.
            kill(Pid::from_raw(-1), signal).ok();
        } else {
            for (_, member) in self.members() {
                kill(member.pid, signal).ok();
            }
        }
    }

    /// Returns when none is left, however they detached themselves.
    pub fn end(&self) {
        while reap(libc::WNOHANG) {
            self.signal(Signal::SIGKILL);
            reap(0);
        }
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.end();
    }
}

/// Collects one child that has ended. False when there are no children at all.
fn reap(options: i32) -> bool {
    // SAFETY: a null status is allowed.
    unsafe { libc::waitpid(-1, std::ptr::null_mut(), options | libc::__WALL) >= 0 }
}

pub struct Process {
    pub pid: Pid,
    parent: Pid,
    threads: u64,
    pub resident: u64,
    /// Its CPU time, with that of the children that it has waited for.
    pub cpu: Duration,
}

impl Process {
    fn of(stat: Stat) -> Process {
        let ticks = stat.utime + stat.stime + (stat.cutime + stat.cstime) as u64;
        Process {
            pid: Pid::from_raw(stat.pid),
            parent: Pid::from_raw(stat.ppid),
            threads: stat.num_threads as u64,
            cpu: Duration::from_secs(ticks) / procfs::ticks_per_second() as u32,
            resident: stat.rss * procfs::page_size(),
        }
    }

    /// Its memory, with each shared page divided among those that share it.
    fn share(&self) -> u64 {
        let rollup = procfs::process::Process::new(self.pid.as_raw())
            .and_then(|process| process.smaps_rollup());
        let mut maps = rollup.into_iter().flat_map(|rollup| rollup.memory_map_rollup);
        maps.find_map(|map| map.extension.map.get("Pss").copied()).unwrap_or(self.resident)
    }
}

fn processes() -> impl Iterator<Item = Process> {
    let all = procfs::process::all_processes().into_iter().flatten().flatten();
    all.flat_map(|process| process.stat()).map(Process::of)
}

fn shared_memory() -> u64 {
    statvfs("/dev/shm").map_or(0, |shm| (shm.blocks() - shm.blocks_free()) * shm.block_size())
}
