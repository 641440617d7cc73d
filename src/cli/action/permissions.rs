//! Whether this job's token is read-only, by the rules that GitHub gives for a workflow's `permissions`.

use anyhow::{Context, Result, ensure};
use serde_norway::Value;

use super::variable;
use crate::git::Git;

const MAX_WORKFLOW_BYTES: usize = 1 << 20;
const REFUSAL: &str = "Nothing ran. A fork's code could steal this job's token, so a comment starts it only if that token is known to be read-only";

/// `git` has the commit that the running workflow is from.
pub async fn ensure_read_only(git: &Git) -> Result<()> {
    check(git).await.context(REFUSAL)
}

async fn check(git: &Git) -> Result<()> {
    ensure!(
        !variable("BENCHBOT_OTHER_TOKEN").is_ok_and(|other| other == "true"),
        "this job gives benchbot a `token` other than the workflow's own. Remove that input, or ask with the label `bench`"
    );
    // Such as `acme/widget/.github/workflows/benchbot-request.yml@refs/heads/main`.
    let name = variable("GITHUB_WORKFLOW_REF")?;
    let path = name.splitn(3, '/').last().and_then(|rest| rest.split("@refs/").next());
    let (path, commit) = (path.unwrap_or_default(), variable("GITHUB_WORKFLOW_SHA")?.parse()?);
    let text = git.file(&commit, path, MAX_WORKFLOW_BYTES).await?;
    let text = text.with_context(|| format!("cannot find the workflow `{path}`"))?;
    ensure!(
        is_read_only(&serde_norway::from_slice(&text)?, &variable("GITHUB_JOB")?),
        "`{path}` must give this job `permissions`, and none of them `write`"
    );
    Ok(())
}

/// A job's `permissions` replace the workflow's. With neither, a repository setting decides, which we cannot see.
fn is_read_only(workflow: &Value, job_id: &str) -> bool {
    // A called workflow has job ids of its own, and no more permissions than the job that calls it.
    let jobs = workflow["jobs"].as_mapping().into_iter().flatten();
    let mut candidates =
        jobs.filter(|(id, job)| *id == job_id || job.get("uses").is_some()).peekable();
    candidates.peek().is_some()
        && candidates.all(|(_, job)| {
            match job.get("permissions").unwrap_or(&workflow["permissions"]) {
                Value::Mapping(scopes) => {
                    scopes.values().all(|level| level == "read" || level == "none")
                }
                all => all == "read-all",
            }
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_job_that_is_told_to_read_is_read_only() {
        for (expected, workflow) in [
            (true, "{permissions: {contents: read, issues: none}, jobs: {ours: {}}}"),
            (true, "{permissions: read-all, jobs: {ours: {}, other: {permissions: write-all}}}"),
            (true, "{permissions: write-all, jobs: {ours: {permissions: {}}}}"),
            (true, "{jobs: {caller: {uses: ./a.yml, permissions: read-all}}}"),
            (false, "{jobs: {ours: {}}}"),
            (false, "{permissions: write-all, jobs: {ours: {}}}"),
            (false, "{permissions: read-all, jobs: {ours: {permissions: {id-token: write}}}}"),
            (false, "{permissions: read-all, jobs: {other: {}}}"),
            (false, "{jobs: {ours: {permissions: {}}, caller: {uses: ./a.yml}}}"),
        ] {
            let parsed = serde_norway::from_str(workflow).unwrap();
            assert_eq!(is_read_only(&parsed, "ours"), expected, "{workflow}");
        }
    }
}
