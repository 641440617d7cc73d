//! One side's profiles as a file that speedscope opens.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{Profile, RunFile, Side};

impl RunFile {
    /// The profiles that a flame graph can be drawn of.
    pub fn profiles_with_calls(&self) -> impl Iterator<Item = &Profile> {
        self.profiles.iter().filter(|profile| !profile.calls.is_empty())
    }

    /// None if no row was profiled.
    pub fn speedscope(&self, side: Side) -> Option<String> {
        let mut names = IndexSet::new();
        let profiles: Vec<Value> =
            self.profiles_with_calls().map(|profile| sampled(profile, side, &mut names)).collect();
        let file = json!({
            "$schema": "https://www.speedscope.app/file-format-schema.json",
            "name": format!("{}: {side}", self.suite),
            "exporter": "benchbot",
            "shared": {"frames": Vec::from_iter(names.iter().map(|name| json!({"name": name})))},
            "profiles": profiles,
        });
        (!profiles.is_empty()).then(|| file.to_string())
    }
}

fn sampled<'a>(profile: &'a Profile, side: Side, names: &mut IndexSet<&'a str>) -> Value {
    // Each call's stack and own time, and the places of those that the current one is in.
    let (mut samples, mut open) = (Vec::<(Vec<usize>, f64)>::new(), Vec::<usize>::new());
    for call in &profile.calls {
        open.truncate(call.depth);
        let mut stack = Vec::new();
        if let Some(caller) = open.last() {
            samples[*caller].1 -= call.time[side];
            stack.clone_from(&samples[*caller].0);
        }
        stack.push(names.insert_full(&call.function).0);
        open.push(samples.len());
        samples.push((stack, call.time[side]));
    }
    let (stacks, weights): (Vec<_>, Vec<f64>) =
        samples.into_iter().filter(|sample| sample.1 > 0.0).unzip();
    json!({
        "type": "sampled",
        "name": format!("{} {}", profile.key.benchmark, profile.key.metric),
        "unit": if profile.unit == "ns" { "nanoseconds" } else { "none" },
        "startValue": 0,
        "endValue": weights.iter().sum::<f64>(),
        "samples": stacks,
        "weights": weights,
    })
}
