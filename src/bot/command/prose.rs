//! Which lines of a comment its author is saying, as opposed to quoting, showing or hiding.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;

/// The trimmed lines that start outside quotes, code and HTML comments. They keep their Markdown:
/// `filter=*a*` is a glob, not emphasis.
pub fn lines(body: &str) -> Vec<String> {
    let body = body.replace("\r\n", "\n").replace('\r', "\n");
    let body = body.replace(['\u{feff}', '\u{200b}'], "");
    let said = said(&body);
    let mut offset = 0;
    let mut lines = Vec::new();
    for line in body.split_inclusive('\n') {
        let start = offset + line.len() - line.trim_start().len();
        offset += line.len();
        if start < offset && said[start] {
            lines.push(without_comments(line).trim().to_owned());
        }
    }
    lines
}

fn without_comments(line: &str) -> String {
    static COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("<!--.*?(?:-->|\n|$)").expect("a valid pattern"));
    COMMENT.replace_all(line, " ").into_owned()
}

/// For each byte, whether it is part of the comment's own words.
fn said(body: &str) -> Vec<bool> {
    let mut reader =
        Reader { said: vec![false; body.len()], blocks: 0, elements: 0, in_comment: false };
    for (event, range) in Parser::new(body).into_offset_iter() {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::CodeBlock(_)) => reader.blocks += 1,
            Event::End(TagEnd::BlockQuote(_) | TagEnd::CodeBlock) => reader.blocks -= 1,
            Event::Text(_) => reader.text(range),
            Event::Html(_) | Event::InlineHtml(_) if reader.blocks == 0 => reader.html(body, range),
            _ => {}
        }
    }
    reader.said
}

struct Reader {
    said: Vec<bool>,
    /// Open Markdown quotes and code blocks.
    blocks: usize,
    /// Open HTML quotes and code.
    elements: usize,
    in_comment: bool,
}

impl Reader {
    fn text(&mut self, range: Range<usize>) {
        if self.blocks == 0 && self.elements == 0 && !self.in_comment {
            self.said[range].fill(true);
        }
    }

    /// HTML is not skipped whole: the line below a pasted `<img>` belongs to its block.
    fn html(&mut self, body: &str, range: Range<usize>) {
        static MARK: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)<!--|-->|</?(?:blockquote|q|pre|code|tt|samp|kbd)(?:[\s>]|$)")
                .expect("a valid pattern")
        });
        let mut from = range.start;
        for mark in MARK.find_iter(&body[range.clone()]) {
            self.text(from..range.start + mark.start());
            from = range.start + mark.end();
            match mark.as_str() {
                "<!--" => self.in_comment = true,
                "-->" => self.in_comment = false,
                _ if self.in_comment => {}
                tag if tag.starts_with("</") => self.elements = self.elements.saturating_sub(1),
                _ => self.elements += 1,
            }
        }
        self.text(from..range.end);
    }
}
