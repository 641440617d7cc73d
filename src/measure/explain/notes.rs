//! The words for what a profile leaves unexplained, and for why there is none.

use super::causes::Found;
use super::scale::{Scale, Times};
use super::stacks::Functions;
use crate::model::{Cause, Side};
use crate::rig::{Fault, Gap, MAX_RECORDINGS_BYTES, RigError};

/// Of the change. It is spread thinly only if no function may have so much.
const THINLY: f64 = 0.3;

const UNEDITED: &str = "benchbot saw no edit to this code, so the cause may lie in its input, its callers or its build.";
const NOT_SEEN: &str = "The profile saw none of the project's own code. It can see Rust, C, C++, Go, JavaScript, Java, and Python that starts without `-S`, `-E` or `-I`.";

#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    #[error("{0}")]
    Missing(Gap),
    #[error("Under the profiler, the {0}'s command {1}.")]
    Command(Side, Fault),
    #[error("The {0}'s profile could not be read, or is over the limit of {limit} MiB.", limit = MAX_RECORDINGS_BYTES >> 20)]
    Unreadable(Side),
    #[error(
        "Its command runs other benchmarks too. Give the command a `list`, or the benchmark a test of its own."
    )]
    Shared,
    #[error(
        "One round under the profiler would take too long, as profiling gets only a fifth of the time that measuring took. Ask for more `rounds` or, where Callgrind is used, raise `budget`."
    )]
    TooSlow,
    #[error("The rig failed: {0}")]
    Rig(#[from] RigError),
}

/// Sentences on what the causes leave unexplained.
pub fn unexplained(scale: &Scale, found: &Found, functions: &Functions) -> Vec<String> {
    if scale.is_idle {
        let note = "CPU time does not explain the change, so it lies in waiting, such as for a core, a lock, a disk or another process.";
        return vec![note.to_owned()];
    }
    let mut left = 1.0 - found.share();
    let mut notes = Vec::new();
    for (part, place) in [
        (scale.waiting, "waiting, such as for a lock, a disk or a sleep"),
        (scale.kernel, "the kernel, such as in system calls or page faults"),
    ] {
        let share = (part.head - part.base) / scale.change();
        notes.extend(
            (share > 0.0)
                .then(|| format!("About {:.0}% of the change lies in {place}.", 100.0 * share)),
        );
        left -= share;
    }
    let what = if found.causes.is_empty() && notes.is_empty() { "the change" } else { "the rest" };
    notes.extend((left >= 0.5).then(|| match () {
            () if !functions.any_is_own() => NOT_SEEN.to_owned(),
            () if scale.is_in_doubt => format!(
                "The benchmark also waits, and the profile cannot tell whether {what} lies in that or in its code."
            ),
            () if !found.is_sharp => format!("The profile is too short to tell where {what} lies."),
            () if found.largest_unnamed >= THINLY => format!(
                "No function's share of the time moved enough for the profile to tell where {what} lies."
            ),
            () => format!("No single function stands out in {what}, which is spread thinly."),
        }));
    let is_unedited = |cause: &Cause| cause.edit.is_none() && cause.file.is_some();
    if !found.causes.is_empty() && found.causes.iter().all(is_unedited) {
        notes.push(UNEDITED.to_owned());
    }
    notes.extend(scale.times.map(|times| String::from(match times {
    Times::SharedByInstructions => "The rig allows no sampling, so the time is shared out by Callgrind's counts of instructions.",
    Times::InstructionsSharedByTime => "Callgrind could not be used, so the instructions are shared out by samples of time.",
    Times::CpuPerRequest => "The times are the service's CPU time for each request.",
    Times::CpuOfAllThreads => "The times are CPU time, of all threads together.",
})));
    notes
}
