//! Reaching an agent through the system's OpenSSH client, uploading it first if need be.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use object::{Architecture, Object};
use tokio::process::Command;

use super::connection::last_lines;
use super::{Agent, RigError};
use crate::agent::protocol::Session;
use crate::agent::runner::inspect;
use crate::config::rig::SshHost;

/// No config file is read, so these are all that apply.
const OPTIONS: [&str; 14] = [
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "GlobalKnownHostsFile=/dev/null",
    "UpdateHostKeys=no",
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "ForwardAgent=no",
    "ClearAllForwardings=yes",
    "RequestTTY=no",
    "ConnectTimeout=10",
    "ServerAliveInterval=10",
    "ServerAliveCountMax=4",
    "LogLevel=ERROR",
    // The quickest, as processors have instructions for it.
    "Ciphers=^aes128-gcm@openssh.com",
];

const NOT_UPLOADED: &str = "benchbot: the agent is not uploaded";
const START: &str = r#"[ -x "$1" ] || { echo "$2" >&2; exit 1; }; touch "$1"; exec "$1" agent"#;

const DOES_NOT_RUN: i32 = 65;
/// Hosts may share a disk. `ln` never replaces the file of an agent that runs, which starts it again.
const UPLOAD: &str = concat!(
    r#"set -e; folder=$(dirname "$1"); mkdir -p "$folder"; "#,
    r#"find "$folder" -maxdepth 1 -name "agent-*" -mtime +7 -delete || true; "#,
    r#"draft=$(mktemp "$1.XXXXXX"); trap 'rm -f "$draft"' EXIT; "#,
    r#"cat >"$draft"; [ $(wc -c <"$draft") = "$2" ]; chmod 755 "$draft"; "#,
    r#""$draft" --version || { uname -sm >&2; exit 65; }; "#,
    r#"ln "$draft" "$1" 2>/dev/null || [ -x "$1" ] || mv "$draft" "$1""#,
);
const UPLOAD_TIME: Duration = Duration::from_mins(10);

/// The agent to upload. It is named for its contents, so a host gets each version once.
#[derive(Clone)]
pub struct Binary {
    file: PathBuf,
    size: u64,
    name: String,
    /// As EC2 names it. None for a script.
    #[cfg_attr(not(feature = "ec2"), expect(dead_code))]
    pub architecture: Option<&'static str>,
}

impl Binary {
    pub fn read(file: &Path) -> Result<Binary> {
        let facts = inspect(file).with_context(|| format!("cannot read {}", file.display()))?;
        let name = format!("agent-{}", &facts.sha256[..16]);
        let bytes = object::ReadCache::new(std::fs::File::open(file)?);
        let architecture =
            object::File::parse(&bytes).ok().map(|program| match program.architecture() {
                Architecture::X86_64 => "x86_64",
                Architecture::Aarch64 => "arm64",
                _ => "another architecture",
            });
        Ok(Binary { file: file.to_owned(), size: facts.size, name, architecture })
    }
}

#[derive(Clone)]
pub struct Login {
    pub host: SshHost,
    /// What errors call the host, since they may be shown on a public pull request.
    pub label: String,
    pub identity_file: PathBuf,
    pub known_hosts_file: PathBuf,
}

impl Login {
    pub async fn agent(&self, binary: &Binary, session: &Session) -> Result<Agent, RigError> {
        let path = Path::new(".").join(&session.work_dir).join(&binary.name);
        let start = || Agent::open(self.command(START, &path, NOT_UPLOADED), session.clone());
        let started = match start().await {
            Err(RigError::Failed(said)) if said.contains(NOT_UPLOADED) => {
                match self.upload(binary, &path).await {
                    Ok(()) => start().await,
                    Err(error) => Err(error),
                }
            }
            started => started,
        };
        let mut agent = started.map_err(|error| {
            tracing::warn!(host = %self.host, %error, "cannot use a host");
            error.reworded(|text| {
                format!("{}: {}", self.label, text.replace(&self.host.name, "HOST"))
            })
        })?;
        agent.private_name = Some(self.host.name.clone());
        Ok(agent)
    }

    async fn upload(&self, binary: &Binary, path: &Path) -> Result<(), RigError> {
        let mut command = self.command(UPLOAD, path, &binary.size.to_string());
        command.stdin(std::fs::File::open(&binary.file)?).stdout(Stdio::null());
        let done = tokio::time::timeout(UPLOAD_TIME, command.kill_on_drop(true).output()).await;
        let done = done.context("uploading the agent took too long")??;
        let said = last_lines(&done.stderr);
        match done.status.code() {
            Some(0) => Ok(()),
            Some(DOES_NOT_RUN) => Err(RigError::Refused(format!(
                "the agent does not run on that host ({said}). Set the rig's `agent` to a benchbot \
                 binary for that architecture and C library"
            ))),
            _ => Err(RigError::Failed(format!("cannot upload the agent: {said}"))),
        }
    }

    /// Runs `script` under `sh`, whatever the login's shell is, with `path` and `word` as arguments.
    fn command(&self, script: &str, path: &Path, word: &str) -> Command {
        let mut command = Command::new("ssh");
        command.args(["-F", "/dev/null", "-p", &self.host.port.to_string()]);
        let files =
            [("IdentityFile", &self.identity_file), ("UserKnownHostsFile", &self.known_hosts_file)];
        // ssh splits a value at spaces, and expands `%`.
        let files =
            files.map(|(key, file)| format!("{key}=\"{}\"", file.display()).replace('%', "%%"));
        for option in OPTIONS.iter().copied().chain(files.iter().map(String::as_str)) {
            command.args(["-o", option]);
        }
        if let Some(user) = &self.host.user {
            command.args(["-l", user]);
        }
        let [script, path, word] = [script, &path.to_string_lossy(), word].map(crate::text::quote);
        command.args(["--", &self.host.name, &format!("sh -c {script} sh {path} {word}")]);
        command
    }
}
