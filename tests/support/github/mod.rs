//! The demo's stand-in for GitHub, with all that only tests do to it.

mod accounts;
mod faults;
mod files;
mod pulls;
mod registration;
mod repos;
mod snapshot;
mod webhooks;

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use benchbot::internals::clock::Clock;
use benchbot::internals::fake_github::FakeGitHub;

pub use self::faults::{Call, Fault};
pub use self::snapshot::Snapshot;

pub struct TestGitHub {
    fake: FakeGitHub,
    traffic: Arc<Mutex<faults::Traffic>>,
    files: files::Files,
}

impl TestGitHub {
    pub async fn start(clock: Arc<dyn Clock>) -> Result<TestGitHub> {
        let traffic = Arc::<Mutex<faults::Traffic>>::default();
        let files = files::Files::default();
        let fake = FakeGitHub::start(clock, |routes, hub| {
            let state = (hub.clone(), traffic.clone());
            let faults = axum::middleware::from_fn_with_state(state, faults::intercept);
            routes.merge(registration::routes()).merge(files::routes(files.clone())).layer(faults)
        });
        Ok(TestGitHub { fake: fake.await?, traffic, files })
    }
}

impl Deref for TestGitHub {
    type Target = FakeGitHub;

    fn deref(&self) -> &FakeGitHub {
        &self.fake
    }
}
