//! One commit's steps, with what is known of their cause.

use anyhow::Result;
use maud::{Markup, html};

use super::{Step, row_name};
use crate::history;
use crate::history::{About, Bisected, Causes, Evidence, MeasuredCommit, row_id};
use crate::model::{Finding, Sha};
use crate::store::Store;
use crate::web::pages::links::{RepoLinks, Tab, timeline_name, with_query};
use crate::web::pages::page::{day, name};

/// The commit to blame or, with a `range`, the one at which the change showed.
struct Blame<'a> {
    commit: &'a Sha,
    about: &'a About,
    causes: &'a Causes,
    range: Option<[&'a Sha; 2]>,
}

/// Each of `groups` is of one commit. At most `rows` of its steps are shown.
pub fn cards(
    store: &Store,
    place: RepoLinks<'_>,
    groups: &[Vec<Step<'_>>],
    rows: usize,
) -> Result<Markup> {
    let mut cards = Vec::new();
    for steps in groups {
        let Step { timeline, point, .. } = steps[0];
        let Some(commit) = history::commit_at(store, timeline, point)? else { continue };
        let bisected = history::bisected(store, timeline, point)?;
        let mut others = steps.clone();
        // Rows that stepped in one run may have different causes, and a search follows only one.
        if let Some(Bisected { finding: Finding::Commit { sha, .. }, about, causes, .. }) =
            &bisected
        {
            let is_ours = |step: &mut Step<'_>| {
                *sha == point.at && commit.about.parent.as_ref() == Some(&point.good)
                    || causes.contains_key(&row_id(&step.series.key))
            };
            let found = Vec::from_iter(others.extract_if(.., is_ours));
            let blame = Blame { commit: sha, about, causes, range: None };
            cards.push(card(place, &found, rows, &commit, &blame, bisected.as_ref()));
        }
        let is_exact = point.bad == point.at && commit.about.parent.as_ref() == Some(&point.good);
        let range = (!is_exact).then_some([&point.good, &point.bad]);
        let blame =
            Blame { commit: &commit.sha, about: &commit.about, causes: &commit.causes, range };
        let search = bisected.as_ref().filter(|it| !matches!(it.finding, Finding::Commit { .. }));
        cards.push(card(place, &others, rows, &commit, &blame, search));
    }
    Ok(html! { ol.cards { @for card in cards { (card) } } })
}

fn card(
    place: RepoLinks<'_>,
    steps: &[Step<'_>],
    rows: usize,
    commit: &MeasuredCommit,
    blame: &Blame<'_>,
    search: Option<&Bisected>,
) -> Markup {
    let Some(Step { timeline, point, .. }) = steps.first() else { return html! {} };
    let (run, run_address) = place.run(timeline, commit);
    html! {
        li {
            h3 {
                @if blame.range.is_some() { span.quiet { @if point.evidence == Evidence::Paired { "At or before " } @else { "Near " } } }
                @if blame.about.title.is_empty() { (blame.commit.short()) } @else { (name(&blame.about.title)) }
            }
            p.facts {
                (day(commit.committed_at))
                (place.commit(blame.commit))
                @if let Some(number) = blame.about.pull { (place.pull(number)) }
                a href=(run_address) { (run) }
                @if let Some([good, bad]) = blame.range {
                    a href=(place.on_github(&format!("compare/{good}...{bad}"))) { "commits since " code { (good.short()) } }
                }
                @if let Some(search) = search {
                    a href={ "/jobs/" (search.job) } {
                        (match search.finding {
                            Finding::Commit { .. } => "found by bisection",
                            Finding::Range { .. } => "bisected to a range",
                            Finding::NotReproduced => "a bisection could not reproduce it",
                        })
                    }
                }
                span { (timeline_name(timeline)) @if timeline.is_inserted() { ", unpaired" } }
            }
            ul.steps {
                @for step in steps.iter().take(rows) {
                    @let id = row_id(&step.series.key);
                    @let functions = [blame.causes, &commit.causes].into_iter().find_map(|it| it.get(&id).filter(|it| !it.is_empty()));
                    li {
                        strong class=(step.class()) { (step.size()) }
                        span.quiet[!step.point.stands()] { (step.fate()) }
                        span {
                            a href=(place.series(timeline, &step.series.id)) { (row_name(step.series)) }
                            @for (index, function) in functions.into_iter().flatten().enumerate() {
                                span.quiet { @if index == 0 { " in " } @else { ", " } } code { (name(function)) }
                            }
                        }
                    }
                }
            }
            @if steps.len() > rows {
                @let query = [("branch", timeline.branch.as_str()), ("suite", &timeline.suite), ("show", "all"), ("commit", point.at.as_str())];
                a href=(with_query(&place.page(Tab::Overview), query)) { (steps.len() - rows) " more rows" }
            }
        }
    }
}
