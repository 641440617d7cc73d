//! Kinds of value that several files share.

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize, de};

use super::mistake::require;

/// A pattern for paths in a repository: `*` stays within a folder and `**` crosses them.
/// One that names a folder covers everything in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PathGlob(GlobMatcher);

const MAX_GLOB_BYTES: usize = 256;

impl PathGlob {
    /// For a branch's name, which has no contents.
    pub fn matches_whole(&self, name: &str) -> bool {
        self.0.is_match(name)
    }

    pub fn matches(&self, path: &str) -> bool {
        let folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        folders.chain([path]).any(|path| self.0.is_match(path))
    }
}

impl PartialEq for PathGlob {
    fn eq(&self, other: &Self) -> bool {
        self.0.glob() == other.0.glob()
    }
}

impl TryFrom<String> for PathGlob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        check_glob_size(&text, MAX_GLOB_BYTES)?;
        require(
            !text.starts_with('!'),
            "a path pattern cannot exclude with `!`; list what to include",
        )?;
        GlobBuilder::new(text.trim_start_matches("./").trim_matches('/'))
            .literal_separator(true)
            .build()
            .map(|glob| PathGlob(glob.compile_matcher()))
            .map_err(|error| error.to_string())
    }
}

impl From<PathGlob> for String {
    fn from(glob: PathGlob) -> String {
        glob.0.glob().to_string()
    }
}

/// Whether `name` is safe as one folder's name, or as one part of a URL's path.
pub(super) fn is_plain_name(name: &str) -> bool {
    !name.trim_matches('.').is_empty()
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// globset panics on a pattern too large or too deeply nested to compile.
pub(super) fn check_glob_size(text: &str, max_bytes: usize) -> Result<(), String> {
    let limit = format!("a pattern may have at most {max_bytes} bytes and 16 braces; shorten it");
    require(text.len() <= max_bytes && text.matches('{').count() <= 16, &limit)
}

/// Reads a string with a function. Any other value is refused with "expected" and the description.
pub(super) struct Text<T>(pub &'static str, pub fn(&str) -> Option<T>);

impl<T> de::Visitor<'_> for Text<T> {
    type Value = T;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.1(text).ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))
    }
}

/// For `#[serde(with = "duration")]`: text such as `"90s"` or `"1h 30m"`, of at most 30 days.
pub mod duration {
    use std::time::Duration;

    use serde::{Deserializer, Serializer};

    /// Adding this to any date cannot overflow. It also catches `10M`, which means ten months.
    const LONGEST: Duration = Duration::from_secs(30 * 24 * 3600);

    pub fn parse(text: &str) -> Option<Duration> {
        humantime::parse_duration(text).ok().filter(|duration| *duration <= LONGEST)
    }

    pub fn serialize<S: Serializer>(value: &Duration, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&humantime::format_duration(*value))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        from.deserialize_str(super::Text(
            r#"a duration of up to 30 days, such as "30s", "10m" or "2h""#,
            parse,
        ))
    }
}
