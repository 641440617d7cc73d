//! What a workflow's event asks for, and whether that commit may run.

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde_json::Value;

use super::api::{Account, Pull};
use crate::bot::command::{self, Command};
use crate::bot::ids::account_name;
use crate::clock::after;
use crate::config::{Policy, Repository};
use crate::model::{JobKind, Request};

pub enum Trigger {
    /// To a pull request, or by a merge queue.
    Push,
    Label(String),
    Comment {
        commands: Vec<Result<Command, command::CommandError>>,
        at: Timestamp,
    },
}

/// No names mean the defaults.
pub type Wanted = (Vec<String>, Request);

impl Trigger {
    /// None for an event that asks for nothing.
    pub fn of(event: &Value) -> Option<Trigger> {
        let trigger = match event["action"].as_str()? {
            "opened" | "reopened" | "synchronize" | "ready_for_review" | "checks_requested" => {
                Trigger::Push
            }
            "labeled" => Trigger::Label(event["label"]["name"].as_str()?.to_owned()),
            "created" if event["issue"]["pull_request"].is_object() => {
                let mut commands = command::parse(event["comment"]["body"].as_str()?);
                commands.retain(|it| {
                    !matches!(
                        it,
                        Ok(Command::Approve { bare: true, .. }
                            | Command::Cancel { bare: true, .. })
                    )
                });
                let at = event["comment"]["created_at"].as_str()?.parse().ok()?;
                (!commands.is_empty()).then_some(Trigger::Comment { commands, at })?
            }
            _ => return None,
        };
        Some(trigger)
    }

    pub fn wanted(&self, config: &Repository) -> Result<Vec<Wanted>> {
        let usual = |suites| (suites, Request::default());
        let commands = match self {
            Trigger::Push => return Ok(vec![usual(Vec::new())]),
            Trigger::Label(label) => {
                return Ok(Vec::from_iter(config.suites_of_label(label).map(usual)));
            }
            Trigger::Comment { commands, .. } => commands,
        };
        let mut wanted = Vec::new();
        for command in commands {
            match command.clone()? {
                Command::Run(run) => wanted.push((run.suites.clone(), run.request())),
                Command::Calibrate { suites } => wanted
                    .push((suites, Request { kind: JobKind::Calibrate, ..Request::default() })),
                Command::Approve { .. } => {}
                _ => bail!(
                    "A workflow takes `{}`, `/bench calibrate` and `/bench approve SHA`. The other commands need the App.",
                    command::RUN_FORM
                ),
            }
        }
        Ok(if wanted.is_empty() { vec![usual(Vec::new())] } else { wanted })
    }

    /// Tells apart the requests whose reports must not replace the full one, nor each other.
    pub fn subject(&self, config: &Repository) -> Option<String> {
        let wanted = self.wanted(config).ok()?;
        serde_json::to_string(&wanted).ok().filter(|_| wanted != [Wanted::default()])
    }

    /// A comment names no commit, so a fork's must have been there for its writer to see. The other
    /// events carry their own.
    pub fn check_commit(&self, pull: &Pull, policy: &Policy) -> Result<()> {
        let Trigger::Comment { commands, at } = self else { return Ok(()) };
        let head = pull.head.sha.as_str();
        let mut named = commands.iter().filter_map(|command| match command {
            Ok(Command::Approve { sha, .. }) => sha.as_deref(),
            _ => None,
        });
        let pushed = pull.head.repo.as_ref().and_then(|repo| repo.pushed_at);
        let is_settled =
            !pull.is_from_fork() || pushed.is_some_and(|it| after(it, policy.settle_time) <= *at);
        match named.next() {
            // A short one can be forged.
            Some(sha) if sha == head || is_settled && head.starts_with(sha) => Ok(()),
            None if is_settled => Ok(()),
            _ => bail!(
                "Nothing ran, as the head may not be the commit that you saw. Look at it, then ask again with `/bench approve {head}` on a line of its own."
            ),
        }
    }
}

/// Those in `allow` may ask for their own pull requests.
pub fn is_allowed_author(asker: &Account, pull: &Pull, policy: &Policy) -> bool {
    let is_listed = policy.allow.iter().any(|it| account_name(it) == account_name(&asker.login));
    is_listed && pull.user.as_ref().is_some_and(|author| author.id == asker.id)
}
