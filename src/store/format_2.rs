//! From format 2 to 3, in place. Only the timelines change.
//!
//! Their steps are removed, since format 3 keeps more of each. `server/migration.rs` finds them again
//! before the server answers, and adds what takes Git.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::{Value, json};

use super::tables::{
    COMMITS, JOBS, MIGRATING, SERIES, STEP_INDEX, TIMELINES, job_key, timeline_key,
};
use super::timelines::Timeline;
use super::{Batch, Store, Table};

/// It can be repeated after a crash.
pub fn migrate(store: &Store) -> Result<()> {
    for entry in store.scan(&untyped(&STEP_INDEX), "") {
        let mut batch = Batch::default();
        batch.remove(&STEP_INDEX, &entry?.0);
        store.write(batch)?;
    }
    for head in store.values(&TIMELINES, "")? {
        store.write(convert(store, head.timeline)?)?;
    }
    store.db.flush()
}

fn convert(store: &Store, timeline: Timeline) -> Result<Batch> {
    let (prefix, mut batch, mut groups) =
        (timeline_key(&timeline), Batch::default(), BTreeSet::new());
    for entry in store.scan(&untyped(&SERIES), &prefix) {
        let (key, mut series) = entry?;
        groups.extend(series["group"].as_str().map(str::to_owned));
        series["steps"] = json!([]);
        batch.put(&untyped(&SERIES), &key, &series)?;
    }
    // Commits that format 1 recorded name no base, and have one `setup` for the whole suite.
    let mut last_setup = None;
    for entry in store.scan(&untyped(&COMMITS), &prefix) {
        let (key, mut commit) = entry?;
        let Some(setup) = commit["setup"].as_str().map(str::to_owned) else { continue };
        last_setup = None;
        if commit["setups"]
            .as_object()
            .is_none_or(|setups| setups.values().all(|own| *own == setup))
        {
            commit["setups"] =
                json!(BTreeMap::from_iter(groups.iter().map(|group| (group, &setup))));
            last_setup = Some(setup);
        }
        if let Some(job) = serde_json::from_value(commit["job"].clone())? {
            commit["base"] = json!(store.get(&JOBS, &job_key(job))?.map(|job| job.base));
        }
        batch.put(&untyped(&COMMITS), &key, &commit)?;
    }
    batch.put(&MIGRATING, &prefix, &(timeline, last_setup))?;
    Ok(batch)
}

fn untyped<T>(table: &Table<T>) -> Table<Value> {
    Table::new(table.name)
}
