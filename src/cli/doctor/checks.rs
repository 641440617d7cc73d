//! Examines an installation. It changes nothing, and works beside a running server.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use nix::unistd::{AccessFlags, access};

use super::app;
use crate::cli::toolchains;
use crate::clock::SystemClock;
use crate::config::{Operator, RigKind};
use crate::files::Scratch;
use crate::git::Git;
use crate::github::oauth::OAuth;
use crate::github::{GitHub, probe};
use crate::rig::{Rigs, Setup};

/// The App's JWT allows for a minute's difference, and approvals compare the two clocks.
const MAX_SKEW_SECONDS: i64 = 10;

pub struct Problem {
    pub what: String,
    pub fix: String,
}

/// What is right, in a few words, or what is wrong.
pub type Diagnosis = Result<String, Problem>;

pub fn problem<T>(what: impl ToString, fix: impl ToString) -> Result<T, Problem> {
    Err(Problem { what: what.to_string(), fix: fix.to_string() })
}

/// Gives `report` each topic's finding as it is made.
pub async fn examine(config: &Operator, report: &mut impl FnMut(&str, Diagnosis)) {
    report("secrets", secrets(config));
    report("data", data_dir(&config.data_dir));
    report("git", git().await);
    examine_github(config, report).await;
    for (name, rig) in &config.rigs {
        let file = config.file.display();
        let fix = format!("correct that or change [rigs.{name}] in {file}, or no job can run here");
        let tried = try_rig(config, name).await;
        report(&format!("rig {name}"), tried.or_else(|error| problem(format!("{error:#}"), fix)));
        // A missing toolchain is not a failure, as the suites may not need it.
        if matches!(rig.kind, RigKind::Local { .. })
            && let Some((programs, line)) = toolchains::missing(&rig.mounts)
        {
            let advice = format!(
                "builds do not see your {programs}; if a suite needs that, put under [rigs.{name}]: {line}"
            );
            report(&format!("toolchains of {name}"), Ok(advice));
        }
    }
}

fn secrets(config: &Operator) -> Diagnosis {
    if let Err(error) = config.github.webhook_secret() {
        let fix = "set a new webhook secret in the App's settings, and put it in that file";
        return problem(format!("{error:#}"), fix);
    }
    if let Some(Err(error)) = OAuth::of(config).map(|oauth| oauth.client_secret()) {
        let fix = "make a client secret in the App's settings, and put it in that file";
        return problem(format!("{error:#}"), fix);
    }
    let files = [&config.github.private_key_file, &config.github.webhook_secret_file];
    for file in files.into_iter().chain(&config.github.client_secret_file) {
        if file.metadata().is_ok_and(|file| file.permissions().mode() & 0o007 != 0) {
            let file = file.display();
            let what = format!("every user of this machine has access to the secret in {file}");
            return problem(what, format!("chmod 600 {file}"));
        }
    }
    Ok("other users of this machine cannot read them".into())
}

fn data_dir(dir: &Path) -> Diagnosis {
    let nearest = dir.ancestors().find(|dir| dir.exists()).unwrap_or(dir);
    if !nearest.is_dir() || access(nearest, AccessFlags::W_OK).is_err() {
        let what = format!("the server cannot store its jobs and results in {}", nearest.display());
        return problem(what, "run as the user who owns that folder, or change `data_dir`");
    }
    Ok(dir.display().to_string())
}

async fn git() -> Diagnosis {
    let version = Git::new("/").run(["--version"]).await;
    version.or_else(|error| problem(error, "install the package `git`"))
}

async fn examine_github(config: &Operator, report: &mut impl FnMut(&str, Diagnosis)) {
    let api_url = &config.github.api_url;
    match probe::time_at(api_url).await {
        Ok(theirs) => report("clock", skew(Timestamp::now().as_second() - theirs.as_second())),
        Err(error) => {
            let what = format!("cannot reach {api_url}: {error:#}");
            return report("github", problem(what, probe::advice(&error)));
        }
    }
    match GitHub::for_app(&config.github, Arc::new(SystemClock)) {
        Ok(github) => app::examine(config, &github, report).await,
        Err(error) => report("key", problem(format!("{error:#}"), app::NEW_KEY)),
    }
}

fn skew(ahead: i64) -> Diagnosis {
    if ahead.abs() <= MAX_SKEW_SECONDS {
        return Ok("agrees with GitHub's".into());
    }
    let way = if ahead > 0 { "ahead of" } else { "behind" };
    let what = format!(
        "this machine is {} s {way} GitHub, so benchbot can misjudge approvals, and GitHub can refuse its key",
        ahead.abs()
    );
    problem(what, "turn on time synchronisation: timedatectl set-ntp true")
}

/// Opens this rig alone, so that a broken one hides no other, and keeps out of the server's folder.
async fn try_rig(config: &Operator, name: &str) -> Result<String> {
    let scratch = Scratch::new()?;
    let mut setup = Setup::of(config, Arc::new(SystemClock), std::env::current_exe()?);
    setup.rigs.retain(|other, _| other == name);
    setup.secrets.push(std::mem::replace(&mut setup.data_dir, scratch.path().into()));
    Ok(Rigs::open(setup).await?.check(name).await?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_clock_is_wrong_in_either_direction() {
        assert!(super::skew(-2).is_ok());
        let harm = "so benchbot can misjudge approvals, and GitHub can refuse its key";
        let said = |ahead| super::skew(ahead).unwrap_err().what;
        assert_eq!(said(90), format!("this machine is 90 s ahead of GitHub, {harm}"));
        assert_eq!(said(-45), format!("this machine is 45 s behind GitHub, {harm}"));
    }
}
