//! The real sshd on a loopback port. It is started for each connection, so none outlives a test.

use std::fs;
use std::io::Write;
use std::net::{Shutdown, TcpStream};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

pub struct Sshd {
    dir: TempDir,
    pub port: u16,
    /// None while the host is down.
    connections: Arc<Mutex<Option<Vec<TcpStream>>>>,
    _listener: AbortOnDropHandle<()>,
}

/// Makes a key pair, and gives the public half.
pub fn keygen(file: &Path) -> String {
    let mut keygen = Command::new("ssh-keygen");
    assert!(
        keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(file).status().unwrap().success()
    );
    fs::read_to_string(file.with_added_extension("pub")).unwrap()
}

pub fn user() -> String {
    nix::unistd::User::from_uid(nix::unistd::geteuid()).unwrap().unwrap().name
}

impl Sshd {
    pub async fn start() -> Sshd {
        let dir = tempfile::tempdir().unwrap();
        keygen(&dir.path().join("host"));
        // Only an sshd run by root needs it, and only root can make it.
        fs::create_dir_all("/run/sshd").ok();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let connections = Arc::new(Mutex::new(Some(Vec::new())));
        let (folder, open) = (dir.path().to_owned(), connections.clone());
        let listener = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                if let Some(open) = &mut *open.lock().unwrap() {
                    let stream = stream.into_std().unwrap();
                    stream.set_nodelay(true).unwrap();
                    serve(&folder, &stream);
                    open.push(stream);
                }
            }
        });
        Sshd { dir, port, connections, _listener: AbortOnDropHandle::new(listener) }
    }

    pub fn host_key(&self) -> String {
        fs::read_to_string(self.dir.path().join("host.pub")).unwrap()
    }

    pub fn authorize(&self, public_key: &str) {
        let file = fs::File::options().create(true).append(true).open(self.dir.path().join("keys"));
        file.unwrap().write_all(format!("{public_key}\n").as_bytes()).unwrap();
    }

    pub fn work_dir(&self) -> PathBuf {
        self.dir.path().join("work")
    }

    pub fn job_folders(&self) -> usize {
        let entries = fs::read_dir(self.work_dir()).into_iter().flatten().flatten();
        entries.filter(|entry| entry.path().is_dir()).count()
    }

    /// Going down also cuts the connections that are open.
    pub fn set_up(&self, up: bool) {
        let old = std::mem::replace(&mut *self.connections.lock().unwrap(), up.then(Vec::new));
        for stream in old.into_iter().flatten() {
            stream.shutdown(Shutdown::Both).ok();
        }
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.set_up(false);
    }
}

fn serve(folder: &Path, stream: &TcpStream) {
    let end = || OwnedFd::from(stream.try_clone().unwrap());
    let folder = folder.display();
    let mut sshd = tokio::process::Command::new("/usr/sbin/sshd");
    sshd.args(["-i", "-e", "-f", "/dev/null", "-h", &format!("{folder}/host")]);
    sshd.arg(format!("-oAuthorizedKeysFile={folder}/keys"));
    // A home of its own keeps the user's shell profile out of it.
    sshd.arg(format!("-oSetEnv=HOME={folder}"));
    sshd.args(["-oStrictModes=no", "-oPasswordAuthentication=no"]);
    let mut child = sshd.stdin(end()).stdout(end()).stderr(Stdio::null()).spawn().unwrap();
    let stream = stream.try_clone().unwrap();
    tokio::spawn(async move {
        child.wait().await.ok();
        stream.shutdown(Shutdown::Both).ok();
    });
}
