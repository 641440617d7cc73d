//! Which of a chart's commits the address zooms to.

use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::View;
use crate::history;
use crate::history::{MeasuredCommit, Timeline};
use crate::store::Store;
use crate::web::pages::page::name;

fn is_named(commit: &MeasuredCommit, name: &str) -> bool {
    commit.label.as_deref() == Some(name) || commit.sha.is_named(name)
}

/// The one commit of that name that a timeline has measured, and that timeline.
pub fn find_measured<'a>(
    store: &Store,
    timelines: &'a [Timeline],
    name: &str,
) -> Result<Option<(&'a Timeline, MeasuredCommit)>> {
    for timeline in timelines.iter().filter(|_| !name.is_empty()) {
        let mut named = history::commits(store, timeline)?;
        named.retain(|commit| is_named(commit, name));
        if let Some(first) = named.first() {
            let is_alone = named.iter().all(|other| other.sha == first.sha);
            return Ok(is_alone.then(|| (timeline, first.clone())));
        }
    }
    Ok(None)
}

/// `releases` has the names of each of the `commits`.
pub fn zoomed(
    view: &View<'_>,
    commits: &[&MeasuredCommit],
    releases: &[Vec<&str>],
) -> Result<Range<usize>> {
    let [from, until] =
        ["from", "until"].map(|key| matching(view, view.address.get(key), commits, releases));
    let mut range =
        from?.map_or(0, |span| span.start)..until?.map_or(commits.len(), |span| span.end);
    if range.is_empty() {
        view.address.notice("No measured commit lies in that range, so all are drawn.".to_owned());
        range = 0..commits.len();
    }
    let mut last = view.address.number("last").unwrap_or(usize::MAX);
    if last == 0 {
        view.address
            .notice("last=0 is ignored, because a chart needs at least one commit.".to_owned());
        last = usize::MAX;
    }
    Ok(range.start.max(range.end.saturating_sub(last))..range.end)
}

/// Where a commit, a release or a day lies among the commits. It may lie between two.
fn matching(
    view: &View<'_>,
    wanted: &str,
    commits: &[&MeasuredCommit],
    releases: &[Vec<&str>],
) -> Result<Option<Range<usize>>> {
    if wanted.is_empty() {
        return Ok(None);
    }
    let is_it = |at: &usize| is_named(commits[*at], wanted) || releases[*at].contains(&wanted);
    if let Some(at) = (0..commits.len()).find(is_it) {
        if commits.iter().any(|other| other.sha.is_named(wanted) && other.sha != commits[at].sha) {
            let notice = "is ignored, because it matches several commits. Give more of the SHA.";
            view.address.notice(format!("{} {notice}", name(wanted)));
            return Ok(None);
        }
        return Ok(Some(at..at + 1));
    }
    if let Ok(day) = wanted.parse::<Date>() {
        return Ok(Some(around(commits, day, |time| TimeZone::UTC.to_datetime(time).date())));
    }
    // It was picked on another branch or suite, so its date has to do.
    if let Some((_, found)) = find_measured(&view.app.store, view.timelines, wanted)? {
        return Ok(Some(around(commits, found.committed_at, |time| time)));
    }
    let wanted = name(wanted);
    view.address.notice(format!("{wanted} is ignored, because it is not a measured commit, a release or a date such as 2025-01-31."));
    Ok(None)
}

fn around<T: Ord>(
    commits: &[&MeasuredCommit],
    when: T,
    of: impl Fn(Timestamp) -> T,
) -> Range<usize> {
    let start =
        commits.iter().position(|commit| of(commit.committed_at) >= when).unwrap_or(commits.len());
    start..commits.iter().rposition(|commit| of(commit.committed_at) <= when).map_or(0, |at| at + 1)
}
