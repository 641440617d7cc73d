//! Both sides' stacks as one call tree, small enough to store and to draw.

use indexmap::IndexMap;

use super::scale::Scale;
use super::stacks::{Functions, Stacks};
use crate::model::{CallNode, Side, Sides};

/// The smallest calls beyond these count as their callers' own time.
const MAX_CALLS: usize = 1500;

pub fn calls(rounds: &[Sides<Stacks>], functions: &Functions, scale: &Scale) -> Vec<CallNode> {
    // By its caller's place and its name. A caller comes before what it calls.
    let mut nodes = IndexMap::<(Option<usize>, &str), Sides<f64>>::new();
    for (round, side) in rounds.iter().flat_map(|round| Side::BOTH.map(|side| (round, side))) {
        for (stack, share) in &round[side].shares {
            stack.iter().fold(None, |caller, frame| {
                let entry = nodes.entry((caller, functions.name(frame.function)));
                let place = entry.index();
                entry.or_default()[side] += share * scale.user()[side] / rounds.len() as f64;
                Some(place)
            });
        }
    }
    nodes.extend([
        ((None, CallNode::KERNEL), scale.kernel),
        ((None, CallNode::WAITING), scale.waiting),
    ]);
    let size = |place: &usize| nodes[*place].base + nodes[*place].head;
    let mut largest: Vec<usize> = (0..nodes.len()).filter(|place| size(place) > 0.0).collect();
    largest.sort_by(|a, b| size(b).total_cmp(&size(a)));
    let mut callees = IndexMap::<_, Vec<_>>::new();
    for (place, ((caller, name), time)) in
        largest.iter().take(MAX_CALLS).filter_map(|place| Some((*place, nodes.get_index(*place)?)))
    {
        callees.entry(*caller).or_default().push((place, *name, *time));
    }
    let below = |caller, depth| {
        callees.get(&caller).into_iter().flatten().rev().map(move |callee| (depth, callee))
    };
    let (mut calls, mut pending) = (Vec::new(), Vec::from_iter(below(None, 0)));
    while let Some((depth, (place, name, time))) = pending.pop() {
        // Further digits would only fill the run file.
        let time = Sides::from_fn(|side| format!("{:.4e}", time[side]).parse().unwrap_or(0.0));
        calls.push(CallNode { function: name.to_string(), depth, time });
        pending.extend(below(Some(*place), depth + 1));
    }
    calls
}
