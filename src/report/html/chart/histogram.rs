//! Distributions as bars, one above the other on a shared axis.

use maud::{Markup, html};

use super::{Axis, figure, label_below, path, percent, stretched, style};
use crate::report::units::quantity;

/// How many values lie between `low` and `high`.
#[derive(Clone, Copy)]
pub struct Bar {
    pub low: f64,
    pub high: f64,
    pub count: f64,
}

pub enum Spread<'a> {
    Samples(&'a [f64]),
    /// Counted elsewhere, so they may differ in width.
    Bars(Vec<Bar>),
}

pub fn of_samples(sets: &[(&str, &[f64])], unit: &str) -> Markup {
    of(sets.iter().map(|(name, samples)| (*name, Spread::Samples(samples))).collect(), unit)
}

/// All samples are sorted into the same bins.
pub fn of(sets: Vec<(&str, Spread<'_>)>, unit: &str) -> Markup {
    let (mut values, mut most) = (Vec::new(), 0);
    for (_, spread) in &sets {
        match spread {
            Spread::Samples(samples) => {
                values.extend(*samples);
                most = most.max(samples.len());
            }
            Spread::Bars(bars) => values.extend(bars.iter().flat_map(|bar| [bar.low, bar.high])),
        }
    }
    let (axis, bins) = (Axis::around(values), (3 * most.isqrt()).clamp(16, 60));
    let edge = |bin: usize| axis.low + (axis.high - axis.low) * bin as f64 / bins as f64;
    let binned = sets.into_iter().map(|(name, spread)| match spread {
        Spread::Bars(bars) => (name, bars),
        Spread::Samples(samples) => {
            let mut bars: Vec<Bar> = (0..bins)
                .map(|bin| Bar { low: edge(bin), high: edge(bin + 1), count: 0.0 })
                .collect();
            for sample in samples {
                bars[((axis.across(*sample) / 100.0 * bins as f64) as usize).min(bins - 1)]
                    .count += 1.0;
            }
            (name, bars)
        }
    });
    draw(axis, &binned.collect::<Vec<_>>(), unit)
}

fn draw(axis: Axis, sets: &[(&str, Vec<Bar>)], unit: &str) -> Markup {
    let lane = 100.0 / sets.len() as f64;
    let drawing = html! {
        @for tick in axis.ticks(4) {
            @let x = axis.across(tick);
            line.grid x1=(percent(x)) x2=(percent(x)) y1="0" y2="100%" {}
            (label_below(x, &quantity(tick, unit)))
        }
        @for (index, (name, bars)) in sets.iter().enumerate() {
            @let floor = lane * (index + 1) as f64;
            g class=(style(index)) {
                line.grid x1="0" x2="100%" y1=(percent(floor)) y2=(percent(floor)) {}
                text.label x="-8" y=(percent(floor - lane / 2.0)) dy="4" text-anchor="end" { (name) }
                (stretched(html! { path.bars d=(outline(axis, bars, floor, lane * 0.88)) {} }))
            }
        }
    };
    figure(
        "Histogram",
        140.max(32 * sets.len() as u32),
        drawing,
        html! { "How often each value occurred" },
    )
}

/// A bar's area shows its count, so that a wide bar does not outweigh a narrow one.
fn outline(axis: Axis, bars: &[Bar], floor: f64, height: f64) -> String {
    let span = |bar: &Bar| {
        let left = axis.across(bar.low);
        (left, axis.across(bar.high).max(left + 0.2))
    };
    let density = |bar: &Bar| bar.count / (span(bar).1 - span(bar).0);
    let densest = bars.iter().map(density).fold(0.0, f64::max);
    let shapes = bars.iter().filter(|bar| bar.count > 0.0).map(|bar| {
        let ((left, right), top) = (span(bar), floor - height * density(bar) / densest);
        path([(left, floor), (left, top), (right, top), (right, floor)])
    });
    shapes.collect()
}
