//! Making the two sides' outputs name the same benchmarks alike, and saying what stays doubtful.

use std::collections::HashSet;

use super::rules::Rules;
use crate::formats::{Format, Parsed, unnumbered};
use crate::model::{Row, Side, Sides, Verdict};
use crate::text::shorten;

/// Of one kind of note.
const MAX_NAMED: usize = 5;

/// Settles what one output alone leaves open.
pub fn reconcile(round: &mut Sides<Parsed>) {
    let has_both = Side::BOTH.iter().all(|side| !round[*side].readings.is_empty());
    if has_both && round.base.suffix != round.head.suffix {
        Side::BOTH.into_iter().for_each(|side| round[side].restore_suffix());
    }
    for side in Side::BOTH {
        let measured = round[side.other()].readings.iter().map(|it| it.benchmark.clone());
        let measured: HashSet<String> = measured.collect();
        let Parsed { failed, notes, .. } = &mut round[side];
        let headings =
            failed.extract_if(.., |it| it.is_doubtful && !measured.contains(&it.benchmark));
        let headings: Vec<_> = headings.map(|it| it.benchmark).collect();
        notes.extend(named(
            &headings,
            "had no result on either side: a heading, or a benchmark that throws.",
        ));
    }
}

/// About one group's finished rows. `listed` are the benchmarks that its harness said it has.
pub fn notes(rules: Rules<'_>, rows: &[Row], listed: &[&str]) -> Vec<String> {
    let names: HashSet<&str> = rows.iter().map(|row| row.key.harness_name()).collect();
    let silent: Vec<_> = listed.iter().filter(|name| !names.contains(*name)).collect();
    let mut shared: Vec<_> =
        names.iter().filter(|it| it.ends_with(" #2")).map(|it| unnumbered(it)).collect();
    shared.retain(|name| names.contains(name));
    shared.sort_unstable();
    let may_have_thrown = rules.benchmark.format == Some(Format::Jmh)
        && !rules.benchmark.run.contains("-foe")
        && rows.iter().any(|row| row.verdict == Some(Verdict::Removed));
    let notes = [
        named(&silent, "is listed, but gave no result. It may be skipped or ignored."),
        named(
            &shared,
            "is the name of several benchmarks, which are numbered and paired by their order.",
        ),
        may_have_thrown.then(|| {
            "JMH leaves out a benchmark that throws. With `-foe true` it fails instead.".to_owned()
        }),
    ];
    notes.into_iter().flatten().collect()
}

/// A sentence about each of `names`.
pub fn named(names: &[impl AsRef<str>], what: &str) -> Option<String> {
    let shown: Vec<_> = names
        .iter()
        .take(MAX_NAMED)
        .map(|name| format!("`{}`", shorten(name.as_ref(), 100)))
        .collect();
    match names.len() {
        0 => None,
        1 => Some(format!("{} {what}", shown[0])),
        count if count > MAX_NAMED => {
            Some(format!("Each of {} and {} more {what}", shown.join(", "), count - MAX_NAMED))
        }
        _ => Some(format!("Each of {} {what}", shown.join(", "))),
    }
}
