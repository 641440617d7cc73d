//! `extends`: a suite that starts from one in another repository.

use serde::{Deserialize, Deserializer, Serialize, de};
use toml::{Table, Value};

use super::values::is_plain_name;
use super::{Mistake, Project, Suite, parse};
use crate::model::Sha;

/// A repository must ask for its rig and limits in its own file.
const NEVER_INHERITED: [&str; 4] = ["paths", "rig", "root", "timeout"];
/// These refer to the axes, so they are dropped if the extending suite has its own [matrix].
const OF_THE_MATRIX: [&str; 4] = ["matrix", "exclude", "pin", "hypothesis"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "{ repo = \"OWNER/NAME\", commit = \"FULL SHA\", suite = \"NAME\" }"
)]
pub struct Extends {
    #[serde(deserialize_with = "repo_name")]
    pub repo: String,
    pub commit: Sha,
    pub suite: String,
    /// The extending file's name and keys. Only keys that it has may override, not their defaults.
    #[serde(skip)]
    pub(super) own: (String, Table),
}

impl Extends {
    /// The path in the other repository.
    pub fn file(&self) -> String {
        Project::suite_file(&self.suite)
    }

    /// The whole suite, given the other repository's file if it has one.
    pub fn resolve(&self, other: Option<&[u8]>) -> Result<Suite, Mistake> {
        let (file, own) = &self.own;
        let name = format!("{}@{}:{}", self.repo, self.commit.short(), self.file());
        let refuse = |message: String| Err(Mistake::in_file(file, message));
        let Some(other) = other else {
            return refuse(format!("there is no {name} to extend; check the keys of `extends`"));
        };
        if Suite::parse(&name, other)?.extends.is_some() {
            return refuse(format!(
                "{name} extends a suite itself; extend that other suite directly"
            ));
        }
        let mut merged: Table = parse(&name, other)?;
        let replaced = |key: &str| own.contains_key("matrix") && OF_THE_MATRIX.contains(&key);
        merged.retain(|key, _| !NEVER_INHERITED.contains(&key) && !replaced(key));
        if merged.get("matrix").is_some_and(|axes| axes.get("rig").is_some()) {
            let advice = "which cannot be inherited; give this suite a [matrix] of its own";
            return refuse(format!("the matrix of {name} names rigs, {advice}"));
        }
        overlay(&mut merged, own.clone());
        merged.remove("extends");
        Suite::parse(file, merged.to_string().as_bytes())
            .map_err(|mistake| Mistake::in_file(file, format!("with {name}: {}", mistake.message)))
    }
}

/// `[measure]` and `env` merge by key. Lists of tables grow, except that an entry replaces one of the same `name` or `path`.
fn overlay(under: &mut Table, over: Table) {
    let identity = |entry: &Value| entry.get("name").or(entry.get("path")).cloned();
    for (key, value) in over {
        match (under.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(more)) if key == "measure" || key == "env" => {
                overlay(inner, more)
            }
            (Some(Value::Array(entries)), Value::Array(more))
                if more.first().is_some_and(Value::is_table) =>
            {
                for entry in more {
                    match entries
                        .iter_mut()
                        .find(|old| identity(old).is_some() && identity(old) == identity(&entry))
                    {
                        Some(old) => *old = entry,
                        None => entries.push(entry),
                    }
                }
            }
            (_, value) => _ = under.insert(key, value),
        }
    }
}

pub fn repo_name<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let name = String::deserialize(from)?;
    match name.split_once('/') {
        Some((owner, repo)) if is_plain_name(owner) && is_plain_name(repo) => Ok(name),
        _ => Err(de::Error::custom("name the repository as OWNER/NAME")),
    }
}
