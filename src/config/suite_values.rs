//! The kinds of value in a suite file that have rules of their own.

use std::path::{Component, Path};
use std::str::FromStr;
use std::time::Duration;

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use url::Url;

use super::mistake::require;
use super::values::{Text, check_glob_size, duration};

/// The smallest change that gets a verdict of regressed or improved.
/// Written as `"2%"`: a bare 2 could also mean 200%.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    percent: f64,
}

impl Threshold {
    pub const DEFAULT: Threshold = Threshold { percent: 2.0 };

    pub fn fraction(self) -> f64 {
        self.percent / 100.0
    }
}

impl Serialize for Threshold {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&format_args!("{}%", self.percent))
    }
}

impl<'de> Deserialize<'de> for Threshold {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_str(Text(r#"a percentage in quotes, such as "2%" or "0.5%""#, |text| {
            let percent: f64 = text.trim().strip_suffix('%')?.trim().parse().ok()?;
            (percent.is_finite() && percent >= 0.0).then_some(Threshold { percent })
        }))
    }
}

/// A pattern for names, where `*` also crosses `/`. A name always matches itself, brackets and all.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct NameGlob {
    text: String,
    /// None for text that is a name but no pattern, such as `sum[2`.
    matcher: Option<GlobMatcher>,
}

const MAX_GLOB_BYTES: usize = 1024;

impl NameGlob {
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, name: &str) -> bool {
        self.text == name || self.matcher.as_ref().is_some_and(|glob| glob.is_match(name))
    }
}

impl FromStr for NameGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        check_glob_size(text, MAX_GLOB_BYTES)?;
        let glob = GlobBuilder::new(text).backslash_escape(true).build();
        let matcher = match glob {
            Ok(glob) => Some(glob.compile_matcher()),
            Err(error) if text.contains('*') => return Err(error.to_string()),
            Err(_) => None,
        };
        let text = text.to_owned();
        Ok(NameGlob { text, matcher })
    }
}

impl PartialEq for NameGlob {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl TryFrom<String> for NameGlob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<NameGlob> for String {
    fn from(glob: NameGlob) -> String {
        glob.text
    }
}

/// A download that takes the place of one side's build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "PrebuiltKeys", into = "PrebuiltKeys")]
pub struct Prebuilt {
    pub from: Download,
    /// In lower case.
    pub sha256: String,
    /// Where in the checkout the file goes, or the archive is unpacked.
    pub path: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Download {
    Url(Url),
    /// An asset of one of the repository's own releases.
    Release {
        tag: String,
        asset: String,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct PrebuiltKeys {
    url: Option<Url>,
    release: Option<String>,
    asset: Option<String>,
    sha256: String,
    path: Option<String>,
}

impl TryFrom<PrebuiltKeys> for Prebuilt {
    type Error = &'static str;

    fn try_from(keys: PrebuiltKeys) -> Result<Self, Self::Error> {
        let from = match (keys.url, keys.release, keys.asset) {
            (Some(url), None, None) if matches!(url.scheme(), "http" | "https") => {
                Download::Url(url)
            }
            (None, Some(tag), Some(asset)) => Download::Release { tag, asset },
            _ => return Err("give either an http(s) `url`, or both `release` and `asset`"),
        };
        if !hex::decode(&keys.sha256).is_ok_and(|bytes| bytes.len() == 32) {
            return Err("`sha256` must be the 64 hex digits that `sha256sum` prints");
        }
        let sha256 = keys.sha256.to_ascii_lowercase();
        let path = keys.path;
        if path.as_deref().is_some_and(|path| checkout_path(path).is_err()) {
            return Err("`path` must lie in the checkout, with no `..` and no leading `/`");
        }
        Ok(Prebuilt { from, sha256, path })
    }
}

impl From<Prebuilt> for PrebuiltKeys {
    fn from(Prebuilt { from, sha256, path }: Prebuilt) -> Self {
        let (url, release, asset) = match from {
            Download::Url(url) => (Some(url), None, None),
            Download::Release { tag, asset } => (None, Some(tag), Some(asset)),
        };
        PrebuiltKeys { url, release, asset, sha256, path }
    }
}

/// An `output` file is removed before each sample, so it must not name one of the user's own.
pub(super) fn checkout_path(path: &str) -> Result<(), String> {
    let inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    let parts = Path::new(path);
    let rule = format!("`{path}` must be a file in the checkout, with no `..` and no leading `/`");
    require(parts.components().all(inside) && parts.file_name().is_some(), &rule)
}

pub(super) fn not_blank<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    Some(String::deserialize(from)?)
        .filter(|text| !text.trim().is_empty())
        .ok_or_else(|| de::Error::custom("this value must not be empty"))
}

pub(super) fn some_time<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    Some(duration::deserialize(from)?)
        .filter(|time| !time.is_zero())
        .ok_or_else(|| de::Error::custom("this duration must be longer than zero"))
}
