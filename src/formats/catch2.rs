//! Catch2's console reporter, versions 2 and 3.

use std::collections::BTreeSet;
use std::mem::take;
use std::rc::Rc;

use super::scan::{duration, pattern};
use super::select::{Command, Frames, Harness, Selection, Start};
use super::sheet::{Read, Sheet, UNFINISHED};

/// No title or name wraps to more lines than this.
const MAX_LINES: usize = 64;

#[derive(Default)]
struct Reader<'a> {
    /// The lines since the last rule of dashes or result, and those before that rule.
    block: Vec<&'a str>,
    block_above: Vec<&'a str>,
    width: usize,
    /// The test case and its sections.
    path: Rc<str>,
    /// Under `--benchmark-no-analysis` the mean stands on the name's own line.
    mean_is_inline: bool,
    /// Where the names end, and what a benchmark prints begins.
    name_width: usize,
    /// A benchmark that has printed something after its name.
    printing: Option<String>,
    awaiting_mean: Option<String>,
    /// Each with its path.
    results: Vec<(Rc<str>, String, Result<f64, &'a str>)>,
}

pub const HARNESS: Harness = Harness {
    frames: Some(Frames { timing: "^Catch::Benchmark::Chronometer::measure", all: "^Catch::" }),
    ..Harness::new(Start::Word("--benchmark-"), select)
};

/// Catch2 selects test cases, each with all of its benchmarks.
fn select(command: &mut Command, selection: &Selection<'_>) {
    let start = |name: &&str| {
        pattern!(r"^[\w .:<>()+=-]*").find(name).map_or("", |found| found.as_str()).to_owned()
    };
    let cases: BTreeSet<String> = selection.names.iter().map(|name| start(name) + "*").collect();
    command.retain(|word, _| word != "*");
    command.add([Vec::from_iter(cases).join(",")]);
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let mut reader = Reader::default();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        reader.take(line);
    }
    reader.end_table();
    let tables: Vec<_> = reader.results.chunk_by(|a, b| Rc::ptr_eq(&a.0, &b.0)).collect();
    for (at, table) in tables.iter().enumerate() {
        // Code outside a section runs again for each section, and that is a repeat.
        let (path, next) = (&table[0].0, tables.get(at + 1).map(|next| &*next[0].0));
        let section =
            next.and_then(|next| next.strip_prefix(&**path)).filter(|rest| rest.starts_with('/'));
        for (_, name, outcome) in *table {
            let name = sheet.distinct(&format!("{path}/{name}"), section.unwrap_or_default())?;
            match outcome {
                Ok(ns) => sheet.time(&name, "time", *ns)?,
                Err(reason) => sheet.fail(&name, reason)?,
            }
        }
    }
    Ok(())
}

impl<'a> Reader<'a> {
    fn take(&mut self, line: &'a str) {
        let text = line.trim();
        // What a test prints without a newline comes before the rule above its title.
        let length = |c: char| text.len() - text.trim_end_matches(c).len();
        let is_rule = |c: char| length(c) >= 20 && (length(c) == text.len() || c == '-');
        let at_end = pattern!(r"(?:^|\s)([0-9,]+)\s+[0-9,]+\s+([0-9][0-9.,e+-]*\s\S+)\s*$");
        let before_print = pattern!(r"\s\s([0-9,]+)\s\s+[0-9,]+\s\s+([0-9][0-9.,e+-]*\s\S+)\s");
        let (cell, printed) = line.split_at(line.floor_char_boundary(self.name_width));
        let has_name = !cell.starts_with(' ') && cell.ends_with("  ");
        if is_rule('-') {
            (self.block_above, self.width) = (take(&mut self.block), length('-'));
        } else if is_rule('.') {
            self.end_table();
            self.path = title(&take(&mut self.block_above), self.width).into();
        } else if text.starts_with("benchmark name") && text.contains("iterations") {
            self.mean_is_inline = text.ends_with("mean");
            self.name_width = line.find("samples").unwrap_or_default();
        } else if let Some((piece, reason)) = text.split_once("Benchmark failed (") {
            let name = self.awaiting_mean.take().or(self.printing.take());
            let name = name.unwrap_or_else(|| self.name(if has_name { cell } else { piece }, line));
            self.add(name, Err(reason.strip_suffix(')').unwrap_or(reason)));
        } else if self.awaiting_mean.is_some() {
            let mean =
                pattern!(r"^\s+(\S+\s\S+)").captures(line).and_then(|mean| duration(&mean[1]));
            if let Some((ns, name)) = mean.and_then(|ns| Some((ns, self.awaiting_mean.take()?))) {
                self.add(name, Ok(ns));
            }
        } else if let Some(found) = before_print.captures(line).or_else(|| at_end.captures(line))
            && let Some(ns) = duration(&found[2]).filter(|_| !self.path.is_empty())
        {
            let before = &line[..found.get(1).map_or(0, |start| start.start())];
            let has_name = has_name && before.len() >= cell.len();
            let name = self.printing.take().filter(|_| !has_name);
            let name = name.unwrap_or_else(|| {
                self.name(if has_name { cell } else { before }, &line[..found.get_match().end()])
            });
            match self.mean_is_inline {
                true => self.add(name, Ok(ns)),
                false => self.awaiting_mean = Some(name),
            }
        } else if has_name
            && self.printing.is_none()
            && !printed.starts_with(' ')
            && !printed.is_empty()
        {
            self.printing = Some(self.name(cell, cell));
        } else {
            if self.block.len() == MAX_LINES {
                self.block.remove(0);
            }
            self.block.push(line);
        }
    }

    fn add(&mut self, name: String, outcome: Result<f64, &'a str>) {
        self.block.clear();
        self.results.push((self.path.clone(), name, outcome));
    }

    fn end_table(&mut self) {
        self.printing = None;
        if let Some(name) = self.awaiting_mean.take() {
            self.add(name, Err(UNFINISHED));
        }
    }

    /// Joins the pieces of a wrapped name, the last of which starts `line`.
    fn name(&mut self, last: &str, line: &str) -> String {
        // The table pads its lines, which tells them from what the program printed.
        let is_piece = |piece: &&&str| {
            !piece.starts_with(' ') && (piece.ends_with("        ") || !line.ends_with(' '))
        };
        let block = take(&mut self.block);
        let wrapped = block.iter().rev().take_while(is_piece).count();
        let pieces = block[block.len() - wrapped..].iter().chain([&last]);
        let pieces: Vec<&str> = pieces.map(|piece| piece.trim()).collect();
        pieces.join(" ").trim().to_owned()
    }
}

/// The test case, then each section on an indented line. Either may wrap at `width`.
fn title(lines: &[&str], width: usize) -> String {
    let mut path = lines.first().map_or("", |line| line.trim()).to_owned();
    for (above, line) in lines.iter().zip(lines.iter().skip(1)) {
        let word = line.split_whitespace().next().unwrap_or_default();
        let did_not_fit = above.trim_end().len() + 1 + word.len() > width && !word.ends_with(':');
        path.push(if did_not_fit || !line.starts_with(' ') { ' ' } else { '/' });
        path.push_str(line.trim());
    }
    path
}
