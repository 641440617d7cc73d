//! The owner-only socket through which `benchbot backup` reads a store that the server has locked.

use std::fs::{File, Permissions};
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::io::AsyncWriteExt;
use tokio::net::{UnixListener, UnixStream};

use crate::store::Store;

/// Through the open folder, since a socket's path may have only 107 bytes.
fn socket_in(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/control.sock", folder.as_raw_fd()).into()
}

pub(super) fn listen(data_dir: &Path) -> Result<UnixListener> {
    let folder = File::open(data_dir)?;
    let path = socket_in(&folder);
    // This process holds the store's lock, so any socket here is a dead server's.
    _ = std::fs::remove_file(&path);
    let listener = UnixListener::bind(&path).context("cannot make the control socket")?;
    std::fs::set_permissions(&path, Permissions::from_mode(0o600))?;
    Ok(listener)
}

pub(super) async fn serve(store: Store, listener: UnixListener) {
    loop {
        let sent = async { send_snapshot(&store, listener.accept().await?.0).await };
        if let Err(error) = sent.await {
            tracing::warn!(error = format!("{error:#}"), "a backup failed");
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
        }
    }
}

async fn send_snapshot(store: &Store, mut client: UnixStream) -> Result<()> {
    let peer = client.peer_cred()?.uid();
    anyhow::ensure!(
        peer == 0 || peer == nix::unistd::geteuid().as_raw(),
        "user {peer} does not own the data"
    );
    let snapshot = store.snapshot().await?;
    client.write_u64(snapshot.metadata()?.len()).await?;
    tokio::io::copy(&mut tokio::fs::File::from_std(snapshot), &mut client).await?;
    Ok(())
}

/// A running server's records and their length, or None if no server is running.
pub fn snapshot(data_dir: &Path) -> Result<Option<(impl Read + use<>, u64)>> {
    let folder =
        File::open(data_dir).with_context(|| format!("cannot open {}", data_dir.display()))?;
    let Ok(mut server) = std::os::unix::net::UnixStream::connect(socket_in(&folder)) else {
        return Ok(None);
    };
    let mut length = [0; 8];
    server.read_exact(&mut length).context("the server gave no snapshot; its log says why")?;
    Ok(Some((server, u64::from_be_bytes(length))))
}
