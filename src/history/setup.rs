//! What, apart from the code, sets the level of a benchmark's rows.

use std::collections::BTreeMap;

use toml::{Table, Value};

use crate::model::RunFile;
use crate::store::timelines::short_hash;

/// A suite's keys that bear on every row. The others only pick, limit or judge them.
const SHARED_KEYS: [&str; 5] = ["build", "checkout", "extends", "prebuilt", "root"];
/// These count only where they are set, so that other suites keep their hashes.
const LATER_KEYS: [&str; 2] = ["cwd", "env"];
const MACHINE_FACTS: [&str; 3] = ["cpu", "cores", "instance_type"];

/// A hash for each of the run's groups. It is of the suite file's own values, which no release of
/// benchbot changes.
pub fn setups(rig: &str, suite: &Table, run: &RunFile) -> BTreeMap<String, String> {
    let machine = MACHINE_FACTS.map(|fact| run.rig.facts.get(fact));
    let mut relinked = BTreeMap::<&str, bool>::new();
    for row in &run.rows {
        *relinked.entry(&row.key.group).or_default() |= row.relinked;
    }
    let setup = |(group, relinked): (&str, bool)| {
        let all = suite.get("benchmark").and_then(Value::as_array).into_iter().flatten();
        let own = all
            .filter_map(Value::as_table)
            .find(|benchmark| benchmark.get("name").and_then(Value::as_str) == Some(group));
        let own: BTreeMap<_, _> = own
            .into_iter()
            .flatten()
            .filter(|(key, _)| !["better", "guess"].contains(&key.as_str()))
            .collect();
        let parts = (rig, machine, SHARED_KEYS.map(|key| suite.get(key)), own, run.mode, relinked);
        let later = LATER_KEYS.iter().filter_map(|key| suite.get(*key)).map(Value::to_string);
        let parts = serde_json::json!(parts).to_string() + &later.collect::<String>();
        (group.to_owned(), short_hash(&[&parts]))
    };
    relinked.into_iter().map(setup).collect()
}
