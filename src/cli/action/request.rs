//! What a workflow's event asks for, and whether that commit may run.

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde_json::Value;

use crate::bot::command::{self, Command};
use crate::bot::policy::SeenHead;
use crate::config::{Policy, Repository};
use crate::github::PullRequest;
use crate::model::{JobKind, Request, Sha};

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
                // A bare "approve" or "cancel" answers a question that only the App asks.
                commands.retain(|command| match command {
                    Ok(Command::Approve { bare, .. } | Command::Cancel { bare, .. }) => !bare,
                    _ => true,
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
                    "This repository runs benchbot as a workflow, which knows only `{}`, `/bench calibrate` and `/bench approve SHA`. The other commands need benchbot's GitHub App.",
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

    /// A comment names no commit, so it runs a fork's head only if its writer can have seen that.
    /// The other events say which commit they are for.
    pub fn check_commit(&self, pull: &PullRequest, head: &Sha, policy: &Policy) -> Result<()> {
        let Trigger::Comment { commands, at } = self else { return Ok(()) };
        let named = commands.iter().find_map(|command| match command {
            Ok(Command::Approve { sha, .. }) => sha.as_deref(),
            _ => None,
        });
        let pushed = pull.head.repo.as_ref().and_then(|repo| repo.pushed_at());
        let since = match pull.is_from_fork() {
            true => pushed.unwrap_or(Timestamp::MAX),
            // Only people with write access push here, so any commit may run at once.
            false => Timestamp::MIN,
        };
        ensure!(
            SeenHead { sha: head, since, history: None }.is_meant_by(named, *at, policy).is_ok(),
            "Nothing ran, as the newest commit may not be the one that you saw. Review it, then comment `/bench approve {head}` on a line of its own."
        );
        Ok(())
    }
}
