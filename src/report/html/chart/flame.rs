//! A differential flame graph. It needs its script only to zoom and to search.

use indexmap::IndexMap;
use maud::{Markup, html};

use crate::model::{CallNode, Profile};
use crate::report::html::name;
use crate::report::units;

pub const SCRIPT: &str = include_str!("flame.js");
/// Narrower calls are left out of the keyboard's way. A search reaches them.
const TAB_STOP_WIDTH: f64 = 0.05;

pub fn draw(profile: &Profile) -> Markup {
    let size = |call: &CallNode| call.time.base + call.time.head;
    let change = |call: &CallNode| call.time.head - call.time.base;
    let top = || profile.calls.iter().filter(|call| call.depth == 0);
    let (whole, whole_change) =
        (top().map(size).sum::<f64>(), top().map(change).sum::<f64>().abs());
    let rows = profile.calls.iter().map(|call| call.depth + 1).max().unwrap_or(0);
    // Where the next call at each depth starts.
    let mut next = vec![0.0];
    let calls = profile.calls.iter().map(|call| {
        next.resize(call.depth + 1, 0.0);
        let (left, width) = (next[call.depth], size(call) / whole);
        next[call.depth] += width;
        next.push(left);
        // Colour is for what explains the change, so a large call that only wavers stays pale.
        let heat = (change(call).abs() / whole_change).min(1.0);
        let [base, head] = [call.time.base, call.time.head].map(|time| units::quantity(time, &profile.unit));
        html! {
            button type="button" .slower[change(call) > 0.0] tabindex=[(width < TAB_STOP_WIDTH).then_some("-1")]
                style=(format!("--left:{left:.12};--width:{width:.12};--depth:{};--heat:{:.0}%", call.depth, 60.0 * heat))
                title={ (name(&call.function)) ": " (base) " → " (head) } { (name(&call.function)) }
        }
    });
    html! {
        figure.flame {
            .fields {
                label { "Search functions" input type="search"; }
                button.reset type="button" { "Reset zoom" }
                output {}
            }
            .frames role="group" aria-label="Flame graph" { div style={ "--rows:" (rows) } { @for call in calls { (call) } } }
            figcaption {
                "Each function lies below its caller, and is as wide as its time on both sides together. \
                 Red got slower and blue faster: the deeper the colour, the more of the change it explains. Click one to zoom."
                @for (shown, meaning) in bracketed(profile) { br; code { (name(shown)) } " " (meaning) }
            }
        }
    }
}

/// The first name of each kind that is no function, and what it stands for.
fn bracketed(profile: &Profile) -> impl Iterator<Item = (&str, &'static str)> {
    let mut first = IndexMap::new();
    for call in &profile.calls {
        let meaning = match call.function.as_str() {
            CallNode::WAITING => {
                "is the time in which no thread was running or ready to run, as when it waits for a lock, a disk, the network or a sleep."
            }
            CallNode::KERNEL => {
                "is the time that the operating system worked for the program, as in system calls and page faults."
            }
            other if other.starts_with('[') && other.ends_with(']') => {
                "stands for code in that file whose functions have no names."
            }
            _ => continue,
        };
        first.entry(meaning).or_insert(call.function.as_str());
    }
    first.into_iter().map(|(meaning, shown)| (shown, meaning))
}
