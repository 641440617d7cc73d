//! Signed deliveries of the size that GitHub sends, made from the stand-in's shorter ones.

use anyhow::{Context, Result};
use benchbot::internals::fake_github::webhooks::{Webhook, sign};
use benchbot::internals::fake_github::{Edit, Pr};
use bytes::Bytes;
use serde_json::{Value, json};

use crate::site::{MAINTAINER, Site};

const PULL_REQUEST_BYTES: usize = 26_000;
const COMMENT_BYTES: usize = 14_000;
const OTHER_BYTES: usize = 10_000;
/// Stands where each stored comment gets an id of its own, as long as this one.
const COMMENT_ID: u64 = 7_000_000_000;

#[derive(Clone)]
pub struct Signed {
    pub event: &'static str,
    pub body: Bytes,
    pub signature: String,
}

pub struct Payloads {
    secret: String,
    /// What can change nothing. Two in five must be parsed in full to learn that.
    idle: Vec<Signed>,
    pushes: Vec<Signed>,
    /// Each in two parts, around its id.
    commands: Vec<(String, String)>,
}

/// GitHub's bulk is short fields, most of them URLs, which cost a parser more than one long text.
fn padded(mut payload: Value, bytes: usize) -> String {
    for n in 0..bytes.saturating_sub(payload.to_string().len()) / 100 {
        let url = format!("https://api.example.org/repos/acme/widget/related/{n:04}{{/name}}");
        payload["repository"][format!("related_{n:04}_url")] = url.into();
        payload["repository"][format!("has_{n:04}")] = false.into();
    }
    payload.to_string()
}

fn signed(secret: &str, event: &'static str, body: String) -> Signed {
    Signed { event, signature: sign(secret, body.as_bytes()), body: body.into() }
}

fn last(webhooks: Vec<Webhook>, event: &str) -> Result<Value> {
    let found = webhooks.into_iter().rfind(|webhook| webhook.event == event);
    Ok(found.context("the stand-in sent no such webhook")?.payload)
}

impl Payloads {
    pub async fn about(site: &Site, pulls: &[Pr]) -> Result<Payloads> {
        let (github, secret) = (&site.github, site.github.webhook_secret());
        let (mut idle, mut pushes, mut commands) = (Vec::new(), Vec::new(), Vec::new());
        for &pr in pulls {
            github.hold_webhooks();
            github.push(pr, MAINTAINER, &Edit::file("notes", "more")).await?;
            github.comment(pr, MAINTAINER, "/bench status").await;
            let webhooks = github.take_webhooks();
            let push = last(webhooks.clone(), "pull_request")?;
            let mut comment = last(webhooks, "issue_comment")?;
            pushes.push(signed(&secret, "pull_request", padded(push.clone(), PULL_REQUEST_BYTES)));
            comment["comment"]["id"] = COMMENT_ID.into();
            let command = padded(comment.clone(), COMMENT_BYTES);
            let (before, after) = command.split_once(&COMMENT_ID.to_string()).context("no id")?;
            commands.push((before.to_owned(), after.to_owned()));

            comment["comment"]["body"] =
                "Looks good to me, but see the note above. ".repeat(5).into();
            let (mut assigned, mut retitled) = (push.clone(), push.clone());
            assigned["action"] = "assigned".into();
            retitled["action"] = "edited".into();
            retitled["changes"] = json!({"title": {"from": "A draft"}});
            let other = |action: &str, part: &str| {
                let (repository, installation) = (&push["repository"], &push["installation"]);
                json!({"action": action, part: {"head_sha": push["after"]}, "repository": repository, "installation": installation})
            };
            for (event, payload, bytes) in [
                ("issue_comment", comment, COMMENT_BYTES),
                ("pull_request", retitled, PULL_REQUEST_BYTES),
                ("pull_request", assigned, PULL_REQUEST_BYTES),
                ("check_suite", other("requested", "check_suite"), OTHER_BYTES),
                ("check_run", other("created", "check_run"), OTHER_BYTES),
            ] {
                idle.push(signed(&secret, event, padded(payload, bytes)));
            }
        }
        Ok(Payloads { secret, idle, pushes, commands })
    }

    pub fn idle(&self, number: usize) -> Signed {
        self.idle[number % self.idle.len()].clone()
    }

    /// By turns a push and a command.
    pub fn to_store(&self, number: usize) -> Signed {
        let pr = number / 2 % self.pushes.len();
        if number.is_multiple_of(2) {
            return self.pushes[pr].clone();
        }
        let ((before, after), id) = (&self.commands[pr], COMMENT_ID + number as u64);
        signed(&self.secret, "issue_comment", format!("{before}{id}{after}"))
    }
}
