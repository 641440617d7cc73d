//! What the API says about jobs, shared with the commands that call it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::bot::ids::{JobId, Repo};
use crate::bot::job::Job;
use crate::bot::messages::audit;
use crate::bot::policy::Rule;
use crate::model::Sha;

/// On a log, the job's state, so that following it takes one request at a time.
pub const STATE_HEADER: &str = "x-benchbot-state";

#[derive(Serialize, Deserialize)]
pub struct ApiJob {
    pub id: JobId,
    pub state: String,
    pub suite: String,
    pub base_sha: Sha,
    pub head_sha: Sha,
    pub repo: String,
    pub pr: Option<u64>,
    pub branch: Option<String>,
    pub rig: String,
    pub created_at: Timestamp,
    pub asked_by: String,
    pub approved_by: Option<String>,
    pub audit: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct JobPage {
    pub jobs: Vec<ApiJob>,
    pub next_before: Option<JobId>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewJob {
    pub repo: String,
    pub suite: Option<String>,
    pub head: String,
    pub base: Option<String>,
}

impl ApiJob {
    pub fn new(job: &Job, repo: &Repo) -> ApiJob {
        let approved_by = job.cleared().and_then(|cleared| match cleared.rule() {
            Rule::Approved(approval) => Some(approval.by().login.clone()),
            _ => None,
        });
        ApiJob {
            id: job.id,
            state: job.state.name().to_owned(),
            suite: job.ask.request.suite.clone(),
            base_sha: job.base.clone(),
            head_sha: job.head.clone(),
            repo: repo.name.clone(),
            pr: job.owner.pull,
            branch: job.ask.cause.branch().map(str::to_owned),
            rig: job.suite.rig.clone(),
            created_at: job.made,
            asked_by: job.ask.by.login.clone(),
            approved_by,
            audit: audit(job),
        }
    }
}

pub fn is_final(state: &str) -> bool {
    ["succeeded", "failed", "cancelled", "superseded"].contains(&state)
}
