//! Go.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs, iter};

use anyhow::{Context, Result};

use super::layouts::hooks::{self, Call, Installer};
use super::layouts::record::{self, Recorder};
use super::layouts::relink::{Linker, Replay, Way, option_value};
use super::layouts::variables::own_name;
use super::layouts::{Fingerprint, Linking, Relink, own_folder};
use super::{Toolchain, Var, in_home, user_cache, user_folder};

#[rustfmt::skip]
pub const GO: Toolchain = Toolchain {
    name: "go",
    versions: &[(&["go"], "go version")],
    installation: Some(("go", "go env GOROOT")),
    launcher: Some("go"),
    code_extensions: &[],
    // Other programs have variables that start with `GO` too.
    build_variables: &["CGO_*", "GOAMD64", "GOARCH", "GOARM64", "GOENV", "GOEXPERIMENT", "GOOS",
        "GOROOT", "GOTOOLCHAIN", "GOWORK"],
    search_paths: &[],
    output_variables: &[],
    own_folders: |_, _| vec![],
    install_under: |prefix| vec![("GOBIN", prefix.join("bin"))],
    caches: || {
        let usual = [user_folder("GOPATH", "go").join("pkg"), user_cache("go-build"),
            user_folder("XDG_CONFIG_HOME", ".config").join("go")];
        ["GOCACHE", "GOMODCACHE"].iter().flat_map(env::var_os).map(Into::into).chain(usual).collect()
    },
    settings: || vec![in_home(".config/go/env")],
    credentials: &[],
    downloads: &["go/pkg/mod"],
    seed: None,
    linking: Some(Linking {
        install: install_hooks,
        hooks: &[(&[TOOL_HOOK], run_tool), (&[LAUNCH_HOOK], note_launch)],
        launch_needs,
        build_helpers: &[],
        is_scratch_folder,
        variables: &["GOAMD64", "GOARCH", "GOARM64", "GOEXPERIMENT", "GOFIPS140", "GOOS", "GOROOT",
            "GOROOT_FINAL", "GO_EXTLINK_ENABLED", "GO_LDSO"],
        // Under Callgrind, Go's runtime would mostly be spinning.
        linker: Some(Linker { choose_way, link: link_layout, suits_callgrind: false }),
    }),
    runtime: None,
    function_suffixes: &[r"\.(?:func|gowrap|deferwrap)\d+(?:\.\d+)*|-range\d+"],
};

/// A section that only Go's programs have.
pub const LINE_TABLE_SECTION: &str = ".gopclntab";
const TOOL_HOOK: &str = "go-tool";
const LAUNCH_HOOK: &str = "go-launch";
const FLAGS: &str = "GOFLAGS";
const STRIPPING: [&str; 4] = ["-s", "-w", "-s=true", "-w=true"];
/// The linker's options whose values end up in the program.
const EMBEDDED: [&str; 4] = ["X", "r", "I", "extldflags"];

/// The module's name, which `-trimpath` puts in place of the checkout's path.
pub fn module_name(checkout: &Path) -> Option<String> {
    let manifest = fs::read_to_string(checkout.join("go.mod")).ok()?;
    Some(manifest.lines().find_map(|line| line.strip_prefix("module "))?.trim().to_owned())
}

fn install_hooks(hooks: &mut Installer<'_>) -> Result<()> {
    if !hooks.has_plain_path() {
        return Ok(());
    }
    let own = (hooks.var)(FLAGS).filter(|own| !own.is_empty());
    let own = own.or_else(|| saved_flags(hooks.var)).unwrap_or_default();
    // Go obeys the last of two such flags, so our hook runs, and then calls the user's.
    let mut flags = format!("{own} -toolexec={}", hooks.script(TOOL_HOOK)?);
    if hooks.notes_launches {
        flags += &format!(" -exec={}", hooks.script(LAUNCH_HOOK)?);
    }
    hooks.env.extend([(FLAGS.to_owned(), flags), (own_name(FLAGS), own)]);
    Ok(())
}

/// The flags that `go env -w` has saved, which setting the variable would hide.
fn saved_flags(var: Var<'_>) -> Option<String> {
    let config = var("XDG_CONFIG_HOME").or_else(|| Some(var("HOME")? + "/.config"));
    let saved = fs::read_to_string(var("GOENV").or_else(|| Some(config? + "/go/env"))?).ok()?;
    Some(saved.lines().find_map(|line| line.strip_prefix("GOFLAGS="))?.to_owned())
}

fn launch_needs(name: &str, value: &str) -> Option<bool> {
    match name {
        // If the launch lacked it, benchbot's own choice of cores would override the user's.
        "GOMAXPROCS" => Some(true),
        FLAGS => Some(env::var(own_name(FLAGS)).as_deref() != Ok(value)),
        _ => None,
    }
}

fn is_scratch_folder(name: &str) -> bool {
    let mut numbers =
        ["go-build", "go-link-"].into_iter().filter_map(|start| name.strip_prefix(start));
    numbers.any(|number| number.parse::<u64>().is_ok())
}

/// The words of the user's own `-FLAG=COMMAND` in `GOFLAGS`.
fn own_command(flag: &str) -> Vec<String> {
    let flags = env::var(own_name(FLAGS)).unwrap_or_default();
    let mut all = fields(&flags).into_iter().rev().map(|field| field.trim_start_matches('-'));
    let command = all.find_map(|field| field.strip_prefix(flag)?.strip_prefix('='));
    fields(command.unwrap_or_default()).into_iter().map(String::from).collect()
}

/// Splits as Go does: quotes count only around a whole field, and nothing can be escaped.
fn fields(text: &str) -> Vec<&str> {
    let (mut fields, mut rest) = (Vec::new(), text.trim_start());
    while let Some(first) = rest.chars().next() {
        let (field, after) = match first {
            '"' | '\'' => rest[1..].split_once(first).unwrap_or((&rest[1..], "")),
            _ => rest.split_once(char::is_whitespace).unwrap_or((rest, "")),
        };
        fields.push(field);
        rest = after.trim_start();
    }
    fields
}

/// Keeps a copy of the test's program, since Go deletes it once it has run.
fn note_launch(call: &Call<'_>) -> Result<ExitCode> {
    let (program, arguments) = call.words.split_first().context("the hook was given no program")?;
    let folder = own_folder(call.checkout).join("programs");
    let kept = folder.join(Fingerprint::of(Path::new(program))?.loaded);
    fs::create_dir_all(folder)?;
    // Another scenario may be measuring this copy, and would think that it had changed.
    if !kept.exists() {
        fs::copy(program, &kept)?;
    }
    call.note_launch(own_command("exec"), &[&[OsString::from(kept)], arguments].concat())
}

/// A link is recorded without the user's wrapper. `choose_way` checks that this gives the same program.
fn run_tool(call: &Call<'_>) -> Result<ExitCode> {
    let mut wrapped = call.wrapped(own_command("toolexec"))?;
    if !call.words.first().is_some_and(|tool| Path::new(tool).ends_with("link")) {
        return hooks::exec(&mut wrapped);
    }
    let status = call.unhooked(wrapped).status()?;
    if status.success() {
        record_link(call.checkout, &call.unhooked(call.wrapped(None)?)).ok();
    }
    Ok(hooks::exit_code(status))
}

fn record_link(checkout: &Path, linker: &Command) -> Result<()> {
    let mut words = record::words(linker, |file| Some(file.lines().map(String::from).collect()))?;
    let mut recorder = Recorder::begin(checkout, &record::take_output(&mut words))?;
    if let Some(list) = record::take_option(&mut words, "-importcfg") {
        let packages = recorder.keep_inputs(fs::read_to_string(list)?.lines())?;
        fs::write(recorder.folder.join("importcfg"), packages.join("\n"))?;
    }
    recorder.finish(&GO, linker, &words, None)
}

fn choose_way(replay: &Replay<'_>) -> Result<Way> {
    link(replay, &replay.record.words)?;
    replay.check_draft().map(|()| Way::Shuffled)
}

fn link_layout(replay: &Replay<'_>, _: Way, Relink { seed, symbols }: Relink) -> Result<()> {
    let mut words = replay.record.words.clone();
    words.retain(|word| !symbols || !STRIPPING.contains(&word.as_str()));
    words.splice(..0, (seed > 0).then(|| format!("-randlayout={seed}")));
    words.insert(0, if symbols { "-compressdwarf=false" } else { "-w" }.to_owned());
    link(replay, &words)
}

fn link(replay: &Replay<'_>, words: &[String]) -> Result<()> {
    let (saved, list) = (replay.folder.join("importcfg"), replay.folder.join("packages"));
    _ = fs::remove_file(&list);
    fs::write(&list, replay.moved(&fs::read_to_string(saved)?))?;
    let earlier = iter::once("").chain(words.iter().map(String::as_str));
    let moved = words.iter().zip(earlier).map(|(word, before)| {
        option_value(&EMBEDDED, before, word).map_or_else(|| replay.moved(word), |_| word.clone())
    });
    replay.run(replay.linker().arg("-importcfg").arg(list), moved).map(drop)
}
