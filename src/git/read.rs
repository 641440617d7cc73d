//! Reading commits without checking them out.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::process::Stdio;

use anyhow::{Context, Result};
use jiff::Timestamp;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::{Git, output};
use crate::model::{OwnCommit, Sha, version};

/// A file in a commit.
pub struct Blob {
    pub path: String,
    pub size: usize,
    id: String,
}

impl Git {
    pub async fn branch_tip(&self, name: &str) -> Result<Option<Sha>> {
        self.exact_ref(&format!("refs/heads/{name}")).await
    }

    /// Unlike `rev-parse`, this takes no expression such as `main~2` or `:/text`.
    async fn exact_ref(&self, name: &str) -> Result<Option<Sha>> {
        match self.find(&["show-ref", "--verify", "--quiet", "--", name]).await? {
            Some(_) => self.resolve(name).await,
            None => Ok(None),
        }
    }

    /// A branch, a tag, or a commit that one of those reaches. Any fork's commit may be here too, so
    /// being here proves nothing.
    pub async fn own_commit(&self, name: &str) -> Result<Option<Sha>> {
        let short =
            name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/tags/")).unwrap_or(name);
        let is_id = name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
        for full in [format!("refs/heads/{short}"), format!("refs/tags/{short}")] {
            if (short == name || full == name)
                && let Some(sha) = self.exact_ref(&full).await?
            {
                return Ok(Some(sha));
            }
        }

        let Some(sha) = (if is_id { self.resolve(name).await? } else { None }) else {
            return Ok(None);
        };
        let beyond =
            self.run(["rev-list", "-n1", sha.as_str(), "--not", "--branches", "--tags"]).await?;
        Ok(beyond.is_empty().then_some(sha))
    }

    /// The highest version tag that `tip` contains or, for projects that tag only release branches, of all.
    pub async fn last_release(&self, tip: &Sha) -> Result<Option<OwnCommit>> {
        let list = ["for-each-ref", "--format=%(refname:strip=2)", "refs/tags"];
        let merged = self.run(list.iter().chain(&["--merged", tip.as_str()])).await?;
        match highest_version(&merged).or(highest_version(&self.run(list).await?)) {
            Some(tag) => self.tagged(&tag).await,
            None => Ok(None),
        }
    }

    /// Lowest first.
    pub async fn version_tags(&self) -> Result<Vec<String>> {
        let tags = self.run(["for-each-ref", "--format=%(refname:strip=2)", "refs/tags"]).await?;
        let versions: BTreeSet<_> = tags.lines().filter_map(version).collect();
        Ok(versions.into_iter().map(|(_, tag)| tag.to_owned()).collect())
    }

    /// The tag and the version below it. Empty unless the tag is a version.
    pub async fn release_and_previous(&self, tag: &str) -> Result<Vec<OwnCommit>> {
        let tags = self.version_tags().await?;
        let Some(ours) = version(tag).filter(|_| tags.iter().any(|known| known == tag)) else {
            return Ok(Vec::new());
        };
        let previous = tags.iter().filter_map(|tag| version(tag)).rfind(|other| other.0 < ours.0);
        let mut releases = Vec::new();
        for (_, tag) in [ours].into_iter().chain(previous) {
            releases.extend(self.tagged(tag).await?);
        }
        Ok(releases)
    }

    async fn tagged(&self, tag: &str) -> Result<Option<OwnCommit>> {
        let commit = self.named(&format!("refs/tags/{tag}")).await?;
        Ok(commit.map(|commit| OwnCommit { name: tag.to_owned(), ..commit }))
    }

    /// [`Git::own_commit`], with what else is known of it.
    pub async fn named(&self, name: &str) -> Result<Option<OwnCommit>> {
        let Some(sha) = self.own_commit(name).await? else {
            return Ok(None);
        };
        let commit = self.first_parents(&sha, 1).await?.pop();
        Ok(commit.map(|commit| OwnCommit { name: name.to_owned(), ..commit }))
    }

    pub async fn branches(&self) -> Result<BTreeMap<String, Sha>> {
        let listing = self
            .run(["for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/heads"])
            .await?;
        let branches = listing.lines().filter_map(|line| line.rsplit_once(' '));
        branches.map(|(name, tip)| Ok((name.to_owned(), tip.parse()?))).collect()
    }

    pub async fn branches_with(&self, commit: &Sha) -> Result<Vec<String>> {
        let list = [
            "for-each-ref",
            "--format=%(refname:strip=2)",
            "--contains",
            commit.as_str(),
            "refs/heads",
        ];
        Ok(self.run(list).await?.lines().map(str::to_owned).collect())
    }

    pub async fn reaches(&self, tip: &Sha, commit: &Sha) -> Result<bool> {
        Ok(self.resolve(commit.as_str()).await?.is_some()
            && self.merge_base(tip, commit).await?.as_ref() == Some(commit))
    }

    /// `good`, and then the first parents that lead from it to `bad`.
    pub async fn between(&self, good: &Sha, bad: &Sha) -> Result<Vec<Sha>> {
        let listing = self
            .run(["rev-list", "--first-parent", "--reverse", &format!("{good}..{bad}")])
            .await?;
        Ok([Ok(good.clone())]
            .into_iter()
            .chain(listing.lines().map(str::parse))
            .collect::<Result<_, _>>()?)
    }

    pub async fn ancestors(&self, tip: &Sha) -> Result<HashSet<Sha>> {
        Ok(self
            .run(["rev-list", tip.as_str()])
            .await?
            .lines()
            .map(str::parse)
            .collect::<Result<_, _>>()?)
    }

    /// The commits of branches that contain it, less itself.
    pub async fn descendants(&self, commit: &Sha) -> Result<HashSet<Sha>> {
        let list = ["rev-list", "--ancestry-path", "--branches", "--not", commit.as_str()];
        Ok(self.run(list).await?.lines().map(str::parse).collect::<Result<_, _>>()?)
    }

    /// How many commits it contains.
    pub async fn depth(&self, commit: &Sha) -> Result<u64> {
        Ok(self.run(["rev-list", "--count", commit.as_str()]).await?.parse()?)
    }

    /// `tip`, which must be the repository's own, and then its first parents.
    pub async fn first_parents(&self, tip: &Sha, most: usize) -> Result<Vec<OwnCommit>> {
        let count = format!("-n{most}");
        let listing = self
            .run(["rev-list", "--first-parent", &count, "--format=%H %T %ct", tip.as_str()])
            .await?;
        let commit = |line: &str| {
            let mut fields = line.split(' ');
            let (sha, tree): (Sha, Sha) =
                (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
            // A commit's date is whatever its author wrote.
            let committed = fields
                .next()
                .and_then(|seconds| Timestamp::from_second(seconds.parse().ok()?).ok());
            Some(OwnCommit {
                name: sha.short().to_owned(),
                sha,
                tree,
                committed: committed.unwrap_or_default(),
            })
        };
        Ok(listing.lines().filter_map(commit).collect())
    }

    pub async fn tree_of(&self, commit: &Sha) -> Result<Sha> {
        Ok(self.run(["rev-parse", &format!("{commit}^{{tree}}")]).await?.parse()?)
    }

    /// A renamed file is there under both names.
    pub async fn changed_files(&self, from: &Sha, to: &Sha) -> Result<Vec<String>> {
        self.diff(from, to, "ADMT").await
    }

    /// Those that only one of the two has.
    pub async fn unshared_files(&self, from: &Sha, to: &Sha) -> Result<Vec<String>> {
        self.diff(from, to, "AD").await
    }

    async fn diff(&self, from: &Sha, to: &Sha, kinds: &str) -> Result<Vec<String>> {
        let diff = ["diff-tree", "-r", "-z", "--name-only", "--no-renames", "--diff-filter", kinds];
        let names = self.run(diff.iter().chain(&[from.as_str(), to.as_str()])).await?;
        Ok(names.split_terminator('\0').map(str::to_owned).collect())
    }

    pub async fn files(&self, commit: &Sha) -> Result<Vec<String>> {
        let names = self.run(["ls-tree", "-r", "-z", "--name-only", commit.as_str()]).await?;
        Ok(names.split_terminator('\0').map(str::to_owned).collect())
    }

    /// The files at or under `paths`.
    pub async fn blobs(&self, commit: &Sha, paths: &[&str]) -> Result<Vec<Blob>> {
        let listing = output(
            self.command(["ls-tree", "-r", "-z", "--long", commit.as_str(), "--"]).args(paths),
        )
        .await?;
        let blob = |line: &str| {
            let (fields, path) = line.split_once('\t')?;
            match fields.split_whitespace().collect::<Vec<_>>()[..] {
                [_, "blob", id, size] => Some(Blob {
                    path: path.to_owned(),
                    size: size.parse().ok()?,
                    id: id.to_owned(),
                }),
                _ => None,
            }
        };
        Ok(String::from_utf8_lossy(&listing).split('\0').filter_map(blob).collect())
    }

    /// The first `most` bytes, if the commit has such a file.
    pub async fn file(&self, commit: &Sha, path: &str, most: usize) -> Result<Option<Vec<u8>>> {
        let blobs = self.blobs(commit, &[path]).await?;
        let exact: Vec<_> = blobs.iter().filter(|blob| blob.path == path).collect();
        Ok(self.contents(&exact, most).await?.remove(path))
    }

    /// The first `most` bytes of each, by path.
    pub async fn contents(
        &self,
        blobs: &[&Blob],
        most: usize,
    ) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut git = self
            .command(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut requests = git.stdin.take().context("git has no input")?;
        let mut answers = BufReader::new(git.stdout.take().context("git has no output")?);
        let mut files = BTreeMap::new();
        for blob in blobs {
            requests.write_all(format!("{}\n", blob.id).as_bytes()).await?;
            answers.read_line(&mut String::new()).await?;
            let mut bytes = vec![0; blob.size.min(most)];
            answers.read_exact(&mut bytes).await?;
            let rest = (blob.size - bytes.len()) as u64 + 1;
            tokio::io::copy(&mut (&mut answers).take(rest), &mut tokio::io::sink()).await?;
            files.insert(blob.path.clone(), bytes);
        }
        Ok(files)
    }
}

/// Reads one tag from each line.
fn highest_version(tags: &str) -> Option<String> {
    tags.lines().filter_map(version).max().map(|(_, tag)| tag.to_owned())
}

#[cfg(test)]
mod tests {
    use super::highest_version;

    #[test]
    fn the_last_release_is_the_highest_version_that_is_no_pre_release() {
        let highest = |tags: &str| highest_version(&tags.replace(' ', "\n"));
        assert_eq!(
            highest("v1.9.0 v1.10.0 v2.0.0-rc.1 v2.0.0rc1 nightly-20240101").unwrap(),
            "v1.10.0"
        );
        assert_eq!(highest("widget-0.3.1 widget-0.12.0 latest").unwrap(), "widget-0.12.0");
        assert_eq!(highest("v9 v10 1.2").unwrap(), "v10");
        assert_eq!(highest("latest v1.0.0-beta.2"), None);
    }
}
