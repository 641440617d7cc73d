//! Divan's tree of results.

use super::scan::{byte_unit, duration, pattern, quantity, rate};
use super::select::{Command, Frames, Harness, Selection, Start, any_of};
use super::sheet::{Rates, Read, Sheet};

/// A tree's level is drawn this many characters wide.
const LEVEL: usize = 3;

/// One bench target's table.
struct Table<'a> {
    indent: usize,
    columns: usize,
    median: usize,
    path: Vec<&'a str>,
}

/// A node of the tree, with the lines below it.
#[derive(Default)]
struct Node {
    name: String,
    /// Divan prints a name, runs the benchmark, and only then fills in the columns.
    finished: bool,
    timed: bool,
    under_alloc: bool,
    rates: Rates,
}

pub const HARNESS: Harness = Harness {
    // Its own list leaves arguments and thread counts out.
    list: |command| {
        command.set("--sample-count", 1);
        command.set("--sample-size", 1);
        command.set("--min-time", 0);
    },
    count: Some(|command, count| {
        command.set("--sample-count", 1);
        command.set("--sample-size", count);
        command.set("--min-time", 0);
    }),
    // CodSpeed's fork is the crate `codspeed_divan_compat_walltime`.
    frames: Some(Frames { timing: r"divan\w*::.*sample_recorde", all: r"divan\w*::" }),
    ..Harness::new(Start::Launcher(["cargo", "bench"]), select)
};

fn select(command: &mut Command, selection: &Selection<'_>) {
    let others = ["--sample-size", "--min-time", "--max-time"];
    if command.is_usual("--sample-count", "30")
        && others.iter().all(|option| command.is_usual(option, ""))
    {
        command.set("--sample-count", 10);
        command.set("--min-time", selection.length.as_secs_f64());
    }
    let paths = selection.names.iter().filter_map(|name| pattern!("/t=[0-9]+$").split(name).next());
    command.remove_rust_filters();
    command.add([format!("^{}$", any_of(paths).replace('/', "(::|/)"))]);
}

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let mut table = None;
    let mut node: Option<Node> = None;
    for line in text.lines() {
        if let Some(next) = Table::from_header(line) {
            close(node.take(), sheet)?;
            table = Some(next);
            continue;
        }
        let Some(table) = &mut table else { continue };
        let cells = table.cells(line);
        let first = cells.map_or(line, |(first, _)| first);
        if let Some(name) = table.descend(first, cells.map(|(_, median)| median)) {
            close(node.take(), sheet)?;
            let name = sheet.distinct(&name, "")?;
            let finished = first.contains("(ignored)");
            node = Some(Node { name, finished, ..Node::default() });
        }
        if let (Some(node), Some((first, median))) = (&mut node, cells) {
            node.take(first, median, sheet)?;
        }
    }
    close(node, sheet)
}

impl<'a> Table<'a> {
    fn from_header(line: &'a str) -> Option<Self> {
        let titles = || line.split('│').map(str::trim);
        titles().next()?.strip_suffix("fastest")?;
        Some(Table {
            indent: line.chars().take_while(|c| c.is_whitespace()).count(),
            columns: titles().count(),
            median: titles().position(|title| title == "median")?,
            path: vec![line.split_whitespace().next()?],
        })
    }

    /// The first cell and the median. Counted from the right, since `│` also draws the tree.
    fn cells(&self, line: &'a str) -> Option<(&'a str, &'a str)> {
        let mut cells = line.rsplitn(self.columns, '│');
        let median = cells.nth(self.columns - 1 - self.median)?;
        Some((cells.nth(self.median.checked_sub(1)?)?, median.trim()))
    }

    /// Moves to the node that `cell` draws, if it draws one, and gives its full name.
    fn descend(&mut self, cell: &'a str, median: Option<&str>) -> Option<String> {
        let branch = pattern!(r"^[│\s]*[├╰]─\s").find(cell)?;
        let label = cell[branch.end()..].trim();
        let label = match median {
            Some("") => label.trim_end_matches("(ignored)"),
            // Two spaces end a name, and what the benchmark prints follows them.
            Some(_) if !label.contains("  ") => {
                pattern!(r"\s[0-9.,]+\s\S+$").split(label).next()?
            }
            _ => label.split("  ").next()?,
        };
        let width = branch.as_str().chars().count().saturating_sub(self.indent);
        self.path.truncate((width / LEVEL).max(1));
        self.path.push(label.trim_end());
        Some(self.path.join("/"))
    }
}

impl Node {
    fn take(&mut self, first: &str, median: &str, sheet: &mut Sheet) -> Read {
        self.finished = true;
        let label = first.trim_matches(|c: char| c == '│' || c.is_whitespace());
        let Some((value, unit)) = quantity(median) else {
            self.under_alloc = label == "alloc:";
            return Ok(());
        };
        if let Some(ns) = duration(median).filter(|_| !self.timed) {
            self.timed = true;
            sheet.time(&self.name, "time", ns)?;
        } else if let Some(rates) = rate(value, unit) {
            // Items come last, and say more than characters or cycles.
            self.rates = rates.or(self.rates);
        } else if self.under_alloc {
            match byte_unit(unit) {
                Some(bytes) => sheet.bytes(&self.name, "alloc_bytes", value * bytes)?,
                None => sheet.count(&self.name, "allocs", value)?,
            }
        }
        Ok(())
    }
}

fn close(node: Option<Node>, sheet: &mut Sheet) -> Read {
    match node {
        Some(node) if node.finished => sheet.rates(&node.name, node.rates),
        Some(node) => {
            sheet.fail(&node.name, "the benchmark ended without a result; it may have panicked")
        }
        None => Ok(()),
    }
}
