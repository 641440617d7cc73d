//! The few system calls that the rest of the agent shares.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open};
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::stat::Mode;
use rustix::process::{Pid, PidfdFlags, pidfd_open};

/// The cores that this process may run on.
pub fn allowed_cores() -> nix::Result<Vec<usize>> {
    let allowed = nix::sched::sched_getaffinity(nix::unistd::Pid::from_raw(0))?;
    Ok((0..nix::sched::CpuSet::count()).filter(|core| allowed.is_set(*core) == Ok(true)).collect())
}

/// Which of `watched` have their event, or have hung up, within `timeout`.
pub fn ready<const N: usize>(
    watched: [(BorrowedFd<'_>, PollFlags); N],
    timeout: Option<Duration>,
) -> io::Result<[bool; N]> {
    let mut fds = watched.map(|(fd, events)| PollFd::new(fd, events));
    while let Err(error) = ppoll(&mut fds, timeout.map(Into::into), None) {
        if error != Errno::EINTR {
            return Err(error.into());
        }
    }
    Ok(fds.map(|fd| fd.any().unwrap_or(true)))
}

/// Whether any of `fds` can be read, or has hung up, within `timeout`.
pub fn any_ready(fds: &[BorrowedFd<'_>], timeout: Duration) -> io::Result<bool> {
    let mut fds: Vec<_> = fds.iter().map(|fd| PollFd::new(*fd, PollFlags::POLLIN)).collect();
    match ppoll(&mut fds, Some(timeout.into()), None) {
        Err(Errno::EINTR) => Ok(false),
        count => Ok(count? > 0),
    }
}

/// A handle that becomes readable when the process ends, and never names another process.
pub fn pidfd(pid: i32) -> io::Result<OwnedFd> {
    Ok(pidfd_open(Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidInput)?, PidfdFlags::empty())?)
}

/// Gives `command` the descriptor `fd` as number `target`. Drop the command after spawning it.
pub fn pass_fd(command: &mut Command, fd: OwnedFd, target: RawFd) {
    // SAFETY: both calls are safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            Errno::result(libc::dup2(fd.as_raw_fd(), target))?;
            Errno::result(libc::fcntl(target, libc::F_SETFD, 0))?;
            Ok(())
        });
    }
}

/// Has the kernel pick `command` and its children first when memory runs out. Once a sandbox has
/// started, only root could set that.
pub fn kill_first(command: &mut Command) {
    // SAFETY: the closure makes only system calls.
    unsafe {
        command.pre_exec(|| {
            let file = open(c"/proc/self/oom_score_adj", OFlag::O_WRONLY, Mode::empty())?;
            nix::unistd::write(file, b"1000")?;
            Ok(())
        });
    }
}
