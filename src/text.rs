//! Text that someone else wrote: decoding it, showing it so that it stays text, and guessing at typos.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// The most characters of a name or a phrase that are shown.
const SPAN_CHARS: usize = 300;
const PROSE_CHARS: usize = 800;

/// One line for a terminal: no escape sequences, control characters or changes of direction.
pub fn plain(untrusted: &str) -> String {
    let shown = |c: char| match c {
        '\t' | '\n' | '\r' | '\u{2028}' | '\u{2029}' => ' ',
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
            char::REPLACEMENT_CHARACTER
        }
        c if c.is_control() => char::REPLACEMENT_CHARACTER,
        c => c,
    };
    untrusted.chars().map(shown).collect()
}

/// A log for a terminal: colour is dropped, and a redrawn line shows its last state.
pub fn plain_lines(untrusted: &str) -> String {
    let line = |line: &str| {
        let last = line.rsplit('\r').find(|state| !state.is_empty());
        let spaced = last.unwrap_or_default().replace('\t', "    ");
        plain(&strip_ansi_escapes::strip_str(spaced))
    };
    untrusted.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// The last line that a program printed, to be quoted in a sentence.
pub fn last_line(output: &str) -> String {
    shorten(output.trim_end().lines().last().unwrap_or_default(), 200)
}

/// At most `max_chars` characters. The middle goes, as names tend to differ at their ends.
pub fn shorten(text: &str, max_chars: usize) -> String {
    let length = text.chars().count();
    if length <= max_chars {
        return text.to_owned();
    }
    let tail = max_chars / 2;
    let start = text.chars().take(max_chars.saturating_sub(tail + 1));
    let end = text.chars().skip(length - tail);
    start.chain(['…']).chain(end).collect()
}

/// One Markdown code span, inside which GitHub makes no mention, link, emoji or markup.
/// In a table, use [`cell`].
pub fn code(untrusted: &str) -> String {
    let text = without_markers(&plain(&shorten(untrusted, SPAN_CHARS))).replace('`', "'");
    match text.trim() {
        "" => "` `".to_owned(),
        text => format!("`{text}`"),
    }
}

/// [`code`] for a cell of a Markdown table, where a bar ends the cell even inside a span.
pub fn cell(untrusted: &str) -> String {
    // Markdown readers disagree on whether a backslash can escape the escape.
    code(untrusted).replace("\\|", "\\ |").replace('|', "\\|")
}

/// A fenced Markdown block that its content cannot close. It must start a line.
pub fn block(untrusted: &str) -> String {
    // A longer fence is not enough: GitHub stops counting a fence's length at 255.
    let text = without_markers(&plain_lines(untrusted)).replace("```", "'''");
    format!("```text\n{}\n```", text.trim_end())
}

/// The bot finds its own comments by an HTML comment in them, which must not be forgeable.
fn without_markers(text: &str) -> String {
    text.replace("<!--", "<! --")
}

/// Sentences as Markdown, for within a line. Ordinary words stay prose, and the rest become code.
pub fn prose(untrusted: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let word = r"[A-Za-z0-9]+(?:['-][A-Za-z]+)*|[0-9]+(?:[.,][0-9]+)*%?|=";
        Regex::new(&format!(r"(\(?)(?:({word})|`([^`]+)`|(\S+?))([,.;:?)]*)(?:\s+|$)"))
            .expect("a valid pattern")
    });
    let text = plain(&shorten(untrusted, PROSE_CHARS));
    let tokens = TOKEN.captures_iter(&text).map(|token| {
        let shown = match token.get(3).or(token.get(4)) {
            Some(unusual) => code(unusual.as_str()),
            None => token[2].to_owned(),
        };
        format!("{}{shown}{}", &token[1], &token[5])
    });
    tokens.collect::<Vec<_>>().join(" ")
}

/// "1 round", "2 rounds".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// One word for a shell. No word can hold a NUL, so one with it becomes empty.
pub fn quote(word: &str) -> String {
    shlex::try_quote(word).unwrap_or("''".into()).into_owned()
}

/// A file's bytes as text, honouring a byte-order mark.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The candidate that `word` is most likely a slip for, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |text: &str| shorten(text, 100).to_lowercase().replace('-', "_");
    let word = fold(word);
    let slips = word.chars().count().div_ceil(3);
    let distance = |candidate: &str| {
        let candidate = fold(candidate);
        let edits = strsim::osa_distance(&word, &candidate);
        let part = word.len().min(candidate.len()) >= 4
            && (candidate.contains(&word) || word.contains(&candidate));
        // The start of a longer name is a better guess than a change of letters.
        let cut_short = part && candidate.starts_with(&word);
        (edits <= slips || part).then_some(if cut_short { edits.min(1) } else { edits })
    };
    candidates
        .into_iter()
        .filter_map(|candidate| Some((distance(candidate)?, candidate)))
        .min()
        .map(|(_, candidate)| candidate)
}

/// "did you mean `x`?" where one of `known` is close to `word`, else the list of them.
pub fn suggestion(word: &str, known: &[&str]) -> String {
    match nearest(word, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "there are none".to_owned(),
        None => format!("the choices are `{}`", known.join("`, `")),
    }
}
