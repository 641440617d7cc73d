//! Fetching a prebuilt side. It runs as one of the side's commands, under the build's network rules.

use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use url::Url;

use super::runner::inspect;

/// `file` appears only once its checksum is known to be right.
pub async fn fetch(url: Url, sha256: &str, file: &Path) -> Result<()> {
    let client = reqwest::Client::builder().user_agent("benchbot").build()?;
    let mut response = client.get(url).send().await?.error_for_status()?;
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(Path::new(".")))?;
    while let Some(chunk) = response.chunk().await? {
        draft.write_all(&chunk)?;
    }
    let found = inspect(draft.path())?.sha256;
    ensure!(
        found.eq_ignore_ascii_case(sha256),
        "the download's SHA-256 checksum is {found}, and the suite pins {sha256}"
    );
    draft.persist(file)?;
    Ok(())
}
