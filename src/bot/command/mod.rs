//! Reads the commands in a comment.

mod prose;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::config::{MAX_ROUNDS, NameGlob};
use crate::model::Request;
use crate::text::code;

pub const OPTIONS: [&str; 5] = ["base", "filter", "rounds", "smoke", "suite-from"];

const MAX_COMMANDS: usize = 10;
const MAX_LINE_CHARS: usize = 1000;

pub const RUN_FORM: &str =
    "/bench [SUITE ...] [base=REF] [filter=GLOB] [rounds=N] [suite-from=head] [AXIS=VALUE ...]";

/// Suite names and logins are as typed; compare them without regard to case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Command {
    Run(Run),
    Calibrate {
        suites: Vec<String>,
    },
    /// `sha` is 7 to 64 lower-case hex digits. `bare` is a comment that is only "approved".
    Approve {
        sha: Option<String>,
        bare: bool,
    },
    /// `bare` is a comment that is only "cancel".
    Cancel {
        suite: Option<String>,
        bare: bool,
    },
    Bisect(Bisect),
    Status,
    Help,
    Accept {
        reason: String,
    },
    Trust(String),
    Untrust(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub suites: Vec<String>,
    pub base: Option<String>,
    pub filter: Option<String>,
    pub rounds: Option<u32>,
    pub suite_from_head: bool,
    pub smoke: bool,
    /// Every other `key=value`. Only the suite knows whether it is an axis or a typo.
    pub axes: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bisect {
    pub good: String,
    pub bad: String,
    pub suite: Option<String>,
    pub filter: Option<String>,
}

/// Displays as the Markdown reply, in which the user's words are inert.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{problem} The syntax is `{form}`.")]
pub struct CommandError {
    problem: String,
    form: String,
}

/// The comment's commands in order, each once.
pub fn parse(body: &str) -> Vec<Result<Command, CommandError>> {
    let lines = prose::lines(body);
    if let ([line], 1) = (&lines[..], body.trim().lines().count())
        && let Some(command) = bare(line)
    {
        return vec![Ok(command)];
    }
    // Counted before they are parsed, so that a flood of patterns is never compiled.
    let distinct: IndexSet<_> = lines.iter().filter_map(|line| arguments(line)).collect();
    if distinct.len() > MAX_COMMANDS {
        let problem =
            format!("A comment takes at most {MAX_COMMANDS} commands, so none of these ran.");
        return vec![Err(mistake(problem, RUN_FORM))];
    }
    let mut commands = Vec::new();
    for command in distinct.into_iter().map(command) {
        if !commands.contains(&command) {
            commands.push(command);
        }
    }
    commands
}

fn mistake(problem: String, form: &str) -> CommandError {
    let form = form.to_owned();
    CommandError { problem, form }
}

fn bare(line: &str) -> Option<Command> {
    let bare = true;
    match line.trim_end_matches(['.', '!']).to_lowercase().as_str() {
        "approved" => Some(Command::Approve { sha: None, bare }),
        "cancel" => Some(Command::Cancel { suite: None, bare }),
        _ => None,
    }
}

fn arguments(line: &str) -> Option<&str> {
    let (word, rest) = first_word(line);
    word.eq_ignore_ascii_case("/bench").then_some(rest)
}

fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

fn command(arguments: &str) -> Result<Command, CommandError> {
    if arguments.chars().count() > MAX_LINE_CHARS {
        let problem = format!("A command takes at most {MAX_LINE_CHARS} characters.");
        return Err(mistake(problem, RUN_FORM));
    }
    let (verb, rest) = first_word(arguments);
    let (form, command) = match verb.trim_end_matches(['.', '!', ':']).to_lowercase().as_str() {
        "approve" | "approved" => ("/bench approve [SHA]", approve(rest)),
        "cancel" => ("/bench cancel [SUITE]", cancel(rest)),
        "status" => ("/bench status", nothing(rest).map(|()| Command::Status)),
        "help" | "--help" | "-h" | "?" => return Ok(Command::Help),
        "calibrate" => ("/bench calibrate [SUITE ...]", calibrate(rest)),
        "bisect" => ("/bench bisect GOOD..BAD [SUITE] [filter=GLOB]", bisect(rest)),
        "accept" => ("/bench accept REASON", accept(rest)),
        "trust" => ("/bench trust @USER", login(rest).map(Command::Trust)),
        "untrust" => ("/bench untrust @USER", login(rest).map(Command::Untrust)),
        _ => (RUN_FORM, run(arguments).map(Command::Run)),
    };
    command.map_err(|problem| mistake(problem, form))
}

/// A value, or a sentence that says what is wrong.
type Parsed<T> = Result<T, String>;

fn nothing(rest: &str) -> Parsed<()> {
    match rest {
        "" => Ok(()),
        _ => Err(format!("This command does not take {}.", code(rest))),
    }
}

fn at_most_one(text: &str) -> Parsed<Option<&str>> {
    let (word, rest) = first_word(text);
    nothing(rest)?;
    Ok((!word.is_empty()).then(|| unquoted(word)))
}

/// Phones type curly quotes, and people copy names with the backticks that the bot put round them.
fn unquoted(word: &str) -> &str {
    [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”'), ('‘', '’')]
        .into_iter()
        .find_map(|(open, close)| word.strip_prefix(open)?.strip_suffix(close))
        .unwrap_or(word)
}

fn approve(rest: &str) -> Parsed<Command> {
    let sha = at_most_one(rest)?;
    if let Some(sha) = sha
        && !((7..=64).contains(&sha.len()) && sha.bytes().all(|b| b.is_ascii_hexdigit()))
    {
        return Err(format!("{} is not a SHA of 7 or more digits.", code(sha)));
    }
    let sha = sha.map(str::to_ascii_lowercase);
    Ok(Command::Approve { sha, bare: false })
}

fn cancel(rest: &str) -> Parsed<Command> {
    let suite = at_most_one(rest)?.map(str::to_owned);
    Ok(Command::Cancel { suite, bare: false })
}

fn calibrate(rest: &str) -> Parsed<Command> {
    if rest.contains('=') {
        return Err("Calibration takes no options.".into());
    }
    run(rest).map(|Run { suites, .. }| Command::Calibrate { suites })
}

fn bisect(arguments: &str) -> Parsed<Command> {
    let (range, rest) = first_word(arguments);
    let ends =
        unquoted(range).split_once("..").map(|(good, bad)| (good, bad.trim_start_matches('.')));
    let (good, bad) = ends
        .filter(|(good, bad)| !good.is_empty() && !bad.is_empty())
        .ok_or("A bisection needs a good commit and a bad one.")?;
    let Run { mut suites, filter, .. } = match run(rest)? {
        run if run.suites.len() > 1 => return Err("A bisection takes only one suite.".into()),
        run if run
            != (Run {
                suites: run.suites.clone(),
                filter: run.filter.clone(),
                ..Run::default()
            }) =>
        {
            return Err("A bisection takes no option but `filter`.".into());
        }
        run => run,
    };
    Ok(Command::Bisect(Bisect {
        good: good.to_owned(),
        bad: bad.to_owned(),
        suite: suites.pop(),
        filter,
    }))
}

fn accept(reason: &str) -> Parsed<Command> {
    if reason.is_empty() {
        return Err("Say why the regression is acceptable.".into());
    }
    let reason = reason.to_owned();
    Ok(Command::Accept { reason })
}

fn login(rest: &str) -> Parsed<String> {
    let word = at_most_one(rest)?.ok_or("Name a user.")?;
    let login = word.strip_prefix('@').unwrap_or(word);
    if !super::codeowners::is_name(login.strip_suffix("[bot]").unwrap_or(login)) {
        return Err(format!("{} is not a GitHub login.", code(word)));
    }
    Ok(login.to_owned())
}

fn run(arguments: &str) -> Parsed<Run> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        let option = r#"([^\s,=]*)\s*=\s*("[^"]*"|'[^']*'|`[^`]*`|“[^”]*”|‘[^’]*’|\S*)"#;
        Regex::new(&format!(r"{option}|[^\s,]+")).expect("a valid pattern")
    });
    let mut run = Run::default();
    for word in WORD.captures_iter(arguments) {
        match word.get(1) {
            Some(key) => run.set(&key.as_str().to_lowercase(), unquoted(&word[2]))?,
            None => run.add_suite(unquoted(&word[0]))?,
        }
    }
    Ok(run)
}

impl Run {
    /// For each of its suites.
    pub fn request(&self) -> Request {
        Request {
            base: self.base.clone(),
            filter: self.filter.clone(),
            rounds: self.rounds,
            axes: self.axes.clone(),
            suite_from_head: self.suite_from_head,
            smoke: self.smoke,
            ..Request::default()
        }
    }

    fn add_suite(&mut self, name: &str) -> Parsed<()> {
        if name.starts_with('-') || name.is_empty() {
            return Err(format!("{} is not a suite or an option.", code(name)));
        }
        if !self.suites.iter().any(|s| s.eq_ignore_ascii_case(name)) {
            self.suites.push(name.to_owned());
        }
        Ok(())
    }

    fn set(&mut self, key: &str, value: &str) -> Parsed<()> {
        let repeated = match key {
            "base" => self.base.replace(base(value)?).is_some(),
            "filter" => {
                let earlier = self.filter.take().map(|earlier| earlier + "\n");
                self.filter = Some(earlier.unwrap_or_default() + &filter(value)?);
                false
            }
            "rounds" => self.rounds.replace(rounds(value)?).is_some(),
            "smoke" if value.eq_ignore_ascii_case("true") => {
                std::mem::replace(&mut self.smoke, true)
            }
            "smoke" => return Err("`smoke` can only be `true`.".into()),
            "suite-from" if value.eq_ignore_ascii_case("head") => {
                std::mem::replace(&mut self.suite_from_head, true)
            }
            "suite-from" => return Err("`suite-from` can only be `head`.".into()),
            _ if key.is_empty() || key.starts_with('-') => {
                return Err(format!("There is no option {}.", code(key)));
            }
            _ => self.axes.insert(key.to_owned(), value.to_owned()).is_some(),
        };
        if repeated {
            return Err(format!("{} is given twice.", code(key)));
        }
        Ok(())
    }
}

/// Follows `git check-ref-format`, so that the value is never an option or a revision expression.
fn base(value: &str) -> Parsed<String> {
    if value.eq_ignore_ascii_case("last-release") {
        return Ok(value.to_ascii_lowercase());
    }
    let forbidden = |c: char| c.is_control() || c.is_whitespace() || r"~^:?*[\".contains(c);
    if value.split('/').any(str::is_empty)
        || value.starts_with('-')
        || value.contains(forbidden)
        || value.contains("..")
        || value.contains("@{")
        || value == "@"
    {
        let takes = "`base` takes a branch, a tag, a SHA or `last-release`";
        return Err(format!("{takes}, not {}.", shown(value)));
    }
    Ok(value.to_owned())
}

fn filter(value: &str) -> Parsed<String> {
    if value.is_empty() || value.contains(char::is_control) || value.parse::<NameGlob>().is_err() {
        let takes = "`filter` takes a pattern such as `Parse*`";
        return Err(format!("{takes}, not {}.", shown(value)));
    }
    Ok(value.to_owned())
}

fn rounds(value: &str) -> Parsed<u32> {
    let rounds = value.parse().ok().filter(|n| (1..=MAX_ROUNDS).contains(n));
    rounds.ok_or_else(|| {
        let value = shown(value);
        format!("`rounds` takes a whole number from 1 to {MAX_ROUNDS}, not {value}.")
    })
}

fn shown(value: &str) -> String {
    match value {
        "" => "nothing".into(),
        _ => code(value),
    }
}
