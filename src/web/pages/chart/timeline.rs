//! Series through a run of commits, with their error bands and marks.

use maud::{Markup, html};

use super::{Axis, figure, legend, path, percent, spaced, stretched, style};

/// About the plot's width in pixels. Longer traces are thinned to this many columns.
const MAX_COLUMNS: usize = 700;
const MAX_DOTS: usize = 120;

pub struct Trace {
    pub name: String,
    pub dots: Vec<Dot>,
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
    pub class: &'static str,
    pub link: Link,
}

pub struct Link {
    pub title: String,
    pub href: String,
}

/// What the chart needs to know of its commits and values.
pub trait Scene {
    fn commits(&self) -> usize;
    /// Its name and its date.
    fn commit_labels(&self, commit: usize) -> [String; 2];
    fn value_label(&self, value: f64) -> String;
    fn link(&self, dot: &Dot) -> Link;
}

pub fn draw(scene: &impl Scene, traces: &[Trace], marks: &[Mark]) -> Markup {
    let count = scene.commits();
    let axis = Axis::around(
        traces.iter().flat_map(|trace| &trace.dots).flat_map(|dot| [dot.low, dot.high]),
    );

    let drawing = html! {
        (axis.grid(|tick| scene.value_label(tick)))
        (commit_labels(scene))
        @for (index, trace) in traces.iter().enumerate() {
            g class=(style(index)) { (draw_trace(scene, axis, &trace.dots)) }
        }
        @for mark in marks {
            @let x = percent(spaced(mark.commit, count));
            a class=(mark.class) href=(mark.link.href) aria-label=(mark.link.title) {
                title { (mark.link.title) }
                line.mark x1=(x) x2=(x) y1="0" y2="100%" {}
                text.label x=(x) y="-6" text-anchor="middle" { (mark.symbol) }
            }
        }
    };
    let caption = html! {
        (legend(traces.iter().map(|trace| trace.name.as_str())))
        "The line is the median, and the band the middle half of the samples. "
        "▲ ▼ a step up or down; ≈ a step that paired runs did not see, so the machine's; ◆ a change of rig, suite or unit."
    };
    figure("Timeline", 300, drawing, caption)
}

/// The first, the middle and the last, which is as many as fit on a phone.
fn commit_labels(scene: &impl Scene) -> Markup {
    let count = scene.commits();
    let middle = (count % 2 == 1 || count > 10).then_some((count / 2, "middle"));
    let ends = (count > 1).then(|| [(0, "start"), (count - 1, "end")]);
    html! {
        @for (commit, anchor) in ends.into_iter().flatten().chain(middle) {
            @let (x, [name, date]) = (percent(spaced(commit, count)), scene.commit_labels(commit));
            text x=(x) y="100%" dy="18" text-anchor=(anchor) { (name) }
            text.date x=(x) y="100%" dy="33" text-anchor=(anchor) { (date) }
        }
    }
}

fn draw_trace(scene: &impl Scene, axis: Axis, dots: &[Dot]) -> Markup {
    let x = |dot: &Dot| spaced(dot.commit, scene.commits());
    let columns = thinned(dots);
    let edge = |of: fn(&Dot) -> f64| columns.iter().map(move |dot| (x(dot), axis.down(of(dot))));
    html! {
        (stretched(html! {
            path.band d={ (path(edge(|dot| dot.high).chain(edge(|dot| dot.low).rev()))) } {}
            path.trace d=(path(edge(|dot| dot.value))) {}
        }))
        @if dots.len() <= MAX_DOTS {
            @for dot in dots {
                @let link = scene.link(dot);
                // Out of the tab order, which would otherwise stop at every commit.
                a href=(link.href) tabindex="-1" {
                    title { (link.title) }
                    circle cx=(percent(x(dot))) cy=(percent(axis.down(dot.value))) r="2.5" {}
                }
            }
        }
    }
}

/// A column has its dots' middle value, and a band that covers all of theirs, so no spike is lost.
fn thinned(dots: &[Dot]) -> Vec<Dot> {
    let column = |dots: &[Dot]| {
        let mut values: Vec<f64> = dots.iter().map(|dot| dot.value).collect();
        values.sort_by(f64::total_cmp);
        Dot {
            commit: dots[dots.len() / 2].commit,
            low: dots.iter().map(|dot| dot.low).fold(f64::INFINITY, f64::min),
            value: values[values.len() / 2],
            high: dots.iter().map(|dot| dot.high).fold(f64::NEG_INFINITY, f64::max),
        }
    };
    dots.chunks(dots.len().div_ceil(MAX_COLUMNS).max(1)).map(column).collect()
}
