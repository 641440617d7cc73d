//! The whole service: the bot's workers, and the routes in front of them.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use crate::config::Operator;
use crate::server::{
    App, Options, {self},
};

pub struct Server {
    app: Arc<App>,
    address: SocketAddr,
}

impl Server {
    pub async fn start(config: Operator, options: Options) -> Result<Server> {
        let app = Arc::new(App::open(config, options).await?);
        let listen = app.config.listen;
        let listener = TcpListener::bind(listen)
            .await
            .with_context(|| format!("cannot listen on {listen}"))?;
        let address = listener.local_addr()?;
        server::start(&app).await?;
        app.spawn(super::serve(app.clone(), listener));
        Ok(Server { app, address })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Ends when nothing is left to do before the clock moves or a rig reports.
    #[cfg(feature = "internals")]
    pub async fn settled(&self) {
        self.app.agenda.until(|| self.app.agenda.is_clear(self.app.now())).await;
    }

    /// Ends when the server has settled with no job on a rig.
    pub async fn idle(&self) {
        // In this order: a runner wakes the agenda before it gives up its slot.
        let quiet = || !self.app.rota().is_busy() && self.app.agenda.is_clear(self.app.now());
        self.app.agenda.until(|| quiet() && !self.app.rota().is_busy()).await;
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
