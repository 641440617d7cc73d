//! One commit's steps, with what is known of their cause.

use std::collections::HashMap;

use anyhow::Result;
use maud::{Markup, html};

use super::{Step, metric, row_name};
use crate::bot::ids::JobId;
use crate::history;
use crate::history::{About, Bisected, Evidence, MeasuredCommit, Search, row_id};
use crate::model::{Finding, Sha};
use crate::store::Store;
use crate::web::pages::links::{RepoLinks, Tab, timeline_name, with_query};
use crate::web::pages::page::{date, day, name, short_name};
use crate::web::pages::search::{self, Fact};

pub struct Card<'a> {
    steps: Vec<Step<'a>>,
    /// The one at which they showed.
    commit: MeasuredCommit,
    search: Option<(JobId, Bisected)>,
}

/// `groups` are each of one commit. At most `rows` steps are shown on a card.
pub fn cards(
    store: &Store,
    place: RepoLinks<'_>,
    groups: &[Vec<Step<'_>>],
    rows: usize,
) -> Result<Markup> {
    let cards: Vec<_> =
        groups.iter().map(|steps| Card::read(store, steps)).collect::<Result<_>>()?;
    Ok(html! { ol.cards { @for card in cards.iter().flatten() { (card.draw(place, rows)) } } })
}

impl<'a> Card<'a> {
    /// Rows that stepped in one run of many commits may have different causes, and so several cards.
    pub fn read(store: &Store, steps: &[Step<'a>]) -> Result<Vec<Card<'a>>> {
        let Step { timeline, found, .. } = steps[0];
        let Some(commit) = history::commit_at(store, timeline, found)? else {
            return Ok(Vec::new());
        };
        let (mut findings, mut cards) = (HashMap::new(), Vec::<Card<'a>>::new());
        for step in steps {
            let is_news =
                |search: &&Search| !is_exact(step, &commit) || search.is_real != Some(true);
            let search = step.series.search_of(step.found).filter(is_news);
            if let Some(search) = search.filter(|link| !findings.contains_key(&link.job)) {
                findings.insert(search.job, history::bisected(store, search)?);
            }
            let search = search.and_then(|link| Some((link.job, findings[&link.job].as_ref()?)));
            let finding = search.map(|(_, found)| &found.finding);
            match cards
                .iter_mut()
                .find(|card| card.search.as_ref().map(|(_, found)| &found.finding) == finding)
            {
                Some(card) => {
                    card.steps.push(*step);
                    if let Some(((_, ours), (_, other))) = card.search.as_mut().zip(search) {
                        ours.causes.extend(other.causes.clone());
                    }
                }
                None => {
                    let search = search.map(|(job, found)| (job, found.clone()));
                    cards.push(Card { steps: vec![*step], commit: commit.clone(), search });
                }
            }
        }
        Ok(cards)
    }

    /// The steps for which the card shows each word of `search`.
    pub fn matching(&self, search: &str) -> Vec<Step<'a>> {
        let (sha, about) = self.culprit().unwrap_or((&self.commit.sha, &self.commit.about));
        let found = self.search.as_ref().and_then(|(_, found)| found.committed_at);
        let rest = search::Search::new(search).without([
            Fact::name(&about.title),
            Fact::label(date(found.unwrap_or(self.commit.committed_at))),
            Fact::Commit(sha),
            Fact::pull(about.pull),
            Fact::label(self.commit.job.map(|job| format!("Job {job}")).unwrap_or_default()),
            Fact::name(self.commit.label.as_deref().unwrap_or_default()),
            Fact::label(timeline_name(self.steps[0].timeline)),
        ]);
        let matches = |step: &Step<'_>| {
            rest.finds(|| {
                let names = self.functions(step).iter().map(String::as_str);
                let own = [metric(step.series), step.size_text(), step.fate()].map(Fact::label);
                names.chain(step.series.key.names()).map(Fact::name).chain(own)
            })
        };
        self.steps.iter().copied().filter(matches).collect()
    }

    fn culprit(&self) -> Option<(&Sha, &About)> {
        match &self.search {
            Some((_, Bisected { finding: Finding::Commit { sha, .. }, about, .. })) => {
                Some((sha, about))
            }
            _ => is_exact(&self.steps[0], &self.commit)
                .then_some((&self.commit.sha, &self.commit.about)),
        }
    }

    fn functions(&self, step: &Step<'_>) -> &[String] {
        let id = row_id(&step.series.key);
        let own = self.commit.causes.get(&id).filter(|_| step.found.evidence == Evidence::Paired);
        self.search
            .as_ref()
            .and_then(|(_, found)| found.causes.get(&id))
            .or(own)
            .map_or(&[], Vec::as_slice)
    }

    fn draw(&self, place: RepoLinks<'_>, rows: usize) -> Markup {
        let (Step { timeline, found, .. }, culprit) = (self.steps[0], self.culprit());
        let (sha, about) = culprit.unwrap_or((&self.commit.sha, &self.commit.about));
        let (run, run_address) = place.run(timeline, &self.commit);
        let (good, bad) = match &self.search {
            Some((_, Bisected { finding: Finding::Range { good, bad }, .. })) => (good, bad),
            _ => (&found.good, &found.bad),
        };
        html! {
            li {
                h3 {
                    @if culprit.is_none() {
                        span.quiet { (match found.evidence { Evidence::Paired => "At or before ", Evidence::Drift => "Little by little, up to ", _ => "Near " }) }
                    }
                    @if about.title.is_empty() { (sha.short()) } @else { (name(&about.title)) }
                }
                p.facts {
                    (day(self.search.as_ref().and_then(|(_, found)| found.committed_at).unwrap_or(self.commit.committed_at)))
                    (place.commit(sha))
                    @if let Some(number) = about.pull { (place.pull(number)) }
                    a href=(run_address) { (run) }
                    @if culprit.is_none() {
                        a href=(place.on_github(&format!("compare/{good}...{bad}"))) { "commits since " code { (good.short()) } }
                    }
                    @if let Some((job, search)) = &self.search {
                        a href={ "/jobs/" (job) } {
                            (match search.finding {
                                Finding::Commit { .. } => "found by bisection",
                                Finding::Range { .. } => "bisected to a range",
                                Finding::NotReproduced => "a bisection could not reproduce it",
                            })
                        }
                    }
                    @if let Some(release) = &self.commit.label { strong { (name(release)) } }
                    span { (timeline_name(timeline)) @if timeline.is_inserted() { ", unpaired" } }
                }
                ul.steps {
                    @for step in self.steps.iter().take(rows) {
                        li {
                            strong class=(step.class()) { (step.size_text()) }
                            span.quiet[!step.found.stands()] { (step.fate()) }
                            span {
                                a href=(place.series(timeline, &step.series.id)) { (row_name(step.series)) }
                                @for (index, function) in self.functions(step).iter().enumerate() {
                                    span.quiet { @if index == 0 { " in " } @else { ", " } } code { (short_name(function)) }
                                }
                            }
                        }
                    }
                }
                @if self.steps.len() > rows {
                    @let query = [("branch", timeline.branch.as_str()), ("suite", &timeline.suite), ("show", "all"), ("commit", found.at.as_str())];
                    a href=(with_query(&place.page(Tab::Overview), query)) { "All " (self.steps.len()) " rows" }
                }
            }
        }
    }
}

/// Whether no other commit can have caused it.
fn is_exact(Step { found, .. }: &Step<'_>, commit: &MeasuredCommit) -> bool {
    found.bad == found.at && commit.about.parent.as_ref() == Some(&found.good)
}
