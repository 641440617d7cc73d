//! A run file as HTML with charts, for `run --html` and for the dashboard.

pub mod chart;
pub mod markdown;
pub mod run;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::text::{plain, shorten};

const STYLE: &str = include_str!("style.css");

/// A whole page, with its styles inside it.
pub fn document(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (plain(title)) " · benchbot" }
                style { (PreEscaped(chart::STYLE)) (PreEscaped(STYLE)) }
            }
            body { (body) }
        }
    };
    page.into_string()
}

/// A name that someone else chose, shortened and without control characters.
pub fn name(untrusted: &str) -> String {
    plain(&shorten(untrusted, 200))
}
