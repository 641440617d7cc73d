//! Having a harness list its benchmarks, and run only some of them.
//!
//! A selection may take in more than was asked for, as other results are dropped. One that misses a
//! benchmark is found out at its first run, and then the suite's own command is used as it is.

use std::fmt;
use std::time::Duration;

use super::scan::pattern;
use crate::model::{HarnessLaunch, Plugin};
pub use crate::shell::SimpleCommand as Command;
use crate::shell::{Script, Word};
use crate::text::quote;

/// How to drive one harness.
pub struct Harness {
    pub start: Start,
    /// Makes the command list its benchmarks or, without `names`, run them as briefly as it can.
    pub list: fn(&mut Command),
    pub names: Option<fn(&str) -> Vec<String>>,
    pub select: fn(&mut Command, &Selection<'_>),
    /// How many values of [`Selection::way`] are worth trying.
    pub ways: usize,
    /// Makes a command that has selected one benchmark run it exactly so many times.
    pub count: Option<fn(&mut Command, u64)>,
    /// For the programs that a launcher would start, where it does not set these itself.
    pub env: &'static [(&'static str, &'static str)],
    /// The suite's own command runs without it, and so can check it.
    pub plugin: Option<fn() -> Plugin>,
    /// A variable that, at 1, keeps the harness's runtime to one core.
    pub cores: Option<&'static str>,
    /// A speed that differs by less than this factor from that in the suite's own command may only be
    /// warmer, or less disturbed.
    pub tolerance: f64,
    pub frames: Option<Frames>,
}

/// Patterns for the names of a harness's own functions in a profile.
#[derive(Clone, Copy)]
pub struct Frames {
    /// The one that calls a benchmark and times it.
    pub timing: &'static str,
    pub all: &'static str,
}

/// How to tell that a suite's command starts the harness.
pub enum Start {
    /// It is this launcher, which will say what it would start.
    Launcher([&'static str; 2]),
    /// One of its words starts like this, so further words reach the harness too.
    Word(&'static str),
}

pub struct Selection<'a> {
    /// As the harness's reader gives them. Untrusted.
    pub names: &'a [&'a str],
    /// How long to time each for, unless the suite has chosen that itself.
    pub length: Duration,
    /// A later way is for when the one before it fails, or takes far longer than `length`.
    pub way: usize,
    /// The machine is busy, so it is to show the times of slices that are shorter than a turn on a core.
    pub in_slices: bool,
}

impl Harness {
    /// Lists its benchmarks by running them all as they are.
    pub(super) const fn new(start: Start, select: fn(&mut Command, &Selection<'_>)) -> Harness {
        Harness {
            start,
            list: |_| (),
            names: None,
            select,
            ways: 1,
            count: None,
            env: &[],
            plugin: None,
            cores: None,
            tolerance: 1.25,
            frames: None,
        }
    }

    /// Whether its launcher is in `run`, if only as a part.
    pub fn is_launched_by(&self, run: &str) -> bool {
        matches!(self.start, Start::Launcher(words) if Script::parse(run).calls(words))
    }

    /// None unless `run` is one command, perhaps after a `cd`, that starts this harness.
    pub fn command(&self, run: &str) -> Option<Command> {
        let command = Script::parse(run).simple?;
        let fits = match self.start {
            Start::Launcher(launcher) => {
                let is_setting = |word: &&str| word.contains('=') || word.starts_with('+');
                command.words().filter(|word| !is_setting(word)).take(2).eq(launcher)
            }
            Start::Word(start) => command.words().any(|word| word.starts_with(start)),
        };
        fits.then_some(command)
    }
}

impl Command {
    /// It starts from the checkout, wherever that is by then.
    pub fn of_launch(launch: &HarnessLaunch) -> Command {
        let source = |text: &str| {
            text.split(&launch.checkout).map(quote).collect::<Vec<_>>().join("\"$top\"")
        };
        let is_path = |name: &str, value: &str| {
            value.contains(&launch.checkout) && pattern!(r"^[A-Za-z_]\w*$").is_match(name)
        };
        let paths = launch.env.iter().filter(|(name, value)| is_path(name, value));
        let exports: String =
            paths.map(|(name, value)| format!("export {name}={} && ", source(value))).collect();
        let words =
            launch.words.iter().map(|text| Word { text: text.clone(), source: source(text) });
        // A runner's words are not the harness's, so no selection may change them.
        let runner: String = launch.runner.iter().map(|word| source(word) + " ").collect();
        let folder = source(&launch.folder);
        let before = format!("top=$(pwd -P) && {exports}cd {folder} && exec {runner}");
        Command { before, words: words.collect(), after: String::new() }
    }

    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        self.words.iter().map(|word| word.text.as_str())
    }

    pub(super) fn add(&mut self, words: impl IntoIterator<Item = impl AsRef<str>>) {
        let word = |text: &str| Word { text: text.to_owned(), source: quote(text) };
        self.words.extend(words.into_iter().map(|text| word(text.as_ref())));
    }

    /// `keep` gets each word but the first, and the word before it.
    pub(super) fn retain(&mut self, keep: impl Fn(&str, &str) -> bool) {
        let mut before: Option<String> = None;
        self.words.retain(|word| {
            before.replace(word.text.clone()).is_none_or(|before| keep(&word.text, &before))
        });
    }

    /// Of `option VALUE` or `option=VALUE`.
    fn value(&self, option: &str) -> Option<&str> {
        let apart = self.words().skip_while(|word| *word != option).nth(1);
        apart.or_else(|| self.words().find_map(|word| word.strip_prefix(option)?.strip_prefix('=')))
    }

    /// Whether the suite leaves `option` out, or has it as `benchbot init` writes it.
    pub(super) fn is_usual(&self, option: &str, usual: &str) -> bool {
        self.value(option).is_none_or(|value| value == usual)
    }

    /// For an option that takes no value.
    pub(super) fn add_flag(&mut self, flag: &str) {
        if !self.words().any(|word| word == flag) {
            self.add([flag]);
        }
    }

    pub(super) fn remove(&mut self, option: &str) {
        self.retain(|word, before| word.split('=').next() != Some(option) && before != option);
    }

    pub(super) fn set(&mut self, option: &str, value: impl fmt::Display) {
        self.remove(option);
        self.add([format!("{option}={value}")]);
    }

    /// It goes before the program, so it is the last change to make.
    pub(super) fn set_variable(&mut self, name: &str, value: u128) {
        let setting = format!("{name}={value}");
        self.words.insert(0, Word { text: setting.clone(), source: setting });
    }

    /// For Rust's harnesses, where a word that is no option's value selects benchmarks.
    pub(super) fn remove_rust_filters(&mut self) {
        let takes_value = |word: &str| {
            word.starts_with('-') && !word.contains('=') && !RUST_FLAGS.contains(&word)
        };
        self.retain(|word, before| {
            word != "--exact" && word.starts_with('-') || takes_value(before)
        });
    }
}

/// The options of Criterion, Divan and libtest that take no value.
const RUST_FLAGS: [&str; 15] = [
    "--bench",
    "--discard-baseline",
    "--exact",
    "--ignored",
    "--include-ignored",
    "--nocapture",
    "--no-capture",
    "--noplot",
    "--quick",
    "--quiet",
    "--show-output",
    "--verbose",
    "-n",
    "-q",
    "-v",
];

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<&str> = self.words.iter().map(|word| word.source.as_str()).collect();
        write!(f, "{}{}{}", self.before, words.join(" "), self.after)
    }
}

/// A regular expression for any of `names`. Dialects escape differently, so a dot stands for each
/// character that could be special.
pub fn any_of<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let loose = |name| pattern!(r"[\\^$*+?()\[\]{}|]").replace_all(name, ".").into_owned();
    let names: indexmap::IndexSet<String> = names.into_iter().map(loose).collect();
    format!("({})", Vec::from_iter(names).join("|"))
}

/// The names in the `--list` of libtest, which Criterion imitates.
pub fn rust_names(text: &str) -> Vec<String> {
    let names = text
        .lines()
        .filter_map(|line| line.strip_suffix(": benchmark").or(line.strip_suffix(": bench")));
    names.map(|name| name.trim().to_owned()).collect()
}
