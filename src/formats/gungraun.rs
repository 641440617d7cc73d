//! Gungraun, once called iai-callgrind.

use std::collections::HashSet;

use super::scan::{number, pattern, slug};
use super::sheet::{Read, Sheet};

/// It exits so when a limit of its own is passed. The numbers stand.
pub const REGRESSION_EXIT: i32 = 3;

#[derive(Clone, Copy, PartialEq)]
enum Block {
    Totals,
    /// One process or thread; their sum follows.
    Part,
    /// Another benchmark's numbers.
    Comparison,
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let (mut name, mut block, mut tools) = (None, Block::Totals, HashSet::new());
    for line in text.lines() {
        // `show_grid` draws bars and dashes in the margin.
        let line = line.trim().trim_start_matches(['|', '-', ' ']);
        if let Some(next) = header(line) {
            (name, block, tools) =
                (Some(sheet.distinct(&next, "")?), Block::Totals, HashSet::new());
        } else if line.starts_with("Comparison with") {
            block = Block::Comparison;
        } else if line.starts_with("===") {
            let is_new = tools.insert(line.trim_matches(['=', ' ']));
            if is_new || block == Block::Part {
                block = Block::Totals;
            }
        } else if block == Block::Comparison {
            continue;
        } else if line.starts_with("## Total") {
            block = Block::Totals;
        } else if line.starts_with("## ") {
            block = Block::Part;
        } else if let (Some(name), Block::Totals, Some((label, value))) =
            (&name, block, metric(line))
        {
            if label.to_lowercase().ends_with("bytes") {
                sheet.bytes(name, &slug(label), value)?;
            } else {
                sheet.count(name, &slug(label), value)?;
            }
        }
    }
    Ok(())
}

/// `a::b::c id:args` gives `a::b::c/id`.
fn header(line: &str) -> Option<String> {
    let header = pattern!(r"^([\w#]+(?:::[\w#]+)+)(?:\s+(\w+)(?:$|:$|:[^:])|\s|$)");
    let found = header.captures(line)?;
    Some(match found.get(2) {
        Some(id) => format!("{}/{}", &found[1], id.as_str()),
        None => found[1].to_owned(),
    })
}

/// `Label: NEW|OLD` gives the label and NEW.
fn metric(line: &str) -> Option<(&str, f64)> {
    let (label, values) = line.split_once(':')?;
    Some((label.trim_end(), number(values.split_once('|')?.0)?))
}
