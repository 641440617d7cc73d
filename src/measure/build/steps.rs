//! The commands that turn a side's bare `.git` into something to measure.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::history::{ATTRIBUTES, Contents, USES_LFS};
use crate::config::{Download, Prebuilt, Suite};
use crate::git::Source;
use crate::git::submodules::LocalSubmodule;
use crate::measure::failure::Reason;
use crate::measure::note::Note;
use crate::model::Side;
use crate::rig::{Fault, Phase};
use crate::text::quote;

pub struct BuildCommand {
    pub command: String,
    pub phase: Phase,
    pub on_failure: OnFailure,
}

/// What it means when a step fails.
pub enum OnFailure {
    Failure(fn(Fault) -> Reason),
    /// The benchmark may not need what is missing, so the job goes on. The note quotes Git.
    Note(fn(Side, String) -> Note),
}

/// Hooks are off, and LFS files wait for their own step.
const GIT: &str = "GIT_LFS_SKIP_SMUDGE=1 GIT_TERMINAL_PROMPT=0 git -c core.hooksPath=/dev/null";

impl BuildCommand {
    /// The same step, in the folder `path` beside the checkout.
    pub fn beside(self, path: &str) -> BuildCommand {
        BuildCommand { command: format!("cd ../{} && {}", quote(path), self.command), ..self }
    }
}

fn online(command: String, on_failure: OnFailure) -> BuildCommand {
    BuildCommand { command, phase: Phase::Build, on_failure }
}

/// Gets a commit's files. `at_home` when the rig is the user's own machine, with their keys.
pub fn fill(source: &Source, has: &Contents, at_home: bool) -> Vec<BuildCommand> {
    let mut steps = vec![checkout(source)];
    steps.extend(has.local_submodules.iter().map(borrow_submodule));
    if has.submodules {
        let on_failure = OnFailure::Note(Note::MissingSubmodules);
        steps.push(online(submodules(source, at_home), on_failure));
    }
    let pull =
        format!("{GIT} lfs install --local --skip-repo && GIT_TERMINAL_PROMPT=0 git lfs pull");
    if has.lfs {
        steps.push(online(pull.clone(), OnFailure::Note(Note::MissingLfsFiles)));
    }
    if has.submodules {
        // Only the rig has the submodules, so only it can tell which of them use LFS.
        let each = format!(
            "if git grep -q {} HEAD -- {}; then {pull}; fi",
            quote(USES_LFS),
            quote(ATTRIBUTES)
        );
        let command = format!("git submodule --quiet foreach --recursive {}", quote(&each));
        steps.push(online(command, OnFailure::Note(Note::MissingLfsFiles)));
    }
    steps
}

pub fn make(suite: &Suite, side: Side, source: &Source) -> Option<BuildCommand> {
    match &suite.prebuilt[side] {
        Some(prebuilt) => {
            Some(online(download(prebuilt, source), OnFailure::Failure(Reason::Download)))
        }
        None => suite.build.clone().map(|build| online(build, OnFailure::Failure(Reason::Command))),
    }
}

/// Makes the kernel read a side's programs afresh. How a file was written decides the size of its
/// cached pages: the same program is larger in memory fresh from the linker than out of the cache.
pub fn forget_cached_pages(at_home: bool) -> String {
    let folders = if at_home { "." } else { ". ~" };
    let each = r#"sync -d "$@"; for file; do dd if="$file" iflag=nocache count=0; done"#;
    format!(
        r"find {folders} -type f -size +64k \( -perm -u+x -o -name '*.so*' \) -exec sh -c '{each}' sh {{}} +"
    )
}

fn checkout(source: &Source) -> BuildCommand {
    let origin =
        source.origin.iter().map(|url| format!("git remote add -- origin {} && ", quote(url)));
    let origin: String = origin.collect();
    BuildCommand {
        command: format!("{origin}{GIT} checkout --quiet --detach {}", source.sha),
        phase: Phase::Checkout,
        on_failure: OnFailure::Failure(Reason::Checkout),
    }
}

/// `git submodule update` then finds it done. The fetch is for a shallow clone, which is not shared.
fn borrow_submodule(LocalSubmodule { path, source }: &LocalSubmodule) -> BuildCommand {
    let (from, to, sha) = (quote(&source.git.dir.to_string_lossy()), quote(path), &source.sha);
    let git = format!("{GIT} -c protocol.file.allow=always");
    let mut commands = vec![
        format!("{git} clone --quiet --shared --no-checkout --origin origin -- {from} {to}"),
        format!("{git} -C {to} fetch --quiet --update-shallow origin {sha}"),
        format!("{git} -C {to} checkout --quiet --detach {sha}"),
    ];
    let set_origin = |url: &String| format!("git -C {to} remote set-url -- origin {}", quote(url));
    commands.extend(source.origin.iter().map(set_origin));
    BuildCommand {
        command: commands.join(" && "),
        phase: Phase::Checkout,
        on_failure: OnFailure::Failure(Reason::LocalSubmodule),
    }
}

fn submodules(source: &Source, at_home: bool) -> String {
    let settings = if at_home {
        "-c protocol.file.allow=always".to_owned()
    } else {
        // A rig has no SSH key, and a public repository needs none over HTTPS.
        let origin = source.origin.as_deref().and_then(|url| url::Url::parse(url).ok());
        let host = origin.as_ref().and_then(url::Url::host_str);
        let rewrites = ["github.com"].into_iter().chain(host).flat_map(|host| {
            [format!("git@{host}:"), format!("ssh://git@{host}/")].map(|ssh| {
                format!("-c {} ", quote(&format!("url.https://{host}/.insteadOf={ssh}")))
            })
        });
        rewrites.collect()
    };
    format!("{GIT} {settings} submodule update --init --recursive")
}

fn download(prebuilt: &Prebuilt, source: &Source) -> String {
    let (url, name) = match &prebuilt.from {
        Download::Url(url) => {
            let last = url.path().rsplit('/').next().unwrap_or_default();
            (url.to_string(), percent_decode_str(last).decode_utf8_lossy())
        }
        Download::Release { tag, asset } => {
            let Some(repository) = source.origin.as_deref().map(web_address) else {
                return "echo 'A release asset needs a remote named origin.' >&2; exit 1".into();
            };
            const RESERVED: &percent_encoding::AsciiSet =
                &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'/');
            let [tag, file] = [tag, asset].map(|part| utf8_percent_encode(part, RESERVED));
            (format!("{repository}/releases/download/{tag}/{file}"), asset.into())
        }
    };
    let name = name.rsplit('/').next().unwrap_or_default();
    let place = |default| quote(&format!("./{}", prebuilt.path.as_deref().unwrap_or(default)));
    let lower = name.to_ascii_lowercase();
    let install = if lower.ends_with(".zip") {
        format!("mkdir -p {0} && unzip -qo .git/prebuilt -d {0}", place(""))
    } else if lower.ends_with(".tar") || lower.ends_with(".tgz") || lower.contains(".tar.") {
        format!("mkdir -p {0} && tar --no-same-owner -xf .git/prebuilt -C {0}", place(""))
    } else {
        format!("install -DT .git/prebuilt {}", place(name))
    };
    let (url, sha256) = (quote(&url), &prebuilt.sha256);
    format!("\"$BENCHBOT_AGENT\" agent download {url} {sha256} .git/prebuilt && {install}")
}

/// A repository's page, from the address that it is cloned by.
fn web_address(origin: &str) -> String {
    let origin = origin.trim_end_matches('/').trim_end_matches(".git");
    match origin.trim_start_matches("ssh://").strip_prefix("git@") {
        Some(rest) => format!("https://{}", rest.replacen(':', "/", 1)),
        None => origin.to_owned(),
    }
}

pub fn made_differently(suite: &Suite) -> Option<Note> {
    let mut prebuilt = Side::BOTH.into_iter().filter(|side| suite.prebuilt[*side].is_some());
    prebuilt.next().filter(|_| prebuilt.next().is_none()).map(Note::OnePrebuilt)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_is_found_however_the_repository_was_cloned() {
        let origins = [
            "https://github.com/acme/widget.git",
            "https://github.com/acme/widget/",
            "git@github.com:acme/widget.git",
            "ssh://git@github.com/acme/widget",
        ];
        for origin in origins {
            assert_eq!(web_address(origin), "https://github.com/acme/widget");
        }
    }
}
