//! Passing `filter=` on to a harness, so that the benchmarks it leaves out cost no time.
//!
//! A narrowed command runs at least what the glob matches, and nothing that the suite's own
//! command would not. Where that is in doubt the command is left alone. Only letters, digits and
//! underscores of the glob, or of the names in the output, ever reach the shell.

use std::collections::BTreeSet;

use super::scan::pattern;
use super::{Format, go};

/// Options of Cargo and of the Rust harnesses whose next word is their value, and so no filter.
const RUST_OPTIONS_WITH_VALUES: [&str; 21] = [
    "-p",
    "--package",
    "--bench",
    "-F",
    "--features",
    "--manifest-path",
    "--profile",
    "--target",
    "--exclude",
    "--color",
    "--output-format",
    "--warm-up-time",
    "--measurement-time",
    "--sample-size",
    "--nresamples",
    "--sample-count",
    "--min-time",
    "--max-time",
    "--timer",
    "--threads",
    "--skip",
];

/// The shell command `run` with the harness's own filter added, if one can safely be.
///
/// `seen` is the names that `glob` matched in the output of `run`, or empty before it has run.
/// Go and JMH filter on only a part of the name, so for them the glob is seldom enough.
pub fn narrow(format: &Format, run: &str, glob: &str, seen: &[&str]) -> Option<String> {
    let words = last_command(run)?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let has = |start: &str| words.iter().any(|word| word.starts_with(start));
    let arguments = match format {
        Format::Go => go_filter(&words, glob, seen)?,
        Format::Libtest | Format::Criterion | Format::Divan => cargo_filter(&words, glob)?,
        Format::GoogleBenchmark if has("--benchmark_") && !has("--benchmark_filter") => {
            format!("--benchmark_filter={}", required_word(glob)?)
        }
        Format::PytestBenchmark if has("--benchmark-json") && !has("-k") => {
            let is_operator = |word: &&str| matches!(*word, "and" | "not");
            format!("-k {}", required_word(glob).filter(|word| !is_operator(word))?)
        }
        Format::Jmh if has("-rf") => format!("-e '^(?!({})$)'", jmh_methods(seen)?),
        _ => return None,
    };
    Some(format!("{} {arguments}", run.trim_end()))
}

/// The words of the command that further arguments would reach, if `run` is plain enough to say.
fn last_command(run: &str) -> Option<Vec<String>> {
    let inert = pattern!(r#"'[^']*'|"[^"\\`]*"|&&|[0-9]?>&[0-9]"#);
    let bare = inert.replace_all(run.trim(), " ");
    if bare.contains(['|', ';', '&', '#', '(', ')', '`', '\\', '<', '$', '\n']) {
        return None;
    }
    let words = shlex::split(run)?;
    let last = words.rsplit(|word| word == "&&").next()?;
    let is_argument = |word: &&String| !pattern!("^[0-9]?>").is_match(word);
    let glued = last.iter().any(|word| word.contains("&&"));
    (!glued).then(|| last.iter().filter(is_argument).cloned().collect())
}

/// The longest word that every name matching `glob` holds.
fn required_word(glob: &str) -> Option<&str> {
    // Classes, choices and escapes could each make a word optional.
    let certain = glob.split(['[', '{', '\\']).next()?;
    let words = pattern!("[A-Za-z_][A-Za-z0-9_]{2,}").find_iter(certain);
    words.map(|word| word.as_str()).max_by_key(|word| word.len())
}

fn cargo_filter(words: &[&str], glob: &str) -> Option<String> {
    let cargo = words.iter().position(|word| *word == "cargo")?;
    let mut rest = words[cargo + 1..].iter().skip_while(|word| word.starts_with('+'));
    rest.next().filter(|word| **word == "bench")?;
    while let Some(word) = rest.next() {
        if RUST_OPTIONS_WITH_VALUES.contains(word) {
            rest.next();
        } else if !word.starts_with('-') || *word == "--exact" {
            return None;
        }
    }
    let separator = if words.contains(&"--") { "" } else { "-- " };
    Some(format!("{separator}{}", required_word(glob)?))
}

/// A second `-bench` replaces the first, which must therefore have selected everything.
fn go_filter(words: &[&str], glob: &str, seen: &[&str]) -> Option<String> {
    let line = words.join(" ");
    let mut flags = pattern!(r" -?(-(?:test\.)?bench)[= ](\S+)").captures_iter(&line);
    let (_, [flag, selection]) = flags.next()?.extract();
    if flags.next().is_some() || !matches!(selection, "." | ".*") || words.contains(&"-args") {
        return None;
    }
    // Left alone in the output, a name's own `-64` would be taken for GOMAXPROCS and dropped.
    let numbered = pattern!("-[0-9]+$");
    if seen.is_empty() {
        let start = pattern!("^[A-Z][A-Za-z0-9_]*").find(glob)?;
        let may_name_package = glob.contains(['.', '-']);
        return (!may_name_package).then(|| format!("{flag} '^Benchmark{}'", start.as_str()));
    }
    let endings: BTreeSet<_> =
        seen.iter().map(|name| Some(numbered.find(name)?.as_str())).collect();
    if endings.len() == 1 && !endings.contains(&None) {
        return None;
    }
    let function =
        |name| pattern!("^[^/-]*").find(go::short_name(name)).map(|found| found.as_str());
    let functions = alternatives(seen.iter().copied().filter_map(function))?;
    Some(format!("{flag} '^Benchmark({functions})$'"))
}

/// JMH would add a second pattern to the suite's own, so everything else is excluded instead.
fn jmh_methods(seen: &[&str]) -> Option<String> {
    alternatives(seen.iter().filter_map(|name| name.split('/').next()))
}

/// `a|b|c`, if the names are plain and few enough for a command line.
fn alternatives<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let names: Vec<&str> = names.collect::<BTreeSet<_>>().into_iter().collect();
    let plain = names.iter().all(|name| pattern!("^[A-Za-z0-9_.]+$").is_match(name));
    Some(names.join("|")).filter(|joined| plain && (1..=16_000).contains(&joined.len()))
}
