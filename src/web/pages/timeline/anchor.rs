//! The commit that a chart is relative to, and each series' value there.

use std::collections::HashSet;

use anyhow::Result;

use super::Chosen;
use crate::git::Git;
use crate::history;
use crate::history::{MeasuredCommit, Timeline};
use crate::model::Sha;
use crate::server::App;

pub struct Anchor {
    commit: Sha,
    /// It and all that it contains.
    ancestors: HashSet<Sha>,
    /// The branches that contain it.
    branches: Vec<String>,
}

impl Anchor {
    /// A tag, a branch or a commit, which need not have been measured.
    pub async fn find(mirror: &Git, name: &str) -> Result<Option<Anchor>> {
        if name.is_empty() || name.contains('\0') || !mirror.dir.exists() {
            return Ok(None);
        }
        let Some(commit) = mirror.own_commit(name).await? else {
            return Ok(None);
        };
        let (ancestors, branches) =
            tokio::try_join!(mirror.ancestors(&commit), mirror.branches_with(&commit))?;
        Ok(Some(Anchor { commit, ancestors, branches }))
    }

    /// For when the mirror of a quiet repository has been removed.
    pub fn measured(app: &App, timelines: &[Timeline], name: &str) -> Result<Option<Anchor>> {
        let is_named = |commit: &MeasuredCommit| {
            commit.label.as_deref() == Some(name)
                || name.len() >= 7 && commit.sha.as_str().starts_with(name)
        };
        for timeline in timelines.iter().filter(|_| !name.is_empty()) {
            if let Some(found) = history::commits(&app.store, timeline)?.into_iter().find(is_named)
            {
                let ancestors = HashSet::from([found.sha.clone()]);
                return Ok(Some(Anchor {
                    commit: found.sha,
                    ancestors,
                    branches: vec![timeline.branch.clone()],
                }));
            }
        }
        Ok(None)
    }

    /// The row's median at this commit in any timeline of its suite, or else at the last measured commit
    /// before it on a branch that has it. A commit of another branch says nothing, whatever its depth.
    pub fn value(
        &self,
        app: &App,
        timelines: &[Timeline],
        chosen: &Chosen<'_>,
    ) -> Result<Option<f64>> {
        let mut found = Vec::new();
        for timeline in timelines.iter().filter(|it| it.suite == chosen.timeline.suite) {
            let id = chosen.series.id.replace(&chosen.timeline.id(), &timeline.id());
            let Some((_, series)) = history::series_by_id(&app.store, timeline.repo, &id)? else {
                continue;
            };
            let commits = history::commits(&app.store, timeline)?;
            let points = history::points(&app.store, timeline, &series, &commits)?;
            let has_it = self.branches.contains(&timeline.branch);
            let usable = commits.iter().zip(points).rev().find_map(|(commit, point)| {
                let is_before =
                    commit.sha == self.commit || has_it && self.ancestors.contains(&commit.sha);
                let point =
                    point.filter(|it| is_before && series.unit_of(it) == chosen.series.unit)?;
                Some(((commit.depth, timeline == chosen.timeline), point.median))
            });
            found.extend(usable);
        }
        Ok(found.into_iter().max_by_key(|(rank, _)| *rank).map(|(_, median)| f64::from(median)))
    }
}
