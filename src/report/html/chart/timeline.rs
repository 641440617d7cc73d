//! Series through a run of commits, with their bands, marks and releases.

use std::collections::HashSet;

use maud::{Markup, html};

use super::{Axis, path, percent, spaced, stretched, style};

/// About the plot's width in pixels. Longer traces are thinned to this many columns.
const MAX_COLUMNS: usize = 700;
/// In percent of the plot's width: a line of text on a phone.
const RELEASE_ROOM: f64 = 5.0;

const KEY: [(&str, &str); 5] = [
    ("▲▼", "a step, red where it is for the worse"),
    ("△▽", "a step that is not confirmed"),
    ("≈", "a step that the machine caused, as the paired runs show no change"),
    ("◆", "a change of rig, suite or unit"),
    ("✕", "a commit that failed"),
];

pub struct Chart<'a> {
    pub commits: usize,
    /// A commit's name and its date.
    pub commit_labels: Box<dyn Fn(usize) -> [String; 2] + 'a>,
    pub value_label: Box<dyn Fn(f64) -> String + 'a>,
    pub traces: Vec<Trace>,
    pub marks: Vec<Mark>,
    /// Oldest first.
    pub releases: Vec<(usize, String)>,
}

pub struct Trace {
    pub name: String,
    /// With a gap between each two.
    pub stretches: Vec<Vec<Dot>>,
    pub links: Vec<(Dot, Link)>,
}

#[derive(Clone, Copy)]
pub struct Dot {
    /// Which commit of the chart.
    pub commit: usize,
    pub low: f64,
    pub value: f64,
    pub high: f64,
}

/// An upright line at a commit.
pub struct Mark {
    pub commit: usize,
    pub symbol: &'static str,
    pub lane: Lane,
    pub link: Link,
}

/// Each kind has a height of its own. The later are drawn over the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Lane {
    Aside,
    Failed,
    Better,
    Worse,
}

pub struct Link {
    pub title: String,
    pub href: String,
}

impl Chart<'_> {
    pub fn draw(&self) -> Markup {
        let dots = || self.traces.iter().flat_map(|trace| trace.stretches.iter().flatten());
        let values = Axis::around(dots().map(|dot| dot.value));
        // One unclear run must not flatten the line, so a band is cut off where it is far out.
        let room = (values.high - values.low).max(values.high.abs() * 0.1);
        let near = |edge: f64| edge.max(values.low - room).min(values.high + room);
        let axis = Axis::around(dots().flat_map(|dot| [near(dot.low), near(dot.high)]));
        html! {
            (axis.grid(&self.value_label))
            (self.commit_labels())
            (self.draw_marks())
            @for (index, trace) in self.traces.iter().enumerate() {
                g class=(style(index)) { (self.draw_trace(axis, trace)) }
            }
            (self.release_labels())
        }
    }

    /// What those of the symbols mean that the chart has.
    pub fn key(&self) -> String {
        let used = KEY
            .iter()
            .filter(|(symbols, _)| self.marks.iter().any(|mark| symbols.contains(mark.symbol)));
        used.map(|(symbols, meaning)| format!("{symbols} {meaning}. ")).collect()
    }

    fn x(&self, commit: usize) -> f64 {
        spaced(commit, self.commits)
    }

    /// The first, the middle and the last, which is as many as fit on a phone.
    fn commit_labels(&self) -> Markup {
        let count = self.commits;
        let middle = (count % 2 == 1 || count > 10).then_some((count / 2, "middle"));
        let ends = (count > 1).then(|| [(0, "start"), (count - 1, "end")]);
        html! {
            @for (commit, anchor) in ends.into_iter().flatten().chain(middle) {
                @let (x, [name, date]) = (percent(self.x(commit)), (self.commit_labels)(commit));
                text x=(x) y="100%" dy="28" text-anchor=(anchor) { (name) }
                text.date x=(x) y="100%" dy="43" text-anchor=(anchor) { (date) }
            }
        }
    }

    /// Of names that would overlap, the newest is written.
    fn release_labels(&self) -> Markup {
        let mut edge = f64::MAX;
        let mut has_room = |x: f64| (x <= edge).then(|| edge = x - RELEASE_ROOM).is_some();
        html! {
            @for (commit, name) in self.releases.iter().rev() {
                @let x = percent(self.x(*commit));
                g.release {
                    title { (name) }
                    @if has_room(self.x(*commit)) {
                        line x1=(x) x2=(x) y1="0" y2="100%" {}
                        text x=(x) dx="-8" y="4" { (name) }
                    } @else {
                        line x1=(x) x2=(x) y1="97%" y2="100%" {}
                    }
                }
            }
        }
    }

    fn draw_marks(&self) -> Markup {
        let mut marks = Vec::from_iter(&self.marks);
        marks.sort_by_key(|mark| mark.lane);
        // A pool's hosts take turns, and a build can stay broken. One mark will do for a spot.
        let mut spots = HashSet::new();
        marks.retain(|mark| {
            mark.lane >= Lane::Better
                || spots.insert((mark.symbol, (self.x(mark.commit) * 2.0) as u8))
        });
        html! {
            @for Mark { commit, symbol, lane, link } in marks {
                @let x = percent(self.x(*commit));
                @let (class, y, dy) = match lane {
                    Lane::Worse => ("bad", "0", -20),
                    Lane::Better => ("good", "0", -6),
                    Lane::Aside => ("quiet", "100%", 12),
                    Lane::Failed => ("bad", "100%", 12),
                };
                a class=(class) href=(link.href) aria-label=(link.title) {
                    title { (link.title) }
                    @if *lane >= Lane::Better { line.mark x1=(x) x2=(x) y1="0" y2="100%" {} }
                    text.label x=(x) y=(y) dy=(dy) text-anchor="middle" { (symbol) }
                }
            }
        }
    }

    fn draw_trace(&self, axis: Axis, trace: &Trace) -> Markup {
        let size = trace.stretches.iter().map(Vec::len).sum::<usize>().div_ceil(MAX_COLUMNS).max(1);
        let (mut band, mut line) = (String::new(), String::new());
        for stretch in &trace.stretches {
            let columns = Vec::from_iter(stretch.chunks(size).map(column));
            let place =
                |dot: &Dot, value: f64| (self.x(dot.commit), axis.down(value).clamp(0.0, 100.0));
            let highs = columns.iter().map(|dot| place(dot, dot.high));
            band += &path(highs.chain(columns.iter().rev().map(|dot| place(dot, dot.low))));
            // The ends are exact, and a point alone becomes a line of no length, which shows as a dot.
            let dots = stretch.first().into_iter().chain(&columns).chain(stretch.last());
            line += &path(dots.map(|dot| place(dot, dot.value)));
        }
        let radius = if trace.links.len() > 60 { "1.25" } else { "2.5" };
        html! {
            (stretched(html! { path.band d=(band) {} path.trace d=(line) {} }))
            @for (dot, link) in &trace.links {
                // Out of the tab order, which would otherwise stop at every commit.
                a href=(link.href) tabindex="-1" {
                    title { (link.title) }
                    circle cx=(percent(self.x(dot.commit))) cy=(percent(axis.down(dot.value))) r=(radius) {}
                }
            }
        }
    }
}

/// It has its dots' middle value, and a band that covers all of theirs, so no spike is lost.
fn column(dots: &[Dot]) -> Dot {
    let mut values: Vec<f64> = dots.iter().map(|dot| dot.value).collect();
    values.sort_by(f64::total_cmp);
    Dot {
        commit: dots[dots.len() / 2].commit,
        low: dots.iter().map(|dot| dot.low).fold(f64::INFINITY, f64::min),
        value: values[values.len() / 2],
        high: dots.iter().map(|dot| dot.high).fold(f64::NEG_INFINITY, f64::max),
    }
}
