//! Who is calling, and what they may see. What they may not looks as if it were not there.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use futures::StreamExt;
use secrecy::SecretString;

use super::cookies;
use super::error::HttpError;
use super::sessions::Session;
use super::site::Site;
use crate::bot::ids::{JobId, Repo, User, UserId};
use crate::bot::job::Job;
use crate::bot::records::Rate;
use crate::clock::after;
use crate::server::decide::requests;
use crate::server::decide::requests::Submission;
use crate::store::tables::REPOS;
use crate::sync::lock;

/// How long GitHub's word holds that a signed-in user may read a repository.
const ANSWER_LASTS: Duration = Duration::from_mins(1);
/// The same for the list on the front page, for each repository in a long one.
const LIST_LASTS_EACH: Duration = Duration::from_secs(2);
const LOOKUPS_AT_ONCE: usize = 8;
/// Each refusal has cost the App calls, and anyone with an account can ask.
const REFUSALS: Rate = Rate { uses: 30, per: Duration::from_hours(1) };

pub struct Visitor {
    site: Site,
    credentials: Credentials,
}

enum Credentials {
    None,
    Token(SecretString),
    Session(Arc<Session>),
}

impl FromRequestParts<Site> for Visitor {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, site: &Site) -> Result<Self, Infallible> {
        let credentials = match bearer(request) {
            Some(token) => Credentials::Token(token.into()),
            None => cookies::session(site, request).map_or(Credentials::None, Credentials::Session),
        };
        Ok(Visitor { site: site.clone(), credentials })
    }
}

fn bearer(request: &Parts) -> Option<&str> {
    let (scheme, token) = request.headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

impl Visitor {
    /// Who is signed in with a browser.
    pub fn user(&self) -> Option<&User> {
        match &self.credentials {
            Credentials::Session(session) => Some(&session.user),
            _ => None,
        }
    }

    /// Who GitHub says that this is, now.
    pub async fn identify(&self) -> Result<User, HttpError> {
        let unknown = |why: &str| HttpError(StatusCode::UNAUTHORIZED, why.into());
        let token = match &self.credentials {
            Credentials::None => {
                return Err(unknown(
                    "You are not signed in. Sign in, or send a GitHub token as `Authorization: Bearer TOKEN`.",
                ));
            }
            Credentials::Token(token) => token,
            Credentials::Session(session) => &session.token,
        };
        let user = self.site.app.repos.github.holder_of(token).await?;
        user.ok_or_else(|| unknown("GitHub did not accept the token as a user's. It may have expired, or belong to an App or a workflow."))
    }

    pub async fn may_read(&self, repo: &Repo) -> bool {
        let app = &self.site.app;
        if !app.config.serves(repo.owner()) {
            return false;
        }
        match &self.credentials {
            _ if is_public(&self.site, repo).await => true,
            Credentials::None => false,
            Credentials::Token(token) => app.repos.github.visitor_can_read(token, repo).await,
            Credentials::Session(session) => match session.could_read(repo.id, app.now()) {
                Some(known) => known,
                None => {
                    let can = app.repos.github.visitor_can_read(&session.token, repo).await;
                    session.note(repo.id, can, after(app.now(), ANSWER_LASTS));
                    can
                }
            },
        }
    }

    /// Like [`Self::may_read`], but a session's calls do not grow with each private repository.
    async fn may_list(&self, repo: &Repo) -> bool {
        let app = &self.site.app;
        let Credentials::Session(session) = &self.credentials else {
            return self.may_read(repo).await;
        };
        if !app.config.serves(repo.owner()) || is_public(&self.site, repo).await {
            return app.config.serves(repo.owner());
        }
        let mut lists = session.lists.lock().await;
        if lists.get(&repo.installation).is_none_or(|(_, until)| *until <= app.now()) {
            let listed = app.repos.github.repos_of_user(&session.token, repo.installation).await;
            let listed = HashSet::from_iter(listed.unwrap_or_default());
            let lasts = ANSWER_LASTS.max(LIST_LASTS_EACH * listed.len() as u32);
            lists.insert(repo.installation, (listed, after(app.now(), lasts)));
        }
        let is_listed = lists[&repo.installation].0.contains(&repo.id);
        session.could_read(repo.id, app.now()).unwrap_or(is_listed)
    }

    /// For whatever asks GitHub with the App's own token.
    pub async fn act<T>(
        &self,
        user: UserId,
        act: impl Future<Output = Result<T, HttpError>>,
    ) -> Result<T, HttpError> {
        self.limited((user, StatusCode::FORBIDDEN), act).await
    }

    /// Refuses to `act` for a user who has had that status too often of late.
    async fn limited<T>(
        &self,
        counted: (UserId, StatusCode),
        act: impl Future<Output = Result<T, HttpError>>,
    ) -> Result<T, HttpError> {
        let now = self.site.app.now();
        {
            let mut all = lock(&self.site.refusals);
            all.retain(|_, allowance| allowance.is_in_use(&REFUSALS, now));
            let theirs = all.entry(counted).or_default();
            if theirs.is_spent(&REFUSALS, now) {
                let why = format!(
                    "You must wait, because {} of your requests were refused with {} within an hour. Try again later.",
                    REFUSALS.uses, counted.1
                );
                return Err(HttpError(StatusCode::TOO_MANY_REQUESTS, why));
            }
            // Beforehand, so that many requests at once count too.
            theirs.spend(&REFUSALS, now);
        }
        let done = act.await;
        if !matches!(done, Err(HttpError(status, _)) if status == counted.1) {
            lock(&self.site.refusals).entry(counted).or_default().refund();
        }
        done
    }

    /// Every repository that the visitor may read.
    pub async fn repos(&self) -> Result<Vec<Repo>> {
        let repos = futures::stream::iter(self.site.app.repos.all()?);
        let checked = repos.map(|repo| async move { self.may_list(&repo).await.then_some(repo) });
        let checked: Vec<_> = checked.buffered(LOOKUPS_AT_ONCE).collect().await;
        Ok(checked.into_iter().flatten().collect())
    }

    pub async fn repo(&self, name: &str) -> Result<Repo, HttpError> {
        // A name can have passed from one repository to another.
        for repo in self.site.app.repos.all()?.into_iter().rev() {
            if repo.name.eq_ignore_ascii_case(name) && self.may_read(&repo).await {
                return Ok(repo);
            }
        }
        Err(HttpError::not_found(
            "There is no such repository here. Check that the App is installed on it. If it is private, sign in or send a GitHub token.",
        ))
    }

    pub async fn job(&self, id: JobId) -> Result<(Job, Repo), HttpError> {
        if let Some(job) = self.site.app.store.job(id)? {
            let repo = self.site.app.repos.get(job.owner.repo)?;
            if self.may_read(&repo).await {
                return Ok((job, repo));
            }
        }
        Err(HttpError::not_found(
            "There is no such job here. If its repository is private, sign in or send a GitHub token.",
        ))
    }

    pub async fn submit(
        &self,
        repo: &str,
        submission: Submission,
    ) -> Result<(Job, Repo), HttpError> {
        self.submit_as(self.identify().await?, repo, submission).await
    }

    pub async fn submit_as(
        &self,
        user: User,
        repo: &str,
        submission: Submission,
    ) -> Result<(Job, Repo), HttpError> {
        self.act(user.id, async {
            let repo = self.repo_to_act_on(user.id, repo).await?;
            Ok((requests::submit(&self.site.app, &repo, user, submission).await?, repo))
        })
        .await
    }

    pub async fn cancel(&self, id: JobId) -> Result<(Job, Repo), HttpError> {
        let user = self.identify().await?;
        let (job, repo) = self.job(id).await?;
        self.act(user.id, async { Ok((requests::cancel(&self.site.app, &job, user).await?, repo)) })
            .await
    }

    /// Like [`Self::repo`], but also finds one that has sent no webhook yet.
    pub async fn repo_to_act_on(&self, user: UserId, name: &str) -> Result<Repo, HttpError> {
        let app = &self.site.app;
        let known = self.repo(name).await;
        let ours = name.split_once('/').is_some_and(|(owner, _)| app.config.serves(owner));
        if known.is_ok() || !ours {
            return known;
        }
        self.limited((user, StatusCode::NOT_FOUND), async {
            if let Some(repo) = app.repos.github.repo_named(name).await? {
                app.store.put(&REPOS, &repo.id.to_string(), &repo).await?;
            }
            self.repo(name).await
        })
        .await
    }
}

/// Visitors share their look-ups, so that they cannot use up the quota. No answer counts as private.
async fn is_public(Site { app, privacy_check, .. }: &Site, repo: &Repo) -> bool {
    if app.config.github.is_in_private_mode() {
        return false;
    }
    if app.repos.is_private(repo.id).is_none() {
        let _alone = privacy_check.lock().await;
        if app.repos.is_private(repo.id).is_none() {
            app.repos.check_privacy(repo.installation).await.ok();
        }
    }
    app.repos.is_private(repo.id) == Some(false)
}
