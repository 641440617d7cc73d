//! What a report remarks on besides its rows, and the words for each remark.

use std::fmt;

use indexmap::IndexSet;

use super::failure::Reason;
use crate::formats::{MAX_NAME_BYTES, MAX_ROWS, Steadied};
use crate::model::{RunFile, Side, Sides};
use crate::rig::Fault;
use crate::text::shorten;

/// How many names one note shows.
const MAX_NAMED: usize = 5;
const BEHIND: &str = "This branch is behind its base branch";

/// A `group` is the name of a `[[benchmark]]`, as is any other bare string unless it says otherwise.
#[derive(Clone, Debug)]
pub enum Note {
    Guess(String),
    Contrast {
        axis: String,
        values: Sides<String>,
    },
    UnusedRule(usize),
    /// Of a filter, with the name that it may have meant.
    NothingMatches {
        pattern: String,
        near: Option<String>,
    },

    FromHead,
    FromHeadUnusable,
    /// These two have the last line that Git printed.
    MissingSubmodules(Side, String),
    MissingLfsFiles(Side, String),
    OnePrebuilt(Side),
    /// This side failed with the suite's `build`, and worked with that of the base's own suite.
    OlderBuild(Side),
    BuiltWithoutHooks(Side),
    /// A version that only the base has.
    OtherToolchain(String),
    Reused(Side),
    BothReused,
    OwnInstalls,
    OwnPythonPath,
    MissingProgram,

    NotOnBase(String),
    NotOnBranch(String),
    OlderRunOnBase(String),
    OlderRunOnBoth(String),
    RanWhole {
        group: String,
        why: Unsplit,
        links_at_start: bool,
    },
    Untried {
        group: String,
        all: usize,
        tried: usize,
    },
    /// With the agent's reason.
    NotTraced(String),
    FailedUnderTrace(String),

    /// What is said of these names. With no names there is no note.
    About(Vec<String>, Remark),
    /// The reader of a harness's output has its own words.
    FromFormat(String),
    LeftOutWait(Steadied),
    JmhHidesErrors,
    VoidSamples {
        side: Side,
        count: usize,
        group: String,
        fault: Fault,
    },
    UnknownDirection {
        metric: String,
        benchmark: Option<String>,
    },
    MissingArtifacts(Side),
    UnpackedArtifacts(Side, Fault),
    FewerSamples {
        taken: usize,
        wanted: usize,
    },
    TooManySeries(usize),
}

/// What is said of one or several benchmarks, or of files.
#[derive(Clone, Copy, Debug)]
pub enum Remark {
    NeedsPlainCommand,
    Lengthened,
    KeptWaits,
    Unchecked,
    Undecided,
    OverBudget,
    /// With the variable that limits the cores.
    OneCore(&'static str),
    HeadingOrError,
    Silent,
    SharedName,
    TooFewDigits,
    EditedBenchmark,
}

/// Why a harness's benchmarks could not be run one at a time.
#[derive(Clone, Debug)]
pub enum Unsplit {
    NotOneCommand,
    ListingFailed(Side, Fault),
    UnknownPrograms,
    BriefRunFailed(Side),
    EmptyList(Side),
    LongList(Side),
    LongName(Side),
    RepeatedName(Side),
    FailedAlone { side: Side, name: String, reason: Reason },
    SilentAlone,
    PlainFailed(Side, Reason),
    SlowTogether,
}

impl Note {
    pub fn about(names: impl IntoIterator<Item = impl ToString>, remark: Remark) -> Option<Note> {
        let names = Vec::from_iter(names.into_iter().map(|name| name.to_string()));
        (!names.is_empty()).then_some(Note::About(names, remark))
    }
}

/// A run file keeps the sentences, each once, so that an old one needs no old code to explain it.
pub fn add_notes(run: &mut RunFile, notes: impl IntoIterator<Item = Note>) {
    let sentences = notes.into_iter().map(|note| note.to_string());
    run.notes = run.notes.drain(..).chain(sentences).collect::<IndexSet<_>>().into_iter().collect();
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Note::*;
        match self {
            Guess(group) => write!(f, "`{group}` is only what `benchbot init` guessed, and may say nothing about the project's speed. Edit its `run`, or remove its `guess` if it is right."),
            Contrast { axis, values: Sides { base, head } } => write!(f, "The base has `{axis}={base}` and the head `{axis}={head}`."),
            UnusedRule(number) => write!(f, "Rule {number} of the suite matched no row, so it did nothing. Compare its `match` and `metric` with the names in this report."),
            NothingMatches { pattern, near } => {
                write!(f, "The filter `{}` matches no benchmark.", shorten(pattern, 100))?;
                near.iter().try_for_each(|name| write!(f, " Did you mean `{}`?", shorten(name, 100)))
            }

            FromHead => f.write_str("The base has the head's copy of the `from_head` files."),
            FromHeadUnusable => f.write_str("The base does not work with the head's copy of the `from_head` files, so it has its own. The two sides may not do the same work."),
            MissingSubmodules(side, git_said) => write!(f, "benchbot could not fetch all of the {side}'s submodules, and went on without them. Check that their commits are pushed, and that they can be fetched without a key. Git said: `{git_said}`"),
            MissingLfsFiles(side, git_said) => write!(f, "The {side}'s Git LFS files could not be fetched, so the checkout has only their pointers. Check that the rig has `git-lfs` and may read them. Git said: `{git_said}`"),
            OnePrebuilt(side) => write!(f, "The two sides were made in different ways: the {side} is a prebuilt download and the {} was built here. A change may come from the compiler or its flags.", side.other()),
            OlderBuild(Side::Base) => f.write_str("The base fails with the suite's `build`, so it was built with the `build` in its own copy of the suite."),
            OlderBuild(Side::Head) => write!(f, "{BEHIND} and fails with the newer `build` there, so both sides were built with the older one. Rebase the branch to use the newer one."),
            BuiltWithoutHooks(side) => write!(f, "The {side}'s build failed while benchbot recorded its links and added line tables, and worked without that. Its programs were measured as they were linked. If the build only fails now and then, run again. Otherwise set `layouts = false` and `profile = false` to skip the failing attempt."),
            OtherToolchain(version) => write!(f, "The sides have different toolchains: the base has `{version}`. A change may come from that."),
            Reused(side) => write!(f, "The {side}'s build was reused from the cache."),
            BothReused => f.write_str("Both builds were reused from the cache."),
            OwnInstalls => f.write_str("The suite's `build` writes outside the checkout, where one side overwrote the other. benchbot built both again with install folders of their own, and then neither used the other's code. To save that time, keep what the build makes inside the checkout."),
            OwnPythonPath => f.write_str("Python imported the project from your working tree, as with an editable install, so benchbot put each side's own checkout first on `PYTHONPATH`."),
            MissingProgram => f.write_str("A command was not found. The sandbox sees only the system's folders, so a toolchain that is installed elsewhere must be in the rig's `mounts`. `benchbot doctor` prints the line to add."),

            NotOnBase(group) => write!(f, "The base does not have `{group}`."),
            NotOnBranch(group) => write!(f, "{BEHIND}, and does not have `{group}` yet. Rebase the branch to measure it."),
            OlderRunOnBase(group) => write!(f, "The base fails with the new `run` of `{group}`, so it used the `run` in its own copy of the suite."),
            OlderRunOnBoth(group) => write!(f, "{BEHIND} and fails with the newer `run` of `{group}` there, so both sides used the older one. Rebase the branch to use the newer one."),
            RanWhole { group, why, links_at_start } => {
                write!(f, "The benchmarks of `{group}` ran all together and not one at a time, because {why}. That makes the results less precise")?;
                f.write_str(if *links_at_start { ", and the verdict is about this one build." } else { "." })
            }
            Untried { group, all, tried } => write!(f, "`{group}` has {all} benchmarks, of which {} were not tried.", all - tried),
            NotTraced(why) => write!(f, "benchbot could not check that each side ran its own files, as {why}. Make sure that the suite's commands use only files in the checkout."),
            FailedUnderTrace(group) => write!(f, "`{group}` failed while benchbot watched which files it opens, and then worked. That is usual with `sudo`. benchbot could not check that it uses only its own side's files."),

            About(names, remark) => write!(f, "{} {remark}", subject(names)),
            FromFormat(sentence) => f.write_str(sentence),
            LeftOutWait(how) => {
                let what = match how {
                    Steadied::LessWait => "benchbot took that wait out of the times of single-threaded commands",
                    Steadied::CpuTime => "Where a benchmark neither slept nor used a second thread, its `time` is its CPU time",
                    Steadied::MedianSlice => "Each sample is the median of several short timings, most of which did not wait",
                    Steadied::MeanSlice => "Each sample is the mean of the calls that were too short to have waited",
                    Steadied::FastestSlice => "Each sample is the fastest of several short timings, which is the one that waited least",
                };
                write!(f, "The machine was busy, so the benchmarks had to wait for a core. {what}. Set `mode = \"paired\"` to keep the wait in.")
            }
            JmhHidesErrors => f.write_str("JMH leaves out a benchmark that throws, so a removed benchmark may be a broken one. Add `-foe true` to `run` to make it fail instead."),
            VoidSamples { side, count, group, fault } => write!(f, "benchbot discarded {count} of the {side}'s samples and measured again, because `{group}` {fault}."),
            UnknownDirection { metric, benchmark } => {
                let quoted = |name: &str| toml::Value::from(globset::escape(name));
                let name = benchmark.as_ref().map(|name| format!("`match = {}`, ", quoted(name)));
                write!(f, "Nothing says which way is better for `{metric}`. Add a `[[rule]]` with {}`metric = {}` and `better = \"higher\"` or `\"lower\"`.", name.unwrap_or_default(), quoted(metric))
            }
            MissingArtifacts(side) => write!(f, "The {side} did not make all of the suite's artifacts. Check the paths in `artifacts`."),
            UnpackedArtifacts(side, fault) => write!(f, "The {side}'s artifacts were not kept: packing them {fault}."),
            FewerSamples { taken, wanted } => write!(f, "The suite's `timeout` left time for {taken} of {wanted} samples. Raise it to get them all."),
            TooManySeries(most) => write!(f, "Only the first {most} rows were kept. Use a filter to see the others."),
        }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Remark::NeedsPlainCommand => "gave a different result alone than in the suite's own command, so it was measured through that command, which takes longer. It may depend on something that an earlier benchmark leaves behind.",
            Remark::Lengthened => "was measured in longer samples, because its speed in short ones differed from that in the suite's own command. The longer ones agree, so its verdict stands.",
            Remark::KeptWaits => "showed a different change in short timings than in long ones, as when the use of several cores has changed. It was measured in long ones, with the wait for a core left in.",
            Remark::Unchecked => "ran alone and in short samples, and there was no time to check that the suite's own command gives the same result. Raise `budget` to give the check more time.",
            Remark::Undecided => "was not measured, because its short samples could not be shown to agree with the suite's own command. Mend any benchmark that failed, or raise `budget`.",
            Remark::OverBudget => "was stopped in its first sample, which took too long for the `budget` to hold the rounds that a verdict needs. If it does not hang, raise `budget` or make it shorter.",
            Remark::OneCore(variable) => return write!(f, "ran with `{variable}=1`, which lowers the noise and gave about the same result as without it."),
            Remark::HeadingOrError => "had no result on either side. It may be only a heading in the output, or a benchmark that throws.",
            Remark::Silent => "is listed, but gave no result. It may be skipped or ignored.",
            Remark::SharedName => "is the name of several benchmarks, which are numbered and paired by their order. Give each its own name to be sure that the pairs are right.",
            Remark::TooFewDigits => "is printed with too few digits to rule out a large change. Print more, change how much work an iteration does, or give it a `[[rule]]` with `ignore = true`.",
            Remark::EditedBenchmark => "is benchmark code and differs between the sides, so they may not do the same work.",
        })
    }
}

impl fmt::Display for Unsplit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Unsplit::*;
        match self {
            NotOneCommand => f.write_str("its `run` is more than one plain command"),
            ListingFailed(side, fault) => write!(f, "listing them on the {side} {fault}"),
            UnknownPrograms => {
                f.write_str("benchbot could not tell which programs its `run` starts")
            }
            BriefRunFailed(side) => write!(f, "the short run that lists them failed on the {side}"),
            EmptyList(side) => write!(f, "the {side} lists no benchmarks"),
            LongList(side) => write!(f, "the {side} lists more than {MAX_ROWS} benchmarks"),
            LongName(side) => write!(f, "the {side} lists a name of over {MAX_NAME_BYTES} bytes"),
            RepeatedName(side) => write!(f, "the {side} lists a name twice"),
            FailedAlone { side, name, reason } => {
                write!(f, "`{name}` run alone on the {side} {reason}")
            }
            SilentAlone => f.write_str("they gave no results when run alone"),
            PlainFailed(side, reason) => {
                write!(f, "the suite's own command on the {side} {reason}")
            }
            SlowTogether => {
                f.write_str("together they take far longer on the head than on the base")
            }
        }
    }
}

/// The start of a sentence about each of `names`.
fn subject(names: &[String]) -> String {
    let shown = names.iter().take(MAX_NAMED).map(|name| format!("`{}`", shorten(name, 100)));
    let shown = Vec::from_iter(shown).join(", ");
    match names.len() {
        1 => shown,
        count if count > MAX_NAMED => format!("Each of {shown} and {} more", count - MAX_NAMED),
        _ => format!("Each of {shown}"),
    }
}
