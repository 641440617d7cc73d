//! `benchbot serve`: run the bot until it is told to stop.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::signal::unix::SignalKind;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::clock::SystemClock;
use crate::config::Operator;
use crate::server::Options;
use crate::store;
use crate::sync::any_signal;
use crate::web::Server;

#[derive(clap::Args)]
pub struct Args {
    /// The server's config file, as written by `benchbot setup`
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let config = Operator::load(&args.config)?;
    start_logging();
    // Or glibc gives each thread an arena, and each keeps the room of the largest run file that it has read.
    #[cfg(target_env = "gnu")]
    // SAFETY: it takes no pointer, and no other thread has started.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 2)
    };
    super::block_on(serve(config))?;
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

async fn serve(mut config: Operator) -> Result<()> {
    let mut told_to_stop = pin!(any_signal([SignalKind::interrupt(), SignalKind::terminate()])?);
    let agent_exe = std::env::current_exe()?;
    let options =
        || Options { clock: Arc::new(SystemClock), agent_exe: agent_exe.clone(), sandbox: true };
    let mut server = Server::start(config.clone(), options()).await?;
    config.listen = server.address();
    loop {
        tracing::info!(address = %config.listen, "listening");
        tokio::select! {
            () = &mut told_to_stop => {
                server.stop().await;
                return Ok(());
            }
            () = server.broken() => server.stop().await,
        }
        tracing::error!("the store has failed; the server starts again once its disk works");
        server = tokio::select! {
            () = &mut told_to_stop => return Ok(()),
            server = start_again(&config, options) => server,
        };
    }
}

async fn start_again(config: &Operator, options: impl Fn() -> Options) -> Server {
    let mut pause = Duration::from_millis(250);
    loop {
        tokio::time::sleep(pause).await;
        let starting = async {
            store::check_room(&config.data_dir)?;
            Server::start(config.clone(), options()).await
        };
        match starting.await {
            Ok(server) => return server,
            Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot start yet"),
        }
        pause = (pause * 2).min(Duration::from_secs(5));
    }
}

/// JSON lines, unless a person is watching. Other crates' logs are never on, as they may hold credentials.
fn start_logging() {
    let level = std::env::var("BENCHBOT_LOG").unwrap_or_else(|_| "info".to_owned());
    let level = level.parse().unwrap_or(tracing::Level::INFO);
    let ours = Targets::new().with_target("benchbot", level);
    let logger = tracing_subscriber::fmt().with_max_level(level);
    let logger = logger.with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    if std::io::stderr().is_terminal() {
        logger.finish().with(ours).init();
    } else {
        logger.json().flatten_event(true).with_current_span(false).finish().with(ours).init();
    }
}
