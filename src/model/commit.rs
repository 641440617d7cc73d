//! Commits and their names.

use std::fmt;
use std::str::FromStr;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde::{Deserialize, Serialize};

/// As a commit's name: the highest version tag.
pub const LAST_RELEASE: &str = "last-release";

/// A full commit id in lower case. Being only hex digits, it is safe in a command or a comment.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Sha(String);

#[derive(Debug, thiserror::Error)]
#[error("not a full commit id; write all of its hex digits, as `git rev-parse` prints them")]
pub struct NotASha;

impl Sha {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether `word` is its start, and as long as Git would want it.
    pub fn is_named(&self, word: &str) -> bool {
        word.len() >= 4
            && self.0.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
    }

    pub fn short(&self) -> &str {
        &self.0[..7]
    }
}

impl FromStr for Sha {
    type Err = NotASha;

    fn from_str(text: &str) -> Result<Self, NotASha> {
        let full = matches!(text.len(), 40 | 64) && text.bytes().all(|b| b.is_ascii_hexdigit());
        full.then(|| Sha(text.to_ascii_lowercase())).ok_or(NotASha)
    }
}

impl TryFrom<String> for Sha {
    type Error = NotASha;

    fn try_from(text: String) -> Result<Self, NotASha> {
        text.parse()
    }
}

impl fmt::Display for Sha {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A commit that one of the repository's own branches or tags reaches.
#[derive(Clone, Debug)]
pub struct OwnCommit {
    pub sha: Sha,
    pub tree: Sha,
    pub committed: Timestamp,
    /// What the name turned out to mean, such as the tag of `last-release`.
    pub name: String,
}

/// A tag with its numbers. Pre-releases such as `v2.0.0-rc.1`, and dates such as
/// `nightly-20240101`, are no versions.
pub fn version(tag: &str) -> Option<(Vec<u64>, &str)> {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:[vV](\d+)|(?:[A-Za-z][\w/@-]*?[-_/@])?[A-Za-z]*(\d+(?:\.\d+)+))$")
            .expect("a valid pattern")
    });
    let (_, [digits]) = VERSION.captures(tag)?.extract();
    let numbers: Option<Vec<u64>> = digits.split('.').map(|number| number.parse().ok()).collect();
    Some((numbers?, tag))
}
