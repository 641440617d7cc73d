//! The agent's handle on a runner.

use std::io;
use std::io::PipeReader;
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use ipnet::Ipv4Net;
use rustix::process::{Signal, pidfd_send_signal};
use serde::{Deserialize, Serialize};

use crate::agent::frame::{Frame, Kind};
use crate::agent::link::Link;
use crate::agent::protocol::Fault;
use crate::agent::runner::{RunnerReply, RunnerSetup};
use crate::agent::sandbox::{INFO_FD, Network};
use crate::agent::{sandbox, sys};

const NO_SANDBOX: &str = "cannot start the sandbox. It needs the package `bubblewrap`, 0.8 or \
    newer, and unprivileged user namespaces, which rig/prepare-host.sh allows";

/// Dropping it returns once the runner and everything below it have ended.
pub struct Handle {
    child: Child,
    socket: UnixStream,
    /// The sandbox's pid 1. The kernel ends the rest with it.
    init: Option<(i32, OwnedFd)>,
    network: Option<Network>,
}

impl Handle {
    pub fn start(mut command: Command, setup: &RunnerSetup) -> Result<Handle> {
        let sandboxed = setup.caps.is_some();
        let (socket, theirs) = UnixStream::pair()?;
        let (info, info_writer) = io::pipe()?;
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::piped());
        if sandboxed {
            sys::pass_fd(&mut command, info_writer.into(), INFO_FD);
            // In case memory runs out between two checks of the limit.
            sys::kill_first(&mut command);
        }
        let child = command.spawn().context("cannot start a runner")?;
        drop(command);
        let mut handle = Handle { child, socket, init: None, network: None };
        handle.send(setup);
        if Frame::read(&mut handle.socket).is_err() {
            let said = handle.child.stderr.take().map(io::read_to_string).transpose()?;
            let error = anyhow!("{}", said.unwrap_or_default().trim());
            return Err(error.context(if sandboxed {
                NO_SANDBOX
            } else {
                "cannot start a runner"
            }));
        }
        if sandboxed {
            let pid = init_pid(info)?;
            handle.init = Some((pid, sys::pidfd(pid)?));
        }
        Ok(handle)
    }

    /// Gives a sandbox the outbound network. Without a sandbox there is nothing to do.
    pub fn connect(&mut self, allowed: &[Ipv4Net]) -> Result<()> {
        if let Some((pid, _)) = self.init {
            self.network = Some(Network::connect(pid, allowed, sandbox::stranger().is_some())?);
        }
        Ok(())
    }

    /// Errors are ignored here, because `report` notices a runner that has died.
    pub fn send(&mut self, message: &impl Serialize) {
        Frame::message(message).and_then(|frame| frame.write(&mut self.socket)).ok();
    }

    /// The next report, with the log and output before it passed on to the server.
    pub fn report(
        &mut self,
        link: &mut Link,
        deadline: Instant,
    ) -> io::Result<Result<RunnerReply, Fault>> {
        while link.wait_for(self.socket.as_fd(), deadline)? {
            match Frame::read(&mut self.socket) {
                Ok(frame) if frame.kind == Kind::Message => return frame.parse().map(Ok),
                // The agent ends the stream itself, so that a runner's death leaves none open.
                Ok(frame) if frame.payload.is_empty() => {}
                Ok(frame) => frame.write(link)?,
                Err(_) => return Ok(Err(Fault::Lost)),
            }
        }
        Ok(Err(Fault::Timeout))
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Some((_, init)) = &self.init {
            pidfd_send_signal(init, Signal::KILL).ok();
        }
        self.socket.shutdown(Shutdown::Both).ok();
        self.child.wait().ok();
    }
}

fn init_pid(info: PipeReader) -> Result<i32> {
    #[derive(Deserialize)]
    struct Info {
        #[serde(rename = "child-pid")]
        pid: i32,
    }
    let mut json = serde_json::Deserializer::from_reader(io::BufReader::new(info));
    Ok(Info::deserialize(&mut json)?.pid)
}
