//! The files that `setup` leaves, which only their owner may read.

use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;
use url::Url;

use super::register::AppSettings;
use crate::cli::toolchains;
use crate::github::manifest::App;

pub const CONFIG: &str = "benchbot.toml";
pub const SECRET: &str = "webhook-secret";
const CLIENT_SECRET: &str = "client-secret";
const KEY: &str = "app.pem";

/// A folder that can take the files. That is proved before registering, as the key comes only once.
pub struct Folder(PathBuf);

impl Folder {
    pub fn prepare(dir: &Path) -> Result<Folder> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
        made.and_then(|()| NamedTempFile::new_in(dir))
            .with_context(|| format!("cannot write in {}", dir.display()))?;
        for path in [CONFIG, KEY, SECRET, CLIENT_SECRET].map(|name| dir.join(name)) {
            let (is_free, path) = (path.symlink_metadata().is_err(), path.display());
            ensure!(is_free, "{path} exists already; move it away or choose another --dir");
        }
        Ok(Folder(dir.to_owned()))
    }

    pub fn save(&self, settings: &AppSettings, app: &App, secret: &str) -> Result<()> {
        for (name, text) in [
            (KEY, &*app.pem),
            (SECRET, secret),
            (CLIENT_SECRET, &app.client_secret),
            (CONFIG, &config(settings, app)),
        ] {
            let path = self.0.join(name);
            self.write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    /// A temporary file is its owner's alone from the start.
    fn write(&self, path: &Path, text: &str) -> Result<()> {
        let mut file = NamedTempFile::new_in(&self.0)?;
        file.write_all(text.as_bytes())?;
        Ok(file.persist_noclobber(path)?.sync_all()?)
    }
}

fn config(settings: &AppSettings, app: &App) -> String {
    let url = |url: &Url| toml::Value::from(url.as_str().trim_end_matches('/'));
    format!(
        include_str!("benchbot.toml.in"),
        public_url = url(&settings.public_url),
        app_id = app.id,
        key = KEY,
        secret = SECRET,
        client_id = toml::Value::from(app.client_id.as_str()),
        client_secret = CLIENT_SECRET,
        account = toml::Value::from(app.owner.login.as_str()),
        api_url = url(&settings.api_url),
        web_url = url(&settings.web_url),
        toolchains = match toolchains::missing(&[]) {
            Some((programs, line)) => format!("This line gives them your {programs}:\n# {line}"),
            None => "mounts = [\"/opt/go\"]".to_owned(),
        },
    )
}
