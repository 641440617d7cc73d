//! The end of the migration to format 3: what takes Git, or the search for steps.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::history::{describe, setups};
use crate::bot::repo::RELEASES;
use crate::git::Git;
use crate::git::mirror::Mirrors;
use crate::history::{self, MeasuredCommit};
use crate::store::Store;
use crate::store::files::Files;
use crate::store::tables::MIGRATING;

/// Format 1 kept no titles, and its hash of a setup cannot be compared with ours. Both are made up
/// for from the mirror. If that is gone, the last setup is left unknown, so that it cuts no series.
pub async fn finish(store: &Store, data_dir: &Path) -> Result<()> {
    let (mirrors, files) = (Mirrors::new(data_dir), Files::open(data_dir)?);
    for (key, (timeline, old_setup)) in store.scan(&MIGRATING, "").collect::<Result<Vec<_>>>()? {
        let (git, commits) = (mirrors.git(timeline.repo.0), history::commits(store, &timeline)?);
        let untitled = commits.iter().filter(|commit| commit.about.title.is_empty());
        let untitled = Vec::from_iter(untitled.map(|commit| commit.sha.clone()));
        let known =
            describe(&git, &untitled, timeline.branch == RELEASES).await.unwrap_or_default();
        let has_old_setup = move |commit: &MeasuredCommit| {
            commit.setups.values().any(|setup| Some(setup) == old_setup.as_ref())
        };
        let last = commits.iter().rfind(|commit| has_old_setup(commit));
        let new_setups = setups_of(store, &files, &git, last).await.unwrap_or_default();
        let amend = move |commit: &mut MeasuredCommit| {
            if let Some(info) = known.get(&commit.sha).cloned() {
                (commit.about, commit.label) = (info.about, info.label.or(commit.label.take()));
            }
            if has_old_setup(commit) {
                commit.setups.clone_from(&new_setups);
            }
        };
        history::amend_commits(store, &timeline, amend).await?;
        store.remove(&MIGRATING, &key).await?;
    }
    Ok(())
}

async fn setups_of(
    store: &Store,
    files: &Files,
    git: &Git,
    commit: Option<&MeasuredCommit>,
) -> Result<BTreeMap<String, String>> {
    let id = commit.and_then(|commit| commit.job).context("no job measured it")?;
    setups(git, &store.job(id)?.context("the job is gone")?, &files.run(id)?).await
}
