//! The parent of one side's commands: pid 1 of its sandbox, or without one their subreaper.
//!
//! It stays single-threaded and small, because a child's peak memory starts from its parent's.

pub mod instructions;
mod launch;
mod load_test;
mod load_usage;
mod plugin;
mod process_tree;
mod programs;
mod sample;
mod shell;
mod spawn;
mod streams;
mod trace;

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use self::launch::Launcher;
use self::load_test::LoadTest;
use self::process_tree::ProcessTree;
use self::programs::Varied;
use self::sample::Sample;
use super::frame::Frame;
use super::protocol::load::LoadRequest;
use super::protocol::vary::Vary;
use super::protocol::{Env, FileFacts, InstructionCounter, Outcome, Task};
use crate::files::checksum;

/// The first message to a runner.
#[derive(Serialize, Deserialize)]
pub struct RunnerSetup {
    pub env: Env,
    /// Only in a sandbox.
    pub caps: Option<Caps>,
    pub counter: Option<InstructionCounter>,
}

/// Limits on all of a side's processes together.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Caps {
    pub memory: ByteSize,
    pub processes: u64,
}

#[derive(Serialize, Deserialize)]
pub enum RunnerRequest {
    Run(Box<RunOrder>),
    /// Only links the task's layout.
    Relink(Box<RunOrder>),
    /// Answers [`RunnerReply::Waiting`].
    Go,
    Inspect(PathBuf),
    Load {
        request: Box<LoadRequest>,
        checkout: PathBuf,
        timeout: Duration,
    },
}

#[derive(Serialize, Deserialize)]
pub struct RunOrder {
    pub task: Task,
    pub checkout: PathBuf,
    /// How many bytes of the log to pass on as they come.
    pub log_allowance: u64,
    /// In a duet: the core for `run`, before and after which the runner waits for the other side.
    pub duet: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub enum RunnerReply {
    Ready,
    Waiting,
    /// Sent after the task's output.
    Ran(Box<Outcome>),
    File(Option<FileFacts>),
}

struct Runner {
    host: UnixStream,
    processes: ProcessTree,
    launcher: Launcher,
    counter: Option<InstructionCounter>,
}

impl Runner {
    fn vary(&self, vary: &Vary, checkout: &Path) -> io::Result<Varied> {
        let mut roots = vec![checkout.to_owned()];
        // Outside a sandbox, both sides share these.
        if self.processes.is_sandboxed() {
            roots.extend(self.launcher.variable("HOME").map(PathBuf::from));
            roots.push("/tmp".into());
        }
        Varied::begin(vary, checkout, &roots)
    }
}

/// Serves the socket on stdin until it closes.
pub fn serve() -> Result<()> {
    let mut host = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let setup: RunnerSetup = Frame::read(&mut host)?.parse()?;
    let mut runner = Runner {
        launcher: Launcher::new(&setup.env)?,
        processes: ProcessTree::found(setup.caps)?,
        counter: setup.counter,
        host,
    };
    let mut report = RunnerReply::Ready;
    loop {
        Frame::message(&report)?.write(&mut runner.host)?;
        let Ok(order) = Frame::read(&mut runner.host) else {
            return Ok(());
        };
        report = match order.parse()? {
            RunnerRequest::Run(job) => RunnerReply::Ran(Sample::take(&mut runner, &job)?.into()),
            RunnerRequest::Relink(job) => {
                RunnerReply::Ran(Sample::relink_only(&mut runner, &job)?.into())
            }
            RunnerRequest::Inspect(path) => RunnerReply::File(inspect(&path).ok()),
            RunnerRequest::Load { request, checkout, timeout } => {
                let LoadRequest::Open(opening) = *request else {
                    anyhow::bail!("no load test is open")
                };
                RunnerReply::Ran(LoadTest::play(&mut runner, &opening, &checkout, timeout)?.into())
            }
            RunnerRequest::Go => anyhow::bail!("no duet is waiting to go on"),
        };
    }
}

/// Refuses a pipe or a device, which could block for ever.
fn open_file(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let regular = file.metadata()?.is_file();
    regular.then_some(file).ok_or(io::ErrorKind::InvalidInput.into())
}

pub fn inspect(path: &Path) -> io::Result<FileFacts> {
    let file = open_file(path)?;
    Ok(FileFacts { size: file.metadata()?.len(), sha256: hex::encode(checksum(file)?) })
}
