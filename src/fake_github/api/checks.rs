//! Check runs and their limits.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::page::Page;
use super::{RepoCall, created, found, ok, parse};
use crate::fake_github::model::{Button, CheckRun, Output, RepoId, State};
use crate::fake_github::refusal::{Answer, Refusal, require};
use crate::fake_github::{APP_ID, BOT};
use crate::github::manifest::Level::{Read, Write};
use crate::model::Sha;

const CONCLUSIONS: [&str; 7] =
    ["success", "failure", "neutral", "cancelled", "skipped", "timed_out", "action_required"];

#[derive(Deserialize)]
struct Fields {
    name: Option<String>,
    head_sha: Option<Sha>,
    external_id: Option<String>,
    details_url: Option<url::Url>,
    status: Option<String>,
    conclusion: Option<String>,
    output: Option<Output>,
    actions: Option<Vec<Button>>,
}

impl Fields {
    fn parse(body: &str) -> Answer<Self> {
        let given: serde_json::Map<String, Value> = parse(body)?;
        require(!given.values().any(Value::is_null), "nil is not allowed")?;
        let fields: Fields = parse(body)?;
        let known = match (fields.status.as_deref(), fields.conclusion.as_deref()) {
            (None | Some("queued" | "in_progress"), None) => true,
            (_, conclusion) => conclusion.is_some_and(|word| CONCLUSIONS.contains(&word)),
        };
        require(known, "Invalid status or conclusion")?;
        fields.output.iter().try_for_each(check_output)?;
        fields.actions.as_deref().map_or(Ok(()), check_buttons)?;
        Ok(fields)
    }

    fn apply(self, check: &mut CheckRun, now: Timestamp) {
        // A completed run does not reopen, and GitHub does not say so.
        let status = self.status.filter(|_| check.is_open());
        check.completed_at = self.conclusion.as_ref().map(|_| now).or(check.completed_at);
        check.states.extend(self.conclusion.or(status));
        check.states.dedup();
        check.name = self.name.unwrap_or(check.name.clone());
        check.external_id = self.external_id.unwrap_or(check.external_id.clone());
        check.details_url = self.details_url.map(String::from).or(check.details_url.take());
        check.actions = self.actions.unwrap_or(check.actions.clone());
        if let Some(mut output) = self.output {
            output.annotations.splice(0..0, check.output.annotations.drain(..));
            check.output = output;
        }
    }
}

fn check_output(output: &Output) -> Answer<()> {
    let longest = output.text.as_ref().map_or(0, String::len).max(output.summary.len());
    require(longest <= 65_535, "Only 65535 bytes are allowed")?;
    require(output.annotations.len() <= 50, "No more than 50 annotations are allowed")?;
    let needed = ["path", "start_line", "end_line", "annotation_level", "message"];
    let whole = |note: &Value| needed.iter().all(|key| !note[key].is_null());
    require(output.annotations.iter().all(whole), "An annotation is incomplete")
}

fn check_buttons(buttons: &[Button]) -> Answer<()> {
    let fits = |button: &Button| {
        [(&button.label, 20), (&button.description, 40), (&button.identifier, 20)]
            .iter()
            .all(|(text, limit)| text.chars().count() <= *limit)
    };
    require(buttons.len() <= 3, "No more than 3 actions are allowed")?;
    require(buttons.iter().all(fits), "An action's text is too long")
}

pub async fn create(call: RepoCall, body: String) -> Answer {
    let history = call.state("checks", Write)?.repos[&call.repo].history.clone();
    let fields = Fields::parse(&body)?;
    let (Some(name), Some(head_sha)) = (fields.name.clone(), fields.head_sha.clone()) else {
        return Err(Refusal::invalid("name and head_sha are required"));
    };
    require(history.resolve(head_sha.as_str()).await.is_ok(), "No commit found for SHA")?;
    let mut state = call.hub.state();
    let mut check = CheckRun {
        id: state.next_id(),
        name,
        head_sha,
        ours: true,
        external_id: String::new(),
        details_url: None,
        states: Vec::new(),
        output: Output::default(),
        actions: Vec::new(),
        started_at: state.now(),
        completed_at: None,
    };
    fields.apply(&mut check, state.now());
    let json = state.check_json(call.repo, &check);
    state.repo_mut(call.repo).checks.push(check);
    announce(&mut state, call.repo, "created", &json);
    Ok(created(json))
}

pub async fn update(call: RepoCall, body: String) -> Answer {
    let mut state = call.state("checks", Write)?;
    let (id, now): (u64, _) = (call.param("check")?, state.now());
    let checks = &mut state.repo_mut(call.repo).checks;
    let check = found(checks.iter_mut().find(|check| check.id == id && check.ours))?;
    let fields = Fields::parse(&body)?;
    let completes = fields.conclusion.is_some();
    fields.apply(check, now);
    let check = check.clone();
    let json = state.check_json(call.repo, &check);
    if completes {
        announce(&mut state, call.repo, "completed", &json);
    }
    ok(json)
}

fn announce(state: &mut State, repo: RepoId, action: &str, check: &Value) {
    let bot = state.user(BOT);
    state.emit("check_run", repo, bot, json!({"action": action, "check_run": check}));
}

/// Newest first, and only the newest of each name unless `filter=all`.
pub async fn list(call: RepoCall, page: Page) -> Answer {
    let history = call.state("checks", Read)?.repos[&call.repo].history.clone();
    let commit = history.resolve(&call.params["ref"]).await.map_err(Refusal::invalid)?;
    let all = page.query::<String>("filter").is_some_and(|filter| filter == "all");
    let (name, app) = (page.query::<String>("check_name"), page.query::<u64>("app_id"));
    let state = call.hub.state();
    let mut seen = HashSet::new();
    let checks = state.repos[&call.repo].checks.iter().rev();
    let checks: Vec<_> = checks
        .filter(|check| check.head_sha == commit)
        .filter(|check| name.as_ref().is_none_or(|name| *name == check.name))
        .filter(|check| app.is_none_or(|app| check.ours == (app == APP_ID)))
        .filter(|check| all || seen.insert((check.ours, &check.name)))
        .map(|check| state.check_json(call.repo, check))
        .collect();
    let total = checks.len();
    page.wrapped(checks.into_iter(), |runs| json!({"total_count": total, "check_runs": runs}))
}

pub async fn statuses(call: RepoCall, page: Page) -> Answer {
    let (state, commit) = (call.state("statuses", Read)?, call.param::<Sha>("ref")?);
    let ours = state.repos[&call.repo].statuses.iter().filter(|((sha, _), _)| *sha == commit);
    let statuses = ours.map(|((_, context), state)| json!({"context": context, "state": state}));
    page.wrapped(statuses, |statuses| json!({"sha": commit, "statuses": statuses}))
}
