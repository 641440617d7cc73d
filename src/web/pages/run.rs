//! A run's report on a page, with a search for the rows to draw.

use maud::{Markup, html};

use super::address::Address;
use super::search::{Fact, Search};
use crate::model::{Row, RunFile};
use crate::report::html::run::{notable_rows, samples, summary};
use crate::report::{self, units};

pub const FLAME_SCRIPT_PATH: &str = "/flame.js";
const MAX_CHARTS: usize = 24;

pub fn result(run: &RunFile, address: &Address) -> Markup {
    let search = Search::new(address.get("q"));
    let rows = Vec::from_iter(notable_rows(run).filter(|row| search.finds(|| facts(row))));
    html! {
        (summary(run, MAX_CHARTS, html! { script src=(FLAME_SCRIPT_PATH) defer {} }))
        @if !rows.is_empty() || !search.is_empty() { h2 #samples { "Samples" } }
        @if rows.len() > MAX_CHARTS || !search.is_empty() {
            form.fields action="#samples" {
                (address.hidden(&["from", "to"]))
                label { "Rows to draw" input type="search" name="q" value=(address.get("q")); }
                button { "Search" }
            }
            @if rows.is_empty() { p { "No row matches." } }
        }
        (samples(&rows, MAX_CHARTS))
    }
}

/// What a row's heading shows.
fn facts(row: &Row) -> impl Iterator<Item = Fact<'_>> {
    let labels = [
        format!("({}) in {}", row.unit, row.key.group),
        row.change.map(units::change).unwrap_or_default(),
        row.verdict.map(report::word).unwrap_or_default().to_owned(),
    ];
    row.key.names().map(Fact::name).into_iter().chain(labels.map(Fact::label))
}
