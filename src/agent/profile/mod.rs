//! Running a command, and writing down in which functions its time went.
//!
//! The `sampler` or `callgrind` gives native stacks as addresses, which `symbols` turns into
//! functions. `runtimes` give their own. `project` tells the project's code from its libraries, and
//! `waits` has the times in which nothing ran.

mod callgrind;
mod project;
mod recorder;
mod runtimes;
mod sampler;
mod symbols;
mod unwind;
mod waits;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use indexmap::IndexSet;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::time::TimeValLike;
use nix::sys::wait::{WaitPidFlag, waitpid};

use self::project::Project;
use self::recorder::Recorder;
use self::sampler::Sampler;
use super::protocol::profile::{Gap, ProfileOrder, Profiler, RECORDINGS_FILE, Recording};
use super::sys;
use crate::toolchain::layouts::own_folder;
use crate::toolchain::profile::now;

/// Runs `$0` until the file `$1` exists. The loop is one child process, as the kernel may not sample a second.
const REPEAT: &str = r#"while :; do /bin/sh -c "$0" || exit; [ ! -e "$1" ] || exit 0; done"#;
const READ_EVERY: Duration = Duration::from_millis(1);
/// Shorter than the time that a service gets to stop, which leaves time to write the profile.
const STOPPING_TIME: Duration = Duration::from_secs(3);

/// A place in a program or library: its number among the files, and an address as that file counts them.
type Address = (usize, u64);

#[derive(Default)]
struct NativeStacks {
    files: IndexSet<PathBuf>,
    /// By process, the times at which each stack was seen. The innermost frame is first.
    seen: HashMap<u32, HashMap<Vec<Address>, Vec<f64>>>,
}

static TOLD_TO_STOP: AtomicBool = AtomicBool::new(false);

/// Gives the command's own exit status.
pub fn run(checkout: &Path, script: &str, order: &ProfileOrder) -> Result<ExitCode> {
    fs::create_dir_all(own_folder(checkout))?;
    let scratch = tempfile::tempdir_in(own_folder(checkout))?;
    let mut recorder = Recorder::new(Project::read(checkout)?);
    let (status, recording) = match order.profiler {
        Profiler::Callgrind if which::which("valgrind").is_err() => (None, Err(Gap::Valgrind)),
        Profiler::Callgrind => {
            let status = callgrind::command(script, scratch.path()).status()?;
            recorder.add_all(&callgrind::read(scratch.path())?, 1.0, &HashMap::new());
            (Some(status), Ok(Recording { user: 1.0, ..recorder.finish() }))
        }
        _ => match Sampler::open(order.period, order.keep_last).ok() {
            None if order.profiler == Profiler::Native => (None, Err(Gap::Sampling)),
            sampler => {
                let (status, recording) = sample(script, order, sampler, recorder, scratch.path())?;
                (Some(status), Ok(recording))
            }
        },
    };
    let mut file = File::options().create(true).append(true).open(RECORDINGS_FILE)?;
    file.write_all((serde_json::to_string(&recording)? + "\n").as_bytes())?;
    let code = |status: ExitStatus| status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(ExitCode::from(status.and_then(code).unwrap_or(0) as u8))
}

fn sample(
    script: &str,
    order: &ProfileOrder,
    mut sampler: Option<Sampler>,
    mut recorder: Recorder,
    scratch: &Path,
) -> Result<(ExitStatus, Recording)> {
    outlive_service()?;
    let (mut command, stop) = (Command::new("/bin/sh"), scratch.join("stop"));
    match order.repeat_for.is_zero() {
        true => command.args(["-c", script]),
        false => command.args(["-c", REPEAT, script]).arg(&stop),
    };
    command.envs(runtimes::install(scratch, order.only.as_deref())?);
    let (used_before, began, mut child) = (cpu_of_children()?, now(), command.spawn()?);
    let (pid, has_ended) = (child.id(), AtomicBool::new(false));
    let end = sys::pidfd(pid as i32)?;
    let mut follow = || {
        while !sys::any_ready(&[end.as_fd()], READ_EVERY)? {
            sampler.iter_mut().for_each(Sampler::read);
            if now() - began >= order.repeat_for.as_nanos() as f64 && !stop.exists() {
                fs::write(&stop, "")?;
            }
        }
        anyhow::Ok(())
    };
    // Unwinding can hold this thread up for longer than a wait lasts.
    let waits = std::thread::scope(|scope| {
        let watcher = scope.spawn(|| waits::watch(pid, &has_ended));
        let followed = follow();
        has_ended.store(true, Ordering::Relaxed);
        followed.map(|()| watcher.join().unwrap_or_default())
    })?;
    let (span, status) = ([began, now()], child.wait()?);
    // A service's shell may end before the runtime below it has written its profile.
    let limit = Instant::now() + STOPPING_TIME;
    while TOLD_TO_STOP.load(Ordering::Relaxed)
        && waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok()
        && Instant::now() < limit
    {
        std::thread::sleep(READ_EVERY);
    }
    let used = cpu_of_children()?;
    let [mut user, system] = [0, 1].map(|kind| used[kind] - used_before[kind]);
    let cpu = user + system;
    let (native, period, can_sample) = match sampler {
        Some(sampler) => {
            let period = sampler.period.as_nanos() as f64;
            let (native, samples) = sampler.finish();
            // The kernel's own split of CPU time rests on a few hundred ticks a second.
            user = (samples as f64 * period).min(cpu);
            (native, period, true)
        }
        None => (NativeStacks::default(), 0.0, false),
    };
    // Not counted from the last sample, as a service that was stopped may not have written its last ones.
    let since = span[1] - order.keep_last.as_nanos() as f64;
    let (of_runtimes, gap) = runtimes::read(scratch, since)?;
    recorder.add_all(&native, period, &of_runtimes);
    let recording = recorder.finish();
    let unsampled = (!can_sample && recording.stacks.is_empty()).then_some(Gap::Sampling);
    let gap = gap.or(unsampled).or(recording.gap);
    Ok((status, Recording { user, kernel: cpu - user, span, waits, gap, ..recording }))
}

/// All of a service's processes get SIGTERM at once, and this one still has its profile to write.
fn outlive_service() -> io::Result<()> {
    extern "C" fn note(_: libc::c_int) {
        TOLD_TO_STOP.store(true, Ordering::Relaxed);
    }
    // SAFETY: the handler only sets a flag.
    unsafe { signal(Signal::SIGTERM, SigHandler::Handler(note)) }?;
    Ok(nix::sys::prctl::set_child_subreaper(true)?)
}

/// Nanoseconds in user space, and in the kernel.
fn cpu_of_children() -> io::Result<[f64; 2]> {
    let used = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok([used.user_time(), used.system_time()].map(|time| time.num_nanoseconds() as f64))
}
