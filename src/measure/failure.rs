//! Why something could not be built or measured, and the words for each reason.

use std::fmt;
use std::path::Path;

use crate::formats::FormatError;
use crate::model::{self, FailureStage, Side};
use crate::rig::{Fault, RigError, Stray, StrayKind};
use crate::text::shorten;

pub type Failure = model::Failure<Reason>;

/// Most read as the end of a sentence that starts with the name of a build or a benchmark.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Reason {
    #[error("{0}")]
    Command(Fault),
    #[error("could not be checked out: git {0}")]
    Checkout(Fault),
    #[error("could not copy a submodule from your checkout: git {0}")]
    LocalSubmodule(Fault),
    #[error("could not use its prebuilt file: the download {0}")]
    Download(Fault),
    #[error("gave no results: {0}")]
    Output(FormatError),
    #[error("gave no results from a loader, whose output ends with `{last_line}`: {error}")]
    LoaderOutput { last_line: String, error: FormatError },
    #[error("gave no result")]
    NoResult,
    #[error("marked {0} of its benchmarks as failed")]
    MarkedSome(usize),
    #[error("{name} failed: {reason}")]
    Marked { name: String, reason: String },
    #[error("took the run over its limit of {0} rows")]
    TooManyRows(usize),
    #[error("was not reached before the suite's `timeout`")]
    NotReached,
    #[error(fmt = describe_stray)]
    Stray(Stray),
    #[error("the filter matches no benchmark")]
    NothingMatches,
    #[error("the budget had no time for any benchmark")]
    NoTime,
    #[error("no sample gave a result")]
    NoSamples,
}

impl Reason {
    pub fn is_missing_program(&self) -> bool {
        /// What a shell exits with when it finds no such command.
        const NOT_FOUND: Fault = Fault::Exit(127);
        match self {
            Reason::Command(fault) | Reason::Checkout(fault) | Reason::Download(fault) => {
                *fault.cause() == NOT_FOUND
            }
            _ => false,
        }
    }

    /// The format that the output seems to have, where the suite names another.
    pub fn likely_format(&self) -> Option<&'static str> {
        match self {
            Reason::Output(FormatError::WrongFormat { likely, .. }) => Some(likely),
            _ => None,
        }
    }

    /// A failure of the `[[benchmark]]` that is called `group`.
    pub fn of_benchmark(self, group: String, side: Option<Side>, log: String) -> Failure {
        Failure { side, stage: FailureStage::Run, group: Some(group), reason: self, log }
    }
}

pub fn in_words(Failure { side, stage, group, reason, log }: Failure) -> model::Failure {
    model::Failure { side, stage, group, reason: reason.to_string(), log }
}

/// Why the stages stopped before their end.
pub enum Interruption {
    Rig(RigError),
    Failed(Box<Failure>),
    /// This `[[benchmark]]` used files that are not its side's own.
    Strays(String, Vec<Stray>),
    /// A change was found, but a side's build is from an earlier job.
    Unconfirmed,
}

impl From<RigError> for Interruption {
    fn from(error: RigError) -> Self {
        Interruption::Rig(error)
    }
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Interruption::Failed(Box::new(failure))
    }
}

/// Names the file and the cure.
fn describe_stray(
    Stray { side, path, kind, .. }: &Stray,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    const CURE: &str = "Have the suite's `build` keep what it makes inside the checkout, and have `run` use it there: for Python, `python3 -m venv .venv && .venv/bin/pip install .` and `.venv/bin/python`";
    let code = |path: &Path| format!("`{}`", shorten(&path.to_string_lossy(), 300));
    let file = code(path);
    match kind {
        StrayKind::WorkingTree { .. } => write!(
            f,
            "the {side} used {file} from your working tree in place of its own, so the comparison would be wrong. Look for an absolute path, a link, a variable or an editable install that leads there. {CURE}"
        ),
        StrayKind::OtherSide => write!(
            f,
            "the {side} used {file}, which is the other side's, so the comparison would be wrong. Use only paths that start from the checkout"
        ),
        StrayKind::Built => write!(
            f,
            "both sides used {file}, which a build or a benchmark wrote outside its checkout, so both would run the same code. {CURE}"
        ),
        StrayKind::InstalledCopy(own) => write!(
            f,
            "both sides used the installed file {file} in place of their own {}, so both would run the same code. {CURE}",
            code(own)
        ),
    }
}
