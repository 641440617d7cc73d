//! The two places a report is read, and how text, tables and folds look in each.

use comfy_table::{CellAlignment, ContentLineStyle, Table, presets};

use super::layout::Section;
use crate::text;

/// No comment could hold more rows of one table, so no more are drawn.
const MAX_MARKDOWN_ROWS: usize = 2000;
/// A longer table is not padded to line up in the source, which leaves room for more rows.
const MAX_PADDED_ROWS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    Markdown,
    Terminal,
}

/// A column's title, and whether it holds words or numbers.
#[derive(Clone, Copy)]
pub enum Column<'a> {
    Left(&'a str),
    Right(&'a str),
}

impl Medium {
    pub fn code(self, untrusted: &str) -> String {
        match self {
            Medium::Markdown => text::code(untrusted),
            Medium::Terminal => text::plain(&text::shorten(untrusted, 300)),
        }
    }

    pub fn cell(self, untrusted: &str) -> String {
        match self {
            Medium::Markdown => text::cell(&text::shorten(untrusted, 160)),
            Medium::Terminal => self.code(untrusted),
        }
    }

    pub fn prose(self, untrusted: &str) -> String {
        match self {
            Medium::Markdown => text::prose(untrusted),
            Medium::Terminal => text::plain(untrusted),
        }
    }

    pub fn block(self, untrusted: &str) -> String {
        match self {
            Medium::Markdown => text::block(untrusted),
            Medium::Terminal => {
                format!("    {}", text::plain_lines(untrusted).replace('\n', "\n    "))
            }
        }
    }

    pub fn strong(self, text: &str) -> String {
        self.marked_up("**", text, "**")
    }

    pub fn small(self, text: &str) -> String {
        self.marked_up("<sub>", text, "</sub>")
    }

    /// Terminals disagree on how wide an emoji is, so they get only the words.
    pub fn marked(self, emoji: &str, text: &str) -> String {
        self.marked_up(&format!("{emoji} "), text, "")
    }

    fn marked_up(self, before: &str, text: &str, after: &str) -> String {
        if self == Medium::Markdown { [before, text, after].concat() } else { text.to_owned() }
    }

    /// Folds a section away under `title`.
    pub fn fold(self, title: &str, open: bool, section: Section) -> Section {
        match (self, open) {
            (Medium::Terminal, _) => section.within(&format!("{title}\n"), ""),
            (Medium::Markdown, open) => {
                let tag = if open { "<details open>" } else { "<details>" };
                section.within(&format!("{tag}<summary>{title}</summary>\n\n"), "\n</details>\n")
            }
        }
    }

    /// A table in which each item takes `LINES` lines, and is kept or left out as a whole.
    pub fn table<const LINES: usize>(
        self,
        columns: &[Column<'_>],
        items: impl ExactSizeIterator<Item = [Vec<String>; LINES]>,
    ) -> Section {
        let total = items.len();
        let mut table = Table::new();
        table.set_header(columns.iter().map(|(Column::Left(title) | Column::Right(title))| title));
        let most = if self == Medium::Markdown { MAX_MARKDOWN_ROWS } else { usize::MAX };
        table.add_rows(items.flatten().take(most));
        for (drawn, column) in table.column_iter_mut().zip(columns) {
            if let Column::Right(_) = column {
                drawn.set_cell_alignment(CellAlignment::Right);
            }
        }
        let (head, rows, foot) = match self {
            Medium::Markdown => draw_markdown(table, columns),
            Medium::Terminal => draw_terminal(table),
        };
        let items = rows.chunks(LINES).map(<[String]>::concat).collect();
        Section::new(items, total).within(&head, &foot)
    }
}

/// A table's head, rows and foot, with their line ends.
type Drawn = (String, Vec<String>, String);

fn draw_terminal(mut table: Table) -> Drawn {
    let solid = ContentLineStyle::new('│', '│', '│');
    let style = presets::UTF8_FULL_CONDENSED.with_rounded_corners();
    table.load_style(style.header_lines(solid).content_lines(solid));
    let mut lines = table.lines().map(|line| line + "\n");
    let head = lines.by_ref().take(3).collect();
    let mut rows: Vec<String> = lines.collect();
    let foot = rows.pop().unwrap_or_default();
    (head, rows, foot)
}

fn draw_markdown(mut table: Table, columns: &[Column<'_>]) -> Drawn {
    table.load_style(presets::ASCII_MARKDOWN);
    let padded = table.row_count() <= MAX_PADDED_ROWS;
    let mut lines = table.lines().map(|line| match padded {
        true => line + "\n",
        false => {
            line.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ") + "\n"
        }
    });
    let mut head = lines.next().unwrap_or_default();
    // Markdown takes its alignment from colons in the rule, which comfy-table does not draw.
    let rule = lines.next().unwrap_or_default();
    for (dashes, column) in rule.split('|').skip(1).zip(columns) {
        let dashes = if padded { &dashes[1..] } else { "--" };
        head += &match column {
            Column::Left(_) => format!("|:{dashes}"),
            Column::Right(_) => format!("|{dashes}:"),
        };
    }
    (head + "|\n", lines.collect(), String::new())
}
