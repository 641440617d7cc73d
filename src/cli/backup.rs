//! `benchbot backup` and `benchbot restore`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::config::Operator;
use crate::server::backup_socket;
use crate::store;
use crate::store::{Store, backup};

#[derive(clap::Args)]
pub struct Args {
    /// The backup, a gzipped tar
    file: PathBuf,
    /// The operator's file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

pub fn backup(args: Args) -> Result<ExitCode> {
    let data_dir = Operator::load(&args.config)?.data_dir;
    ensure!(
        data_dir.join(store::FOLDER).exists(),
        "{} holds no data to back up",
        data_dir.display()
    );
    match backup_socket::snapshot(&data_dir)? {
        Some((records, length)) => backup::write(&args.file, &data_dir, records, length)?,
        None => {
            let records = super::block_on(async { Store::open(&data_dir)?.snapshot().await })?;
            backup::write(&args.file, &data_dir, &records, records.metadata()?.len())?;
        }
    }
    eprintln!("Wrote {}. The App's key and secret are not in it.", args.file.display());
    Ok(ExitCode::SUCCESS)
}

pub fn restore(args: Args) -> Result<ExitCode> {
    let data_dir = Operator::load(&args.config)?.data_dir;
    backup::restore(&args.file, &data_dir)?;
    eprintln!("Restored into {}.", data_dir.display());
    Ok(ExitCode::SUCCESS)
}
