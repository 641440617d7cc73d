//! What people do to accounts: roles, and installing the App.

use serde_json::json;

use super::FakeGitHub;
use super::model::{Installation, Kind, RepoId, Role, State};

impl FakeGitHub {
    pub fn grant(&self, repo: RepoId, login: &str, role: Role) {
        let mut state = self.hub.state();
        let user = state.user(login);
        state.repo_mut(repo).roles.insert(user, role);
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
}

impl State {
    pub fn announce(&mut self, id: u64, action: &str) {
        let installation = self.installation_json(id);
        let sender = &installation["account"];
        let payload = json!({"action": action, "installation": installation, "sender": sender});
        self.post("installation", payload);
    }
}
