//! The commit that a chart is relative to, and each series' value there.

use std::collections::HashSet;

use anyhow::Result;

use super::Chosen;
use super::range::find_measured;
use crate::git::Git;
use crate::history;
use crate::history::Timeline;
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
        Ok(find_measured(&app.store, timelines, name)?.map(|(timeline, found)| Anchor {
            ancestors: HashSet::from([found.sha.clone()]),
            commit: found.sha,
            branches: vec![timeline.branch.clone()],
        }))
    }

    /// The row's value at this commit in any timeline of its suite, or else at the last measured commit
    /// before it on a branch that has it. A commit of another branch says nothing, whatever its depth.
    pub fn value(
        &self,
        app: &App,
        timelines: &[Timeline],
        chosen: &Chosen<'_>,
    ) -> Result<Option<f64>> {
        let mut best = self.find_in(chosen, &chosen.series.unit);
        // Two timelines' levels were not paired with each other, so the series' own is the better.
        let others = timelines.iter().filter(|_| chosen.is_raw || best.is_none());
        let others =
            others.filter(|it| it.suite == chosen.timeline.suite && *it != chosen.timeline);
        for timeline in Vec::from_iter(others) {
            let id = chosen.series.id.replace(&chosen.timeline.id(), &timeline.id());
            let Some((_, series)) = history::series_by_id(&app.store, timeline.repo, &id)? else {
                continue;
            };
            let commits = history::commits(&app.store, timeline)?;
            let other = Chosen::read(app, timeline, &series, &commits, chosen.is_raw)?;
            let found = self.find_in(&other, &chosen.series.unit);
            best = found.filter(|(depth, _)| best.is_none_or(|best| *depth > best.0)).or(best);
        }
        Ok(best.map(|(_, value)| value))
    }

    /// With the depth of the commit that it is from.
    fn find_in(&self, chosen: &Chosen<'_>, unit: &str) -> Option<(u64, f64)> {
        let has_it = self.branches.contains(&chosen.timeline.branch);
        chosen.commits.iter().zip(&chosen.points).rev().find_map(|(commit, point)| {
            let is_before =
                commit.sha == self.commit || has_it && self.ancestors.contains(&commit.sha);
            let (_, level) =
                point.filter(|(it, _)| is_before && chosen.series.unit_of(it) == unit)?;
            Some((commit.depth, level.value))
        })
    }
}
