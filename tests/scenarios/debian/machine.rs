//! Debian 13 under QEMU. It has no network but the ports that are forwarded to it.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tempfile::TempDir;
use tokio::process::{Child, Command};

use crate::program::succeeds;
use crate::sshd::keygen;

pub struct Machine {
    dir: TempDir,
    pub ssh_port: u16,
    /// Lets the story log in as root, beside whatever the user data sets up.
    pub login_script: String,
    qemu: Option<Child>,
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Emulation is slow, so this is far more patient than other stories.
pub async fn until(what: &str, mut happened: impl AsyncFnMut() -> bool) {
    let poll = async {
        while !happened().await {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    };
    tokio::time::timeout(Duration::from_mins(10), poll).await.expect(what);
    eprintln!("{:.0} {what}", jiff::Timestamp::now());
}

fn image(part: &str) -> PathBuf {
    Path::new(&std::env::var("DEBIAN_IMAGE").expect("run tests/boot-debian")).join(part)
}

impl Machine {
    pub async fn new() -> Machine {
        let dir = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let key = keygen(&dir.path().join("key"));
        let login_script =
            format!("mkdir -p /root/.ssh; echo {} >/root/.ssh/authorized_keys2", key.trim());
        let machine = Machine { dir, ssh_port: free_port(), login_script, qemu: None };
        let mut disk = machine.command("qemu-img create -f qcow2 -F raw -b");
        succeeds(disk.arg(image("disk")).arg("disk")).await;
        // Without its debug information, the program is quick to upload.
        succeeds(machine.command("strip -o benchbot").arg(crate::exe::EXE)).await;
        machine
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    fn command(&self, words: &str) -> Command {
        let mut words = words.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        command.args(words).current_dir(&self.dir).stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    /// `guest_port` is where its sshd will listen.
    pub async fn boot(&mut self, user_data: &[u8], guest_port: u16) {
        fs::write(self.path("user-data"), user_data).unwrap();
        fs::write(self.path("meta-data"), "instance-id: one").unwrap();
        succeeds(&mut self.command("genisoimage -o seed -V cidata -r -J user-data meta-data"))
            .await;
        let mut qemu = self.command(&format!(
            "qemu-system-x86_64 -accel tcg -cpu max -smp 2 -m 2G -display none -no-reboot -serial file:console \
             -drive file=disk,if=virtio -drive file=seed,if=virtio,format=raw,readonly=on -device virtio-rng \
             -nic user,model=virtio,restrict=on,hostfwd=tcp:127.0.0.1:{}-:{guest_port}",
            self.ssh_port
        ));
        qemu.arg("-kernel").arg(image("kernel")).arg("-initrd").arg(image("initrd"));
        self.qemu = Some(qemu.args(["-append", "root=/dev/vda console=ttyS0"]).spawn().unwrap());
    }

    pub async fn cut_power(&mut self) {
        self.qemu.take().unwrap().kill().await.unwrap();
    }

    pub fn is_off(&mut self) -> bool {
        self.qemu.as_mut().unwrap().try_wait().unwrap().is_some()
    }

    pub fn ssh(&self, options: &str) -> Command {
        self.command(&format!(
            "ssh -F /dev/null -i key -p {} -oBatchMode=yes -oConnectTimeout=20 -oLogLevel=ERROR \
             -oUserKnownHostsFile=known -oStrictHostKeyChecking=accept-new {options} root@127.0.0.1",
            self.ssh_port
        ))
    }

    pub async fn run(&self, script: &str) -> String {
        succeeds(self.ssh("").arg(format!("set -e; {script}"))).await
    }

    pub async fn until_it_runs(&self, script: &str) {
        until(script, async || self.ssh("").arg(script).output().await.unwrap().status.success())
            .await;
    }

    pub async fn upload(&self, file: &Path, to: &str) {
        succeeds(self.ssh("").arg(format!("cat >{to}")).stdin(fs::File::open(file).unwrap())).await;
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "{}",
                String::from_utf8_lossy(&fs::read(self.path("console")).unwrap_or_default())
            );
        }
    }
}
