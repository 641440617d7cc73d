//! What the App asks of GitHub, from `app-manifest.yml`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub description: String,
    pub public: bool,
    pub default_permissions: Permissions,
    pub default_events: Vec<String>,
}

impl Manifest {
    pub fn built_in() -> Self {
        serde_norway::from_str(include_str!("../../app-manifest.yml"))
            .expect("app-manifest.yml is valid")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Read,
    Write,
    Admin,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Permissions(pub BTreeMap<String, Level>);

impl Permissions {
    pub fn allow(&self, name: &str, level: Level) -> bool {
        self.0.get(name).is_some_and(|held| *held >= level)
    }

    /// Those of `wanted` that these do not cover.
    pub fn lacking<'a>(&self, wanted: &'a Permissions) -> Vec<(&'a str, Level)> {
        let wanted = wanted.0.iter().map(|(name, level)| (name.as_str(), *level));
        wanted.filter(|(name, level)| !self.allow(name, *level)).collect()
    }
}
