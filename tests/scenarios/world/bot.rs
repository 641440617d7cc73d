//! Starting and stopping the server, in this process or as the real binary.

use std::fs;
use std::fs::File;
use std::net::SocketAddr;

use benchbot::internals::config::Operator;
use benchbot::internals::server::Options;
use benchbot::internals::web::Server;
use nix::unistd::Pid;
use tokio::process::{Child, Command};

use super::World;
use crate::exe::EXE;
use crate::script::install_script;

pub struct Bot {
    real_binary: bool,
    server: Option<Server>,
    child: Option<Child>,
    address: Option<SocketAddr>,
}

impl Bot {
    pub fn new(real_binary: bool) -> Bot {
        Bot { real_binary, server: None, child: None, address: None }
    }

    pub async fn settle(&self, rig_is_held: bool) {
        match &self.server {
            Some(server) if rig_is_held => server.settled().await,
            Some(server) => server.idle().await,
            None => {}
        }
    }
}

impl World {
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.bot.address.expect("the bot has not started"))
    }

    pub async fn start_bot(&mut self) {
        self.start_bot_under(&[]).await;
    }

    /// `wrapper` is a command that ends by becoming the real binary.
    pub async fn start_bot_under(&mut self, wrapper: &[&str]) {
        self.bot.address = Some(match self.bot.real_binary {
            true => self.spawn(wrapper).await,
            false => self.embed().await,
        });
        self.github.send_webhooks_to(&self.url("/webhook"));
        self.settle().await;
    }

    /// Stops it as an operator would. Deliveries fail until it starts again.
    pub async fn stop_bot(&mut self) {
        // Not the old port, which another story may take.
        self.github.send_webhooks_to("");
        if let Some(server) = self.bot.server.take() {
            server.stop().await;
        }
        if let Some(mut child) = self.bot.child.take() {
            crate::program::terminate(&mut child).await;
        }
    }

    pub fn bot_pid(&self) -> Pid {
        let child = self.bot.child.as_ref().expect("not the real binary");
        Pid::from_raw(child.id().unwrap() as i32)
    }

    /// `kill -9`, for the real binary.
    pub async fn kill_bot(&mut self) {
        self.github.send_webhooks_to("");
        let mut child = self.bot.child.take().expect("not the real binary");
        child.kill().await.unwrap();
        self.github.flush().await;
    }

    async fn embed(&mut self) -> SocketAddr {
        let operator = Operator::load(&self.dir.path().join("benchbot.toml")).unwrap();
        let options = Options { clock: self.clock.clone(), agent_exe: EXE.into(), sandbox: true };
        let server = Server::start(operator, options).await.unwrap();
        self.bot.server.insert(server).address()
    }

    /// Its log goes to `serve.log`, and the command line of each `git` that it runs to `git.log`.
    async fn spawn(&mut self, wrapper: &[&str]) -> SocketAddr {
        let dir = self.dir.path();
        if !dir.join("git").exists() {
            let (git, log) = (which::which("git").unwrap(), dir.join("git.log"));
            install_script(
                &dir.join("git"),
                &format!("#!/bin/sh\necho \"$@\" >>{log:?}\nexec {git:?} \"$@\"\n"),
            );
        }
        let words = [wrapper, &[EXE, "serve", "--config", "benchbot.toml"]].concat();
        let mut serve = Command::new(words[0]);
        serve.args(&words[1..]).current_dir(dir);
        serve.env("PATH", format!("{}:{}", dir.display(), std::env::var("PATH").unwrap()));
        serve.env("BENCHBOT_LOG", "debug").env("OPERATORS_OWN", "from-the-servers-environment");
        serve.stderr(File::create(dir.join("serve.log")).unwrap());
        self.bot.child = Some(serve.kill_on_drop(true).spawn().unwrap());
        self.until("the server listens", async |world| world.logged_address().is_some()).await;
        self.logged_address().unwrap()
    }

    fn logged_address(&self) -> Option<SocketAddr> {
        let log = fs::read_to_string(self.dir.path().join("serve.log")).ok()?;
        let line = regex::Regex::new(r"listening.*?(127\.0\.0\.1:\d+).*\n").unwrap();
        line.captures(&log)?[1].parse().ok()
    }
}
