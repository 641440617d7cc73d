//! The rigs' set-up, as the operator's file gives it.

use std::path::PathBuf;
use std::sync::Arc;

use super::Setup;
use crate::clock::Clock;
use crate::config::Operator;
use crate::store::Store;

impl Setup {
    pub fn of(config: &Operator, store: Store, clock: Arc<dyn Clock>, agent_exe: PathBuf) -> Setup {
        Setup {
            rigs: config.rigs.clone(),
            data_dir: config.data_dir.clone(),
            secrets: config.secret_files(),
            agent_exe,
            app_id: config.github.app_id,
            sandbox: true,
            store,
            clock,
        }
    }
}
