//! Catch2's console reporter, versions 2 and 3.

use std::collections::BTreeSet;
use std::mem::take;

use super::scan::{duration, pattern};
use super::select::{Command, Harness, Selection, Start};
use super::sheet::{Read, Sheet};

/// No title or name wraps to more lines than this.
const MAX_LINES: usize = 64;

#[derive(Default)]
struct Reader<'a> {
    /// The lines since the last rule of dashes or result, and those before that rule.
    block: Vec<&'a str>,
    block_above: Vec<&'a str>,
    width: usize,
    /// The test case and its sections.
    path: String,
    /// Under `--benchmark-no-analysis` the mean stands on the name's own line.
    mean_is_inline: bool,
    awaiting_mean: Option<String>,
}

pub const HARNESS: Harness = Harness::new(Start::Word("--benchmark-"), select);

/// Catch2 selects test cases, each with all of its benchmarks.
fn select(command: &mut Command, selection: &Selection<'_>) {
    let start = |name: &&str| {
        pattern!(r"^[\w .:<>()+=-]*").find(name).map_or("", |it| it.as_str()).to_owned()
    };
    let cases: BTreeSet<String> = selection.names.iter().map(|name| start(name) + "*").collect();
    command.retain(|word, _| word != "*");
    command.add([Vec::from_iter(cases).join(",")]);
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let mut reader = Reader::default();
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    lines.try_for_each(|line| reader.take(line, sheet))
}

impl<'a> Reader<'a> {
    fn take(&mut self, line: &'a str, sheet: &mut Sheet) -> Read {
        let text = line.trim();
        let is_rule = |c: char| text.len() >= 20 && text.chars().all(|drawn| drawn == c);
        let samples = pattern!(r"(?:^|\s)[0-9,]+\s+[0-9,]+\s+([0-9][0-9.,e+-]*\s\S+)$");
        if is_rule('-') {
            (self.block_above, self.width) = (take(&mut self.block), text.len());
        } else if is_rule('.') {
            self.path = title(&take(&mut self.block_above), self.width);
        } else if text.starts_with("benchmark name") && text.contains("iterations") {
            self.mean_is_inline = text.ends_with("mean");
        } else if let Some((piece, reason)) = text.split_once("Benchmark failed (") {
            let name = self.awaiting_mean.take().unwrap_or_else(|| self.name(piece, line));
            sheet.fail(&name, reason.strip_suffix(')').unwrap_or(reason))?;
        } else if let Some(name) = self.awaiting_mean.take() {
            match pattern!(r"^\S+\s\S+").find(text).and_then(|mean| duration(mean.as_str())) {
                Some(ns) => sheet.time(&name, "time", ns)?,
                None => self.awaiting_mean = Some(name),
            }
        } else if let Some(found) = samples.captures(text)
            && let Some(ns) = duration(&found[1]).filter(|_| !self.path.is_empty())
        {
            let name = self.name(&text[..text.len() - found[0].len()], line);
            match self.mean_is_inline {
                true => sheet.time(&name, "time", ns)?,
                false => self.awaiting_mean = Some(name),
            }
        } else {
            if self.block.len() == MAX_LINES {
                self.block.remove(0);
            }
            self.block.push(line);
        }
        Ok(())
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
        format!("{}/{}", self.path, pieces.join(" ").trim())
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
