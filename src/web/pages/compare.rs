//! The heads of any two runs, side by side.

use std::collections::HashMap;

use maud::{Markup, html};

use super::{Page, Place, job, name, table};
use crate::bot::ids::JobId;
use crate::model::{Row, RunFile, Summary};
use crate::report::units::{
    quantity, {self},
};

const MAX_ROWS: usize = 2000;
const MAX_CHARTS: usize = 24;

pub struct Run<'a> {
    pub place: Place<'a>,
    pub job: JobId,
    pub file: &'a RunFile,
}

pub fn page(from: &Run<'_>, to: &Run<'_>) -> Page {
    let title = format!("Job {} to job {}", from.job, to.job);
    let about = |run: &Run<'_>| {
        html! {
            (run.place.commit(&run.file.head.sha)) " in " a href={ "/jobs/" (run.job) } { "job " (run.job) }
            " (suite " (name(&run.file.suite)) @if let Some(rig) = &run.file.rig.name { ", rig " (name(rig)) } ")"
        }
    };
    let (first, second) = (from.file, to.file);
    let is_paired = second.base.sha == first.head.sha
        && (&first.suite, &first.rig.name, first.mode)
            == (&second.suite, &second.rig.name, second.mode);
    let body = html! {
        h1 { (title) }
        p { "From " (about(from)) " to " (about(to)) "." }
        @if is_paired {
            p.notice { strong { "Paired." } " Job " (to.job) " measured these two commits side by side, and this is its result." }
            (job::result(second, None))
        } @else {
            p.notice {
                strong { "Unpaired." }
                " These were measured at different times, so a difference may be the machine's, and no row has a verdict."
            }
            (unpaired(from, to))
        }
    };
    Page::new(title, body)
}

fn unpaired(from: &Run<'_>, to: &Run<'_>) -> Markup {
    let rows = joined(from.file, to.file);
    let [first, second] = [from, to].map(|run| format!("job {}", run.job));
    let median = |row: &Row, side: &Option<Summary>| {
        side.as_ref().map_or("–".to_owned(), |side| quantity(side.median, &row.unit))
    };
    let cells = html! {
        @for row in rows.iter().take(MAX_ROWS) {
            tr {
                td { code { (name(&row.benchmark)) } }
                td { (name(&row.metric)) @if !units::is_known(&row.unit) { " (" (name(&row.unit)) ")" } }
                td { (name(&row.group)) }
                td { (median(row, &row.base)) }
                td { (median(row, &row.head)) }
                td { (row.change.map_or("–".to_owned(), units::change)) }
            }
        }
    };
    html! {
        (table("Medians", &["Benchmark", "Metric", "Group", &first, &second, "Difference"], cells))
        @if rows.len() > MAX_ROWS { p.quiet { (rows.len() - MAX_ROWS) " rows with smaller differences are not shown." } }
        @for row in rows.iter().take(MAX_CHARTS) { (job::distributions(row, [&first, &second])) }
    }
}

/// Rows whose base is `from`'s head, with the largest difference first. Rows in two units stay apart.
fn joined(from: &RunFile, to: &RunFile) -> Vec<Row> {
    let (mut rows, mut places) = (Vec::new(), HashMap::new());
    for (run, is_base) in [(from, true), (to, false)] {
        for row in run.rows.iter().filter(|row| row.head.is_some()) {
            let place = *places
                .entry([&row.group, &row.benchmark, &row.metric, &row.unit])
                .or_insert_with(|| {
                    rows.push(Row::new(&row.group, &row.benchmark, &row.metric, &row.unit));
                    rows.len() - 1
                });
            let side = if is_base { &mut rows[place].base } else { &mut rows[place].head };
            side.clone_from(&row.head);
        }
    }
    for row in &mut rows {
        let ratio = row
            .base
            .as_ref()
            .zip(row.head.as_ref())
            .map(|(base, head)| head.median / base.median - 1.0);
        row.change = ratio.filter(|change| change.is_finite());
    }
    let size = |row: &Row| row.change.map_or(0.0, f64::abs);
    rows.sort_by(|a, b| size(b).total_cmp(&size(a)));
    rows
}
