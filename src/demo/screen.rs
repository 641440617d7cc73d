//! How the demo looks in a terminal.

use anstream::println;
use comfy_table::{Table, presets};
use console::style;

use crate::bot::messages::MARKER;

const PROSE_WIDTH: usize = 96;

pub fn note(text: &str) {
    println!("{}", style(text).dim());
}

pub fn event(who: &str, did: &str) {
    println!("\n{} {did}", style(who).cyan().bold());
}

pub fn diff(before: &str, after: &str) {
    for line in before.lines() {
        println!("  {}", style(format!("-{line}")).red());
    }
    for line in after.lines() {
        println!("  {}", style(format!("+{line}")).green());
    }
}

/// Shows the Markdown as it was posted, less what GitHub would fold away or hide.
pub fn comment(who: &str, body: &str) {
    event(who, "commented");
    let open = body.split("<details>").next().unwrap_or(body);
    let paragraphs = open.split(MARKER).next().unwrap_or(open).trim_end().split("\n\n");
    for line in Vec::from_iter(paragraphs.map(without_links)).join("\n\n").lines() {
        match line.strip_prefix("<sub>").and_then(|rest| rest.strip_suffix("</sub>")) {
            Some(small) => wrapped(small).iter().for_each(|part| note(&format!("  │ {part}"))),
            None => wrapped(line).iter().for_each(|part| println!("  {} {part}", style("│").dim())),
        }
    }
    let summaries = body.split("<summary>").skip(1);
    for (summary, _) in summaries.filter_map(|rest| rest.split_once("</summary>")) {
        note(&format!("  │ ▸ {summary}"));
    }
}

pub fn state(label: &str, check: &str, state: &str) {
    note(&format!("  label \"{label}\" · check \"{check}\": {state}"));
}

/// A table's links would make it too wide, so one that has any is drawn again with only their text.
fn without_links(paragraph: &str) -> String {
    if !paragraph.starts_with('|') || !paragraph.contains("](") {
        return paragraph.to_owned();
    }
    let text = |cell: &str| {
        cell.split("](").next().unwrap_or(cell).trim().trim_start_matches('[').to_owned()
    };
    let mut rows =
        paragraph.lines().map(|line| Vec::from_iter(line.trim_matches('|').split('|').map(text)));
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN);
    table.set_header(rows.next().unwrap_or_default()).add_rows(rows.skip(1)).to_string()
}

/// Prose is broken between words; a table's row stays whole.
fn wrapped(line: &str) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    for word in line.split(' ') {
        match parts.last_mut() {
            Some(part) if line.starts_with('|') || part.len() + word.len() < PROSE_WIDTH => {
                *part += &format!(" {word}")
            }
            _ => parts.push(word.into()),
        }
    }
    parts
}
