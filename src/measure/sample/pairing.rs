//! Making the two sides' outputs name the same benchmarks alike, and saying what stays doubtful.

use std::collections::HashSet;

use indexmap::IndexSet;

use crate::formats::{Failed, Format, Parsed, unnumbered};
use crate::measure::note::{Note, Remark};
use crate::measure::rules::Rules;
use crate::model::{Row, Side, Sides, Verdict};
use crate::shell::Script;

/// Settles what one side's output alone leaves open. The note names what it took for headings.
pub fn reconcile(round: &mut Sides<Parsed>) -> Option<Note> {
    let has_both = Side::BOTH.iter().all(|side| !round[*side].readings.is_empty());
    if has_both && round.base.suffix != round.head.suffix {
        Side::BOTH.into_iter().for_each(|side| round[side].restore_suffix());
    }
    let mut headings = IndexSet::new();
    for side in Side::BOTH {
        if round[side].failed.iter().any(|failed| failed.is_doubtful) {
            let measured =
                round[side.other()].readings.iter().map(|reading| reading.benchmark.clone());
            let measured: HashSet<String> = measured.collect();
            let is_heading =
                |failed: &mut Failed| failed.is_doubtful && !measured.contains(&failed.benchmark);
            headings.extend(
                round[side].failed.extract_if(.., is_heading).map(|failed| failed.benchmark),
            );
        }
    }
    Note::about(headings, Remark::HeadingOrError)
}

/// About one group's finished rows. `listed` are the benchmarks that its harness said it has.
pub fn notes(rules: Rules<'_>, rows: &[Row], listed: &[&str]) -> Vec<Note> {
    let names: HashSet<&str> = rows.iter().map(|row| row.key.harness_name()).collect();
    let silent: Vec<_> = listed.iter().filter(|name| !names.contains(*name)).collect();
    let mut shared: Vec<_> =
        names.iter().filter(|name| name.ends_with(" #2")).map(|name| unnumbered(name)).collect();
    shared.retain(|name| names.contains(name));
    shared.sort_unstable();
    let may_have_thrown = rules.benchmark.format == Some(Format::Jmh)
        && !Script::parse(&rules.benchmark.run).mentions("-foe")
        && rows.iter().any(|row| row.verdict == Some(Verdict::Removed));
    let notes = [
        Note::about(silent, Remark::Silent),
        Note::about(shared, Remark::SharedName),
        may_have_thrown.then_some(Note::JmhHidesErrors),
    ];
    notes.into_iter().flatten().collect()
}
