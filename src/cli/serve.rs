//! `benchbot serve`: run the bot until it is told to stop.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::clock::SystemClock;
use crate::config::Operator;
use crate::server::{Options, Server};

#[derive(clap::Args)]
pub struct Args {
    /// The operator's file
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let config = Operator::load(&args.config)?;
    start_logging();
    super::block_on(async {
        let (mut terminate, mut interrupt) = (
            signal(SignalKind::terminate())?,
            signal(SignalKind::interrupt())?,
        );
        let options = Options {
            clock: Arc::new(SystemClock),
            agent_exe: std::env::current_exe()?,
            sandbox: true,
        };
        let server = Server::start(config, options).await?;
        tracing::info!(address = %server.address(), "listening");
        let ended = tokio::select! {
            _ = terminate.recv() => Ok(ExitCode::SUCCESS),
            _ = interrupt.recv() => Ok(ExitCode::SUCCESS),
            () = server.broken() => Err(anyhow!("a write to the store failed; free some disk space and start again")),
        };
        server.stop().await;
        tracing::info!("stopped");
        ended
    })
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
            .with_span_list(false)
            .init();
    }
}
