//! The variables that bring the hooks in, and the way back to the values that the build had.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use sha2::{Digest, Sha256};

use crate::agent::protocol::Env;

pub const CLANG_EDITS: &str = "CCC_OVERRIDE_OPTIONS";
pub const RUSTC_WRAPPER: &str = "RUSTC_WRAPPER";
const GO_FLAGS: &str = "GOFLAGS";
/// Lists of folders, which a build may extend.
const LISTS: [&str; 2] = ["COMPILER_PATH", "PATH"];
/// Starts the name under which a replaced value is kept.
const OWN: &str = "BENCHBOT_OWN_";
/// Holds a digest of each variable that the command started with.
const INHERITED: &str = "BENCHBOT_INHERITED";
/// A launch must have it in any case, or benchbot's own choice would beat the user's.
const GO_CORES: &str = "GOMAXPROCS";

pub struct Variables<'a> {
    /// Reads the command's own.
    var: &'a dyn Fn(&str) -> Option<String>,
    pub env: Env,
}

impl<'a> Variables<'a> {
    pub fn new(var: &'a dyn Fn(&str) -> Option<String>) -> Variables<'a> {
        Variables { var, env: Env::new() }
    }

    pub fn prepend(&mut self, list: &str, folder: String) {
        let rest = (self.var)(list).map(|own| format!(":{own}")).unwrap_or_default();
        self.env.insert(list.to_owned(), folder + &rest);
    }

    pub fn replace(&mut self, name: &str, value: String) {
        self.env.extend((self.var)(name).map(|own| (own_name(name), own)));
        self.env.insert(name.to_owned(), value);
    }

    /// Of two such flags Go takes the later one, and our hook then calls the user's.
    pub fn add_go_flags(&mut self, flags: &str) {
        let own = (self.var)(GO_FLAGS).filter(|own| !own.is_empty());
        let own = own.or_else(|| self.saved_go_flags()).unwrap_or_default();
        self.env.insert(GO_FLAGS.to_owned(), format!("{own} {flags}"));
        self.env.insert(own_name(GO_FLAGS), own);
    }

    /// What `go env -w` has set, which the variable would hide.
    fn saved_go_flags(&self) -> Option<String> {
        let var = self.var;
        let config = var("XDG_CONFIG_HOME").or_else(|| Some(var("HOME")? + "/.config"));
        let saved = fs::read_to_string(var("GOENV").or_else(|| Some(config? + "/go/env"))?).ok()?;
        Some(saved.lines().find_map(|line| line.strip_prefix("GOFLAGS="))?.to_owned())
    }

    /// For [`not_inherited`]. The command has the variables `names` as well as this process's.
    pub fn note_inherited(&mut self, names: impl Iterator<Item = String>) {
        let names = env::vars_os().flat_map(|(name, _)| name.into_string()).chain(names);
        let digests = names.filter_map(|name| Some(digest(&name, &(self.var)(&name)?)));
        self.env.insert(INHERITED.to_owned(), digests.collect::<Vec<_>>().join(" "));
    }
}

fn digest(name: &str, value: &str) -> String {
    hex::encode(&Sha256::digest(format!("{name}={value}"))[..8])
}

pub fn own_name(name: &str) -> String {
    format!("{OWN}{name}")
}

fn is_cargos(name: &str) -> bool {
    name == RUSTC_WRAPPER || name.starts_with("CARGO_TARGET_") && name.ends_with("_RUNNER")
}

/// For a hook that Cargo has called.
pub fn as_cargo_had_it(name: &str) -> Option<String> {
    env::var(if is_cargos(name) { own_name(name) } else { name.to_owned() }).ok()
}

/// The value that `name` would have without the hooks in `ours`.
pub fn without_hooks(ours: &Path, name: &str) -> Option<String> {
    let value = env::var(name).ok()?;
    if !value.contains(&*ours.to_string_lossy()) {
        Some(value)
    } else if LISTS.contains(&name) {
        let others = value.split(':').filter(|folder| !Path::new(folder).starts_with(ours));
        Some(others.collect::<Vec<_>>().join(":")).filter(|list| !list.is_empty())
    } else {
        env::var(own_name(name)).ok()
    }
}

/// A command whose compilers do not see the hooks in `ours`.
pub fn unhooked(ours: &Path, program: &Path) -> Command {
    let mut command = Command::new(program);
    for name in LISTS.into_iter().chain([CLANG_EDITS]).filter(|name| env::var(name).is_ok()) {
        match without_hooks(ours, name) {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

/// What the command and its launcher have set. The rest may be secret, and every sample inherits it anyway.
pub fn not_inherited(ours: &Path) -> Env {
    let inherited = env::var(INHERITED).unwrap_or_default();
    let names = env::vars_os().flat_map(|(name, _)| name.into_string());
    let names = names.filter(|name| name != INHERITED && !name.starts_with(OWN));
    let variables = names.filter_map(|name| without_hooks(ours, &name).map(|value| (name, value)));
    let is_new = |(name, value): &(String, String)| match name.as_str() {
        GO_CORES => true,
        GO_FLAGS => env::var(own_name(name)).as_ref() != Ok(value),
        _ => !inherited.contains(&digest(name, value)),
    };
    variables.filter(is_new).collect()
}

/// The words of the user's own `-FLAG=COMMAND` in `GOFLAGS`.
pub fn own_go_command(flag: &str) -> Vec<String> {
    let flags = env::var(own_name(GO_FLAGS)).unwrap_or_default();
    let command = go_fields(&flags)
        .into_iter()
        .rev()
        .find_map(|field| field.trim_start_matches('-').strip_prefix(flag)?.strip_prefix('='));
    go_fields(command.unwrap_or_default()).into_iter().map(String::from).collect()
}

/// Go takes quotes only round a whole field, and has no escapes.
fn go_fields(text: &str) -> Vec<&str> {
    let (mut fields, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let (field, after) = match first {
            '"' | '\'' => rest[1..].split_once(first).unwrap_or((&rest[1..], "")),
            _ => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        };
        fields.push(field);
        rest = after.trim_start();
    }
    fields
}
