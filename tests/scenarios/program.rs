//! Running the real binary as a user would.

use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};

pub fn benchbot(dir: &Path, words: &str) -> Command {
    let mut command = Command::new(crate::exe::EXE);
    command.args(words.split(' ')).current_dir(dir).kill_on_drop(true);
    command
}

/// The exit code, and all that was printed.
pub async fn outcome(command: &mut Command) -> (i32, String) {
    let done = command.output().await.unwrap();
    let printed = String::from_utf8([done.stdout, done.stderr].concat()).unwrap();
    (done.status.code().unwrap(), printed)
}

pub async fn succeeds(command: &mut Command) -> String {
    let (code, printed) = outcome(command).await;
    assert_eq!(code, 0, "{printed}");
    printed
}

pub async fn fails(command: &mut Command) -> String {
    let (code, printed) = outcome(command).await;
    assert_eq!(code, 2, "{printed}");
    printed
}

/// Adds lines to `printed` until it has `part`.
pub async fn read_until(stdout: &mut BufReader<ChildStdout>, printed: &mut String, part: &str) {
    while !printed.contains(part) {
        assert_ne!(stdout.read_line(printed).await.unwrap(), 0, "no {part:?} in:\n{printed}");
    }
}

/// Sends SIGTERM, and expects a clean end.
pub async fn terminate(child: &mut Child) {
    kill(Pid::from_raw(child.id().unwrap() as i32), Signal::SIGTERM).unwrap();
    assert!(child.wait().await.unwrap().success());
}
