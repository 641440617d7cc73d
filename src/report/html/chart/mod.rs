//! Charts as SVG that needs no script. Places are in percent of the plot, from its top left.

pub mod flame;
pub mod histogram;
pub mod samples;
pub mod shares;
pub mod timeline;

use std::fmt::Write;

use maud::{Markup, html};

use crate::text::shorten;

/// The colours and the charts' rules, which an image needs as well as a page.
pub const STYLE: &str = include_str!("style.css");

/// How many traces the style sheet can tell apart, by dash as well as by colour.
pub const STYLES: usize = 6;

/// The range of values that an axis covers.
#[derive(Clone, Copy)]
pub struct Axis {
    low: f64,
    high: f64,
}

impl Axis {
    /// Wide enough that its labels differ in three digits, so a steady value looks steady.
    pub fn around(values: impl IntoIterator<Item = f64>) -> Axis {
        let finite = values.into_iter().filter(|value| value.is_finite());
        let range = finite.map(|value| (value, value)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = range.unwrap_or_default();
        let middle = low.midpoint(high);
        let half = ((high - low) * 0.55).max(middle.abs() * 0.02);
        let half = if half.is_normal() { half } else { 1.0 };
        let floor = if low >= 0.0 { 0.0 } else { f64::MIN };
        Axis { low: (middle - half).max(floor), high: middle + half }
    }

    /// From 0 at the low end to 100 at the high end.
    fn across(self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low) * 100.0
    }

    fn down(self, value: f64) -> f64 {
        100.0 - self.across(value)
    }

    /// At most `most` round values.
    fn ticks(self, most: u8) -> impl Iterator<Item = f64> {
        let rough = (self.high - self.low) / f64::from(most);
        let power = 10f64.powf(rough.log10().floor());
        let step =
            [1.0, 2.0, 5.0].into_iter().find(|step| step * power >= rough).unwrap_or(10.0) * power;
        let first = (self.low / step).ceil();
        (0..most)
            .map(move |index| (first + f64::from(index)) * step)
            .filter(move |tick| *tick <= self.high)
    }

    /// Grid lines with their labels, for the upright axis.
    fn grid(self, label: impl Fn(f64) -> String) -> Markup {
        html! {
            @for tick in self.ticks(6) {
                @let y = percent(self.down(tick));
                line.grid x1="0" x2="100%" y1=(y) y2=(y) {}
                text x="-8" y=(y) dy="4" text-anchor="end" { (label(tick)) }
            }
        }
    }
}

fn percent(place: f64) -> String {
    format!("{place:.2}%")
}

/// The place of one of `count` evenly spaced things.
fn spaced(index: usize, count: usize) -> f64 {
    match count {
        ..=1 => 50.0,
        _ => index as f64 / (count - 1) as f64 * 100.0,
    }
}

fn path(places: impl IntoIterator<Item = (f64, f64)>) -> String {
    places.into_iter().fold(String::new(), |mut path, (x, y)| {
        let pen = if path.is_empty() { 'M' } else { 'L' };
        _ = write!(path, "{pen}{x:.2} {y:.2}");
        path
    })
}

/// Lets paths, which take no percentages, use the same places as everything else.
fn stretched(paths: Markup) -> Markup {
    html! { svg viewBox="0 0 100 100" preserveAspectRatio="none" { (paths) } }
}

fn label_below(x: f64, text: &str) -> Markup {
    html! { text x=(percent(x)) y="100%" dy="18" text-anchor="middle" { (text) } }
}

pub fn figure(description: &str, height: u32, drawing: Markup, caption: Markup) -> Markup {
    html! {
        figure {
            .plot { svg height=(height) role="group" aria-label=(description) { (drawing) } }
            figcaption { (caption) }
        }
    }
}

fn style(index: usize) -> String {
    format!("s{}", index % STYLES)
}

pub fn legend<'a>(names: impl IntoIterator<Item = &'a str>) -> Markup {
    html! { ul.legend { @for (index, name) in names.into_iter().enumerate() { li { (swatch(index)) " " (name) } } } }
}

pub fn swatch(index: usize) -> Markup {
    html! {
        svg class={ "swatch " (style(index)) } width="30" height="10" aria-hidden="true" { path.trace d="M0 5H30" {} }
    }
}

/// A file that needs nothing else, with its legend and any `notes` below the drawing.
pub fn image<'a>(
    drawing: Markup,
    names: impl IntoIterator<Item = &'a str>,
    notes: &[String],
) -> Markup {
    let (names, top) = (Vec::from_iter(names), |line: usize| 320 + 20 * line);
    html! {
        svg xmlns="http://www.w3.org/2000/svg" width="760" height=(top(names.len() + notes.len())) font-family="system-ui, sans-serif" {
            style { (STYLE) }
            rect width="100%" height="100%" rx="6" style="fill: var(--page)" {}
            svg x="84" y="40" width="652" height="220" overflow="visible" { (drawing) }
            @for (line, name) in names.iter().enumerate() {
                g transform={ "translate(84 " (top(line)) ")" } { (swatch(line)) text x="38" y="9" { (shorten(name, 75)) } }
            }
            @for (line, note) in notes.iter().enumerate() { text x="84" y=(top(names.len() + line) + 9) { (note) } }
        }
    }
}
