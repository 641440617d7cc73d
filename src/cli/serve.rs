//! `benchbot serve`: run the bot until it is told to stop.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::clock::SystemClock;
use crate::config::Operator;
use crate::server::{Options, Server};
use crate::store;

#[derive(clap::Args)]
pub struct Args {
    /// The operator's file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let config = Operator::load(&args.config)?;
    start_logging();
    super::block_on(serve(config))?;
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

async fn serve(config: Operator) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut told_to_stop = async || {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    let agent_exe = std::env::current_exe()?;
    loop {
        let options = Options {
            clock: Arc::new(SystemClock),
            agent_exe: agent_exe.clone(),
            sandbox: true,
        };
        let server = Server::start(config.clone(), options).await?;
        tracing::info!(address = %server.address(), "listening");
        tokio::select! {
            () = told_to_stop() => {
                server.stop().await;
                return Ok(());
            }
            () = server.broken() => server.stop().await,
        }
        tracing::error!("the store has failed; it will be opened again once the disk has room");
        tokio::select! {
            () = told_to_stop() => return Ok(()),
            () = until_room(&config.data_dir) => {}
        }
    }
}

async fn until_room(data_dir: &Path) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if store::check_room(data_dir).is_ok() {
            return;
        }
    }
}

/// JSON lines, unless a person is watching. Other crates' logs are never on, as they may hold credentials.
fn start_logging() {
    let level = std::env::var("BENCHBOT_LOG").unwrap_or_else(|_| "info".to_owned());
    let level = level.parse().unwrap_or(tracing::Level::INFO);
    let logger =
        tracing_subscriber::fmt().with_env_filter(EnvFilter::new(format!("benchbot={level}")));
    let logger = logger
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    if std::io::stderr().is_terminal() {
        logger.init();
    } else {
        logger
            .json()
            .flatten_event(true)
            .with_current_span(false)
            .init();
    }
}
