//! The commit that a chart is relative to, and each series' value there.

use std::collections::HashSet;

use anyhow::Result;

use super::Chosen;
use super::range::find_measured;
use crate::git::Git;
use crate::history;
use crate::history::{Series, Timeline};
use crate::model::{Finding, Sha};
use crate::server::App;
use crate::store::Store;

pub struct Anchor {
    commit: Sha,
    /// It and all that it contains.
    ancestors: HashSet<Sha>,
    /// The commits of branches that contain it.
    descendants: HashSet<Sha>,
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
        let (ancestors, descendants, branches) = tokio::try_join!(
            mirror.ancestors(&commit),
            mirror.descendants(&commit),
            mirror.branches_with(&commit)
        )?;
        Ok(Some(Anchor { commit, ancestors, descendants, branches }))
    }

    /// For when the mirror of a quiet repository has been removed.
    pub fn measured(app: &App, timelines: &[Timeline], name: &str) -> Result<Option<Anchor>> {
        Ok(find_measured(&app.store, timelines, name)?.map(|(timeline, found)| Anchor {
            ancestors: HashSet::from([found.sha.clone()]),
            descendants: HashSet::new(),
            commit: found.sha,
            branches: vec![timeline.branch.clone()],
        }))
    }

    /// The row's value at this commit in any timeline of its suite, or else at a measured commit
    /// beside it on a branch that has it. A commit of another branch says nothing, whatever its depth.
    pub fn value(
        &self,
        app: &App,
        timelines: &[Timeline],
        chosen: &Chosen<'_>,
    ) -> Result<Option<f64>> {
        let mut best = self.find_in(&app.store, chosen, &chosen.series.unit)?;
        // Two timelines' levels were not paired with each other, so the series' own is the better.
        let others = timelines.iter().filter(|_| chosen.is_raw || best.is_none());
        let others = others
            .filter(|other| other.suite == chosen.timeline.suite && *other != chosen.timeline);
        for timeline in Vec::from_iter(others) {
            let id = chosen.series.id.replace(&chosen.timeline.id(), &timeline.id());
            let Some((_, series)) = history::series_by_id(&app.store, timeline.repo, &id)? else {
                continue;
            };
            let commits = history::commits(&app.store, timeline)?;
            let other = Chosen::read(app, timeline, &series, &commits, chosen.is_raw)?;
            let found = self.find_in(&app.store, &other, &chosen.series.unit)?;
            best = found.filter(|(depth, _)| best.is_none_or(|best| *depth > best.0)).or(best);
        }
        Ok(best.map(|(_, value)| value))
    }

    /// With the depth of the last measured commit up to this one. In the middle of a push it is the value
    /// at the push's end, unless a bisection has put the step there down to a later commit.
    fn find_in(
        &self,
        store: &Store,
        chosen: &Chosen<'_>,
        unit: &str,
    ) -> Result<Option<(u64, f64)>> {
        let has_it = self.branches.contains(&chosen.timeline.branch);
        let measured = chosen.commits.iter().zip(&chosen.points).filter_map(|(commit, point)| {
            let (_, level) = point.filter(|(point, _)| chosen.series.unit_of(point) == unit)?;
            Some((commit, level.value))
        });
        let measured = Vec::from_iter(measured);
        let Some(at) = measured.iter().rposition(|(commit, _)| {
            commit.sha == self.commit || has_it && self.ancestors.contains(&commit.sha)
        }) else {
            return Ok(None);
        };
        let (before, mut value) = measured[at];
        if let Some((next, later)) = measured.get(at + 1).filter(|_| before.sha != self.commit)
            && self.descendants.contains(&next.sha)
            && cause_of_step(store, chosen.series, &next.sha)?
                .is_none_or(|cause| self.ancestors.contains(&cause))
        {
            value = *later;
        }
        Ok(Some((before.depth, value)))
    }
}

/// The commit that a bisection found for the series' step at a measured commit.
pub fn cause_of_step(store: &Store, series: &Series, at: &Sha) -> Result<Option<Sha>> {
    let step = series.steps.iter().find(|step| step.at == *at);
    let Some(search) = step.and_then(|step| series.search_of(step)) else { return Ok(None) };
    Ok(match history::bisected(store, search)?.map(|bisected| bisected.finding) {
        Some(Finding::Commit { sha, .. }) => Some(sha),
        _ => None,
    })
}
