//! What goes wrong around a server that is left alone, and that nothing is lost or done twice.

mod crashes;
mod data;
mod deliveries;
mod disk;
mod limits;
mod moves;
mod rates;
mod slow;
mod stopping;
mod watching;
mod writes;

use std::process::Output;
use std::time::Duration;

use benchbot::internals::fake_github::Pr;
use benchbot::internals::fake_github::webhooks::Webhook;

use crate::github::Call;
use crate::sample::slower;
use crate::world::World;

const MINUTE: Duration = Duration::from_mins(1);
const DAY: Duration = Duration::from_hours(24);

impl World {
    /// Lets time pass in steps, each long enough for one more try at whatever has failed.
    async fn retry(&self, times: usize) {
        for _ in 0..times {
            self.advance(5 * MINUTE).await;
        }
    }

    /// A job that measures until the rig is released.
    async fn held_job(&mut self) -> Pr {
        self.hold_rig();
        let pr = self.ask("will", slower()).await;
        self.until_states(pr, &["running"]).await;
        pr
    }

    /// A comment on GitHub, and its webhook, which has not been sent.
    async fn unsent(&self, pr: Pr, body: &str) -> Webhook {
        self.github.hold_webhooks();
        self.github.comment(pr, "will", body).await;
        self.github.take_webhooks().remove(0)
    }

    fn calls_to(&self, part: &str) -> Vec<Call> {
        let mut calls = self.github.calls();
        calls.retain(|call| call.line.contains(part));
        calls
    }

    /// One result, no status comment left over, and one check, which is closed.
    #[track_caller]
    fn assert_one_ending(&self, pr: Pr) {
        let comments = self.github.bot_comments(pr);
        let counts = (self.results(pr).len(), self.statuses(pr).len());
        assert_eq!(counts, (1, 0), "{comments:#?}");
        let mut checks = self.checks_on(&self.github.head(pr));
        // The call for approval is a check of its own.
        if checks.len() > 1 && checks[0].state() == "action_required" {
            checks.remove(0);
        }
        let states: Vec<_> = checks.iter().map(|check| check.state()).collect();
        assert!(matches!(states[..], ["success" | "neutral"]), "{checks:#?}");
    }

    async fn metric(&self, name: &str) -> Option<f64> {
        let text = self.get("/metrics").await.text().await.unwrap();
        let name = format!("benchbot_{name} ");
        let mut lines = text.lines();
        lines.find_map(|line| line.strip_prefix(&name)?.parse().ok())
    }

    /// For a server that may not be listening.
    async fn try_get(&self, path: &str) -> reqwest::Result<reqwest::Response> {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        client.build()?.get(self.url(path)).send().await
    }

    async fn until_healthy(&self) {
        let healthy = async |world: &World| {
            let answer = world.try_get("/healthz").await;
            answer.is_ok_and(|answer| answer.status() == 200)
        };
        self.until("the server is healthy", healthy).await;
    }

    /// Runs one of the operator's commands in their folder.
    async fn operate(&self, args: &[&str]) -> Output {
        let mut command = tokio::process::Command::new(crate::exe::EXE);
        command.args(args).args(["--config", "benchbot.toml"]);
        command.current_dir(self.dir.path()).kill_on_drop(true);
        command.output().await.unwrap()
    }

    fn data(&self, path: &str) -> std::path::PathBuf {
        self.dir.path().join("data").join(path)
    }

    fn server_log(&self) -> String {
        std::fs::read_to_string(self.dir.path().join("serve.log")).unwrap()
    }

    /// For the real binary, which cannot say when it has come to rest.
    async fn until_ended(&self, pulls: &[Pr]) {
        for &pr in pulls {
            let ended = async |world: &World| {
                let checks = world.checks_on(&world.github.head(pr));
                let closed = checks
                    .last()
                    .is_some_and(|check| !check.is_open() && check.state() != "action_required");
                closed && !world.results(pr).is_empty() && world.statuses(pr).is_empty()
            };
            self.until(&format!("{pr:?} has its result"), ended).await;
            self.assert_one_ending(pr);
        }
    }
}
