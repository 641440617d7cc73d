//! What every search box means: each of its words is found in something that an entry shows.

use std::borrow::Cow;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use crate::model::Sha;

/// Something that an entry shows. Letter case never matters.
pub enum Fact<'a> {
    /// Chosen by a user, so a word may lie anywhere in it: `parse` finds `TestParser`.
    Name(Cow<'a, str>),
    /// Our own wording, a date or a figure. Only its words' starts count: `changed` misses `unchanged`.
    Label(Cow<'a, str>),
    Commit(&'a Sha),
}

impl<'a> Fact<'a> {
    pub fn name(text: impl Into<Cow<'a, str>>) -> Self {
        Fact::Name(text.into())
    }

    pub fn label(text: impl Into<Cow<'a, str>>) -> Self {
        Fact::Label(text.into())
    }

    pub fn pull(number: Option<u64>) -> Self {
        Fact::label(number.map(|number| format!("PR #{number}")).unwrap_or_default())
    }
}

/// The words in lower case, with `job 7` and its like as one.
#[derive(Clone)]
pub struct Search(Vec<String>);

impl Search {
    pub fn new(typed: &str) -> Search {
        static TERM: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?:pr|pull\s+request)[\s#]+(\d+)\b|(job|result)[\s#]+(\d+)\b|\S+")
                .expect("a valid pattern")
        });
        let typed = typed.to_lowercase();
        let terms = TERM.captures_iter(&typed).map(|term| match (term.get(1), term.get(2)) {
            (Some(number), _) => format!("#{}", number.as_str()),
            (_, Some(noun)) => format!("{} {}", noun.as_str(), &term[3]),
            // These stand between facts, and come along when a line is pasted.
            _ => term[0].trim_end_matches([',', '·']).to_owned(),
        });
        let terms = IndexSet::<String>::from_iter(terms.filter(|term| !term.is_empty()));
        Search(Vec::from_iter(terms))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `facts` is called only if there is something to look for.
    pub fn finds<'a, F: IntoIterator<Item = Fact<'a>>>(&self, facts: impl FnOnce() -> F) -> bool {
        self.is_empty() || self.without(facts()).is_empty()
    }

    /// The words that are still to be found, where several entries share these `facts`.
    pub fn without<'a>(&self, facts: impl IntoIterator<Item = Fact<'a>>) -> Search {
        let mut missing = self.0.clone();
        for fact in facts {
            let (text, has): (_, fn(&str, &str) -> bool) = match &fact {
                Fact::Name(text) => (text.to_lowercase(), name_has),
                Fact::Label(text) => (text.to_lowercase(), label_has),
                Fact::Commit(sha) => (sha.to_string(), commit_has),
            };
            missing.retain(|word| !has(&text, word));
        }
        Search(missing)
    }
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// One or two digits mean a pull request or a job, though some commit is bound to start with them.
fn commit_has(sha: &str, word: &str) -> bool {
    sha.starts_with(word) && (word.len() > 2 || !is_number(word))
}

fn label_has(label: &str, word: &str) -> bool {
    // Or it would be found in most dates and times.
    if is_number(word) && word.len() < 4 {
        return label.split([' ', '#', ',']).any(|part| part == word);
    }
    places(label, word).any(|(before, _)| !before.ends_with(char::is_alphanumeric))
}

/// A `KEY=VALUE` is found only whole, so that `gc=gen` misses `gc=genimmix` and `full_gc=gen`.
fn name_has(name: &str, word: &str) -> bool {
    let Some((key, _)) = word.split_once('=') else { return places(name, word).next().is_some() };
    let is_inside = |letter: char| letter.is_alphanumeric() || letter == '_';
    let starts_with_key = key.starts_with(is_inside) && !key.contains('/');
    places(name, word).any(|(before, after)| {
        let is_fraction = after.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_digit));
        let cuts_key = starts_with_key && before.ends_with(is_inside);
        let cuts_value = word.ends_with(is_inside) && (after.starts_with(is_inside) || is_fraction);
        !cuts_key && !cuts_value
    })
}

/// The text on either side of each `word` that cuts no number in two: `sort/10` is not in
/// `sort/100`. Digits after a letter are part of a name, so `sha2` is in `sha256`.
fn places<'a>(text: &'a str, word: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let ends_in_number =
        word.ends_with(is_digit) && !word.trim_end_matches(is_digit).ends_with(char::is_alphabetic);
    let sides = text.match_indices(word).map(|(at, _)| (&text[..at], &text[at + word.len()..]));
    sides.filter(move |(before, after)| {
        let cuts_start = word.starts_with(is_digit) && before.ends_with(is_digit);
        let cuts_end = ends_in_number && after.starts_with(is_digit);
        !cuts_start && !cuts_end
    })
}

fn is_digit(letter: char) -> bool {
    letter.is_ascii_digit()
}

#[cfg(test)]
mod tests {
    use super::{Fact, Search};

    #[test]
    fn a_name_is_found_by_any_part_that_cuts_no_number_and_no_setting() {
        for (typed, found, missed) in [
            ("PARSE", "TestParser", "Render"),
            ("sort/10", "Sort/10/warm", "Sort/100"),
            ("24", "block24k", "block1024"),
            ("sha2", "sha256", "sha1"),
            ("v1.2", "v1.2.0", "v1.20"),
            ("nodes=3", "ingest/nodes=3", "ingest/nodes=30"),
            ("nodes=3", "test[disk=ssd-nodes=3]", "nodes=3.5"),
            ("gc=gen", "a/gc=gen/b=1", "gc=genimmix"),
            ("gc=gen", "gc=gen", "full_gc=gen"),
            ("gc=", "gc=immix", "gc"),
            ("parse/n=3", "TestParse/n=3", "TestParse/n=3k"),
            ("größe", "GRÖßE", "grosse"),
        ] {
            let finds = |name| Search::new(typed).finds(|| [Fact::name(name)]);
            assert_eq!([finds(found), finds(missed)], [true, false], "{typed}");
        }
    }

    #[test]
    fn a_number_means_what_the_word_before_it_says() {
        let sha = format!("{:0<40}", "345abc").parse().unwrap();
        let finds = |typed: &str| {
            let labels = ["Job 7", "unchanged", "2025-03-04 10:34"].map(Fact::label);
            let facts = [Fact::pull(Some(12)), Fact::Commit(&sha), Fact::name("protobuf")];
            Search::new(typed).finds(|| facts.into_iter().chain(labels))
        };
        let pulls = ["PR 12", "pr #12", "PR#12", "pull request 12", "#12", "12", "pr"];
        for typed in pulls.into_iter().chain(["job 7", "7", "345", "345A", "2025-03", "unch", ""]) {
            assert!(finds(typed), "{typed}");
        }
        for typed in ["PR 7", "PR 1", "#1", "job 12", "3", "34", "10", "45ab", "changed", "12 x"] {
            assert!(!finds(typed), "{typed}");
        }
    }
}
