//! Starting one command and accounting for it, with the start of any shell left out.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sched::{CpuSet, sched_setaffinity};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;

use super::shell;
use crate::agent::protocol::{Env, Fault, Usage};
use crate::agent::sys;

/// Makes the shell say that it is ready, and wait for the clock to start.
const GATE: &str = "echo >&9; read -r _ <&9; exec 9>&-; ";

pub struct Launch<'a> {
    pub command: &'a str,
    /// A program and arguments to run it under.
    pub wrapper: &'a [String],
    pub env: &'a Env,
    pub checkout: &'a Path,
    pub stdout: Option<BorrowedFd<'a>>,
    pub stderr: BorrowedFd<'a>,
    pub core: Option<usize>,
}

pub struct Running {
    pub pid: Pid,
    /// Readable once the command has ended.
    pub end: OwnedFd,
    started: Instant,
    /// What a shell had used by then.
    shell: Usage,
}

pub struct Launcher {
    env: Env,
    /// `/proc/self/io`, to which a child's totals are added when it is reaped.
    io: Option<File>,
}

impl Launcher {
    pub fn new(env: Env) -> io::Result<Launcher> {
        Ok(Launcher {
            env,
            io: File::open("/proc/self/io").ok(),
        })
    }

    pub fn start(&self, launch: &Launch<'_>) -> io::Result<Running> {
        if let Some(words) = shell::plain_words(launch.command) {
            let mut command = self.command(launch, &words)?;
            let started = Instant::now();
            // What cannot be started so may be a keyword, and otherwise the shell will say why.
            if let Ok(child) = command.spawn() {
                let pid = Pid::from_raw(child.id() as i32);
                let end = sys::pidfd(pid.as_raw())?;
                return Ok(Running {
                    pid,
                    end,
                    started,
                    shell: Usage::default(),
                });
            }
        }
        let script = format!("{GATE}{}", launch.command);
        let mut command = self.command(launch, &["/bin/sh".into(), "-c".into(), script])?;
        let (mut gate, theirs) = UnixStream::pair()?;
        sys::pass_fd(&mut command, theirs.into(), 9);
        let pid = Pid::from_raw(command.spawn()?.id() as i32);
        drop(command);
        let end = sys::pidfd(pid.as_raw())?;
        // A shell that meets a syntax error ends without a word, which the exit status tells.
        gate.read_exact(&mut [0]).ok();
        let io = Io::read(File::open(format!("/proc/{pid}/io")).ok().as_ref());
        let shell = Usage {
            cpu: clock_getcpuclockid(pid)?.now()?.into(),
            io_read: io.read,
            io_write: io.written,
            ..Usage::default()
        };
        let started = Instant::now();
        gate.write_all(b"\n").ok();
        Ok(Running {
            pid,
            end,
            started,
            shell,
        })
    }

    fn command(&self, launch: &Launch<'_>, words: &[String]) -> io::Result<Command> {
        let mut words = launch.wrapper.iter().chain(words);
        let mut command = Command::new(words.next().ok_or(io::ErrorKind::InvalidInput)?);
        command.args(words).envs(&self.env).envs(launch.env);
        command
            .current_dir(launch.checkout)
            .env("PWD", launch.checkout);
        command
            .stdin(Stdio::null())
            .stderr(launch.stderr.try_clone_to_owned()?);
        match launch.stdout {
            Some(pipe) => command.stdout(pipe.try_clone_to_owned()?),
            None => command.stdout(Stdio::null()),
        };
        let mut cores = None;
        if let Some(core) = launch.core {
            cores.insert(CpuSet::new()).set(core)?;
        }
        // SAFETY: the closure makes one system call. Having one also makes std fork, not vfork.
        unsafe {
            command.pre_exec(move || {
                Ok(cores.map_or(Ok(()), |cores| sched_setaffinity(Pid::from_raw(0), &cores))?)
            });
        }
        Ok(command)
    }

    /// Reaps a command that has just ended.
    pub fn finish(&self, running: &Running) -> io::Result<(Usage, Option<Fault>)> {
        let wall = running.started.elapsed();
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
            max_rss: used.ru_maxrss as u64 * 1024,
            io_read: after
                .read
                .saturating_sub(before.read + before.own_length + running.shell.io_read),
            io_write: after
                .written
                .saturating_sub(before.written + running.shell.io_write),
            instructions: None,
        };
        let fault = if libc::WIFSIGNALED(status) {
            Some(Fault::Signal(libc::WTERMSIG(status)))
        } else {
            Some(libc::WEXITSTATUS(status))
                .filter(|code| *code != 0)
                .map(Fault::Exit)
        };
        Ok((usage, fault))
    }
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
        let length = file
            .iter()
            .flat_map(|file| file.read_at(&mut buffer, 0))
            .sum();
        let text = str::from_utf8(&buffer[..length]).unwrap_or_default();
        let mut figures = text.split_whitespace().flat_map(str::parse);
        Io {
            read: figures.next().unwrap_or_default(),
            written: figures.next().unwrap_or_default(),
            own_length: length as u64,
        }
    }
}
