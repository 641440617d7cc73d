//! What people do to accounts: roles, teams, renames, and installing the App.

use serde_json::json;

use super::FakeGitHub;
use super::model::{Installation, Kind, RepoId, Role, State};
use crate::random::random_secret;

impl FakeGitHub {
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

    /// Frees the old login for someone else.
    pub fn rename_user(&self, old: &str, new: &str) {
        let mut state = self.hub.state();
        let id = state.user(old);
        state.users.entry(id).and_modify(|user| user.login = new.into());
    }

    pub fn grant(&self, repo: RepoId, login: &str, role: Role) {
        let mut state = self.hub.state();
        let user = state.user(login);
        state.repo_mut(repo).roles.insert(user, role);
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

    /// Installs the App on all of an organisation's repositories, and returns the installation's id.
    pub async fn install(&self, org: &str) -> u64 {
        self.act(|state| {
            let (account, id) = (state.account(org, Kind::Organization), state.next_id());
            state.installations.insert(id, Installation { account, suspended_at: None });
            state.announce(id, "created");
            id
        })
        .await
    }

    pub async fn uninstall(&self, org: &str) {
        self.act(|state| {
            let id = state.installation_named(org);
            state.announce(id, "deleted");
            state.installations.remove(&id);
        })
        .await;
    }

    pub async fn set_suspended(&self, org: &str, suspended: bool) {
        self.act(|state| {
            let (id, at) = (state.installation_named(org), suspended.then(|| state.now()));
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

impl State {
    fn installation_named(&self, org: &str) -> u64 {
        let installation = self.find_user(org).and_then(|id| self.installation_on(id));
        installation.expect("the App is not installed there")
    }

    fn announce(&mut self, id: u64, action: &str) {
        let installation = self.installation_json(id);
        let sender = &installation["account"];
        let payload = json!({"action": action, "installation": installation, "sender": sender});
        self.post("installation", payload);
    }
}
