//! `benchbot backup` and `benchbot restore`.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anstream::eprintln;
use anyhow::{Context, Result, ensure};
use nix::unistd::{geteuid, getgid, setegid, seteuid};

use crate::config::Operator;
use crate::server::backup_socket;
use crate::store;
use crate::store::{Store, backup};

#[derive(clap::Args)]
pub struct Args {
    /// The backup file, a .tar.gz
    file: PathBuf,
    /// The server's config file, which names the data folder
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

pub fn backup(args: Args) -> Result<ExitCode> {
    let data_dir = Operator::load(&args.config)?.data_dir;
    ensure!(
        data_dir.join(store::FOLDER).exists(),
        "{} holds no data to back up; check `data_dir` in the config file",
        data_dir.display()
    );
    match backup_socket::snapshot(&data_dir)? {
        Some((records, length)) => backup::write(&args.file, &data_dir, records, length)?,
        None => {
            let snapshot = async { Store::open(&data_dir)?.snapshot().await };
            let records = as_owner(&data_dir.join(store::FOLDER), || super::block_on(snapshot))?;
            backup::write(&args.file, &data_dir, &records, records.metadata()?.len())?;
        }
    }
    eprintln!(
        "Wrote {}. The App's key and secret are not in it, so back those up separately.",
        args.file.display()
    );
    Ok(ExitCode::SUCCESS)
}

pub fn restore(args: Args) -> Result<ExitCode> {
    let data_dir = Operator::load(&args.config)?.data_dir;
    let name = args.file.display();
    let file = File::open(&args.file).with_context(|| format!("cannot read {name}"))?;
    as_owner(&data_dir, || backup::restore(file, &data_dir))
        .with_context(|| format!("cannot restore {name}"))?;
    eprintln!("Restored into {}.", data_dir.display());
    Ok(ExitCode::SUCCESS)
}

/// Root would leave files in `folder` that the server's user cannot open.
fn as_owner<T>(folder: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let nearest = folder.ancestors().find_map(|folder| folder.metadata().ok());
    let Some(owner) = nearest.filter(|_| geteuid().is_root()) else {
        return work();
    };
    setegid(owner.gid().into())?;
    seteuid(owner.uid().into())?;
    let done = work();
    seteuid(0.into())?;
    setegid(getgid())?;
    done
}
