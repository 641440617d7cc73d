//! Reading a TOML file, and saying where and how it is wrong.

use std::sync::LazyLock;

use regex::Regex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::text::{decode, nearest, plain, shorten, suggestion};

/// The largest config or suite file that is read.
pub const MAX_FILE_BYTES: usize = 256 * 1024;

/// Where the keys belong that are most often put under the wrong table.
const HOMES: [(&str, &[&str]); 3] = [
    (
        "at the top of its file, above every [table]",
        &["build", "rig", "timeout", "outputs", "cwd", "from_head", "default_suites"],
    ),
    ("under a suite's [measure]", &["warmup", "max_rounds", "budget", "threshold", "mode"]),
    (
        "under [policy] in config.toml",
        &["bake_time", "settle_time", "trust", "allow", "follow_pushes", "gate"],
    ),
];

/// A fault in a file that someone wrote. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{file}:{line}:{column}: {message}")]
pub struct Mistake {
    pub file: String,
    pub line: usize,
    pub column: usize,
    /// One line, with any suggestion. It quotes the file, so it is not safe as Markdown.
    pub message: String,
}

impl Mistake {
    /// A mistake at byte `offset` of `text`.
    pub fn at(file: &str, text: &str, offset: usize, message: impl AsRef<str>) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        Mistake {
            file: plain(file),
            line: before.matches('\n').count() + 1,
            column: before[line_start..].chars().count() + 1,
            message: shorten(&plain(message.as_ref()), 600),
        }
    }

    /// A mistake in the file as a whole.
    pub fn in_file(file: &str, message: impl AsRef<str>) -> Self {
        Mistake::at(file, "", 0, message)
    }
}

pub(super) fn require(holds: bool, complaint: &str) -> Result<(), String> {
    holds.then_some(()).ok_or_else(|| complaint.to_owned())
}

/// Reads a TOML file. `T` should deny unknown fields, so that a misspelt key gets a suggestion.
pub fn parse<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<T, Mistake> {
    if bytes.len() > MAX_FILE_BYTES {
        let limit = MAX_FILE_BYTES / 1024;
        let message = format!("the file is larger than the limit of {limit} KiB");
        return Err(Mistake::in_file(file, message));
    }
    // The TOML reader would keep the `\r` in a multi-line command, where the shell takes it for part of a word.
    let text = decode(bytes).replace("\r\n", "\n");
    // A command with a replaced byte in it would name some other file.
    if let Some(offset) = text.find([char::REPLACEMENT_CHARACTER, '\0']) {
        let message = "this is not UTF-8 text; save the file as UTF-8";
        return Err(Mistake::at(file, &text, offset, message));
    }
    toml::from_str(&text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = Mistake::at(file, &text, offset, "").line;
        let line = text.lines().nth(line - 1).unwrap_or_default();
        Mistake::at(file, &text, offset, explain(error.message(), line))
    })
}

/// Rewords the TOML reader's message about `line` for the file's author.
fn explain(message: &str, line: &str) -> String {
    static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(?s)^unknown (field|variant) `(.*)`, (?:expected|there are no)(.*)$")
            .expect("a valid pattern")
    });
    if let Some(found) = UNKNOWN.captures(message) {
        let (_, [kind, word, list]) = found.extract();
        let known: Vec<&str> = list.split('`').skip(1).step_by(2).collect();
        let kind = if kind == "field" { "key" } else { "value" };
        let home = HOMES.iter().find(|(_, keys)| kind == "key" && keys.contains(&word));
        let advice = match home {
            Some((home, _)) if nearest(word, known.iter().copied()).is_none() => {
                format!("it belongs {home}")
            }
            _ => suggestion(word, &known),
        };
        return format!("unknown {kind} `{}`; {advice}", shorten(word, 80));
    }
    let message = message.replace("missing field", "missing key").replace("a sequence", "a list");
    match hint(&message, line) {
        Some(hint) => format!("{message}; {hint}"),
        None => message,
    }
}

fn hint(message: &str, line: &str) -> Option<&'static str> {
    Some(if line.contains(['“', '”', '‘', '’']) {
        "use straight quotes (\") in place of curly ones"
    } else if line.contains(['\u{a0}', '\u{200b}', '\u{feff}']) {
        "this line holds an invisible character, such as a no-break space; retype it"
    } else if message.contains("escape") || message.contains("unicode value") {
        "put text with backslashes in single quotes"
    } else if message.contains("map, expected a list") {
        "write this table's name in double brackets, as in [[benchmark]]"
    } else if message.contains("expected a list") {
        "put the value in square brackets, as in [\"a\", \"b\"]"
    } else if message.contains("expected a boolean") {
        "write true or false, without quotes"
    } else if message.contains("expected `=`") || message.contains("expected `.`, `=`") {
        "write key = \"value\", or start a comment with #"
    } else {
        return None;
    })
}
