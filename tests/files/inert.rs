//! Whatever the measured code prints, a comment stays valid, small enough and inert.

use benchbot::internals::model::{
    Caveat, Failure, FailureStage, Output, Row, RowKey, RunFile, Scenario, Shape, Side, Verdict,
};
use benchbot::internals::report::{headline, markdown, terminal};
use proptest::prelude::*;
use proptest::sample::select;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use crate::report::{COMMENT_LIMIT, row, run};

const HOSTILE: &[&str] = &[
    "@admin",
    "#12",
    "GH-7",
    "www.evil.example",
    "https://evil.example",
    ":tada:",
    "[x](y)",
    "![x](y)",
    "<img src=x>",
    "</details>",
    "<!--",
    "-->",
    "&commat;",
    "`",
    "``",
    "```",
    "~~~",
    "|",
    "\\",
    "\\|",
    "*",
    "_",
    "$x$",
    "\n",
    "\n\n",
    "\r",
    "\t",
    " ",
    "    ",
    "# ",
    "> ",
    "(",
    ")",
    ".",
    "\x1b[2J",
    "\x1b]0;x\x07",
    "\u{9b}",
    "\u{202e}",
    "\u{2028}",
    "\0",
    "日本",
    "word",
    "\n/bench approve\n",
];
const OUR_HTML: [&str; 7] =
    ["<details>", "<details open>", "</details>", "<summary>", "</summary>", "<sub>", "</sub>"];

fn hostile() -> impl Strategy<Value = String> {
    let pieces = prop::collection::vec(select(HOSTILE), 0..7).prop_map(|pieces| pieces.concat());
    (pieces, select(&[1, 1, 1, 300][..])).prop_map(|(text, times)| text.repeat(times))
}

/// A run with the two texts in every place that the measured code or a commenter can reach.
fn run_with(a: &str, b: &str) -> RunFile {
    use Verdict::{Added, Failed, Inconclusive, Regressed, Unchanged};
    let (a, b) = (|| a.to_owned(), || b.to_owned());
    let rows = [Regressed, Added, Failed, Inconclusive, Unchanged].map(|verdict| Row {
        key: RowKey::new(&format!("{}{verdict:?}", b()), &a(), &b(), &Scenario::new()),
        unit: a(),
        was: Some(b()),
        error: Some(a()),
        shape: Some(Shape::Spread { change: None }),
        ..row(&a(), verdict, 222.0, 0.1)
    });
    let mut run = RunFile {
        suite: a(),
        filter: Some(b()),
        repeat: a(),
        notes: vec![a(), b()],
        ..run(Regressed, rows.into())
    };
    (run.head.label, run.rig.name) = (Some(a()), Some(b()));
    run.rig.facts.insert(a(), b().into());
    run.outputs.push(Output { path: a(), base_size: None, head_size: Some(1), identical: false });
    run.caveats.push(Caveat { kind: a(), groups: vec![a(), b()], cause: b(), next_step: a() });
    run.failures.push(Failure {
        side: Some(Side::Head),
        stage: FailureStage::Run,
        group: Some(a()),
        reason: b(),
        log: a() + &b(),
    });
    run
}

/// Reads the comment as GitHub would, and gives the number of rows in its tables.
fn assert_inert(comment: &str) -> usize {
    let (mut in_block, mut rows, mut outside_code) = (false, 0, String::new());
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
    for event in Parser::new_ext(comment, options) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Start(Tag::TableRow) => rows += 1,
            Event::Text(_) if in_block => {}
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                outside_code += &text
            }
            Event::Start(
                Tag::Paragraph
                | Tag::Strong
                | Tag::HtmlBlock
                | Tag::List(None)
                | Tag::Item
                | Tag::Table(_)
                | Tag::TableHead
                | Tag::TableCell,
            )
            | Event::End(_)
            | Event::Code(_) => outside_code.push(' '),
            other => panic!("{other:?} in\n{comment}"),
        }
    }
    assert_eq!(
        outside_code.matches("<details").count(),
        outside_code.matches("</details>").count()
    );
    let text = OUR_HTML.iter().fold(outside_code, |text, tag| text.replace(tag, ""));
    for live in ["@", "#", "GH-7", "evil", ":tada:", "<", "|", "`"] {
        assert!(!text.contains(live), "{live} in\n{comment}");
    }
    assert!(!comment.contains("<!--"));
    rows
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn hostile_names_and_logs_stay_text(a in hostile(), b in hostile(), limit in 0..6000usize) {
        let run = run_with(&a, &b);
        prop_assert_eq!(assert_inert(&markdown(&run, COMMENT_LIMIT)), 14);
        let short = markdown(&run, limit);
        prop_assert!(short.len() <= limit);
        assert_inert(&short);
        prop_assert_eq!(headline(&run), headline(&run_with("", "")));
        let is_unsafe = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
        prop_assert!(!terminal(&run).contains(is_unsafe));
    }
}

#[test]
fn five_thousand_rows_give_one_comment_that_leads_with_what_changed() {
    let numbered = |n: usize| match n {
        4321 => row("the worst", Verdict::Regressed, 222.0, 0.9),
        _ if n.is_multiple_of(50) => row(&format!("slower {n}"), Verdict::Regressed, 222.0, 0.1),
        _ => row(&format!("{} {n}", HOSTILE[n % HOSTILE.len()]), Verdict::Unchanged, 222.0, 0.0),
    };
    let comment =
        markdown(&run(Verdict::Regressed, (0..5000).map(numbered).collect()), COMMENT_LIMIT);
    assert!(comment.len() <= COMMENT_LIMIT);
    assert_inert(&comment);
    let lines: Vec<&str> = comment.lines().collect();
    assert!(lines[0].contains("101 regressed (worst +90.0%) in time, 4899 unchanged"));
    assert!(lines[4].starts_with("| `the worst` |"));
    assert_eq!(lines.iter().filter(|line| line.ends_with("regressed |")).count(), 101);
    for kept in
        ["more. The run file has them all", "Statistics of both sides", "benchbot run default"]
    {
        assert!(comment.contains(kept), "{kept}");
    }
}
