//! Setting the variables that bring the hooks in, and finding the values that the build had before.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;
use std::process::Command;

use sha2::{Digest, Sha256};

use super::hooks::{self, Call, Installer};
use super::linkings;
use crate::toolchain::cc::CLANG_EDITS;

/// Lists of folders, which a build may extend.
const LISTS: [&str; 2] = ["COMPILER_PATH", "PATH"];
/// Starts the name under which a replaced value is kept.
const OWN: &str = "BENCHBOT_OWN_";
/// Holds a digest of each variable that the command started with.
const INHERITED: &str = "BENCHBOT_INHERITED";

pub fn own_name(name: &str) -> String {
    format!("{OWN}{name}")
}

fn digest(name: &str, value: &str) -> String {
    hex::encode(&Sha256::digest(format!("{name}={value}"))[..8])
}

impl Installer<'_> {
    pub fn prepend(&mut self, list: &str, folder: String) {
        let rest = (self.var)(list).map(|own| format!(":{own}")).unwrap_or_default();
        self.env.insert(list.to_owned(), folder + &rest);
    }

    pub fn replace(&mut self, name: &str, value: String) {
        self.env.extend((self.var)(name).map(|own| (own_name(name), own)));
        self.env.insert(name.to_owned(), value);
    }

    pub(super) fn note_inherited(&mut self) {
        let names = env::vars_os().flat_map(|(name, _)| name.into_string());
        let names = names.chain(self.env.keys().cloned());
        let digests = names.filter_map(|name| Some(digest(&name, &(self.var)(&name)?)));
        let digests = digests.collect::<Vec<_>>().join(" ");
        self.env.insert(INHERITED.to_owned(), digests);
    }
}

impl Call<'_> {
    /// The value that the variable `name` would have without the hooks.
    pub fn unhooked_value(&self, name: &str) -> Option<String> {
        let (value, ours) = (env::var(name).ok()?, hooks::folder(self.checkout));
        if !value.contains(&*ours.to_string_lossy()) {
            Some(value)
        } else if LISTS.contains(&name) {
            let others = value.split(':').filter(|folder| !Path::new(folder).starts_with(&ours));
            Some(others.collect::<Vec<_>>().join(":")).filter(|list| !list.is_empty())
        } else {
            env::var(own_name(name)).ok()
        }
    }

    /// `command`, changed so that the C compilers which it starts do not see the hooks.
    pub fn unhooked(&self, mut command: Command) -> Command {
        for name in LISTS.into_iter().chain([CLANG_EDITS]).filter(|name| env::var(name).is_ok()) {
            match self.unhooked_value(name) {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// The variables that the command and its launcher have set. The others may hold secrets, and
    /// every sample inherits them anyway.
    pub(super) fn not_inherited(&self) -> BTreeMap<String, String> {
        let inherited = env::var(INHERITED).unwrap_or_default();
        let names = env::vars_os().flat_map(|(name, _)| name.into_string());
        let names = names.filter(|name| name != INHERITED && !name.starts_with(OWN));
        let variables =
            names.filter_map(|name| self.unhooked_value(&name).map(|value| (name, value)));
        let is_needed = |(name, value): &(String, String)| {
            let decided = linkings().find_map(|linking| (linking.launch_needs)(name, value));
            decided.unwrap_or_else(|| !inherited.contains(&digest(name, value)))
        };
        variables.filter(is_needed).collect()
    }
}
