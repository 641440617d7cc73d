//! What people call commits: their titles and releases.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;

use super::Git;
use super::read::version;
use crate::model::Sha;
use crate::text::shorten;

pub struct Description {
    pub title: String,
    pub parent: Option<Sha>,
    pub committed: Timestamp,
}

impl Git {
    /// Those of `commits` that it has.
    pub async fn describe(&self, commits: &[Sha]) -> Result<HashMap<Sha, Description>> {
        let mut found = HashMap::new();
        for some in commits.chunks(500).filter(|_| self.dir.exists()) {
            let log = ["log", "--no-walk", "--ignore-missing", "-z", "--format=%H %ct %P%n%s%n%b"];
            let listing = self.run(log.into_iter().chain(some.iter().map(Sha::as_str))).await?;
            found.extend(listing.split('\0').filter_map(description));
        }
        Ok(found)
    }

    /// The first parents from `oldest` to the branch's tip, each with its version tags.
    pub async fn releases(&self, branch: &str, oldest: &Sha) -> Result<Vec<(Sha, Vec<String>)>> {
        let Some(tip) = self.branch_tip(branch).await? else {
            return Ok(Vec::new());
        };
        let log =
            ["log", "--first-parent", "--reverse", "--format=%H %D", "--decorate-refs=refs/tags/"];
        let range = [tip.as_str(), "--not", &format!("{oldest}^@")];
        let listing = self.run(log.into_iter().chain(range)).await?;
        let commit = |line: &str| {
            let mut words = line.split([' ', ',']);
            let sha = words.next()?.parse().ok()?;
            Some((sha, words.filter(|word| version(word).is_some()).map(str::to_owned).collect()))
        };
        Ok(listing.lines().filter_map(commit).collect())
    }
}

fn description(entry: &str) -> Option<(Sha, Description)> {
    let mut lines = entry.lines();
    let mut fields = lines.next()?.split(' ');
    let sha = fields.next()?.parse().ok()?;
    let committed = fields.next()?.parse().ok().and_then(|it| Timestamp::from_second(it).ok());
    let parent = fields.next().and_then(|parent| parent.parse().ok());
    let subject = lines.next().unwrap_or_default();
    // GitHub's merges have the pull request's title on the next line.
    let merged = lines.next().filter(|_| subject.starts_with("Merge pull request #"));
    let title = shorten(merged.unwrap_or(subject), 200);
    Some((sha, Description { title, parent, committed: committed.unwrap_or_default() }))
}
