//! CODEOWNERS as GitHub reads it.

mod patterns;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use self::patterns::Patterns;

/// GitHub uses the first of these that exists, and no other.
pub const LOCATIONS: [&str; 3] = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS"];

/// GitHub does not load a file of this size or more.
pub const MAX_BYTES: usize = 3 << 20;

/// Names are as written; compare them without regard to case. Displays as in the file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Owner {
    User(String),
    Team {
        org: String,
        slug: String,
    },
    /// GitHub's API cannot say whose address this is.
    Email(String),
}

#[derive(Clone, Debug, Default)]
pub struct CodeOwners {
    patterns: Patterns,
    /// The owners on each valid line, by the number that `patterns` knows it by.
    rules: Vec<Vec<Owner>>,
}

impl CodeOwners {
    /// Invalid lines are skipped and the rest apply.
    pub fn parse(text: &str) -> Self {
        let mut file = CodeOwners::default();
        if text.len() >= MAX_BYTES {
            return file;
        }
        let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
        for (pattern, owners) in lines.filter_map(rule) {
            file.patterns.add(pattern, file.rules.len());
            file.rules.push(owners);
        }
        file
    }

    /// The owners on the last line that matches `path`, a file's path from the repository's root.
    pub fn owners_of(&self, path: &str) -> &[Owner] {
        let rule = self.patterns.last_match(path);
        rule.map_or(&[], |rule| &self.rules[rule])
    }

    /// Every owner that a valid line names, once, in the file's order.
    pub fn everyone(&self) -> Vec<&Owner> {
        let mut seen = HashSet::new();
        let owners = self.rules.iter().flatten();
        owners.filter(|owner| seen.insert(owner.to_string().to_lowercase())).collect()
    }
}

fn rule(line: &str) -> Option<(&str, Vec<Owner>)> {
    let (pattern, rest) = split_pattern(line.trim_start());
    let unsupported = pattern.starts_with(['#', '!']) || pattern.starts_with("\\#");
    if pattern.is_empty() || unsupported || pattern.contains("***") {
        return None;
    }
    let owners = rest.split('#').next()?.split_whitespace().map(Owner::parse);
    Some((pattern, owners.collect::<Option<_>>()?))
}

/// Splits at the first blank that no backslash protects.
fn split_pattern(line: &str) -> (&str, &str) {
    let mut escaped = false;
    let end = line.find(|c: char| {
        let ends = c.is_whitespace() && !escaped;
        escaped = c == '\\' && !escaped;
        ends
    });
    line.split_at(end.unwrap_or(line.len()))
}

impl Owner {
    fn parse(word: &str) -> Option<Owner> {
        let (local, name) = word.split_once('@')?;
        if !local.is_empty() {
            let address = name.contains('.') && name.split('.').all(is_name);
            return address.then(|| Owner::Email(word.into()));
        }
        match name.split_once('/') {
            None => is_name(name).then(|| Owner::User(name.into())),
            Some((org, slug)) => (is_name(org) && is_name(slug))
                .then(|| Owner::Team { org: org.into(), slug: slug.into() }),
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Owner::User(login) => write!(f, "@{login}"),
            Owner::Team { org, slug } => write!(f, "@{org}/{slug}"),
            Owner::Email(address) => f.write_str(address),
        }
    }
}

/// Whether `name` could be a login or a team's slug, and so is safe in a URL or a mention.
pub fn is_name(name: &str) -> bool {
    let allowed = |b: u8| b.is_ascii_alphanumeric() || b == b'-' || b == b'_';
    (1..=100).contains(&name.len()) && name.bytes().all(allowed)
}
