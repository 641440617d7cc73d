//! Comments as people write them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use pulldown_cmark::{Event, Parser, Tag};

use super::*;

fn only(body: &str) -> Result<Command, CommandError> {
    let mut commands = parse(body);
    assert_eq!(commands.len(), 1, "{body:?} gave {commands:?}");
    commands.remove(0)
}

#[test]
fn a_run_takes_suites_and_options_in_any_order_case_and_spacing() {
    let expected = Ok(Command::Run(Run {
        suites: vec!["parse".into(), "render".into()],
        base: Some("Release/1.x".into()),
        filter: Some("*Big file*".into()),
        rounds: Some(20),
        suite_from_head: true,
        ..Run::default()
    }));
    for body in [
        "/bench parse render base=Release/1.x filter=\"*Big file*\" rounds=20 suite-from=head",
        " /BENCH\tRounds = 20  parse, `render` Suite-From=HEAD filter=“*Big file*” base= Release/1.x",
        "/bench\u{a0}parse PARSE render base=Release/1.x filter=`*Big file*` <!-- x --> rounds=20 suite-from=head\r\n",
    ] {
        assert_eq!(only(body), expected, "{body}");
    }
}

#[test]
fn each_verb_is_understood() {
    let (sha, suite) = (Some("c0ffee1".into()), Some("parse".into()));
    let (suites, reason) = (vec!["parse".into()], "It's the *price* of = safety".into());
    for (body, expected) in [
        ("/bench approve C0FFEE1", Command::Approve { sha, bare: false }),
        ("/bench Cancel parse", Command::Cancel { suite, bare: false }),
        ("/bench status", Command::Status),
        ("/bench help me", Command::Help),
        ("/bench calibrate parse", Command::Calibrate { suites }),
        ("/bench accept It's the *price* of = safety", Command::Accept { reason }),
        ("/bench trust @Nico", Command::Trust("Nico".into())),
        ("/bench untrust bump[bot]", Command::Untrust("bump[bot]".into())),
    ] {
        assert_eq!(only(body), Ok(expected));
    }
}

#[test]
fn a_bare_word_counts_only_when_it_is_the_whole_comment() {
    let bare = true;
    assert_eq!(only(" Approved!\r\n"), Ok(Command::Approve { sha: None, bare }));
    assert_eq!(only("cancel"), Ok(Command::Cancel { suite: None, bare }));
    for body in [
        "not approved",
        "approved?",
        "approved\nonce the tests pass",
        "> approved",
        "`approved`",
        "    approved",
        "~~approved~~",
        "cancel that",
    ] {
        assert_eq!(parse(body), [], "{body}");
    }
}

#[test]
fn a_command_is_found_among_other_text() {
    for body in [
        "Thanks!\r\n/bench\r\nLet's see.",
        "\u{feff}/bench",
        "one\r/bench",
        "> /bench cancel\n\n/bench",
        "```\ncode\n```\n/bench",
        "<!-- template -->\n/bench",
        "<img src=\"flame.png\">\n/bench",
        "<pre>log</pre>\n\n/bench",
        "- a point\n/bench",
        "/bench\n---\nsignature",
        "/bench\n/bench",
    ] {
        assert_eq!(only(body), Ok(Command::Run(Run::default())), "{body}");
    }
}

#[test]
fn quotes_code_comments_and_other_words_start_nothing() {
    for body in [
        "> /bench",
        "> as you said,\n/bench",
        "```sh\n/bench\n```",
        "~~~\n/bench",
        "    /bench",
        "`/bench`",
        "`one\n/bench\ntwo`",
        "<!--\n\n/bench\n\n-->",
        "text <!--\n/bench\n-->",
        "<details><!--\n\n/bench\n\n--></details>",
        "<pre>\n/bench\n</pre>",
        "<blockquote>\n\n/bench\n\n</blockquote>",
        "try /bench",
        "- /bench",
        "\\/bench",
        "/benchmark",
        "/bench/sort.rs is slow",
    ] {
        assert_eq!(parse(body), [], "{body}");
    }
}

#[test]
fn a_mistake_is_named_beside_the_right_form() {
    for (body, says) in [
        ("/bench rounds=many", "not `many`"),
        ("/bench gc=a GC=b", "twice"),
        ("/bench bisect main", "a good commit and a bad one"),
        ("/bench bisect a..b x y", "one suite"),
        ("/bench bisect a..b rounds=3", "no option but"),
        ("/bench rounds=0", "from 1 to 10000"),
        ("/bench rounds=5 rounds=6", "twice"),
        ("/bench base=", "not nothing"),
        ("/bench base=--upload-pack=x", "a branch, a tag"),
        ("/bench base=main~3", "a branch, a tag"),
        ("/bench filter=", "a pattern"),
        ("/bench --rounds 5", "rounds=N"),
        ("/bench suite-from=base", "only be `head`"),
        ("/bench approve abc", "/bench approve [SHA]"),
        ("/bench approve c0ffee1 please", "not take `please`"),
        ("/bench accept", "/bench accept REASON"),
        ("/bench trust ../admin", "not a GitHub login"),
        ("/bench calibrate base=main", "no options"),
    ] {
        let reply = only(body).unwrap_err().to_string();
        assert!(reply.contains(says), "{body}: {reply}");
    }
}

#[test]
fn a_flood_gets_one_refusal() {
    let many: String = (0..5000).map(|n| format!("/bench s{n}\n")).collect();
    assert!(only(&many).unwrap_err().problem.contains("10 commands"));
    let long = format!("/bench {}", "a ".repeat(30_000));
    assert!(only(&long).unwrap_err().problem.contains("1000 characters"));
}

fn comments() -> impl Strategy<Value = String> {
    let pieces = "/bench |\n/bench |approve|trust|base|filter|rounds|=| |\n|\r|\t|>|`|```|<!--|-->|<pre>|</pre>|@all|\\[a\\]\\(b\\)|\"|\\*|- |\\PC";
    prop::collection::vec(prop::string::string_regex(pieces).unwrap(), 0..30)
        .prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn no_reply_mentions_links_or_commands(body in comments()) {
        for reply in parse(&body).into_iter().filter_map(Result::err).map(|e| e.to_string()) {
            prop_assert_eq!(parse(&reply), []);
            for event in Parser::new(&reply) {
                let inert = match &event {
                    Event::Text(text) => !text.contains('@'),
                    Event::Code(_) | Event::Start(Tag::Paragraph) | Event::End(_) => true,
                    _ => false,
                };
                prop_assert!(inert, "{event:?} in {reply}");
            }
        }
    }

    #[test]
    fn quoting_or_fencing_any_comment_disarms_it(body in comments()) {
        let quoted: String = body.split(['\n', '\r']).map(|line| format!("> {line}\n")).collect();
        prop_assert_eq!(parse(&quoted), []);
        prop_assert_eq!(parse(&format!("~~~~~~~~\n{body}\n~~~~~~~~")), []);
    }

    #[test]
    fn line_endings_change_nothing(body in comments()) {
        let body = body.replace('\r', "");
        prop_assert_eq!(parse(&body), parse(&body.replace('\n', "\r\n")));
    }
}
