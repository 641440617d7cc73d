//! Learning which files a tree of processes opens and executes, anywhere on the machine.
//!
//! A seccomp filter has the kernel report each such call before it goes ahead. That needs no
//! privileges, sees static programs too, and leaves `ptrace` to debuggers and sanitizers.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{CStr, OsStr};
use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::time::ClockId;

use crate::agent::sys;
use crate::toolchain::python;

/// Bounds the memory that a benchmark of a file system can take.
const MAX_FILES: usize = 200_000;
const NOT_FILES: [&str; 3] = ["/dev", "/proc", "/sys"];
/// The kernel's `AUDIT_ARCH` for this machine.
const ARCHITECTURE: u32 = if cfg!(target_arch = "aarch64") { 0xc000_00b7 } else { 0xc000_003e };

/// A system call that names a file, with the places of its arguments.
struct Call {
    number: libc::c_long,
    /// The descriptor of the folder that a relative path starts from.
    folder: Option<usize>,
    path: usize,
    flags: Option<usize>,
}

const CALLS: &[Call] = &[
    #[cfg(target_arch = "x86_64")]
    Call { number: libc::SYS_open, folder: None, path: 0, flags: Some(1) },
    Call { number: libc::SYS_openat, folder: Some(0), path: 1, flags: Some(2) },
    Call { number: libc::SYS_openat2, folder: Some(0), path: 1, flags: None },
    Call { number: libc::SYS_execve, folder: None, path: 0, flags: None },
    Call { number: libc::SYS_execveat, folder: Some(0), path: 1, flags: None },
];

/// The real path of each file that was read or executed, and when it had last changed. Files that
/// the traced processes wrote themselves are left out.
pub type Opened = BTreeMap<PathBuf, SystemTime>;

pub struct Tracer {
    /// The listener stops when this is closed.
    stop: PipeWriter,
    listener: JoinHandle<Opened>,
}

impl Tracer {
    /// Traces the processes that `start` starts, and all of theirs. Fails only if it has not called `start`.
    pub fn around<T: Send>(start: impl FnOnce() -> T + Send) -> Result<(Tracer, T)> {
        let ((stopped, stop), (sender, receiver)) = (io::pipe()?, mpsc::channel());
        // Files are stamped by this clock, which lags the usual one.
        let began = UNIX_EPOCH + Duration::from(ClockId::CLOCK_REALTIME_COARSE.now()?);
        let listener = thread::spawn(move || match receiver.recv() {
            Ok(calls) => listen(&calls, &stopped, began),
            Err(_) => Opened::new(),
        });
        // A filter holds for one thread and its children, and cannot be taken off again.
        let filtered = || -> Result<T> {
            sender.send(install_filter().context("the kernel refused a seccomp listener")?)?;
            Ok(start())
        };
        let started = thread::scope(|scope| scope.spawn(filtered).join());
        Ok((Tracer { stop, listener }, started.map_err(|_| anyhow!("the tracer broke"))??))
    }

    /// Call it once the processes have ended, as they can open nothing afterwards.
    pub fn finish(self) -> Opened {
        drop(self.stop);
        self.listener.join().unwrap_or_default()
    }
}

fn install_filter() -> nix::Result<OwnedFd> {
    let step = |code: u32, k, jt, jf| libc::sock_filter { code: code as u16, jt, jf, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let skip_if = |value, equal, other| step(libc::BPF_JMP | libc::BPF_JEQ, value, equal, other);
    let count = CALLS.len() as u8;
    let mut steps = vec![load(4), skip_if(ARCHITECTURE, 0, count + 1), load(0)];
    let tests = CALLS.iter().zip((1..=count).rev());
    steps.extend(tests.map(|(call, left)| skip_if(call.number as u32, left, 0)));
    let endings = [libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF];
    steps.extend(endings.map(|action| step(libc::BPF_RET, action, 0, 0)));
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // Without the second, older kernels slow every filtered process with guards against speculation.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    nix::sys::prctl::set_no_new_privs()?;
    // SAFETY: `program` and its steps outlive the call, which gives a new descriptor.
    unsafe {
        let fd = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program);
        Ok(OwnedFd::from_raw_fd(Errno::result(fd)? as i32))
    }
}

fn listen(calls: &OwnedFd, stopped: &PipeReader, began: SystemTime) -> Opened {
    let (mut opened, mut seen) = (Opened::new(), HashSet::new());
    while has_call(calls, stopped) {
        // SAFETY: the kernel wants the structure zeroed, and fills it.
        let mut call: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: as above. It fails if the caller has been killed meanwhile.
        if unsafe { libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } < 0
        {
            continue;
        }
        let path = path_read_by(&call);
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let mut answer = libc::seccomp_notif_resp { id: call.id, val: 0, error: 0, flags };
        // Before the call goes on, as its process may then remove the file or end.
        if let Some(path) = path.filter(|path| seen.len() < MAX_FILES && !seen.contains(path))
            && let Some((file, changed)) = identify(&path)
        {
            seen.insert(path);
            if changed < began {
                opened.insert(file, changed);
            }
        }
        // SAFETY: `answer` outlives the call.
        unsafe { libc::ioctl(calls.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut answer) };
    }
    opened
}

/// False once the trace is over, or no traced process is left.
fn has_call(calls: &OwnedFd, stopped: &PipeReader) -> bool {
    let fds = [calls.as_fd(), stopped.as_fd()];
    let mut waiting = [PollFd::new(calls.as_fd(), PollFlags::POLLIN)];
    matches!(sys::ready(fds.map(|fd| (fd, PollFlags::POLLIN)), None), Ok([_, false]))
        && poll(&mut waiting, PollTimeout::ZERO).is_ok()
        && !waiting[0].revents().is_some_and(|events| events.contains(PollFlags::POLLHUP))
}

/// None if the call opens the file for writing.
fn path_read_by(notice: &libc::seccomp_notif) -> Option<PathBuf> {
    let call = CALLS.iter().find(|call| call.number == libc::c_long::from(notice.data.nr))?;
    let (arguments, process) = (notice.data.args, PathBuf::from(format!("/proc/{}", notice.pid)));
    let not_reading = libc::O_WRONLY | libc::O_RDWR | libc::O_DIRECTORY;
    if call.flags.is_some_and(|place| arguments[place] as i32 & not_reading != 0) {
        return None;
    }
    let mut bytes = [0; libc::PATH_MAX as usize];
    File::open(process.join("mem")).ok()?.read_at(&mut bytes, arguments[call.path]).ok()?;
    let path = Path::new(OsStr::from_bytes(CStr::from_bytes_until_nul(&bytes).ok()?.to_bytes()));
    let folder = match call.folder.map(|place| arguments[place] as i32) {
        _ if path.is_absolute() => return Some(path.to_owned()),
        None | Some(libc::AT_FDCWD) => process.join("cwd"),
        Some(fd) => process.join(format!("fd/{fd}")),
    };
    Some(fs::read_link(folder).ok()?.join(path))
}

/// A file's real path, and when it last changed. That is its change time, which no tool can set.
fn identify(path: &Path) -> Option<(PathBuf, SystemTime)> {
    if NOT_FILES.iter().any(|folder| path.starts_with(folder)) && !path.starts_with("/dev/shm") {
        return None;
    }
    let file = python::source_of(path).as_deref().unwrap_or(path).canonicalize().ok()?;
    let facts = file.metadata().ok().filter(fs::Metadata::is_file)?;
    Some((file, UNIX_EPOCH + Duration::new(facts.ctime() as u64, facts.ctime_nsec() as u32)))
}
