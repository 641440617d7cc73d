//! What people call commits: their titles and releases.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;

use super::Git;

use crate::model::{Sha, version};
use crate::text::shorten;

const TAGS: &str = "--decorate-refs=refs/tags/";

pub struct Description {
    pub title: String,
    /// As GitHub writes it into a merge or a squashed commit.
    pub pull: Option<u64>,
    /// The highest of its version tags.
    pub release: Option<String>,
    pub parent: Option<Sha>,
    pub committed: Timestamp,
}

impl Git {
    /// Those of `commits` that it has.
    pub async fn describe(&self, commits: &[Sha]) -> Result<HashMap<Sha, Description>> {
        let mut found = HashMap::new();
        for some in commits.chunks(500).filter(|_| self.dir.exists()) {
            let log = [
                "log",
                "--no-walk",
                "--ignore-missing",
                "-z",
                TAGS,
                "--format=%H %ct %P%n%D%n%s%n%b",
            ];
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
        let log = ["log", "--first-parent", "--reverse", "--format=%H %D", TAGS];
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
    let committed =
        fields.next()?.parse().ok().and_then(|seconds| Timestamp::from_second(seconds).ok());
    let parent = fields.next().and_then(|parent| parent.parse().ok());
    let release =
        lines.next()?.split([' ', ',']).filter_map(version).max().map(|newest| newest.1.to_owned());
    let subject = lines.next().unwrap_or_default();
    let merged =
        subject.strip_prefix("Merge pull request #").and_then(|rest| rest.split(' ').next());
    let squashed = subject.strip_suffix(')').and_then(|rest| Some(rest.rsplit_once("(#")?.1));
    let pull = merged.or(squashed).and_then(|number| number.parse().ok());
    // A merge has the pull request's title on its next line.
    let title = shorten(merged.and(lines.next()).unwrap_or(subject), 200);
    Some((
        sha,
        Description { title, pull, release, parent, committed: committed.unwrap_or_default() },
    ))
}

#[cfg(test)]
mod tests {
    use super::description;

    #[test]
    fn a_merge_or_a_squash_gives_its_pull_request_and_that_title() {
        let read = |rest: &str| {
            let found = description(&format!("{} 5 \n{rest}", "a".repeat(40))).unwrap().1;
            (found.title, found.pull, found.release)
        };
        let merge =
            "tag: v1.9, tag: v1.10, tag: latest\nMerge pull request #12 from a/b\nQuicker\nmore";
        assert_eq!(read(merge), ("Quicker".into(), Some(12), Some("v1.10".into())));
        assert_eq!(read("\nMend (#3) (#45)\nbody"), ("Mend (#3) (#45)".into(), Some(45), None));
        assert_eq!(read("\nSee #7"), ("See #7".into(), None, None));
    }
}
