//! Fetching a commit's submodules and LFS files with the job's token, which builds never get.
//!
//! They go where Git keeps them in any repository, and a side's checkout takes them from there.
//! What cannot be had here is left to the checkout, which has the job's SSH keys and reports it.

use anstream::println;
use anyhow::{Context, Result};
use url::Url;

use crate::git::mirror::{Remote, configure};
use crate::git::submodules::declared;
use crate::git::{Git, output};
use crate::model::Sha;
use crate::text::plain;

/// `git` is a bare copy of `remote`, and has the commit.
pub async fn for_commit(git: &Git, remote: &Remote, commit: &Sha) -> Result<()> {
    let url = Url::parse(&remote.url)?;
    let server = Server { root: url.join("/")?, header: remote.header() };
    if let Err(error) = server.lfs_files(git, &url, commit).await {
        warn("the Git LFS files", &error);
    }
    server.submodules(git, &url, commit).await
}

fn warn(what: &str, error: &anyhow::Error) {
    let problem = plain(&format!("{what} with the job's token: {error}"));
    println!("Could not fetch {problem}\nThe checkout will try again without the token.");
}

struct Server {
    root: Url,
    header: String,
}

impl Server {
    /// The token goes to this server alone.
    async fn run(&self, git: &Git, args: &[&str]) -> Result<()> {
        let mut command = git.command(args);
        let header_key = format!("http.{}.extraHeader", self.root);
        let settings = [
            (header_key.as_str(), self.header.clone()),
            ("http.lowSpeedLimit", "1".to_owned()),
            ("http.lowSpeedTime", "60".to_owned()),
            ("core.hooksPath", "/dev/null".to_owned()),
        ];
        configure(&mut command, &settings);
        output(&mut command).await.map(drop)
    }

    async fn lfs_files(&self, git: &Git, url: &Url, commit: &Sha) -> Result<()> {
        // Git LFS reads a bare repository's `.lfsconfig` from its HEAD.
        git.run(["update-ref", "--no-deref", "HEAD", commit.as_str()]).await?;
        // This fails where Git LFS is not installed.
        if git.run(["lfs", "ls-files", commit.as_str()]).await.unwrap_or_default().is_empty() {
            return Ok(());
        }
        git.run(["config", "remote.origin.url", url.as_str()]).await?;
        self.run(git, &["lfs", "fetch", "origin", commit.as_str()]).await
    }

    /// At any depth. `url` is where `git` is from.
    async fn submodules(&self, git: &Git, url: &Url, commit: &Sha) -> Result<()> {
        let file = format!("{commit}:.gitmodules");
        for (name, path, commit) in declared(git, commit).await? {
            let fetch = async {
                let key = format!("submodule.{name}.url");
                let address = git.run(["config", "--blob", &file, "--get", &key]).await?;
                let url =
                    web_address(&address, url, &self.root).context("it has no web address")?;
                let copy = Git::new(git.dir.join("modules").join(&name));
                tokio::fs::create_dir_all(&copy.dir).await?;
                copy.run(["init", "--quiet", "--bare", "--template="]).await?;
                copy.run(["config", "remote.origin.url", url.as_str()]).await?;
                let refspec = format!("{commit}:refs/heads/{commit}-pinned");
                self.run(&copy, &["fetch", "--quiet", "origin", &refspec]).await?;
                Box::pin(self.submodules(&copy, &url, &commit)).await?;
                self.lfs_files(&copy, &url, &commit).await
            };
            if let Err(error) = fetch.await {
                warn(&format!("the submodule `{path}`"), &error);
            }
        }
        Ok(())
    }
}

/// Where a submodule of the repository at `parent` can be fetched with no SSH key.
fn web_address(address: &str, parent: &Url, server: &Url) -> Option<Url> {
    let url = if address.starts_with("./") || address.starts_with("../") {
        Url::parse(&format!("{}/", parent.as_str().trim_end_matches('/'))).ok()?.join(address)
    } else if address.contains("://") {
        Url::parse(address)
    } else {
        // `helper::address` is not SSH's `account:path`.
        let (account, path) = address.split_once(':').filter(|(_, path)| !path.starts_with(':'))?;
        Url::parse(&format!("ssh://{account}/{}", path.trim_start_matches('/')))
    };
    let url = url.ok()?;
    let host = url.host_str()?.to_lowercase();
    match url.scheme() {
        "http" | "https" => Some(url),
        "ssh" if server.host_str() == Some(&host) => server.join(url.path()).ok(),
        "ssh" => Url::parse(&format!("https://{host}{}", url.path())).ok(),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_submodule_has_a_web_address_however_it_is_written() {
        let server = Url::parse("https://git.example:8443/").unwrap();
        let parent = server.join("acme/widget.git").unwrap();
        let find = |address| web_address(address, &parent, &server).map(String::from);
        for address in [
            "../lib.git",
            "../../acme/lib.git",
            "git@git.example:acme/lib.git",
            "org-7@Git.Example:/acme/lib.git",
            "ssh://git@git.example:22/acme/lib.git",
            "https://git.example:8443/acme/lib.git",
        ] {
            assert_eq!(
                find(address).unwrap(),
                "https://git.example:8443/acme/lib.git",
                "{address}"
            );
        }
        assert_eq!(find("git@other.example:a/b").unwrap(), "https://other.example/a/b");
        for address in ["/srv/lib.git", "file:///srv/lib.git", "ext::sh -c id"] {
            assert_eq!(find(address), None, "{address}");
        }
    }
}
