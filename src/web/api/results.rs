//! Inserting and querying results that were measured elsewhere.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Answer, Asked, blocking, page_size, read_json};
use crate::bot::facts::Permission;
use crate::config::NameGlob;
use crate::model::Sha;
use crate::server::{App, history};
use crate::store::results::{Inserted, Measurement};
use crate::web::error::HttpError;
use crate::web::visitor::Visitor;

/// A page ends early once it has looked at this many numbers, so that none is slow or large.
const NUMBERS_IN_A_PAGE: usize = 100_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Insertion {
    repo: String,
    commit: Sha,
    branch: Option<String>,
    measured_at: Option<Timestamp>,
    #[serde(default)]
    metadata: BTreeMap<String, Value>,
    measurements: Vec<Measurement>,
}

pub async fn insert(State(app): State<Arc<App>>, visitor: Visitor, body: Body) -> Answer {
    let user = visitor.identify().await?;
    let given: Insertion = read_json(body).await?;
    let allowed = async {
        let repo = visitor.repo_to_act_on(user.id, &given.repo).await?;
        if app.repos.github.repo(&repo).access(&user).await?.permission < Permission::Write {
            let why = "Only people with write access to the repository can insert results.";
            return Err(HttpError(StatusCode::FORBIDDEN, why.into()));
        }
        Ok(repo)
    };
    let repo = visitor.act(user.id, allowed).await?;
    let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let mut run = Inserted {
        id: 0,
        inserted_by: user,
        measured_at: given.measured_at.unwrap_or_else(|| app.now()),
        commit: given.commit,
        branch: given.branch,
        metadata: given.metadata.into_iter().map(|(key, value)| (key, text(value))).collect(),
        measurements: given.measurements,
    };
    run.check().map_err(HttpError::invalid)?;

    // Each takes the next id.
    static INSERTING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let alone = INSERTING.lock().await;
    app.store.insert_result(repo.id, &mut run).await?;
    drop(alone);
    let id = run.id;
    // It may be large, and indexing reads it from the store.
    drop(run);
    history::index_result(&app, repo).await;
    Ok((StatusCode::CREATED, Json(json!({"id": id}))).into_response())
}

#[derive(Deserialize)]
pub struct Filter {
    repo: String,
    scenario: Option<NameGlob>,
    metric: Option<String>,
    commit: Option<String>,
    branch: Option<String>,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    before: Option<u64>,
    per_page: Option<usize>,
    /// `metadata.KEY=VALUE`; anything else is a mistake.
    #[serde(skip)]
    metadata: Vec<(String, String)>,
}

const KEYS: [&str; 9] =
    ["repo", "scenario", "metric", "commit", "branch", "since", "until", "before", "per_page"];

impl Filter {
    /// The run with only its matching measurements, if it has any.
    fn apply(&self, mut run: Inserted) -> Option<Inserted> {
        let at_commit = |start: &String| run.commit.as_str().starts_with(&start.to_lowercase());
        let wanted = self.commit.as_ref().is_none_or(at_commit)
            && (self.branch.is_none() || self.branch == run.branch)
            && self.since.is_none_or(|since| since <= run.measured_at)
            && self.until.is_none_or(|until| run.measured_at < until)
            && self.metadata.iter().all(|(key, value)| run.metadata.get(key) == Some(value));
        run.measurements.retain(|one| {
            wanted
                && self.scenario.as_ref().is_none_or(|glob| glob.matches(&one.scenario))
                && self.metric.as_ref().is_none_or(|metric| *metric == one.metric)
        });
        (!run.measurements.is_empty()).then_some(run)
    }
}

pub async fn query(
    State(app): State<Arc<App>>,
    visitor: Visitor,
    filter: Asked<Filter>,
    pairs: Asked<Vec<(String, String)>>,
) -> Answer<Json<Value>> {
    let mut filter = filter?.0;
    for (key, value) in pairs?.0.into_iter().filter(|(key, _)| !KEYS.contains(&key.as_str())) {
        let unknown = || {
            HttpError(
                StatusCode::BAD_REQUEST,
                format!(
                    "There is no filter `{key}`. To filter by metadata, write `metadata.{key}`."
                ),
            )
        };
        filter.metadata.push((key.strip_prefix("metadata.").ok_or_else(unknown)?.into(), value));
    }
    let runs = app.store.results(visitor.repo(&filter.repo).await?.id, filter.before);
    Ok(Json(blocking(move || page(runs, &filter)).await?))
}

fn page(
    runs: impl Iterator<Item = anyhow::Result<Inserted>>,
    filter: &Filter,
) -> anyhow::Result<Value> {
    let (mut results, mut numbers, mut next_before) = (Vec::new(), 0, None);
    for run in runs {
        let run = run?;
        if results.len() == page_size(filter.per_page) || numbers >= NUMBERS_IN_A_PAGE {
            next_before = Some(run.id + 1);
            break;
        }
        numbers += run.measurements.iter().map(|one| one.value.size()).sum::<usize>();
        results.extend(filter.apply(run).map(|run| {
            let mut json = json!(run);
            json["inserted_by"] = json!(run.inserted_by.login);
            json
        }));
    }
    Ok(json!({"results": results, "next_before": next_before}))
}
