//! Laying the chosen series over one run of commits, and onto one scale.

use std::collections::HashMap;

use anyhow::Result;

use super::anchor::cause_of_step;
use super::{Chosen, View, range};
use crate::bot::repo::RELEASES;
use crate::history;
use crate::history::{CommitStatus, Evidence, MeasuredCommit, Point, Reading};
use crate::model::Sha;
use crate::report::html::chart::timeline::{Chart, Dot, Lane, Link, Mark, Trace};
use crate::report::units;
use crate::web::pages::links::timeline_name;
use crate::web::pages::page::{name, short_name};
use crate::web::pages::steps::{Step, metric, steps_of};

/// More would hide their line. The script still reaches every point.
const MAX_LINKED_DOTS: usize = 300;

/// On one axis with a series so many times its size, a series lies flat.
const FAR_APART: f32 = 100.0;

pub struct Scene<'a> {
    pub view: &'a View<'a>,
    /// Of all the chosen timelines, oldest first.
    pub commits: Vec<&'a MeasuredCommit>,
    /// For each commit, the releases that it stands for.
    pub releases: Vec<Vec<&'a str>>,
    places: HashMap<&'a Sha, usize>,
    /// Whether each series is drawn as a share of one of its values.
    pub is_relative: bool,
}

/// What one series has at one of its timeline's commits.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// On the chart.
    pub place: usize,
    pub commit: &'a MeasuredCommit,
    pub point: Option<(Point, Reading)>,
}

impl<'a> Scene<'a> {
    /// None when there is nothing to draw.
    pub fn new(view: &'a View<'a>) -> Result<Option<Self>> {
        let Some(first) = view.chosen.iter().find(|picked| !picked.commits.is_empty()) else {
            return Ok(None);
        };
        let mut commits = Vec::from_iter(view.chosen.iter().flat_map(|chosen| chosen.commits));
        // Releases and inserted results each have an order of their own.
        let kind = |picked: &Chosen<'_>| {
            (picked.timeline.is_inserted(), picked.timeline.branch == RELEASES)
        };
        match view.chosen.iter().all(|picked| kind(picked) == kind(first)) {
            true => commits.sort_by_cached_key(|commit| commit.order()),
            false => commits.sort_by_key(|commit| (commit.committed_at, commit.depth)),
        }
        let mut seen = std::collections::HashSet::new();
        commits.retain(|commit| seen.insert(&commit.sha));

        let mut releases = releases(view, &commits)?;
        let range = range::zoomed(view, &commits, &releases)?;
        let (commits, releases) =
            (commits[range.clone()].to_vec(), releases.drain(range).collect());
        let share_a_scale = view.chosen.iter().all(|chosen| {
            let ratio = chosen
                .series
                .recent
                .last()
                .zip(first.series.recent.last())
                .map(|(a, b)| (a / b).abs());
            let is_far = ratio
                .is_some_and(|factor| factor.is_normal() && factor.max(factor.recip()) > FAR_APART);
            chosen.series.unit == first.series.unit && !is_far
        });
        let (places, is_relative) =
            (history::places(commits.iter().copied()), view.has_anchor || !share_a_scale);
        Ok(Some(Scene { view, commits, releases, places, is_relative }))
    }

    /// Those on the chart, oldest first.
    pub fn entries(&self, chosen: &'a Chosen<'a>) -> impl Iterator<Item = Entry<'a>> {
        let entries = chosen.commits.iter().zip(&chosen.points).filter_map(|(commit, point)| {
            Some(Entry { place: *self.places.get(&commit.sha)?, commit, point: *point })
        });
        let mut entries = Vec::from_iter(entries);
        entries.sort_by_key(|entry| entry.place);
        entries.into_iter()
    }

    /// Those on the chart. What only the medians show is left to the view of the medians.
    pub fn steps(&self) -> impl Iterator<Item = Step<'a>> {
        self.view.chosen.iter().flat_map(move |chosen| {
            steps_of(chosen.timeline, chosen.series).filter(move |step| {
                self.places.contains_key(&step.found.at)
                    && (chosen.is_raw || step.found.evidence != Evidence::Machine)
            })
        })
    }

    /// Why the commit has no point of the series.
    pub fn failure(
        &self,
        chosen: &Chosen<'_>,
        commit: &MeasuredCommit,
    ) -> Result<Option<&'static str>> {
        let outcome = history::outcomes(
            &self.view.app.store,
            chosen.timeline,
            std::slice::from_ref(&commit.sha),
        )?;
        Ok(outcome.into_iter().flatten().find_map(
            |CommitStatus { passed, failed, build_failed }| {
                let has_failed = failed.contains(&chosen.series.key.group) || passed.is_empty();
                build_failed
                    .then_some("the build failed")
                    .or(has_failed.then_some("the run failed"))
            },
        ))
    }

    pub fn name(&self, chosen: &Chosen<'_>) -> String {
        let View { chosen: all, timeline, .. } = self.view;
        let mut text =
            format!("{} {}", short_name(&chosen.series.key.benchmark), metric(chosen.series));
        let group = &chosen.series.key.group;
        if !group.is_empty() && all.iter().any(|other| other.series.key.group != *group) {
            text += &format!(" in {}", name(group));
        }
        if all.iter().any(|other| other.timeline != *timeline) {
            text += &format!(", {}", timeline_name(chosen.timeline));
        }
        match chosen.timeline.is_inserted() {
            true => text + " (unpaired)",
            false if chosen.is_raw && all.iter().any(|other| !other.is_raw) => text + " (medians)",
            false => text,
        }
    }

    /// What the series' values are divided by, or why it cannot be drawn.
    pub fn scale(&self, chosen: &'a Chosen<'a>) -> Result<f64, &'static str> {
        let scale = match (self.view.has_anchor, self.is_relative) {
            (true, _) => chosen.reference,
            (false, true) => {
                self.entries(chosen).find_map(|entry| Some(chosen.comparable(entry.point)?.value))
            }
            (false, false) => Some(1.0),
        };
        Some(scale.ok_or("was not measured")?).filter(|scale| *scale != 0.0).ok_or("was zero")
    }

    pub fn value_label(&self, value: f64) -> String {
        match self.is_relative {
            // Rounded, so that the tick at the anchor reads 0%.
            true => units::change((value * 1e6).round() / 1e6 - 1.0),
            false => units::quantity(value, &self.view.chosen[0].series.unit),
        }
    }

    pub fn chart(&self) -> Result<Chart<'_>> {
        let mut marks = Vec::from_iter(self.steps().filter_map(|step| self.step_mark(step)));
        for chosen in self.view.chosen {
            marks.extend(self.setup_marks(chosen));
            marks.extend(self.failure_marks(chosen)?);
        }
        let labels = |at: usize| {
            let commit = self.commits[at];
            let called = commit.label.as_deref().map_or(commit.sha.short().to_owned(), name);
            [called, commit.committed_at.strftime("%Y-%m-%d").to_string()]
        };
        let releases = self
            .releases
            .iter()
            .enumerate()
            .filter_map(|(at, names)| Some((at, name(names.last()?))));
        Ok(Chart {
            commits: self.commits.len(),
            commit_labels: Box::new(labels),
            value_label: Box::new(|value| self.value_label(value)),
            traces: self.view.chosen.iter().map(|chosen| self.trace(chosen)).collect(),
            marks,
            releases: releases.collect(),
        })
    }

    fn trace(&self, chosen: &'a Chosen<'a>) -> Trace {
        let (name, mut stretches, mut links) = (self.name(chosen), Vec::new(), Vec::new());
        let scale = match self.scale(chosen) {
            Ok(scale) => scale,
            Err(why) => {
                return Trace {
                    name: format!("{name} (not drawn: it {why} there)"),
                    stretches,
                    links,
                };
            }
        };
        stretches.push(Vec::new());
        for entry in self.entries(chosen) {
            let Some(level) = chosen.comparable(entry.point) else {
                // Scenarios may be inserted at different commits, which is no failure.
                stretches.extend((!chosen.timeline.is_inserted()).then(Vec::new));
                continue;
            };
            let [low, value, high] =
                [level.low, level.value, level.high].map(|value| value / scale);
            let dot = Dot { commit: entry.place, low, value, high };
            stretches.last_mut().into_iter().for_each(|stretch| stretch.push(dot));
            if self.commits.len() <= MAX_LINKED_DOTS {
                let what = format!("{name}: {}", self.value_label(value));
                links.push((dot, self.link(chosen, entry.commit, &what)));
            }
        }
        stretches.retain(|stretch| !stretch.is_empty());
        let name = if stretches.is_empty() {
            format!("{name} (not measured in this range)")
        } else {
            name
        };
        Trace { name, stretches, links }
    }

    fn setup_marks(&self, chosen: &'a Chosen<'a>) -> Vec<Mark> {
        let measured =
            Vec::from_iter(self.entries(chosen).filter_map(|entry| Some((entry, entry.point?.0))));
        let marks = measured.array_windows().filter_map(|&[(earlier, before), (entry, after)]| {
            let (from, to) = (chosen.series.unit_of(&before), chosen.series.unit_of(&after));
            let key = &chosen.series.key;
            let setups = earlier.commit.setup_of(key).zip(entry.commit.setup_of(key));
            let what = match (from != to, setups.is_some_and(|(old, new)| old != new)) {
                (true, _) => format!("The unit changed from {} to {}", name(from), name(to)),
                (false, true) => "The rig, the suite or the method changed".to_owned(),
                (false, false) => return None,
            };
            let link = self.link(chosen, entry.commit, &what);
            Some(Mark { commit: entry.place, symbol: "◆", lane: Lane::Aside, link })
        });
        marks.collect()
    }

    fn failure_marks(&self, chosen: &'a Chosen<'a>) -> Result<Vec<Mark>> {
        let mut marks = Vec::new();
        for entry in self
            .entries(chosen)
            .filter(|entry| entry.point.is_none() && !chosen.timeline.is_inserted())
        {
            marks.extend(self.failure(chosen, entry.commit)?.map(|why| {
                let link =
                    self.link(chosen, entry.commit, &format!("{}: {why}", self.name(chosen)));
                Mark { commit: entry.place, symbol: "✕", lane: Lane::Failed, link }
            }));
        }
        Ok(marks)
    }

    fn step_mark(&self, step: Step<'_>) -> Option<Mark> {
        let chosen = self.view.chosen.iter().find(|chosen| chosen.series.id == step.series.id)?;
        let commit = chosen.commits.iter().rfind(|commit| commit.sha == step.found.at)?;
        let (is_up, is_confirmed) = (step.found.rise > 0.0, step.found.standing.is_some());
        let (symbol, lane) = match step.found.evidence {
            Evidence::Machine => ("≈", Lane::Aside),
            _ if !is_confirmed => (if is_up { "△" } else { "▽" }, Lane::Aside),
            _ => (
                if is_up { "▲" } else { "▼" },
                if step.found.is_worse { Lane::Worse } else { Lane::Better },
            ),
        };
        let link = self.link(chosen, commit, &format!("{}: {}", self.name(chosen), step.words()));
        Some(Mark { commit: self.places[&commit.sha], symbol, lane, link })
    }

    fn link(&self, chosen: &Chosen<'_>, commit: &MeasuredCommit, what: &str) -> Link {
        let (sha, day) = (commit.sha.short(), commit.committed_at.strftime("%Y-%m-%d"));
        let title = format!("{what}, at {sha}, {day} {}", name(&commit.about.title));
        Link { title, href: self.view.place.run(chosen.timeline, commit).1 }
    }
}

/// A release that was not measured is named at the commit that stands in for it, as in `Anchor`.
fn releases<'a>(view: &View<'a>, commits: &[&'a MeasuredCommit]) -> Result<Vec<Vec<&'a str>>> {
    let mut releases =
        Vec::from_iter(commits.iter().map(|commit| Vec::from_iter(commit.label.as_deref())));
    let (places, mut before) = (history::places(commits.iter().copied()), None);
    for push in view.releases.split_inclusive(|(commit, _)| places.contains_key(commit)) {
        let tip = &push[push.len() - 1].0;
        let Some(&at) = places.get(tip) else { break };
        let mut first_cause = None;
        for chosen in view.chosen.iter().filter(|_| push.iter().any(|(_, tags)| !tags.is_empty())) {
            let cause = cause_of_step(&view.app.store, chosen.series, tip)?;
            let cause = push.iter().position(|(commit, _)| Some(commit) == cause.as_ref());
            first_cause = first_cause.into_iter().chain(cause).min();
        }
        for (number, (_, tags)) in push.iter().enumerate() {
            let names = &mut releases[before.filter(|_| Some(number) < first_cause).unwrap_or(at)];
            let new =
                Vec::from_iter(tags.iter().map(String::as_str).filter(|tag| !names.contains(tag)));
            names.extend(new);
        }
        before = Some(at);
    }
    Ok(releases)
}
