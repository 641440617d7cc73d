//! A repository's regressions, to sort and filter.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use maud::{Markup, html};

use super::card::Card;
use super::{Step, by_commit, cards, larger_first, steps_of};
use crate::bot::repo::RELEASES;
use crate::history;
use crate::history::inserted::is_side_branch;
use crate::history::{Evidence, Series, Timeline};
use crate::store::Store;
use crate::web::pages::address::{Address, Options, select};
use crate::web::pages::links::{RepoLinks, no_history, timeline_name};
use crate::web::pages::timeline_choice::fits;

const COMMITS: usize = 10;
pub const ROWS: usize = 5;

const SHOW: Options = &[
    ("regressions", "Regressions"),
    ("standing", "Regressions that still stand"),
    ("improvements", "Improvements"),
    ("all", "All, including unconfirmed steps and removed benchmarks"),
];
const SORT: Options =
    &[("newest", "Newest first"), ("largest", "Largest first"), ("oldest", "Oldest first")];

pub fn all_steps(read: &[(Timeline, Vec<Series>)]) -> impl Iterator<Item = Step<'_>> {
    read.iter()
        .flat_map(|(timeline, all)| all.iter().flat_map(move |series| steps_of(timeline, series)))
}

pub fn draw(
    store: &Store,
    place: RepoLinks<'_>,
    timelines: &[Timeline],
    address: &Address,
) -> Result<Markup> {
    if timelines.is_empty() {
        return Ok(no_history());
    }
    // Releases repeat what a branch's own timeline says more exactly.
    let has_branches =
        timelines.iter().any(|timeline| timeline.branch != RELEASES && !timeline.is_inserted());
    let is_aside = |timeline: &Timeline| {
        is_side_branch(timeline, place.default_branch)
            || timeline.branch == RELEASES && has_branches
    };
    let is_wanted = |timeline: &&Timeline| {
        fits(address, timeline) && !(address.get("branch").is_empty() && is_aside(timeline))
    };
    let wanted = Vec::from_iter(timelines.iter().filter(is_wanted).cloned());
    if timelines.iter().all(|timeline| !fits(address, timeline)) {
        address.notice("That suite has no history on that branch.".to_owned());
    }
    let (show, sort) = (address.choice("show", SHOW), address.choice("sort", SORT));
    let (commit, search) = (address.get("commit"), address.get("find"));
    let is_shown = |step: &Step<'_>| {
        let is_current = !step.series.is_gone && step.found.standing.is_some();
        step.found.at.as_str().starts_with(commit)
            && match show {
                "all" => step.found.evidence != Evidence::Machine,
                "standing" => step.is_standing_regression(),
                _ => is_current && step.found.is_worse == (show == "regressions"),
            }
    };
    // One more than the pages so far show, to know whether another follows.
    let needed =
        address.number("page").unwrap_or(1).max(1).saturating_mul(COMMITS).saturating_add(1);
    let needed = if sort == "newest" && search.is_empty() { needed } else { usize::MAX };
    let mut seen = HashSet::new();
    let read = history::newest_stepped(store, &wanted, |timeline, series, found| {
        seen.extend(is_shown(&Step { timeline, series, found }).then_some(found.position));
        seen.len() <= needed
    })?;
    let mut groups = by_commit(all_steps(&read).filter(is_shown));
    groups.truncate(needed);
    for group in groups.iter_mut().filter(|_| !search.is_empty()) {
        *group = Card::read(store, group)?.iter().flat_map(|card| card.matching(search)).collect();
    }
    groups.retain(|group| !group.is_empty());
    match sort {
        "largest" => groups.sort_by(|a, b| larger_first(&a[0], &b[0])),
        "oldest" => groups.reverse(),
        _ => {}
    }
    let (shown, pages) = address.page("page", "changes", groups.len(), COMMITS);
    let rows = if commit.is_empty() { ROWS } else { usize::MAX };
    let (cards, form) = (cards(store, place, &groups[shown], rows)?, form(timelines, address));
    let is_filtered =
        ["find", "branch", "suite", "commit"].iter().any(|key| !address.get(key).is_empty());
    Ok(html! {
        h2 #changes { (match show { "improvements" => "What got better", "all" => "What changed", _ => "What got worse" }) }
        (address.notices())
        (failing(store, place, &wanted)?)
        details.filter open[is_filtered || !address.get("show").is_empty() || !address.get("sort").is_empty()] {
            summary { "Filter and sort" }
            (form)
        }
        @if groups.is_empty() { p { @if is_filtered { "Nothing matches." } @else { "Nothing so far." } } }
        (cards)
        (pages)
    })
}

/// Or a suite that has stopped working would look as if nothing had got worse.
fn failing(store: &Store, place: RepoLinks<'_>, timelines: &[Timeline]) -> Result<Markup> {
    Ok(html! {
        @for timeline in timelines {
            @if let Some(commit) = history::failing(store, timeline)? {
                @let (run, address) = place.run(timeline, &commit);
                p.notice { "The newest run of " (timeline_name(timeline)) " failed, so a regression may be missing: " a href=(address) { (run) } "." }
            }
        }
    })
}

fn form(timelines: &[Timeline], address: &Address) -> Markup {
    let filter = |label: &str, key: &str, of: fn(&Timeline) -> &str| {
        let known = BTreeSet::from_iter(timelines.iter().map(of).map(|value| (value, value)));
        select(label, key, address.get(key), [("", "All")].into_iter().chain(known))
    };
    html! {
        form.fields {
            label { "Benchmark, title, #PR or function" input type="search" name="find" value=(address.get("find")); }
            (address.select("Show", "show", SHOW))
            (address.select("Order", "sort", SORT))
            (filter("Branch", "branch", |timeline| &timeline.branch))
            (filter("Suite", "suite", |timeline| &timeline.suite))
            button { "Filter" }
        }
    }
}
