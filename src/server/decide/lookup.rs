//! Looking up, on GitHub or in the mirror, what one decision asks about. Nothing outlives that decision.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};

use crate::bot::codeowners::{
    CodeOwners, {self},
};
use crate::bot::facts::{Access, Branch, Change, PullInfo};
use crate::bot::ids::{Home, Repo, User, UserId};
use crate::config::{MAX_FILE_BYTES, Project, Repository};
use crate::git::Git;
use crate::github::Error;
use crate::model::{LAST_RELEASE, OwnCommit, Sha};
use crate::server::app::App;
use crate::server::retry::Trouble;
use crate::text::decode;

/// Far more than the suites that a repository may have.
const MAX_SETUP_FILES: usize = 250;
/// How far back a branch is searched for the last measured commit, or for idle work.
const LINE_LENGTH: usize = 1000;

#[derive(Debug)]
pub enum Question {
    Pull,
    Access(User),
    LoginCanWrite(String),
    UserNamed(String),
    TeamExists(String, String),
    TeamHas(String, String, String),
    PassedChecks(Sha),
    HasSetup(Option<Sha>),
    Branch(String),
    ProjectAt(Sha),
    Change(String, Sha),
    BaseNamed(String, String),
    Branches,
    Reaches(Sha, Sha),
    Line(Sha),
    Releases(String),
}

impl Question {
    /// Whether answering takes the repository's first fetch.
    pub fn may_clone(&self, app: &App, home: Home) -> bool {
        matches!(self, Question::Branch(_)) && !app.mirrors.exists(home.repo.0)
    }
}

#[derive(Default)]
pub struct Answers {
    pub pull: Option<PullInfo>,
    pub access: HashMap<UserId, Access>,
    pub writers: HashMap<String, bool>,
    pub users: HashMap<String, Option<User>>,
    pub teams: HashMap<(String, String), bool>,
    pub members: HashMap<(String, String, String), bool>,
    pub checks: HashMap<Sha, Vec<String>>,
    pub has_setup: Option<bool>,
    pub branches: HashMap<String, Option<Branch>>,
    pub projects: HashMap<Sha, Project>,
    pub changes: HashMap<(String, Sha), Option<Change>>,
    pub bases: HashMap<(String, String), Option<OwnCommit>>,
    pub tips: Option<BTreeMap<String, Sha>>,
    pub reached: HashMap<(Sha, Sha), bool>,
    pub lines: HashMap<Sha, Vec<OwnCommit>>,
    pub releases: HashMap<String, Vec<OwnCommit>>,
    fetched: bool,
}

impl Answers {
    pub async fn learn(
        &mut self,
        app: &App,
        home: Home,
        question: Question,
    ) -> Result<(), Trouble> {
        let repo = app.repo(home.repo)?;
        let api = app.github.repo(&repo);
        let git = app.mirrors.git(repo.id.0);
        match question {
            Question::Pull => {
                self.pull = Some(
                    look_up_pull(app, &repo, home.pull.context("there is no pull request")?)
                        .await?,
                )
            }
            Question::Access(user) => _ = self.access.insert(user.id, api.access(&user).await?),
            Question::LoginCanWrite(login) => {
                _ = self.writers.insert(login.clone(), api.login_can_write(&login).await?)
            }
            Question::UserNamed(login) => {
                _ = self.users.insert(login.clone(), api.user_named(&login).await?)
            }
            Question::TeamExists(org, team) => {
                let exists = api.team_exists(&org, &team).await?;
                self.teams.insert((org, team), exists);
            }
            Question::TeamHas(org, team, login) => {
                let has = api.team_has(&org, &team, &login).await?;
                self.members.insert((org, team, login), has);
            }
            Question::PassedChecks(head) => {
                _ = self.checks.insert(head.clone(), api.passed_checks(&head).await?)
            }
            Question::HasSetup(head) => {
                let found = app.mirrors.exists(repo.id.0)
                    || api.has_path(Repository::FILE, None).await?
                    || (head.is_some() && api.has_path(Project::FOLDER, head.as_ref()).await?);
                self.has_setup = Some(found);
            }
            Question::Branch(name) => {
                self.fetch_branches(app, &repo).await?;
                let branch = read_branch(&git, &name).await?;
                self.branches.insert(name, branch);
            }
            Question::ProjectAt(head) => {
                self.fetch_head(app, &repo, home.pull, &head).await?;
                self.projects.insert(head.clone(), read_project(&git, &head).await?);
            }
            Question::Change(branch, head) => {
                self.fetch_head(app, &repo, home.pull, &head).await?;
                let change = read_change(&git, &branch, &head).await?;
                self.changes.insert((branch, head), change);
            }
            Question::Branches => {
                self.fetch_branches(app, &repo).await?;
                self.tips = Some(git.branches().await?);
            }
            Question::Reaches(tip, commit) => {
                let reached = git.reaches(&tip, &commit).await?;
                self.reached.insert((tip, commit), reached);
            }
            Question::Line(tip) => {
                _ = self.lines.insert(tip.clone(), git.line(&tip, LINE_LENGTH).await?)
            }
            Question::Releases(tag) => {
                self.fetch_branches(app, &repo).await?;
                let mut releases = Vec::new();
                for tag in git.release_and_previous(&tag).await? {
                    releases.extend(own_commit(&git, &format!("refs/tags/{tag}"), &tag).await?);
                }
                self.releases.insert(tag, releases);
            }
            Question::BaseNamed(branch, name) => {
                self.fetch_branches(app, &repo).await?;
                let base = find_base(&git, &branch, &name).await?;
                self.bases.insert((branch, name), base);
            }
        }
        Ok(())
    }

    async fn fetch_branches(&mut self, app: &App, repo: &Repo) -> Result<(), Trouble> {
        if !self.fetched {
            app.fetch(repo, None).await?;
            self.fetched = true;
        }
        Ok(())
    }

    async fn fetch_head(
        &mut self,
        app: &App,
        repo: &Repo,
        number: Option<u64>,
        head: &Sha,
    ) -> Result<(), Trouble> {
        self.fetch_branches(app, repo).await?;
        if let Some(number) = number
            && !app.mirrors.has(repo.id.0, head).await
        {
            app.fetch(repo, Some((number, head))).await?;
        }
        Ok(())
    }
}

async fn look_up_pull(app: &App, repo: &Repo, number: u64) -> Result<PullInfo, Trouble> {
    let (info, now) = match app.github.repo(repo).pull(number).await {
        Err(error @ (Error::NotFound | Error::Refused { .. })) => {
            return app.confirm(repo).await.and(Err(error.into()));
        }
        found => found?,
    };
    // A redirect led here, and writes cannot follow one.
    if now.full_name != repo.name {
        app.confirm(repo).await?;
    }
    let default_branch = now.default_branch.unwrap_or_else(|| repo.default_branch.clone());
    app.learn_of(&Repo { default_branch, ..repo.clone() }, now.private != Some(false)).await?;
    Ok(info)
}

async fn read_branch(git: &Git, name: &str) -> Result<Option<Branch>> {
    let Some(tip) = git.branch_tip(name).await? else {
        return Ok(None);
    };
    let (project, owners) = tokio::try_join!(read_project(git, &tip), read_owners(git, &tip))?;
    Ok(Some(Branch { tip, project, owners }))
}

async fn read_owners(git: &Git, tip: &Sha) -> Result<Option<CodeOwners>> {
    let blobs = git.blobs(tip, &codeowners::LOCATIONS).await?;
    let first =
        codeowners::LOCATIONS.iter().find_map(|path| blobs.iter().find(|blob| blob.path == *path));
    let Some(first) = first else { return Ok(None) };
    let file = git.contents(&[first], codeowners::MAX_BYTES).await?;
    Ok(file.values().next().map(|bytes| CodeOwners::parse(&decode(bytes))))
}

/// The folder may also hold large data, so only settings are read, each up to just past the limit.
pub async fn read_project(git: &Git, commit: &Sha) -> Result<Project> {
    let blobs = git.blobs(commit, &[Project::FOLDER]).await?;
    let mut settings: Vec<_> =
        blobs.iter().filter(|blob| blob.path.to_lowercase().contains(".toml")).collect();
    settings.sort_by_key(|blob| {
        (blob.path.matches('/').count(), !blob.path.starts_with(".benchbot/suites/"))
    });
    settings.truncate(MAX_SETUP_FILES);
    let mut files: BTreeMap<_, _> =
        blobs.iter().map(|blob| (blob.path.clone(), Vec::new())).collect();
    files.extend(git.contents(&settings, MAX_FILE_BYTES + 1).await?);
    Ok(tokio::task::spawn_blocking(move || Project::load(&files)).await?)
}

async fn read_change(git: &Git, branch: &str, head: &Sha) -> Result<Option<Change>> {
    let Some(tip) = git.branch_tip(branch).await? else {
        return Ok(None);
    };
    let Some(merge_base) = git.merge_base(&tip, head).await? else {
        return Ok(None);
    };
    let (head_tree, files) =
        tokio::try_join!(git.tree_of(head), git.changed_files(&merge_base, head))?;
    Ok(Some(Change { merge_base, head_tree, files }))
}

async fn find_base(git: &Git, branch: &str, name: &str) -> Result<Option<OwnCommit>> {
    if !name.eq_ignore_ascii_case(LAST_RELEASE) {
        return own_commit(git, name, name).await;
    }
    let Some(tip) = git.branch_tip(branch).await? else {
        return Ok(None);
    };
    let Some(tag) = git.last_release(&tip).await? else {
        return Ok(None);
    };
    own_commit(git, &format!("refs/tags/{tag}"), &tag).await
}

async fn own_commit(git: &Git, name: &str, shown: &str) -> Result<Option<OwnCommit>> {
    let Some(sha) = git.own_commit(name).await? else {
        return Ok(None);
    };
    Ok(git.line(&sha, 1).await?.pop().map(|commit| OwnCommit { name: shown.to_owned(), ..commit }))
}
