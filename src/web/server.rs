//! The whole service: the bot's workers, and the routes in front of them.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use super::site::Site;
use crate::config::Operator;
use crate::github::signature::Secret;
use crate::server;
use crate::server::{App, Options};

pub struct Server {
    app: Arc<App>,
    address: SocketAddr,
}

impl Server {
    pub async fn start(config: Operator, options: Options) -> Result<Server> {
        let webhook_secret = Secret::new(config.github.webhook_secret()?.as_bytes());
        let app = Arc::new(App::open(config, options).await?);
        let listen = app.config.listen;
        let listener = TcpListener::bind(listen)
            .await
            .with_context(|| format!("cannot listen on {listen}"))?;
        let address = listener.local_addr()?;
        server::start(&app).await?;
        let site = Site {
            app: app.clone(),
            webhook_secret,
            sessions: Arc::default(),
            privacy_check: Arc::default(),
            refusals: Arc::default(),
        };
        app.spawn(super::http::serve(site, listener));
        Ok(Server { app, address })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Ends when nothing is left to do before the clock moves or a rig reports.
    #[cfg(feature = "internals")]
    pub async fn settled(&self) {
        self.app.scheduler.until(|| self.app.scheduler.is_clear(self.app.now())).await;
    }

    /// Ends when the server has settled with no job on a rig.
    pub async fn idle(&self) {
        // In this order: a runner wakes the scheduler before it gives up its slot.
        let quiet = || !self.app.slots().is_busy() && self.app.scheduler.is_clear(self.app.now());
        self.app.scheduler.until(|| quiet() && !self.app.slots().is_busy()).await;
    }

    /// Ends if the server cannot go on, and only a restart will help.
    pub async fn broken(&self) {
        self.app.store.broken().await;
    }

    /// Rigs are released. Their jobs stay open, and start again with the server.
    pub async fn stop(self) {
        self.app.stopping.cancel();
        self.app.tasks.close();
        self.app.tasks.wait().await;
        self.app.rigs.close().await;
        if let Err(error) = self.app.store.flush().await {
            tracing::error!("{error:#}");
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.app.stopping.cancel();
    }
}
