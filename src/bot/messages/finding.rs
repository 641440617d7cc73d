//! What a bisection found.

use crate::bot::job::Job;
use crate::model::Finding;
use crate::text::{code, plain, shorten};

/// Full commit ids, which GitHub turns into links.
pub fn summary(job: &Job) -> Option<String> {
    let (finding, row) = job.finding()?;
    let row = row.map_or(code(&job.ask.request.suite), |row| {
        format!("{} ({})", code(&row.benchmark), code(&row.metric))
    });
    let range = format!("`{}..{}`", job.base.short(), job.head.short());
    Some(match finding {
        Finding::Commit { sha, .. } => format!(
            "🔎 **Bisection found the commit**: {sha} changed {row}, in {range}. This compares it with its parent:"
        ),
        Finding::Range { good, bad } => format!(
            "🔎 **Bisection narrowed it to a range**: {row} changed after {good} and no later than {bad}. \
             The commits in between failed to build, were too noisy to tell apart, or each caused a part of the change. The last comparison:"
        ),
        Finding::NotReproduced => {
            format!(
                "🔎 **Bisection could not reproduce** a change of {row} in {range}, so no commit is blamed. The change may have been noise. The last comparison:"
            )
        }
    })
}

/// For the issue that is opened when no pull request brought the change.
pub fn title(job: &Job) -> String {
    let (finding, row) = job.finding().unzip();
    let what = row.flatten().map_or(&job.ask.request.suite, |row| &row.benchmark);
    let place = match finding {
        Some(Finding::Commit { sha, .. }) => sha.short().to_owned(),
        Some(Finding::Range { good, bad }) => format!("{}..{}", good.short(), bad.short()),
        _ => job.head.short().to_owned(),
    };
    format!("Performance regression in {} at {place}", code(&shorten(&plain(what), 100)))
}
