//! Signed webhooks: sent in order, or held for a test to delay, repeat, reorder or lose.

use std::collections::VecDeque;
use std::time::Duration;

use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::Sha256;

use super::model::{RepoId, State, UserId};
use super::{FakeGitHub, Hub};
use crate::random::random_secret;

/// After this GitHub counts a delivery as failed.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct Webhook {
    pub guid: String,
    pub event: &'static str,
    pub payload: Value,
}

/// One attempt to deliver a webhook.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub id: u64,
    pub webhook: Webhook,
    /// 0 when there was no answer.
    pub status: u16,
    pub redelivery: bool,
    pub at: Timestamp,
}

#[derive(Default)]
pub struct Deliveries {
    pub outbox: VecDeque<Webhook>,
    pub held: Option<Vec<Webhook>>,
    pub log: Vec<Delivery>,
}

impl State {
    /// Queues an event in a repository, if the App is installed there and has asked for its kind.
    pub fn emit(&mut self, event: &'static str, repo: RepoId, sender: UserId, mut payload: Value) {
        let subscribed = ["check_run", "check_suite"].contains(&event)
            || self.app.manifest.default_events.iter().any(|e| e == event);
        let owner = self.repos[&repo].owner;
        let active = |id: &u64| self.installations[id].suspended_at.is_none();
        if let Some(id) = self.installation_on(owner).filter(|id| subscribed && active(id)) {
            payload["repository"] = self.repo_json(repo);
            payload["organization"] = self.user_json(owner);
            payload["installation"] = json!({"id": id, "node_id": format!("I_{id}")});
            payload["sender"] = self.user_json(sender);
            self.post(event, payload);
        }
    }

    pub fn post(&mut self, event: &'static str, payload: Value) {
        let hex = random_secret();
        let guid = [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hex[part]).join("-");
        let webhook = Webhook { guid, event, payload };
        match &mut self.deliveries.held {
            Some(held) => held.push(webhook),
            None if self.app.hook_url.is_some() => self.deliveries.outbox.push_back(webhook),
            None => {}
        }
    }

    pub fn record(&mut self, webhook: &Webhook, status: u16) {
        let delivery = Delivery {
            id: self.next_id(),
            webhook: webhook.clone(),
            status,
            redelivery: self.deliveries.log.iter().any(|d| d.webhook.guid == webhook.guid),
            at: self.now(),
        };
        self.deliveries.log.push(delivery);
    }
}

impl Hub {
    pub async fn flush(&self) {
        let client = self.courier.lock().await;
        loop {
            let next = self.state().deliveries.outbox.pop_front();
            let Some(webhook) = next else { return };
            self.send(&client, &webhook).await;
        }
    }

    pub async fn send(&self, client: &reqwest::Client, webhook: &Webhook) -> u16 {
        let body = webhook.payload.to_string();
        let request = {
            let app = &self.state().app;
            client
                .post(app.hook_url.as_deref().unwrap_or_default())
                .header("X-Hub-Signature-256", sign(&app.secret, body.as_bytes()))
        };
        let request = request
            .header("Content-Type", "application/json")
            .header("User-Agent", "GitHub-Hookshot/stand-in")
            .header("X-GitHub-Event", webhook.event)
            .header("X-GitHub-Delivery", &webhook.guid);
        let answer = request.body(body).timeout(PATIENCE).send().await;
        let status = answer.map_or(0, |answer| answer.status().as_u16());
        self.state().record(webhook, status);
        status
    }
}

/// The value of `X-Hub-Signature-256` for `body`.
pub fn sign(secret: &str, body: &[u8]) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes any key");
    format!("sha256={}", hex::encode(mac.chain_update(body).finalize().into_bytes()))
}

impl FakeGitHub {
    /// Until this is called, events are not sent and leave no trace.
    pub fn send_webhooks_to(&self, url: &str) {
        self.hub.state().app.hook_url = Some(url.to_owned());
    }
}
