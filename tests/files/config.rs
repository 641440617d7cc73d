//! A repository's `.benchbot/` folder, and what its author is told about mistakes.

use std::time::Duration;

use benchbot::internals::config::{MAX_FILE_BYTES, Project, Repository, Suite, Trust, parse};
use insta::assert_snapshot;

const SUITE: &str = "[[benchmark]]\nname = 'a'\nrun = 'true'\n";

fn project(files: &[(&str, &str)]) -> Project {
    let file =
        |(path, text): &(&str, &str)| (format!(".benchbot/{path}"), text.as_bytes().to_vec());
    Project::load(&files.iter().map(file).collect())
}

fn mistakes(project: &Project) -> String {
    project.mistakes().iter().map(|mistake| format!("{mistake}\n")).collect()
}

fn config(bytes: impl AsRef<[u8]>) -> Result<Repository, String> {
    parse("config.toml", bytes.as_ref()).map_err(|mistake| mistake.to_string())
}

#[test]
fn a_config_changes_only_what_it_names_however_it_was_saved() {
    let text =
        "[policy]\nbake_time = '1h 30m'\ntrust = 'never'\nallow = ['@Ann', 'renovate[bot]']\n";
    let mut expected = Repository::default();
    expected.policy.bake_time = Duration::from_secs(5400);
    expected.policy.trust = Trust::Never;
    expected.policy.allow = vec!["Ann".to_owned(), "renovate[bot]".to_owned()];
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [text.as_bytes(), windows.as_bytes(), &utf16] {
        assert_eq!(config(saved), Ok(expected.clone()));
    }
}

#[test]
fn a_mistake_has_its_line_and_a_way_out() {
    let files: [&[u8]; 16] = [
        b"[policy]\nbake-time = '1m'",
        b"[policy]\n\nGate = true",
        b"[polcy]",
        b"gate = true",
        b"[policy]\ntrust = 'after_merge'",
        b"[policy]\nbake_time = 10",
        b"[policy]\nbake_time = '10M'",
        b"[policy]\ngate = 'true'",
        b"[policy]\nallow = 'ann'",
        b"[policy]\nallow = ['acme/team']",
        "[policy]\ntrust = “never”".as_bytes(),
        b"[auto]\nsuite = 'a'",
        b"[[auto]]\nsuite = 'a'\npaths = ['!docs/**']",
        b"\n[[schedule]]\nsuite = 'a'\non = 'pushes'",
        b"[labels]\nr\xe9gime = ['a']",
        &[b'#'; MAX_FILE_BYTES + 1],
    ];
    assert_snapshot!(files.map(|file| config(file).unwrap_err()).join("\n"), @r#"
    config.toml:2:1: unknown key `bake-time`; did you mean `bake_time`?
    config.toml:3:1: unknown key `Gate`; did you mean `gate`?
    config.toml:1:2: unknown key `polcy`; did you mean `policy`?
    config.toml:1:1: unknown key `gate`; it belongs under [policy] in config.toml
    config.toml:2:9: unknown value `after_merge`; did you mean `after-merge`?
    config.toml:2:13: invalid type: integer `10`, expected a duration of up to 30 days, such as "30s", "10m" or "2h"
    config.toml:2:13: invalid value: string "10M", expected a duration of up to 30 days, such as "30s", "10m" or "2h"
    config.toml:2:8: invalid type: string "true", expected a boolean; write true or false, without quotes
    config.toml:2:9: invalid type: string "ann", expected a list; put the value in square brackets, as in ["a", "b"]
    config.toml:2:9: `acme/team` is not a GitHub login; list each user, as in ["ann", "renovate[bot]"]
    config.toml:2:9: string values must be quoted, expected literal string; use straight quotes (") in place of curly ones
    config.toml:1:1: invalid type: map, expected a list; write this table's name in double brackets, as in [[benchmark]]
    config.toml:3:9: a path pattern cannot exclude with `!`; list what to include
    config.toml:4:6: `on` must be a cron expression in UTC, such as "0 3 * * *", or the name of an event; did you mean `push`?
    config.toml:2:2: this is not UTF-8 text; save the file as UTF-8
    config.toml:1:1: the file is larger than the limit of 256 KiB
    "#);
}

#[test]
fn a_name_that_is_no_suite_is_pointed_at_and_leaves_the_policy_standing() {
    let config =
        "default_suites = ['parse', 'prase']\n[labels]\nperf = ['gpu']\n[[auto]]\nsuite = 'Render'";
    let project = project(&[
        ("config.toml", config),
        ("suites/parse.toml", SUITE),
        ("suites/render.toml", SUITE),
    ]);
    assert!(project.config.is_ok());
    assert_snapshot!(mistakes(&project), @r#"
    .benchbot/config.toml:1:28: no suite `prase`; did you mean `parse`?
    .benchbot/config.toml:3:9: no suite `gpu`; the choices are `parse`, `render`
    .benchbot/config.toml:5:9: no suite `Render`; did you mean `render`?
    "#);
}

#[test]
fn a_file_that_would_be_overlooked_is_a_mistake_but_scripts_and_data_are_not() {
    let project = project(&[
        ("default.toml", SUITE),
        ("suites/a.toml", SUITE),
        ("suites/A.toml", SUITE),
        ("suites/b.TOML", SUITE),
        ("suites/cancel.toml", SUITE),
        ("suites/my suite.toml", SUITE),
        ("data/server.toml", "port = 1"),
        ("suites/run.sh", "exit"),
    ]);
    assert_snapshot!(mistakes(&project), @r#"
    .benchbot/default.toml:1:1: benchbot does not read this file; a suite goes in .benchbot/suites/NAME.toml, and the policy in .benchbot/config.toml
    .benchbot/suites/a.toml:1:1: rename this file: comments cannot tell `a` from `A`, because `/bench` ignores letter case
    .benchbot/suites/b.TOML:1:1: benchbot does not read this file; a suite goes in .benchbot/suites/NAME.toml, and the policy in .benchbot/config.toml
    .benchbot/suites/cancel.toml:1:1: rename this file: `/bench cancel` is a command, so it could never start this suite
    .benchbot/suites/my suite.toml:1:1: rename this file: a suite's name is up to 64 letters, digits, `-`, `_` and `.`, and starts with a letter or digit
    "#);
}

#[test]
fn a_broken_or_misnamed_config_never_becomes_the_default_policy() {
    assert_eq!(project(&[]).config, Ok(Repository::default()));
    for file in [("config.toml", "[policy"), ("Config.toml", "[policy]\ntrust = 'never'")] {
        assert!(project(&[file]).config.is_err());
    }
}

#[test]
fn the_default_suite_is_the_chosen_one_or_the_only_one() {
    let (parse, render) = (("suites/parse.toml", SUITE), ("suites/render.toml", SUITE));
    assert_eq!(project(&[parse]).default_suites(), ["parse"]);
    assert_eq!(project(&[parse, render]).default_suites(), ["default"]);
    let chosen = ("config.toml", "default_suites = ['render']");
    assert_eq!(project(&[parse, render, chosen]).default_suites(), ["render"]);
}

#[test]
fn auto_paths_cover_folders_and_a_star_stays_within_one() {
    let text =
        "[[auto]]\nsuite = 'a'\npaths = ['src/**', './lib/', '*.lock']\n[[auto]]\nsuite = 'b'";
    let auto = config(text).unwrap().auto;
    for path in ["src/a/b.rs", "lib/c.rs", "Cargo.lock"] {
        assert!(auto[0].is_started_by(&[path.to_owned()]), "{path}");
    }
    for path in ["web/src/a.js", "library.rs", "web/yarn.lock"] {
        assert!(
            !auto[0].is_started_by(&[path.to_owned()]) && auto[1].is_started_by(&[path.to_owned()]),
            "{path}"
        );
    }
}

#[test]
fn the_start_of_a_key_is_taken_for_that_key() {
    assert_eq!(
        benchbot::internals::text::nearest("bake", ["gate", "bake_time"]),
        Some("bake_time")
    );
}

#[test]
fn off_github_com_a_public_repository_is_not_for_everyone_unless_the_operator_says_so() {
    use benchbot::internals::config::GitHubSettings;
    let ours = "app_id = 1\nprivate_key_file = 'k'\nwebhook_secret_file = 's'\naccounts = ['acme']";
    for (keys, is_private) in [
        ("", false),
        ("web_url = 'https://GitHub.com/'", false),
        ("web_url = 'https://github.com.example.org'", true),
        ("web_url = 'https://git.example.org'\nprivate_mode = false", false),
    ] {
        let settings: GitHubSettings = toml::from_str(&format!("{ours}\n{keys}")).unwrap();
        assert_eq!(settings.is_in_private_mode(), is_private, "{keys}");
    }
}

#[test]
fn a_command_of_several_lines_is_the_same_in_a_suite_saved_on_windows() {
    let text = "build = '''\nmode=fast\nmake $mode\n'''\n[[benchmark]]\nname = 'a'\nrun = \"\"\"\na\nb\"\"\"\n";
    let suite = Suite::parse("s.toml", text.replace('\n', "\r\n").as_bytes()).unwrap();
    assert_eq!(suite.build.as_deref(), Some("mode=fast\nmake $mode\n"));
    assert_eq!(suite.benchmarks[0].run, "a\nb");
}

#[test]
fn pyperf_is_told_to_pass_the_environment_on_where_the_command_takes_its_options() {
    let run = |run: &str| {
        let text = format!("[[benchmark]]\nname = 'a'\nformat = 'pyperf'\nrun = '{run}'");
        Suite::parse("s.toml", text.as_bytes()).unwrap().benchmarks.remove(0).run
    };
    let usual = "python b.py --processes 1 --min-time 0.02";
    assert_eq!(run(usual), format!("{usual} --copy-env"));
    for kept in [
        "make bench",
        "python b.py --copy-env --values 3",
        "python b.py --inherit-environ=SIZE --values 3",
        "python b.py --values 3 | tee log",
        "pyperf command --values 3 -- app --size 5",
    ] {
        assert_eq!(run(kept), kept);
    }
}
