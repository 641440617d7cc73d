//! A child process that speaks the agent's protocol: the agent itself, or `ssh`.

use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::RigError;
use crate::agent::frame::{CHUNK, Frame, Kind};
use crate::agent::protocol::GREETING;

const HEARTBEAT: Duration = Duration::from_secs(5);
/// For starting, and for removing a large build at the end.
const SLOW_STEP: Duration = Duration::from_secs(120);
/// How much is read of a login banner or of a complaint.
const MAX_TEXT: u64 = 64 << 10;

/// Dropping it closes the agent's stdin, on which the agent ends everything and cleans up.
pub struct Connection {
    child: Child,
    input: Arc<Mutex<Option<ChildStdin>>>,
    output: Option<BufReader<ChildStdout>>,
    stderr: Option<AbortOnDropHandle<String>>,
    heartbeat: AbortOnDropHandle<()>,
}

impl Connection {
    pub async fn start(mut command: Command) -> Result<Connection, RigError> {
        // In a group of its own, so that Ctrl-C leaves it alive to clean up.
        command.process_group(0).stdin(Stdio::piped());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| {
            let program = command.as_std().get_program().display();
            RigError::Refused(format!("cannot start `{program}`: {error}"))
        })?;
        let input = Arc::new(Mutex::new(child.stdin.take()));
        let stderr = child.stderr.take().map(complaint).map(tokio::spawn);
        let mut connection = Connection {
            output: child.stdout.take().map(BufReader::new),
            stderr: stderr.map(AbortOnDropHandle::new),
            heartbeat: AbortOnDropHandle::new(tokio::spawn(beat(input.clone()))),
            input,
            child,
        };
        match timeout(SLOW_STEP, connection.greeting()).await {
            Ok(Ok(greeting)) if greeting == GREETING => Ok(connection),
            Ok(Ok(greeting)) => Err(RigError::Refused(format!(
                "the rig runs {greeting}, and the server needs {GREETING}. Set the rig's `agent` to a benchbot binary of the server's version"
            ))),
            Ok(Err(error)) => Err(connection.explain(error).await),
            Err(late) => Err(connection.explain(late.into()).await),
        }
    }

    /// Skips whatever a login shell prints first.
    async fn greeting(&mut self) -> io::Result<String> {
        let mut lines = self.output()?.take(MAX_TEXT).split(b'\n');
        while let Some(line) = lines.next_segment().await? {
            let line = String::from_utf8_lossy(&line);
            if line.starts_with("benchbot agent ") {
                return Ok(line.into_owned());
            }
        }
        Err(io::ErrorKind::UnexpectedEof.into())
    }

    fn output(&mut self) -> io::Result<&mut BufReader<ChildStdout>> {
        Ok(self.output.as_mut().ok_or(io::ErrorKind::BrokenPipe)?)
    }

    pub async fn send(&self, frame: &Frame) -> io::Result<()> {
        send(&self.input, frame).await
    }

    pub async fn send_stream(&self, mut stream: impl AsyncRead + Unpin) -> io::Result<()> {
        let mut chunk = vec![0; 4 * CHUNK];
        loop {
            let length = stream.read(&mut chunk).await?;
            self.send(&Frame::new(Kind::Data, &chunk[..length])).await?;
            if length == 0 {
                return Ok(());
            }
        }
    }

    pub async fn receive(&mut self) -> io::Result<Frame> {
        Frame::read_async(self.output()?).await
    }

    /// Hangs up after `error`. The process's own last words usually say more.
    pub async fn explain(&mut self, error: io::Error) -> RigError {
        self.hang_up().await;
        let mut said = String::new();
        if let Some(stderr) = self.stderr.take()
            && let Ok(Ok(text)) = timeout(HEARTBEAT, stderr).await
        {
            said = text;
        }
        let cause = if said.is_empty() { error.to_string() } else { said };
        RigError::Failed(format!("no answer from the rig: {cause}"))
    }

    async fn hang_up(&mut self) {
        self.heartbeat.abort();
        self.input.lock().await.take();
    }

    /// Returns once the rig is clean, or has stopped answering.
    pub async fn close(&mut self) {
        self.hang_up().await;
        // `ssh` ends only when its output has been taken.
        let (output, child) = (self.output.take(), &mut self.child);
        let ended = async {
            if let Some(mut output) = output {
                tokio::io::copy(&mut output, &mut tokio::io::sink()).await?;
            }
            child.wait().await
        };
        if timeout(SLOW_STEP, ended).await.is_err() {
            self.child.kill().await.ok();
        }
    }
}

async fn send(input: &Mutex<Option<ChildStdin>>, frame: &Frame) -> io::Result<()> {
    let bytes = frame.encode()?;
    let mut input = input.lock().await;
    let input = input.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
    input.write_all(&bytes).await
}

async fn beat(input: Arc<Mutex<Option<ChildStdin>>>) {
    loop {
        sleep(HEARTBEAT).await;
        if send(&input, &Frame::new(Kind::Heartbeat, [])).await.is_err() {
            return;
        }
    }
}

async fn complaint(stderr: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    stderr.take(MAX_TEXT).read_to_end(&mut bytes).await.ok();
    last_lines(&bytes)
}

/// The end of what a program said, as one line.
pub fn last_lines(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let lines: Vec<&str> = text.trim().lines().map(str::trim).collect();
    lines[lines.len().saturating_sub(3)..].join(" ")
}
