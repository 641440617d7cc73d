//! Cargo's settings, resolved as Cargo resolves them.
//!
//! `cargo config get` is unstable, and the cargo-config2 crate knows neither `include` nor `--config`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cargo_platform::{Cfg, Platform};
use toml::{Table, Value};

use crate::process;
use crate::toolchain::Var;

/// Cargo refuses a cycle of `include`s, so this limit only keeps us from following one for ever.
const MAX_INCLUDE_DEPTH: usize = 8;

/// The variable that stands for the setting `key`.
pub fn variable(key: &[&str]) -> String {
    format!("CARGO_{}", key.join("_").to_uppercase().replace(['-', '.'], "_"))
}

/// The settings of one call of Cargo. A file that cannot be read counts as empty, as Cargo will report it.
pub struct Settings<'a> {
    /// Where Cargo was started.
    folder: &'a Path,
    var: Var<'a>,
    home: Option<PathBuf>,
    /// From `--config`, which overrides the variables. The strongest comes first.
    options: Vec<Layer>,
    /// The variables override these. The strongest comes first.
    files: Vec<Layer>,
}

struct Layer {
    table: Table,
    /// Where its relative paths start.
    root: PathBuf,
}

struct Setting {
    value: Value,
    root: PathBuf,
}

impl<'a> Settings<'a> {
    /// For a Cargo that was started in `folder` with the arguments `words`.
    pub fn read(folder: &'a Path, words: &[String], var: Var<'a>) -> Settings<'a> {
        let home = var("CARGO_HOME").filter(|home| !home.is_empty());
        let home = home.or_else(|| Some(var("HOME")? + "/.cargo")).map(|home| folder.join(home));
        let mut folders: Vec<_> = folder.ancestors().map(|above| above.join(".cargo")).collect();
        folders.extend(home.clone().filter(|home| !folders.contains(home)));
        let files = folders.iter().filter_map(|folder| {
            let names = ["config", "config.toml"];
            names.map(|name| folder.join(name)).into_iter().find(|file| file.is_file())
        });
        let options =
            config_options(words).into_iter().rev().flat_map(|option| match folder.join(option) {
                file if file.is_file() => Layer::of_file(&file, 0),
                _ => Layer::of_text(option, folder, folder, 0),
            });
        Settings {
            options: options.collect(),
            files: files.flat_map(|file| Layer::of_file(&file, 0)).collect(),
            folder,
            var,
            home,
        }
    }

    pub fn target_folder(&self) -> Option<PathBuf> {
        let setting = self.of_variable("CARGO_TARGET_DIR");
        let Setting { value, root } = setting.or_else(|| self.get(&["build", "target-dir"]))?;
        Some(root.join(value.as_str()?))
    }

    pub fn build_folder(&self) -> Option<PathBuf> {
        let Setting { value, root } = self.get(&["build", "build-dir"])?;
        let home = self.home.as_deref().unwrap_or(Path::new("/"));
        let path = value.as_str()?.replace("{cargo-cache-home}", &home.to_string_lossy());
        Some(root.join(path.replace("{workspace-root}", &self.folder.to_string_lossy())))
    }

    pub fn rustc_wrapper(&self) -> Option<String> {
        self.tool("rustc-wrapper", "RUSTC_WRAPPER")
    }

    /// The words that go before a program for the target `triple`.
    pub fn runner(&self, triple: &str) -> Result<Vec<String>> {
        let mut runner = self.get(&["target", triple, "runner"]);
        if runner.is_none() && self.conditional("runner").next().is_some() {
            // Cargo looks twice, as a condition may bring flags that make another one true.
            let facts = self.facts(triple, &self.facts(triple, &[])?)?;
            let mut runners = self.conditional("runner");
            runner = runners.find(|(when, _)| when.matches(triple, &facts)).map(|found| found.1);
        }
        Ok(runner.map(|runner| runner.command()).unwrap_or_default())
    }

    /// The facts that a `cfg()` is tested against, given the flags that the `known` facts switch on.
    fn facts(&self, triple: &str, known: &[Cfg]) -> Result<Vec<Cfg>> {
        let mut rustc = Command::new(self.tool("rustc", "RUSTC").unwrap_or("rustc".to_owned()));
        rustc.args(["--print=cfg", "--target", triple]).args(self.rustflags(triple, known));
        let printed = process::output(rustc.current_dir(self.folder))?;
        Ok(String::from_utf8(printed)?.lines().map(str::parse).collect::<Result<_, _>>()?)
    }

    fn rustflags(&self, triple: &str, facts: &[Cfg]) -> Vec<String> {
        if let Some(flags) = (self.var)("CARGO_ENCODED_RUSTFLAGS") {
            return flags.split_terminator('\x1f').map(String::from).collect();
        } else if let Some(flags) = self.of_variable("RUSTFLAGS") {
            return flags.words();
        }
        let conditional = self.conditional("rustflags");
        let met = conditional.filter(|(when, _)| !facts.is_empty() && when.matches(triple, facts));
        let mut settings = self.all(&["target", triple, "rustflags"]);
        settings.extend(met.map(|found| found.1));
        if settings.is_empty() {
            settings = self.all(&["build", "rustflags"]);
        }
        settings.iter().rev().flat_map(Setting::words).collect()
    }

    /// The variable `name` overrides every setting. If it is empty, no such tool is used.
    fn tool(&self, key: &str, name: &str) -> Option<String> {
        let setting = self.of_variable(name).or_else(|| self.get(&["build", key]))?;
        Some(setting.program(setting.value.as_str().filter(|tool| !tool.is_empty())?))
    }

    fn get(&self, key: &[&str]) -> Option<Setting> {
        self.all(key).into_iter().next()
    }

    /// The strongest comes first.
    fn all(&self, key: &[&str]) -> Vec<Setting> {
        let options = self.options.iter().filter_map(|layer| layer.get(key));
        let files = self.files.iter().filter_map(|layer| layer.get(key));
        options.chain(self.of_variable(&variable(key))).chain(files).collect()
    }

    fn of_variable(&self, name: &str) -> Option<Setting> {
        Some(Setting { value: (self.var)(name)?.into(), root: self.folder.to_owned() })
    }

    /// Each `target.'cfg(..)'.KEY`, the strongest first.
    fn conditional(&self, key: &str) -> impl Iterator<Item = (Platform, Setting)> {
        self.options.iter().chain(&self.files).flat_map(move |layer| {
            let targets = layer.table.get("target").and_then(Value::as_table);
            targets.into_iter().flat_map(Table::keys).filter_map(move |target| {
                let when = target.parse().ok().filter(|when| matches!(when, Platform::Cfg(_)))?;
                Some((when, layer.get(&["target", target, key])?))
            })
        })
    }
}

/// The values of `--config`. What follows `--` is the benchmark's.
fn config_options(words: &[String]) -> Vec<&str> {
    let (mut words, mut values) = (words.iter().take_while(|word| *word != "--"), Vec::new());
    while let Some(word) = words.next() {
        values.extend(match word.as_str() {
            "--config" => words.next().map(String::as_str),
            word => word.strip_prefix("--config="),
        });
    }
    values
}

impl Layer {
    fn of_file(file: &Path, depth: usize) -> Vec<Layer> {
        let folder = file.parent().unwrap_or(file);
        let text = fs::read_to_string(file).unwrap_or_default();
        Layer::of_text(&text, folder, folder.parent().unwrap_or(folder), depth)
    }

    /// The layer for `text`, and one for each file in `folder` that it includes, the strongest first.
    fn of_text(text: &str, folder: &Path, root: &Path, depth: usize) -> Vec<Layer> {
        let table: Table = text.parse().unwrap_or_default();
        let includes = table.get("include").and_then(Value::as_array);
        let included: Vec<_> = (includes.filter(|_| depth < MAX_INCLUDE_DEPTH).into_iter())
            .flat_map(|includes| includes.iter().rev())
            .filter_map(|include| include.get("path").unwrap_or(include).as_str())
            .flat_map(|path| Layer::of_file(&folder.join(path), depth + 1))
            .collect();
        [Layer { table, root: root.to_owned() }].into_iter().chain(included).collect()
    }

    fn get(&self, key: &[&str]) -> Option<Setting> {
        let (first, rest) = key.split_first()?;
        let value = rest.iter().try_fold(self.table.get(*first)?, |value, name| value.get(name))?;
        Some(Setting { value: value.clone(), root: self.root.clone() })
    }
}

impl Setting {
    fn words(&self) -> Vec<String> {
        match &self.value {
            Value::String(text) => text.split_whitespace().map(String::from).collect(),
            Value::Array(words) => words.iter().flat_map(Value::as_str).map(String::from).collect(),
            _ => Vec::new(),
        }
    }

    fn command(&self) -> Vec<String> {
        let mut words = self.words();
        if let Some(first) = words.first_mut() {
            *first = self.program(first);
        }
        words
    }

    /// A bare name is left for `PATH`.
    fn program(&self, name: &str) -> String {
        match name.contains('/') {
            true => self.root.join(name).to_string_lossy().into_owned(),
            false => name.to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use tempfile::TempDir;

    use super::*;
    use crate::toolchain::cargo::own_folders;

    const TRIPLE: &str = "x86_64-unknown-linux-gnu";

    /// Holds the checkout `work/src` and Cargo's home `home`.
    fn machine(files: &[(&str, &str)]) -> TempDir {
        let root = TempDir::new().unwrap();
        for (name, text) in files.iter().chain(&[("work/src/README", "")]) {
            let file = root.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        root
    }

    fn with_home(root: &TempDir) -> impl Fn(&str) -> Option<String> {
        |name| match name {
            "CARGO_HOME" => Some(root.path().join("home").display().to_string()),
            "RUSTC" => Some(Path::new(env!("CARGO")).with_file_name("rustc").display().to_string()),
            _ => None,
        }
    }

    #[test]
    fn only_a_folder_outside_the_checkout_is_replaced() {
        let (target, build) = (&["CARGO_TARGET_DIR"][..], &["CARGO_BUILD_BUILD_DIR"][..]);
        let shared = ("home/config.toml", "build.target-dir = '/shared'");
        for (files, expected) in [
            (&[][..], &[][..]),
            (&[shared], target),
            (&[shared, ("work/src/.cargo/config", "build.target-dir = 'out'")], &[]),
            (&[("work/.cargo/config.toml", "build.target-dir = 'out'")], target),
            (&[("work/src/.cargo/config.toml", "build.target-dir = 'a/../../out'")], target),
            (&[("work/src/rust/.cargo/config.toml", shared.1)], target),
            (&[("home/config.toml", "include = ['a.toml']"), ("home/a.toml", shared.1)], target),
            (&[("home/config.toml", "include = ['config.toml']")], &[]),
            (&[("home/config.toml", "build.build-dir = '{cargo-cache-home}/build'")], build),
            (&[("home/config.toml", "build.build-dir = '{workspace-root}/build'")], &[]),
        ] {
            let root = machine(files);
            let checkout = root.path().join("work/src");
            let variables = own_folders(&checkout, &with_home(&root));
            assert_eq!(
                Vec::from_iter(variables.iter().map(|(name, _)| *name)),
                expected,
                "{files:?}"
            );
            assert!(variables.iter().all(|(_, folder)| *folder == checkout.join("target")));
        }
    }

    #[test]
    fn the_runner_is_the_one_that_cargo_would_choose() {
        let own = "work/src/.cargo/config.toml";
        let by_name = format!("target.{TRIPLE}.runner = 'tools/run -x'");
        let by_cfg = "target.'cfg(unix)'.runner = ['env', 'A=b c']";
        let by_flag = "build.rustflags = '--cfg tuned'\ntarget.'cfg(tuned)'.runner = 'nice'";
        for (files, words, expected) in [
            (&[(own, "target.'cfg(windows)'.runner = 'wine'")][..], &[][..], &[][..]),
            (&[(own, by_cfg)], &[], &["env", "A=b c"]),
            (&[(own, by_cfg), ("home/config.toml", &by_name)], &[], &["/tools/run", "-x"]),
            (&[(own, by_flag)], &[], &["nice"]),
            (&[], &["bench", "--config", by_cfg], &["env", "A=b c"]),
            (&[], &["bench", "--", "--config", by_cfg], &[]),
            (&[("work/src/a.toml", &by_name)], &["--config=a.toml"], &["/work/tools/run", "-x"]),
        ] {
            let root = machine(files);
            let (checkout, var) = (root.path().join("work/src"), with_home(&root));
            let words: Vec<_> = words.iter().map(|word| word.to_string()).collect();
            let runner = Settings::read(&checkout, &words, &var).runner(TRIPLE).unwrap();
            let within = |word: &String| word.replace(root.path().to_str().unwrap(), "");
            assert_eq!(Vec::from_iter(runner.iter().map(within)), expected, "{files:?}");
        }
    }
}
