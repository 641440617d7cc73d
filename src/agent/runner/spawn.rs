//! fork and exec, leaving as little as possible of the runner in a command's time and memory.
//!
//! A command's peak memory starts from what its process held before `exec`. After `vfork`, which
//! std prefers, that is all of the runner. After `fork` it is only the pages that were copied.

use std::ffi::{CStr, CString, c_char, c_int, c_long};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::{null, null_mut};
use std::time::Duration;

use nix::errno::Errno;
use nix::sched::CpuSet;
use nix::sys::time::TimeSpec;
use nix::time::ClockId;
use nix::unistd::{Pid, SysconfVar, sysconf};

/// The status that a shell gives for a command that it cannot execute.
pub const CANNOT_START: i32 = 126;

/// Starts at a reading that a child takes just before its `exec`.
pub struct Stopwatch(*mut libc::timespec);

impl Stopwatch {
    pub fn new() -> io::Result<Stopwatch> {
        let (size, access) = (size_of::<libc::timespec>(), libc::PROT_READ | libc::PROT_WRITE);
        let kind = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
        // SAFETY: this makes a new page, which is never unmapped.
        let page = mapped(unsafe { libc::mmap(null_mut(), size, access, kind, -1, 0) })?;
        Ok(Stopwatch(page.cast()))
    }

    pub fn start(&self) {
        // SAFETY: the page is mapped, and a child is done with it once it has been executed.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, self.0) };
    }

    pub fn elapsed(&self) -> io::Result<Duration> {
        let now = Duration::from(ClockId::CLOCK_MONOTONIC.now()?);
        // SAFETY: as in `start`.
        let started = TimeSpec::from(unsafe { self.0.read_volatile() });
        Ok(now.saturating_sub(started.into()))
    }
}

fn mapped(address: *mut libc::c_void) -> io::Result<*mut libc::c_void> {
    (address != libc::MAP_FAILED).then_some(address).ok_or_else(io::Error::last_os_error)
}

/// Keeps this program's own pages out of the children that it will fork.
pub fn slim_down() -> io::Result<()> {
    // A fault may map megabytes of code around it, but never beyond its own mapping. Giving the
    // child's few pages of code their own advice makes them a mapping.
    let page = sysconf(SysconfVar::PAGE_SIZE)?.ok_or(io::ErrorKind::Unsupported)? as usize;
    let code = (fork_and_exec as *mut libc::c_void).map_addr(|address| address - address % page);
    // SAFETY: the advice changes no contents.
    Errno::result(unsafe { libc::madvise(code, 2 * page, libc::MADV_RANDOM) })?;
    Ok(())
}

pub struct Program {
    pub file: CString,
    pub arguments: Vec<CString>,
}

pub struct Spawn<'a> {
    /// The second is tried if the first cannot be executed.
    pub programs: [&'a Program; 2],
    pub env: &'a [&'a CStr],
    pub folder: &'a CStr,
    /// The child's stdin, stdout and stderr.
    pub streams: [BorrowedFd<'a>; 3],
    /// The child's descriptor 9.
    pub gate: Option<BorrowedFd<'a>>,
    pub cores: Option<CpuSet>,
}

/// A [`Spawn`] in a form that can be read without calling anything.
struct Raw {
    files: [*const c_char; 2],
    arguments: [*const *const c_char; 2],
    env: *const *const c_char,
    folder: *const c_char,
    streams: [c_int; 3],
    gate: Option<c_int>,
    cores: Option<*const libc::cpu_set_t>,
    complaint: *const c_char,
    started: *mut libc::timespec,
}

impl Spawn<'_> {
    pub fn start(&self, stopwatch: &Stopwatch) -> io::Result<Pid> {
        let env = pointers(self.env.iter().copied());
        let arguments =
            self.programs.map(|program| pointers(program.arguments.iter().map(AsRef::as_ref)));
        let raw = Raw {
            files: self.programs.map(|program| program.file.as_ptr()),
            arguments: arguments.each_ref().map(Vec::as_ptr),
            env: env.as_ptr(),
            folder: self.folder.as_ptr(),
            streams: self.streams.map(|fd| fd.as_raw_fd()),
            gate: self.gate.map(|fd| fd.as_raw_fd()),
            cores: self.cores.as_ref().map(|cores| std::ptr::from_ref(cores).cast()),
            complaint: c"cannot start the command".as_ptr(),
            started: stopwatch.0,
        };
        // SAFETY: the runner has one thread. The lists end in null, and all outlives the call.
        Ok(Pid::from_raw(Errno::result(unsafe { fork_and_exec(&raw) })? as i32))
    }
}

/// The child calls no other Rust function, even in a debug build, as that would map its code.
#[inline(never)]
unsafe fn fork_and_exec(raw: &Raw) -> c_long {
    const CPU_SET: usize = size_of::<libc::cpu_set_t>();
    // SAFETY: the caller vouches for the pointers. This `clone` is a `fork` without libc's hooks.
    unsafe {
        let pid =
            libc::syscall(libc::SYS_clone, libc::SIGCHLD as c_long, 0usize, 0usize, 0usize, 0usize);
        if pid != 0 {
            return pid;
        }
        let [stdin, stdout, stderr] = raw.streams;
        let mut status = libc::dup2(stdin, 0) | libc::dup2(stdout, 1) | libc::dup2(stderr, 2);
        if let Some(gate) = raw.gate {
            status |= libc::dup2(gate, 9) | libc::fcntl(9, libc::F_SETFD, 0);
        }
        if let Some(cores) = raw.cores {
            status |= libc::sched_setaffinity(0, CPU_SET, cores);
        }
        // Rust ignores it, and that would be inherited.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        if status | libc::chdir(raw.folder) >= 0 {
            // The first reading takes the page faults, so that the timing does not.
            libc::clock_gettime(libc::CLOCK_MONOTONIC, raw.started);
            libc::clock_gettime(libc::CLOCK_MONOTONIC, raw.started);
            libc::execve(raw.files[0], raw.arguments[0], raw.env);
            libc::execve(raw.files[1], raw.arguments[1], raw.env);
        }
        libc::perror(raw.complaint);
        libc::_exit(CANNOT_START)
    }
}

fn pointers<'a>(strings: impl Iterator<Item = &'a CStr>) -> Vec<*const c_char> {
    strings.map(CStr::as_ptr).chain([null()]).collect()
}
