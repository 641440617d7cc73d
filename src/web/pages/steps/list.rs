//! A repository's regressions, to sort and filter.

use anyhow::Result;
use maud::{Markup, html};

use super::{Step, by_commit, cards, larger_first, steps_of};
use crate::history;
use crate::history::{Evidence, Series, Timeline};
use crate::model::Finding;
use crate::store::Store;
use crate::web::pages::address::{Address, Options, has_words};
use crate::web::pages::links::{RepoLinks, no_history};
use crate::web::pages::page::name;
use crate::web::pages::timeline_choice::fits;

const COMMITS: usize = 10;
pub const ROWS: usize = 5;

const SHOW: Options = &[
    ("regressions", "Regressions"),
    ("standing", "Those that still stand"),
    ("improvements", "Improvements"),
    ("all", "All, also unconfirmed and gone"),
];
const SORT: Options =
    &[("newest", "Newest first"), ("largest", "Largest first"), ("oldest", "Oldest first")];

/// The series of each of the timelines that the address asks for.
pub fn read(
    store: &Store,
    timelines: &[Timeline],
    address: &Address,
) -> Result<Vec<(Timeline, Vec<Series>)>> {
    let wanted = timelines.iter().filter(|timeline| fits(address, timeline));
    wanted.map(|timeline| Ok((timeline.clone(), history::series(store, timeline)?))).collect()
}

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
    let read = read(store, timelines, address)?;
    if read.is_empty() {
        address.notice("That suite has no history on that branch.".to_owned());
    }
    let (show, commit) = (address.choice("show", SHOW), address.get("commit"));
    let mut steps = Vec::new();
    for step in all_steps(&read).filter(|step| step.point.at.as_str().starts_with(commit)) {
        let is_shown = match show {
            "all" => step.point.evidence != Evidence::Machine,
            "standing" => step.is_standing_regression(),
            _ => {
                step.point.is_worse == (show == "regressions")
                    && !step.series.is_gone
                    && step.is_confirmed(store)?
            }
        };
        steps.extend(is_shown.then_some(step));
    }
    let mut groups = by_commit(steps.into_iter());
    for group in groups.iter_mut().filter(|_| !address.get("find").is_empty()) {
        keep_found(store, group, address.get("find"))?;
    }
    groups.retain(|group| !group.is_empty());
    match address.choice("sort", SORT) {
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
        details.filter open[is_filtered || !address.get("show").is_empty() || !address.get("sort").is_empty()] {
            summary { "Filter and sort" }
            (form)
        }
        @if groups.is_empty() { p { @if is_filtered { "Nothing matches." } @else { "Nothing so far." } } }
        (cards)
        (pages)
    })
}

/// Searches all that a card shows.
fn keep_found(store: &Store, group: &mut Vec<Step<'_>>, search: &str) -> Result<()> {
    let Step { timeline, point, .. } = group[0];
    let commit =
        history::commit_at(store, timeline, point)?.map(|it| (it.sha, it.about, it.causes));
    let culprit = history::bisected(store, timeline, point)?.and_then(|it| match it.finding {
        Finding::Commit { sha, .. } => Some((sha, it.about, it.causes)),
        _ => None,
    });
    let commits = Vec::from_iter(commit.into_iter().chain(culprit));
    let pulls = commits.iter().filter_map(|(_, about, _)| Some(format!("#{}", about.pull?)));
    let pulls = Vec::from_iter(pulls).join(" ");
    group.retain(|step| {
        let id = history::row_id(&step.series.key);
        let of_commits = commits.iter().flat_map(|(sha, about, causes)| {
            // A few letters or digits are in many a commit's id.
            let sha = search
                .split_whitespace()
                .filter(|word| word.len() >= 6 && sha.as_str().starts_with(word));
            causes
                .get(&id)
                .into_iter()
                .flatten()
                .chain([&about.title])
                .map(String::as_str)
                .chain(sha)
        });
        has_words(
            search,
            step.series.key.names().into_iter().chain([pulls.as_str()]).chain(of_commits),
        )
    });
    Ok(())
}

fn form(timelines: &[Timeline], address: &Address) -> Markup {
    let select = |label: &str, key: &str, of: fn(&Timeline) -> &String| {
        let values = std::collections::BTreeSet::from_iter(timelines.iter().map(of));
        html! {
            label { (label) select name=(key) {
                option value="" { "All" }
                @for value in values { option value=(value) selected[value == address.get(key)] { (name(value)) } }
            } }
        }
    };
    html! {
        form.fields {
            label { "Benchmark, title, #PR or function" input type="search" name="find" value=(address.get("find")); }
            (address.select("Show", "show", SHOW))
            (address.select("Order", "sort", SORT))
            (select("Branch", "branch", |it| &it.branch))
            (select("Suite", "suite", |it| &it.suite))
            button { "Filter" }
        }
    }
}
