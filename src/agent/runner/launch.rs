//! Starting one command and accounting for it, with the start of any shell left out.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, OsString};
use std::fs::File;
use std::io;
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sched::CpuSet;
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use procfs::FromRead;
use procfs::process::Schedstat;

use super::shell;
use super::spawn::{Program, Spawn, Stopwatch, slim_down};
use crate::agent::helper::Helper;
use crate::agent::protocol::profile::ProfileOrder;
use crate::agent::protocol::{Env, Fault, Usage};
use crate::agent::sys;

/// Makes the shell say that it is ready, and wait for the clock to start.
const GATE: &str = "echo >&9; read -r _ <&9; exec 9>&-; ";

pub enum Work<'a> {
    Script(&'a str),
    Helper(Helper),
}

impl<'a> Work<'a> {
    /// A suite's command, under the profiler if there is an order for it.
    pub fn of(command: &'a str, profile: Option<&ProfileOrder>) -> Work<'a> {
        let profiled = |order| Work::Helper(Helper::Profile { command: command.to_owned(), order });
        profile.cloned().map_or(Work::Script(command), profiled)
    }
}

pub struct Launch<'a> {
    pub work: Work<'a>,
    /// A program and arguments to run it under.
    pub wrapper: &'a [String],
    pub env: &'a Env,
    pub checkout: &'a Path,
    pub stdout: Option<BorrowedFd<'a>>,
    pub stderr: BorrowedFd<'a>,
    /// The cores that it may use. With none, it may use any.
    pub cores: &'a [usize],
}

pub struct Running {
    pub pid: Pid,
    /// Readable once the command has ended.
    pub end: OwnedFd,
    /// What a shell had used when the clock started.
    shell: Usage,
    forked: Instant,
}

impl Running {
    /// What can be told of a command that is about to be stopped.
    pub fn usage_so_far(&self) -> Usage {
        let [main_cpu, waited] = first_thread(self.pid).unwrap_or_default();
        Usage { main_cpu, waited, ..Usage::default() }
    }
}

pub struct Launcher {
    /// Each name, with its whole `NAME=VALUE`.
    env: BTreeMap<OsString, CString>,
    null: File,
    stopwatch: Stopwatch,
    /// `/proc/self/io`, to which a child's totals are added when it is reaped.
    io: Option<File>,
}

fn variables<N: Into<OsString>, V: AsRef<OsStr>>(
    pairs: impl IntoIterator<Item = (N, V)>,
) -> io::Result<BTreeMap<OsString, CString>> {
    let variable = |(name, value): (N, V)| {
        let name: OsString = name.into();
        let whole = CString::new([name.as_bytes(), value.as_ref().as_bytes()].join(&b'='))?;
        Ok((name, whole))
    };
    pairs.into_iter().map(variable).collect()
}

impl Launcher {
    /// `env` is added to the runner's own environment.
    pub fn new(env: &Env) -> io::Result<Launcher> {
        slim_down()?;
        let mut all = variables(std::env::vars_os())?;
        all.append(&mut variables(env)?);
        Ok(Launcher {
            env: all,
            null: File::options().read(true).write(true).open("/dev/null")?,
            stopwatch: Stopwatch::new()?,
            io: File::open("/proc/self/io").ok(),
        })
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        Some(self.env.get(OsStr::new(name))?.to_str().ok()?[name.len() + 1..].to_owned())
    }

    /// The agent's path, as commands see it.
    pub fn agent(&self) -> String {
        self.variable("BENCHBOT_AGENT").unwrap_or_default()
    }

    pub fn start(&self, launch: &Launch<'_>) -> io::Result<Running> {
        let command = match &launch.work {
            Work::Script(command) => *command,
            Work::Helper(helper) => {
                let words =
                    [self.agent(), "agent".into(), "helper".into(), serde_json::to_string(helper)?];
                return self.spawn(launch, [&self.program(launch, &words)?; 2], None);
            }
        };
        let shell = |script: String| self.program(launch, &["/bin/sh".into(), "-c".into(), script]);
        let words = shell::plain_words(command);
        // A name that is not found goes to the shell, which knows it as a keyword or reports it.
        if let Some(Ok(plain)) = words.map(|words| self.program(launch, &words)) {
            // A script with no `#!` line needs the shell after all.
            return self.spawn(launch, [&plain, &shell(command.into())?], None);
        }
        let (mut gate, theirs) = UnixStream::pair()?;
        let is_on_path = |name: &str| self.program(launch, &[name.into()]).is_ok();
        let in_place = shell::in_place(command, is_on_path).filter(|_| launch.wrapper.is_empty());
        let gated = shell(format!("{GATE}{}", in_place.as_deref().unwrap_or(command)))?;
        let mut running = self.spawn(launch, [&gated; 2], Some(theirs.as_fd()))?;
        drop(theirs);
        // On a syntax error the shell exits without answering. Its exit status reports that.
        gate.read_exact(&mut [0]).ok();
        let io = Io::read(File::open(format!("/proc/{}/io", running.pid)).ok().as_ref());
        running.shell = Usage {
            cpu: clock_getcpuclockid(running.pid)?.now()?.into(),
            io_read: io.read,
            io_write: io.written,
            ..Usage::default()
        };
        self.stopwatch.start();
        gate.write_all(b"\n").ok();
        Ok(running)
    }

    /// Looks the program up as a shell would, before the clock starts.
    fn program(&self, launch: &Launch<'_>, words: &[String]) -> io::Result<Program> {
        let words: Vec<&String> = launch.wrapper.iter().chain(words).collect();
        let name = words.first().ok_or(io::ErrorKind::InvalidInput)?;
        let inherited =
            self.env.get(OsStr::new("PATH")).map(|whole| &whole.as_bytes()["PATH=".len()..]);
        let path = launch.env.get("PATH").map(String::as_bytes).or(inherited).unwrap_or_default();
        let file = shell::find(name, OsStr::from_bytes(path), launch.checkout);
        let file = file.ok_or_else(|| io::Error::other(format!("{name} is not found")))?;
        Ok(Program {
            file: CString::new(file.into_os_string().into_vec())?,
            arguments: words
                .iter()
                .map(|word| CString::new(word.as_str()))
                .collect::<Result<_, _>>()?,
        })
    }

    fn spawn(
        &self,
        launch: &Launch<'_>,
        programs: [&Program; 2],
        gate: Option<BorrowedFd<'_>>,
    ) -> io::Result<Running> {
        let mut own = variables(launch.env)?;
        own.append(&mut variables([("PWD", launch.checkout)])?);
        let inherited = self.env.iter().filter(|(name, _)| !own.contains_key(*name));
        let env: Vec<&CStr> = inherited.chain(&own).map(|(_, whole)| whole.as_c_str()).collect();
        let null = self.null.as_fd();
        let folder = &CString::new(launch.checkout.as_os_str().as_bytes())?;
        let mut cores = CpuSet::new();
        launch.cores.iter().try_for_each(|core| cores.set(*core))?;
        let spawn = Spawn {
            programs,
            env: &env,
            folder,
            streams: [null, launch.stdout.unwrap_or(null), launch.stderr],
            gate,
            cores: (!launch.cores.is_empty()).then_some(cores),
        };
        let forked = Instant::now();
        let pid = spawn.start(&self.stopwatch)?;
        Ok(Running { pid, end: sys::pidfd(pid.as_raw())?, shell: Usage::default(), forked })
    }

    /// Reaps a command that has just ended.
    pub fn finish(&self, running: &Running) -> io::Result<(Usage, Option<Fault>)> {
        let wall = self.stopwatch.elapsed()?;
        // The kernel counts from the fork. Before the clock started, the process either ran or waited.
        let early = running.forked.elapsed().saturating_sub(wall + running.shell.cpu);
        let [main_cpu, waited] = first_thread(running.pid).unwrap_or_default();
        let before = Io::read(self.io.as_ref());
        let mut status = 0;
        // SAFETY: all zeros is a valid `rusage`, and both pointers outlive the call.
        let used = unsafe {
            let mut used: libc::rusage = std::mem::zeroed();
            Errno::result(libc::wait4(running.pid.as_raw(), &mut status, 0, &mut used))?;
            used
        };
        let after = Io::read(self.io.as_ref());
        let time = |t: libc::timeval| Duration::new(t.tv_sec as u64, t.tv_usec as u32 * 1000);
        let usage = Usage {
            wall,
            cpu: (time(used.ru_utime) + time(used.ru_stime)).saturating_sub(running.shell.cpu),
            main_cpu: main_cpu.saturating_sub(running.shell.cpu),
            waited: waited.saturating_sub(early),
            max_rss: used.ru_maxrss as u64 * 1024,
            io_read: after
                .read
                .saturating_sub(before.read + before.own_length + running.shell.io_read),
            io_write: after.written.saturating_sub(before.written + running.shell.io_write),
            instructions: None,
        };
        let fault = if libc::WIFSIGNALED(status) {
            Some(Fault::Signal(libc::WTERMSIG(status)))
        } else {
            Some(libc::WEXITSTATUS(status)).filter(|code| *code != 0).map(Fault::Exit)
        };
        Ok((usage, fault))
    }
}

/// The time that a process's first thread ran, and that it waited for a core. Other threads' are gone by now.
fn first_thread(pid: Pid) -> Option<[Duration; 2]> {
    let counts = Schedstat::from_file(format!("/proc/{pid}/schedstat")).ok()?;
    Some([counts.sum_exec_runtime, counts.run_delay].map(Duration::from_nanos))
}

struct Io {
    read: u64,
    written: u64,
    /// Taking this reading is itself a read.
    own_length: u64,
}

impl Io {
    fn read(file: Option<&File>) -> Io {
        let mut buffer = [0; 256];
        let length = file.iter().flat_map(|file| file.read_at(&mut buffer, 0)).sum();
        let io = procfs::process::Io::from_read(&buffer[..length]);
        let (read, written) = io.map_or((0, 0), |io| (io.rchar, io.wchar));
        Io { read, written, own_length: length as u64 }
    }
}
