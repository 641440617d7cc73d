//! GitHub's documented rules, and agreement with a plain regular expression for each pattern.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use regex::Regex;

use super::*;

fn owners(file: &str, path: &str) -> String {
    let file = CodeOwners::parse(file);
    let names: Vec<_> = file.owners_of(path).iter().map(Owner::to_string).collect();
    names.join(" ")
}

#[test]
fn patterns_follow_githubs_rules() {
    for (pattern, covered, spared) in [
        ("*.go", "cmd/.x.go", "cmd/x.gob"),
        ("lexer", "a/lexer/b/c", "a/flexer/b"),
        ("/go.mod", "go.mod", "tools/go.mod"),
        ("out/", "a/out/b", "a/out"),
        ("net/tcp", "net/tcp/a", "x/net/tcp/a"),
        ("guide/*", "guide/a", "guide/deep/a"),
        ("guide/*/", "guide/deep/er/a", "guide/a"),
        ("a/**/z", "a/z", "a/fizz"),
        ("/lib/**", "lib/a/b", "lib"),
        ("?.c", "é.c", "ab.c"),
        ("Make", "Make", "make"),
        (r"two\ words", "two words", "two"),
        ("app/[id]", "app/[id]/page", "app/i/page"),
        (r"\*", "*", "a"),
    ] {
        let file = format!("{pattern} @mara");
        assert_eq!(owners(&file, covered), "@mara", "{pattern}");
        assert_eq!(owners(&file, spared), "", "{pattern}");
    }
}

#[test]
fn the_last_valid_matching_line_wins_even_without_owners() {
    let file =
        "/net/tcp.c @first\n* @mara\n/gen/ # not @otto\n*.c oops\n!*.c @x\n***.c @x\n*.c @a/b/c";
    assert_eq!(owners(file, "net/tcp.c"), "@mara");
    assert_eq!(owners(file, "gen/table.c"), "");
    assert_eq!(CodeOwners::parse(file).everyone().len(), 2);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let file = "\u{feff}*\t@Mara  @acme/perf a.b@example.org \r\n\r\n  /gen/ @mara\r\n";
    assert_eq!(owners(file, "a"), "@Mara @acme/perf a.b@example.org");
    assert_eq!(owners(file, "gen/a"), "@mara");
    assert_eq!(CodeOwners::parse(file).everyone().len(), 3);
}

#[test]
fn the_largest_file_is_read_and_a_larger_one_is_not() {
    let rules = |count| (0..count).map(|n| format!("/services/{n:06}/source/ @team{n:06}\n"));
    let file = CodeOwners::parse(&rules(80_000).collect::<String>());
    for n in 0..3000 {
        let path = format!("services/{n:06}/source/a.c");
        assert_eq!(file.owners_of(&path), [Owner::User(format!("team{n:06}"))]);
    }
    assert_eq!(owners(&rules(90_000).collect::<String>(), "services/000001/source/a"), "");
}

#[test]
fn many_stars_do_not_hang_the_match() {
    let file = format!("{}b @x\n{}b @x", "a*".repeat(100), "**/a/".repeat(100));
    assert_eq!(owners(&file, &"a".repeat(250)), "");
    assert_eq!(owners(&file, &["a"; 500].join("/")), "");
}

fn as_regex(pattern: &str) -> Regex {
    let body = pattern.trim_matches('/').split('/').map(|segment| match segment {
        "**" => "([^/]+/)*".to_owned(),
        _ => segment.replace('*', "[^/]*").replace('?', "[^/]") + "/",
    });
    let anchored = pattern.trim_end_matches('/').contains('/');
    let start = if anchored { "" } else { "(.*/)?" };
    let end = match pattern.rsplit('/').next() {
        Some("" | "**") => ".+",
        Some("*") => "",
        _ => ".*",
    };
    Regex::new(&format!("^{start}{}{end}$", body.collect::<String>())).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_tree_agrees_with_trying_each_line_in_turn(
        patterns in prop::collection::vec(r"/?((\*\*|\*|\*?[ab?]\*?[ab]?)/){0,2}(\*\*|\*|\*?[ab?]\*?)/?", 1..4),
        paths in prop::collection::vec("([ab]{1,2}/){0,3}[ab]{1,3}", 20),
    ) {
        let file: String = patterns.iter().enumerate().map(|(n, p)| format!("{p} @u{n}\n")).collect();
        let regexes: Vec<_> = patterns.iter().map(|pattern| as_regex(pattern)).collect();
        for path in paths {
            let last = regexes.iter().rposition(|regex| regex.is_match(&format!("{path}/")));
            prop_assert_eq!(owners(&file, &path), last.map(|n| format!("@u{n}")).unwrap_or_default());
        }
    }

    #[test]
    fn no_junk_spoils_a_later_line_or_becomes_a_login(junk in r"([*/\\#@! \t\r\na.]|\PC){0,60}") {
        let file = format!("{junk}\n/kept @mara");
        prop_assert_eq!(owners(&file, "kept"), "@mara");
        for owner in CodeOwners::parse(&file).everyone() {
            if let Owner::User(login) = owner {
                prop_assert!(!login.contains(['/', '.', '@', ' ', '\\']));
            }
        }
    }
}
