//! What people do to accounts: tokens, teams, renames, and suspending the App.

use benchbot::internals::fake_github::auth::Token;
use benchbot::internals::fake_github::model::{RepoId, Role, State};
use benchbot::internals::github::manifest::Permissions;
use benchbot::internals::random::random_secret;

use super::TestGitHub;

impl TestGitHub {
    /// The id of whoever has this login now. Here and elsewhere, a free login is registered.
    pub fn user(&self, login: &str) -> u64 {
        self.hub.state().user(login)
    }

    /// A personal access token.
    pub fn user_token(&self, login: &str) -> String {
        let mut state = self.hub.state();
        let (token, user) = (format!("ghp_{}", random_secret()), state.user(login));
        state.user_tokens.insert(token.clone(), user);
        token
    }

    /// For one of the organisation `acme`'s repositories, or all.
    pub fn workflow_token(&self, repo: Option<RepoId>, permissions: Permissions) -> String {
        let mut state = self.hub.state();
        let secret = format!("ghs_workflow{}", state.next_id());
        let owner = state.user("acme");
        let token = Token {
            secret: secret.clone(),
            installation: state.installation_on(owner).unwrap(),
            permissions,
            repos: repo.map(|repo| vec![repo.0]),
            expires_at: jiff::Timestamp::MAX,
            revoked: false,
        };
        state.tokens.insert(secret.clone(), token);
        secret
    }

    /// Frees the old login for someone else.
    pub fn rename_user(&self, old: &str, new: &str) {
        let mut state = self.hub.state();
        let id = state.user(old);
        state.users.entry(id).and_modify(|user| user.login = new.into());
    }

    /// A team of the repository's owner. Those `invited` have not accepted yet.
    pub fn team(&self, repo: RepoId, slug: &str, role: Role, members: &[&str], invited: &[&str]) {
        let mut state = self.hub.state();
        let people = members.iter().chain(invited);
        let people = people.map(|login| (state.user(login), members.contains(login))).collect();
        let org = state.users[&state.repos[&repo].owner].login.to_lowercase();
        let team = state.teams.entry((org, slug.to_lowercase())).or_default();
        team.members = people;
        team.roles.insert(repo, role);
    }

    pub async fn uninstall(&self, org: &str) {
        self.act(|state| {
            let id = installation_named(state, org);
            state.announce(id, "deleted");
            state.installations.remove(&id);
        })
        .await;
    }

    pub async fn set_suspended(&self, org: &str, suspended: bool) {
        self.act(|state| {
            let (id, at) = (installation_named(state, org), suspended.then(|| state.now()));
            state.installations.entry(id).and_modify(|found| found.suspended_at = at);
            state.announce(id, if suspended { "suspend" } else { "unsuspend" });
        })
        .await;
    }

    /// Takes a permission or an event away from the App, as its owner can in the settings.
    pub fn withdraw(&self, name: &str) {
        let manifest = &mut self.hub.state().app.manifest;
        manifest.default_permissions.0.remove(name);
        manifest.default_events.retain(|event| event != name);
    }

    /// Every installation token that was ever issued.
    pub fn tokens(&self) -> Vec<String> {
        self.hub.state().tokens.keys().cloned().collect()
    }
}
fn installation_named(state: &State, org: &str) -> u64 {
    let installation = state.find_user(org).and_then(|id| state.installation_on(id));
    installation.expect("the App is not installed there")
}
