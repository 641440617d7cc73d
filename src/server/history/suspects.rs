//! Asking for a bisection of each new step for the worse in a timeline, and keeping what it finds.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::describe::describe;
use crate::bot::event::{Event, RepoEvent, SuspectedStep};
use crate::bot::job::Job;
use crate::history;
use crate::history::{Bisected, Search, Timeline};
use crate::model::{Finding, RunFile, Verdict};
use crate::server::app::App;
use crate::server::transaction::Transaction;
use crate::store::items::InboxItem;
use crate::store::tables::{BISECTED, BISECTED_STEPS, job_key, repo_key};
use crate::store::timelines::BisectedStep;
use crate::sync::blocking;

/// `job` is the one whose result has just entered the timeline.
pub async fn bisect_new_steps(app: &App, job: &Job, timeline: &Timeline) -> Result<()> {
    let key = repo_key(timeline.repo, timeline.id());
    let mut bisected = app.store.get(&BISECTED_STEPS, &key)?.unwrap_or_default();
    let (store, ours) = (app.store.clone(), timeline.clone());
    let read = move || Ok((history::commits(&store, &ours)?, history::series(&store, &ours)?));
    let (commits, series) = blocking(read).await?;
    let depths: HashMap<_, _> = commits.iter().map(|commit| (&commit.sha, commit.depth)).collect();

    let mut suspects: Vec<_> = history::suspects(&series).collect();
    suspects.sort_by(|(_, a), (_, b)| {
        a.change.map_or(0.0, f64::abs).total_cmp(&b.change.map_or(0.0, f64::abs))
    });
    // Rows that stepped together are one search, which follows the largest.
    let mut new = BTreeMap::new();
    for (row, step) in suspects {
        let Some(&up_to_depth) = depths.get(&step.bad) else {
            continue;
        };
        let after_depth = depths.get(&step.good).copied().unwrap_or(up_to_depth.saturating_sub(1));
        let overlaps = |old: &BisectedStep| {
            old.row == *row && old.after_depth < up_to_depth && after_depth < old.up_to_depth
        };
        if !bisected.iter().any(overlaps) {
            new.insert((step.good.clone(), step.bad.clone()), row.clone());
            bisected.push(BisectedStep { row: row.clone(), after_depth, up_to_depth });
        }
    }
    if new.is_empty() {
        return Ok(());
    }
    let mut transaction = Transaction::new(app);
    transaction.batch.put(&BISECTED_STEPS, &key, &bisected)?;
    for ((good, bad), row) in new {
        let (branch, request) = (timeline.branch.clone(), job.ask.request.clone());
        let suspected =
            RepoEvent::Suspected(Box::new(SuspectedStep { branch, request, good, bad, row }));
        transaction.add_to_inbox(InboxItem::new(job.owner, Event::Repo(suspected), app.now()))?;
    }
    transaction.commit().await
}

/// Lets the dashboard show the step with its commit, or withdraw it. `run` is the bisection's last
/// comparison, and `pull` is the pull request that GitHub says brought the commit.
pub async fn record_finding(app: &App, job: &Job, run: &RunFile, pull: Option<u64>) -> Result<()> {
    let Some((finding, followed)) = job.finding() else {
        return Ok(());
    };
    let (repo, id, git) = (job.owner.repo, job.id, app.repos.git(job.owner.repo));
    let (commit, causes) = match finding {
        Finding::Commit { sha, .. } => {
            let found = describe(&git, std::slice::from_ref(sha), false).await;
            (found.unwrap_or_default().remove(sha), history::causes(run))
        }
        _ => Default::default(),
    };
    let (committed_at, about) = commit.map(|commit| (commit.committed_at, commit.about)).unzip();
    let mut about = about.unwrap_or_default();
    about.pull = pull.or(about.pull);
    let bisected = Bisected { finding: finding.clone(), committed_at, about, causes };
    app.store.put(&BISECTED, &job_key(id), &bisected).await?;

    let (after_depth, up_to_depth) = (git.depth(&job.base).await?, git.depth(&job.head).await?);
    let cause = match finding {
        Finding::Commit { sha, .. } => Some(git.depth(sha).await?),
        _ => None,
    };
    // The last comparison was of the commit that was found, or else perhaps of the two ends.
    let is_of_the_ends = (&run.base.sha, &run.head.sha) == (&job.base, &job.head);
    let rows = run.rows.iter().filter_map(|row| {
        let is_real = match (finding, row.verdict) {
            (Finding::Commit { .. }, Some(Verdict::Regressed)) => Some(true),
            (Finding::NotReproduced, Some(Verdict::Unchanged)) if is_of_the_ends => Some(false),
            _ if followed != Some(&row.key) => return None,
            (Finding::Range { .. }, _) => Some(true),
            _ => None,
        };
        Some((row.key.clone(), Search { job: id, after_depth, up_to_depth, is_real }))
    });
    let (rows, suite) = (HashMap::from_iter(rows), job.ask.request.title());
    let timelines = history::timelines(&app.store, repo)?;
    for timeline in timelines.iter().filter(|timeline| timeline.suite == suite) {
        history::record_search(&app.store, timeline, (job.head.clone(), cause), rows.clone())
            .await?;
    }
    Ok(())
}
