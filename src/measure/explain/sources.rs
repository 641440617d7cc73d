//! What the head did to a function, from the text of its file on both sides. It goes by indentation,
//! which serves for every language.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;

use super::stacks::Functions;
use crate::git::Source;
use crate::model::{Edit, Side, Sides};

const MAX_FILES: usize = 200;
const MAX_FILE_BYTES: usize = 1 << 20;

/// The profiled files that differ between the sides. A side that lacks one has it empty.
#[derive(Default)]
pub struct Sources(pub(super) HashMap<String, Sides<String>>);

impl Sources {
    pub async fn read(
        sources: &Sides<Source>,
        changed: &[String],
        functions: &Functions,
    ) -> Result<Sources> {
        let profiled: HashSet<&str> = functions.files().collect();
        let paths = changed.iter().map(String::as_str).filter(|path| profiled.contains(path));
        let paths: Vec<&str> = paths.take(MAX_FILES).collect();
        let mut files = HashMap::<_, Sides<String>>::new();
        for side in Side::BOTH.into_iter().filter(|_| !paths.is_empty()) {
            let Source { git, sha, .. } = &sources[side];
            let blobs = git.blobs(sha, &paths).await?;
            for (path, bytes) in git.contents(&Vec::from_iter(&blobs), MAX_FILE_BYTES).await? {
                files.entry(path).or_default()[side] =
                    String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
            }
        }
        Ok(Sources(files))
    }

    pub fn has(&self, file: &str) -> bool {
        self.0.contains_key(file)
    }

    /// `lines` are those that samples were seen at.
    pub fn edit(&self, function: &str, file: &str, lines: &Sides<HashSet<u32>>) -> Option<Edit> {
        let (texts, name) = (self.0.get(file)?, short_name(function));
        let lacks = |side: Side| lines[side].is_empty() && !has_word(&texts[side], &name);
        let differs = |side: Side| {
            let text: Vec<&str> = texts[side].lines().collect();
            let body = code(body(&text, &name, &lines[side]).iter().copied());
            !code(texts[side.other()].lines()).contains(&body)
        };
        match () {
            () if lacks(Side::Base) && has_word(&texts.head, &name) => Some(Edit::New),
            () if lacks(Side::Head) && has_word(&texts.base, &name) => Some(Edit::Gone),
            () => Side::BOTH.into_iter().any(differs).then_some(Edit::Touched),
        }
    }

    pub fn is_only_on(&self, side: Side, file: &str, line: u32) -> bool {
        self.0.get(file).is_some_and(|texts| {
            let text = texts[side].lines().nth((line as usize).wrapping_sub(1));
            text.is_some_and(|text| {
                !texts[side.other()].lines().any(|line| line.trim() == text.trim())
            })
        })
    }
}

/// Without blank lines, or those that are only a comment.
fn code<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let is_code = |line: &&str| {
        let line = line.trim();
        !line.is_empty() && !line.starts_with("//") && !line.starts_with("# ")
    };
    Vec::from_iter(lines.filter(is_code)).join("\n")
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

fn has_word(text: &str, word: &str) -> bool {
    words(text).any(|own| own == word)
}

/// As its definition spells it: without its module, its type, or the types that it was made for.
pub fn short_name(function: &str) -> String {
    let mut depth = 0;
    let outside = function.chars().filter(|c| {
        depth += i32::from("<[".contains(*c)) - i32::from(">]".contains(*c));
        depth <= 0
    });
    words(&outside.collect::<String>()).next_back().unwrap_or_default().to_owned()
}

/// From the line that defines it to its end. Without such a line, only what the samples span.
fn body<'a>(text: &'a [&'a str], name: &str, lines: &HashSet<u32>) -> &'a [&'a str] {
    static STATEMENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\s*(?://|/?\*|#|(?:if|else|for|while|match|return)\b)|;\s*$")
            .expect("a valid pattern")
    });
    // Lines of a function that are not indented within it.
    static LEVEL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\s*(?:$|[{)#]|/[/*]|where\b|\w+:)").expect("a valid pattern")
    });
    let places = || {
        lines
            .iter()
            .filter_map(|line| line.checked_sub(1))
            .map(|at| at as usize)
            .filter(|at| *at < text.len())
    };
    let Some((first, last)) = places().min().zip(places().max()) else { return &[] };
    let indent = |at: usize| text[at].len() - text[at].trim_start().len();
    let is_above =
        |at: usize| at == first || indent(at) < indent(first) || LEVEL.is_match(text[first]);
    let defines =
        |at: &usize| is_above(*at) && has_word(text[*at], name) && !STATEMENT.is_match(text[*at]);
    let Some(start) = (0..=first).rev().find(defines) else { return &text[first..=last] };
    let is_after = |at: &usize| indent(*at) <= indent(start) && !LEVEL.is_match(text[*at]);
    let end = (start + 1..text.len()).find(is_after).unwrap_or(text.len());
    let is_filler = |line: &&&str| LEVEL.is_match(line);
    &text[start..end - text[start + 1..end].iter().rev().take_while(is_filler).count()]
}
