//! Laying the chosen series over one run of commits, and onto one scale.

use maud::{Markup, html};

use super::{Chosen, View, metric, step_class, step_words};
use crate::history::{ChangePoint, Evidence, MeasuredCommit, Point, Series};
use crate::model::Sha;
use crate::report::units;
use crate::web::pages::chart::timeline as chart;
use crate::web::pages::chart::timeline::{Dot, Link, Mark, Trace};
use crate::web::pages::links::timeline_name;
use crate::web::pages::page::name;

const MAX_MARKS: usize = 200;

pub struct Scene<'a> {
    view: &'a View<'a>,
    /// Of all the chosen timelines, oldest first.
    commits: Vec<&'a MeasuredCommit>,
    /// Whether each series is drawn as a share of one of its values.
    is_relative: bool,
}

fn order(commit: &MeasuredCommit) -> (u64, &Sha) {
    (commit.depth, &commit.sha)
}

/// The points that can be compared with the newest: those in its unit.
fn comparable<'a>(chosen: &'a Chosen<'_>) -> impl Iterator<Item = (&'a MeasuredCommit, &'a Point)> {
    measured(chosen).filter(|(_, point)| chosen.series.unit_of(point) == chosen.series.unit)
}

fn measured<'a>(chosen: &'a Chosen<'_>) -> impl Iterator<Item = (&'a MeasuredCommit, &'a Point)> {
    chosen
        .commits
        .iter()
        .zip(&chosen.points)
        .filter_map(|(commit, point)| Some((commit, point.as_ref()?)))
}

impl<'a> Scene<'a> {
    /// None when there is nothing to draw.
    pub fn new(view: &'a View<'a>) -> Option<Self> {
        let mut commits: Vec<&MeasuredCommit> =
            view.chosen.iter().flat_map(|chosen| chosen.commits).collect();
        commits.sort_by_key(|commit| order(commit));
        commits.dedup_by_key(|commit| order(commit));
        commits.drain(
            ..commits.len().saturating_sub(view.choice.last.map_or(usize::MAX, |last| last.max(2))),
        );
        let (_, unit) = (commits.first()?, &view.chosen.first()?.series.unit);
        let share_a_unit = view.chosen.iter().all(|chosen| chosen.series.unit == *unit);
        Some(Scene { view, commits, is_relative: view.has_anchor || !share_a_unit })
    }

    pub fn chart(&self) -> Markup {
        let traces: Vec<Trace> = self.view.chosen.iter().map(|chosen| self.trace(chosen)).collect();
        let mut marks: Vec<Mark> =
            self.view.chosen.iter().flat_map(|chosen| self.setup_marks(chosen)).collect();
        marks.extend(
            self.placed_steps()
                .into_iter()
                .map(|(commit, series, step)| self.step_mark(commit, series, step)),
        );
        marks.sort_by_key(|mark| mark.commit);
        marks.drain(..marks.len().saturating_sub(MAX_MARKS));
        html! {
            @match (self.view.has_anchor, self.is_relative) {
                (true, _) => p { "Relative to " code { (name(&self.view.choice.relative_to)) } ", or the last measured commit before it." },
                (false, true) => p { "The units differ, so each series is relative to its first commit here." },
                (false, false) => {}
            }
            (chart::draw(self, &traces, &marks))
        }
    }

    /// Those on the chart, oldest first.
    pub fn steps(&self) -> Vec<(&'a Series, &'a ChangePoint)> {
        self.placed_steps().into_iter().map(|(_, series, step)| (series, step)).collect()
    }

    fn placed_steps(&self) -> Vec<(usize, &'a Series, &'a ChangePoint)> {
        let of_series = |series: &'a Series| {
            let place =
                |step: &ChangePoint| self.commits.iter().rposition(|commit| commit.sha == step.at);
            series.steps.iter().filter_map(move |step| Some((place(step)?, series, step)))
        };
        let mut steps: Vec<_> =
            self.view.chosen.iter().flat_map(|chosen| of_series(chosen.series)).collect();
        steps.sort_by_key(|(commit, ..)| *commit);
        steps
    }

    fn place(&self, commit: &MeasuredCommit) -> Option<usize> {
        self.commits.binary_search_by_key(&order(commit), |commit| order(commit)).ok()
    }

    fn trace(&self, chosen: &Chosen<'_>) -> Trace {
        let mut name = format!("{} {}", name(&chosen.series.key.benchmark), metric(chosen.series));
        if self.view.chosen.iter().any(|other| other.series.key.group != chosen.series.key.group) {
            name += &format!(" in {}", super::name(&chosen.series.key.group));
        }
        if self.view.chosen.iter().any(|other| other.timeline != self.view.timeline) {
            name += &format!(", {}", timeline_name(chosen.timeline));
        }
        let first = || comparable(chosen).find(|(commit, _)| self.place(commit).is_some());
        let scale = match (self.view.has_anchor, self.is_relative) {
            (true, _) => chosen.reference,
            (false, true) => first().map(|(_, point)| f64::from(point.median)),
            (false, false) => Some(1.0),
        };
        let Some(scale) = scale.filter(|scale| *scale != 0.0) else {
            let why = if scale.is_some() { "was zero" } else { "was not measured" };
            return Trace { name: format!("{name} (not drawn: it {why} there)"), dots: Vec::new() };
        };
        let dots = comparable(chosen).filter_map(|(commit, point)| {
            let [low, value, high] =
                [point.p25, point.median, point.p75].map(|value| f64::from(value) / scale);
            Some(Dot { commit: self.place(commit)?, low, value, high })
        });
        Trace { name, dots: dots.collect() }
    }

    fn setup_marks(&self, chosen: &Chosen<'_>) -> Vec<Mark> {
        let pairs = measured(chosen).zip(measured(chosen).skip(1));
        let marks = pairs.filter_map(|((earlier, before), (commit, after))| {
            let (from, to) = (chosen.series.unit_of(before), chosen.series.unit_of(after));
            let what = match (
                from != to,
                earlier.setup_of(&chosen.series.key) != commit.setup_of(&chosen.series.key),
            ) {
                (true, _) => format!("The unit changed from {} to {}", name(from), name(to)),
                (false, true) => "The rig, the suite or the method changed".to_owned(),
                (false, false) => return None,
            };
            let link = self.commit_link(&commit.sha, &what);
            Some(Mark { commit: self.place(commit)?, symbol: "◆", class: "quiet", link })
        });
        marks.collect()
    }

    fn step_mark(&self, commit: usize, series: &Series, step: &ChangePoint) -> Mark {
        let symbol = match step.change {
            _ if step.evidence == Evidence::Machine => "≈",
            Some(..0.0) => "▼",
            _ => "▲",
        };
        let what =
            format!("{} {}: {}", name(&series.key.benchmark), metric(series), step_words(step));
        Mark { commit, symbol, class: step_class(step), link: self.commit_link(&step.at, &what) }
    }

    fn commit_link(&self, sha: &Sha, what: &str) -> Link {
        Link {
            title: format!("{what}, at {}", sha.short()),
            href: self.view.place.on_github(&format!("commit/{sha}")),
        }
    }
}

impl chart::Scene for Scene<'_> {
    fn commits(&self) -> usize {
        self.commits.len()
    }

    fn commit_labels(&self, commit: usize) -> [String; 2] {
        let commit = self.commits[commit];
        let called = commit.label.as_deref().map_or(commit.sha.short().to_owned(), name);
        [called, commit.committed_at.strftime("%Y-%m-%d").to_string()]
    }

    fn value_label(&self, value: f64) -> String {
        match self.is_relative {
            // Rounded, so that the tick at the anchor reads 0%.
            true => units::change((value * 1e6).round() / 1e6 - 1.0),
            false => units::quantity(value, &self.view.chosen[0].series.unit),
        }
    }

    fn link(&self, dot: &Dot) -> Link {
        let commit = self.commits[dot.commit];
        let link = self.commit_link(&commit.sha, &self.value_label(dot.value));
        Link { href: commit.job.map_or(link.href, |job| format!("/jobs/{job}")), ..link }
    }
}
