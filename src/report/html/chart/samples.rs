//! Values in the order that they came.

use maud::{Markup, html};

use super::{Axis, figure, label_below, legend, path, percent, spaced, stretched, style};
use crate::report::units::quantity;

/// More dots than this would hide their line.
const MAX_DOTS: usize = 60;

/// Shows drift, warm-up and outliers, which a histogram hides.
pub fn in_order(sets: &[(&str, &[f64])], unit: &str) -> Markup {
    let axis = Axis::around(sets.iter().flat_map(|(_, samples)| samples.iter().copied()));
    let rounds = sets.iter().map(|(_, samples)| samples.len()).max().unwrap_or_default();
    let places = |samples: &[f64]| -> Vec<(f64, f64)> {
        samples
            .iter()
            .enumerate()
            .map(|(round, sample)| (spaced(round, rounds), axis.down(*sample)))
            .collect()
    };
    let drawing = html! {
        (axis.grid(|tick| quantity(tick, unit)))
        (label_below(spaced(0, rounds), "round 1"))
        @if rounds > 1 { (label_below(100.0, &format!("round {rounds}"))) }
        @for (index, (_, samples)) in sets.iter().enumerate() {
            g class=(style(index)) {
                (stretched(html! { path.trace d=(path(places(samples))) {} }))
                @if rounds <= MAX_DOTS {
                    @for (x, y) in places(samples) { circle cx=(percent(x)) cy=(percent(y)) r="2.5" {} }
                }
            }
        }
    };
    figure("Samples in the order taken", 140, drawing, legend(sets.iter().map(|(name, _)| *name)))
}

/// A trend the size of a word.
pub fn sparkline(values: &[f32]) -> Markup {
    let axis = Axis::around(values.iter().copied().map(f64::from));
    let places = values
        .iter()
        .enumerate()
        .map(|(index, value)| (spaced(index, values.len()), axis.down(f64::from(*value))));
    html! {
        svg.spark.s0 width="120" height="20" viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true" {
            path.trace d=(path(places)) {}
        }
    }
}
