//! A repository's whole `.benchbot/` folder, and the mistakes that span its files.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::{Mistake, Repository, Suite, parse};
use crate::text::{decode, suggestion};

const MAX_SUITES: usize = 100;
const MAX_NAME_BYTES: usize = 64;
/// The words after `/bench` that are commands, and so cannot be the name of a suite.
pub const VERBS: [&str; 9] =
    ["accept", "approve", "bisect", "calibrate", "cancel", "help", "status", "trust", "untrust"];

/// Each file stands alone, so that one broken suite does not stop the others.
#[derive(Clone, Debug)]
pub struct Project {
    /// The defaults where there is no file, but never where there is a broken one.
    pub config: Result<Repository, Mistake>,
    pub suites: BTreeMap<String, Result<Suite, Mistake>>,
    /// Mistakes that leave the rest usable: a misplaced file, or the name of a suite that does not exist.
    loose_ends: Vec<Mistake>,
}

impl Project {
    pub const FOLDER: &str = ".benchbot";
    pub const MAX_SUITES: usize = MAX_SUITES;

    /// `files` has the contents of everything under [`Project::FOLDER`], by path from the root.
    pub fn load(files: &BTreeMap<String, Vec<u8>>) -> Project {
        let mut project = Project {
            config: Ok(Repository::default()),
            suites: BTreeMap::new(),
            loose_ends: Vec::new(),
        };
        for (path, bytes) in files {
            project.add(path, bytes);
        }
        if let (Some(bytes), Ok(_)) = (files.get(Repository::FILE), &project.config) {
            let unknown = project.unknown_suites(bytes);
            project.loose_ends.extend(unknown);
        }
        project
    }

    pub fn suite_file(name: &str) -> String {
        format!("{}/suites/{name}.toml", Project::FOLDER)
    }

    pub fn is_suite_name(name: &str) -> bool {
        Project::load(&BTreeMap::new()).check_name(name).is_ok()
    }

    /// Every mistake, in the order of files and lines.
    pub fn mistakes(&self) -> Vec<&Mistake> {
        let of_suites = self.suites.values().filter_map(|suite| suite.as_ref().err());
        let all = self.config.as_ref().err().into_iter().chain(of_suites).chain(&self.loose_ends);
        let mut all: Vec<&Mistake> = all.collect();
        all.sort_by_key(|mistake| (&mistake.file, mistake.line, mistake.column));
        all
    }

    /// What a request that names no suite runs. These need not exist.
    pub fn default_suites(&self) -> Vec<String> {
        self.default_suites_under(self.config.as_ref().ok())
    }

    /// The same under another branch's config, as for a pull request into a release branch.
    pub fn default_suites_under(&self, config: Option<&Repository>) -> Vec<String> {
        match config.and_then(|config| config.default_suites.clone()) {
            Some(chosen) => chosen,
            None if self.suites.len() == 1 => self.suites.keys().cloned().collect(),
            None => vec!["default".to_owned()],
        }
    }

    /// The suites that cover a changed file. None if there is a default suite, or if no suite is
    /// limited to a part of the repository.
    pub fn suites_for(
        &self,
        config: Option<&Repository>,
        changed: &[String],
    ) -> Option<Vec<String>> {
        let has_default = config.is_some_and(|config| config.default_suites.is_some())
            || self.suites.len() == 1
            || self.suites.contains_key("default");
        let all = self.suites.iter().filter_map(|(name, suite)| Some((name, suite.as_ref().ok()?)));
        let placed: Vec<_> = all.filter(|(_, suite)| suite.has_place()).collect();
        let touched =
            placed.iter().filter(|(_, suite)| changed.iter().any(|path| suite.covers(path)));
        (!has_default && !placed.is_empty())
            .then(|| touched.map(|(name, _)| name.to_string()).collect())
    }

    fn add(&mut self, path: &str, bytes: &[u8]) {
        let Some(inside) = path.strip_prefix(".benchbot/") else {
            return;
        };
        let lower = inside.to_lowercase();
        let suite = inside.strip_prefix("suites/").and_then(|file| file.strip_suffix(".toml"));
        if path == Repository::FILE {
            self.config = parse(path, bytes);
        } else if let Some(name) = suite.filter(|name| !name.contains('/')) {
            match self.check_name(name) {
                Ok(()) => _ = self.suites.insert(name.to_owned(), Suite::parse(path, bytes)),
                Err(message) => self.loose_ends.push(Mistake::in_file(path, message)),
            }
        } else if lower == "config.toml" {
            // Its author expects this policy to apply, so falling back to the defaults would be unsafe.
            let mistake =
                Mistake::in_file(path, format!("rename this file to {}", Repository::FILE));
            self.config = Err(mistake);
        } else if is_meant_for_us(&lower, bytes) {
            let message = "benchbot does not read this file; a suite goes in \
                           .benchbot/suites/NAME.toml, and the policy in .benchbot/config.toml";
            self.loose_ends.push(Mistake::in_file(path, message));
        }
    }

    /// A suite's name is typed in comments, and shown in labels and check runs.
    fn check_name(&self, name: &str) -> Result<(), String> {
        let legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
        if !starts_well || !name.chars().all(legal) || name.len() > MAX_NAME_BYTES {
            Err(format!(
                "rename this file: a suite's name is up to {MAX_NAME_BYTES} letters, digits, \
                 `-`, `_` and `.`, and starts with a letter or digit"
            ))
        } else if VERBS.iter().any(|command| command.eq_ignore_ascii_case(name)) {
            Err(format!(
                "rename this file: `/bench {name}` is a command, so it could never start this suite"
            ))
        } else if let Some(twin) = self.suites.keys().find(|other| other.eq_ignore_ascii_case(name))
        {
            Err(format!(
                "rename this file: comments cannot tell `{name}` from `{twin}`, because `/bench` ignores letter case"
            ))
        } else if self.suites.len() == MAX_SUITES {
            Err(format!("there are more suites than the limit of {MAX_SUITES}"))
        } else {
            Ok(())
        }
    }

    fn unknown_suites(&self, config: &[u8]) -> Vec<Mistake> {
        let named: Named = parse(Repository::FILE, config).unwrap_or_default();
        let text = decode(config);
        let known: Vec<&str> = self.suites.keys().map(String::as_str).collect();
        let mistake = |name: Spanned<String>| {
            let advice = suggestion(name.get_ref(), &known);
            let message = format!("no suite `{}`; {advice}", name.get_ref());
            Mistake::at(Repository::FILE, &text, name.span().start, message)
        };
        (named.default_suites.into_iter())
            .chain(named.labels.into_values().flatten())
            .chain(named.auto.into_iter().chain(named.schedule).map(|table| table.suite))
            .filter(|name| !self.suites.contains_key(name.get_ref()))
            .take(MAX_SUITES)
            .map(mistake)
            .collect()
    }
}

/// The folder may also hold the scripts and data that suites use.
fn is_meant_for_us(lower_path: &str, bytes: &[u8]) -> bool {
    let misnamed = ["config.yml", "config.yaml", "config.toml.txt", "benchbot.toml"];
    let has_our_tables =
        || ["[[benchmark]]", "[policy]"].iter().any(|table| decode(bytes).contains(table));
    misnamed.contains(&lower_path)
        || [".toml", ".toml.txt"].iter().any(|end| lower_path.ends_with(end)) && has_our_tables()
}

/// The suites that the config names, and where.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    default_suites: Vec<Spanned<String>>,
    labels: BTreeMap<String, Vec<Spanned<String>>>,
    auto: Vec<NamedByTable>,
    schedule: Vec<NamedByTable>,
}

#[derive(Deserialize)]
struct NamedByTable {
    suite: Spanned<String>,
}
