//! What a bisection found.

use crate::bot::job::Job;
use crate::model::{Finding, RowKey};
use crate::text::{code, plain, shorten};

fn row(job: &Job) -> String {
    match &job.focus {
        Some(RowKey { benchmark, metric, .. }) => format!("{} ({})", code(benchmark), code(metric)),
        None => code(&job.ask.request.suite),
    }
}

/// Full commit ids, which GitHub turns into links.
pub fn summary(job: &Job, finding: &Finding) -> String {
    let (row, range) = (row(job), format!("`{}..{}`", job.base.short(), job.head.short()));
    match finding {
        Finding::Commit { sha, .. } => format!(
            "🔎 **Bisection found the commit**: {sha} changed {row}, in {range}. Here it is against its parent:"
        ),
        Finding::Range { good, bad } => format!(
            "🔎 **Bisection narrowed it to a range**: {row} changed after {good} and no later than {bad}. \
             The commits between could not be built or told apart, or each brought a part of it. The last comparison:"
        ),
        Finding::NotReproduced => {
            format!(
                "🔎 **Bisection could not reproduce** a change of {row} in {range}. The last comparison:"
            )
        }
    }
}

/// For the issue that is opened when no pull request brought the change.
pub fn title(job: &Job) -> String {
    let what = job.focus.as_ref().map_or(&job.ask.request.suite, |focus| &focus.benchmark);
    let place = match &job.finding {
        Some(Finding::Commit { sha, .. }) => sha.short().to_owned(),
        Some(Finding::Range { good, bad }) => format!("{}..{}", good.short(), bad.short()),
        _ => job.head.short().to_owned(),
    };
    format!("Performance regression in {} at {place}", code(&shorten(&plain(what), 100)))
}
