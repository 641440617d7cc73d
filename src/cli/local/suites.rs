//! Which of a project's suites a command means.

use anyhow::{Result, bail};

use crate::config::{Project, Suite};
use crate::text::suggestion;

/// Without `asked`, the defaults. A monorepo has none, and gives the suites that cover `changed`, or else all.
pub fn pick_suites(
    project: &Project,
    asked: Option<&str>,
    changed: &[String],
) -> Result<Vec<(String, Suite)>> {
    let known: Vec<&str> = project.suites.keys().map(String::as_str).collect();
    if known.is_empty() {
        match project.mistakes().first() {
            Some(mistake) => bail!("{mistake}"),
            None => bail!("no suites in {}/suites/; `benchbot init` writes one", Project::FOLDER),
        }
    }
    let wanted = match (asked, &project.config) {
        (Some(name), _) => vec![name.to_owned()],
        (None, Err(mistake)) => bail!("{mistake}"),
        (None, Ok(config)) => match project.suites_for(Some(config), changed) {
            Some(touched) if touched.is_empty() => project.suites.keys().cloned().collect(),
            Some(touched) => touched,
            None => project.default_suites(),
        },
    };
    if wanted.is_empty() {
        bail!("there is no default suite; name one of the suites: {}", known.join(", "));
    }
    let find = |wanted: String| match project
        .suites
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(&wanted))
    {
        Some((name, suite)) => Ok((name.clone(), suite.clone()?)),
        None => bail!("no suite `{wanted}`; {}", suggestion(&wanted, &known)),
    };
    wanted.into_iter().map(find).collect()
}
