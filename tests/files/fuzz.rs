//! Mutated files never crash a reader, and never give a number that is not one.

use std::collections::{BTreeMap, HashSet};

use benchbot::internals::config::Project;
use benchbot::internals::formats::{Format, parse};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::docs::examples;
use crate::fixture;

const TOKENS: &[&str] = &[
    "\n",
    "\r",
    " ",
    "\t",
    "│",
    "├─ ",
    "╰─ ",
    "|",
    ":",
    ",",
    "-",
    ".",
    "%",
    "/",
    "\"",
    "'",
    "\\",
    "[",
    "]",
    "{",
    "}",
    "=",
    "*",
    "µ",
    "İ",
    "\u{a0}",
    "\x1b[",
    "\0",
    "NaN",
    "inf",
    "-0",
    "1e999",
    "1e99",
    "null",
    "99999999999999999999999",
    "median",
    "fastest",
    "Benchmark",
    " ... ",
    "time:",
    "FAILED",
];

#[derive(Clone, Debug)]
enum Edit {
    Insert(&'static str),
    Byte(u8),
    Delete(usize),
    CopyFrom(Index, usize),
    Truncate,
}

fn edits() -> impl Strategy<Value = Vec<(Index, Edit)>> {
    let edit = prop_oneof![
        6 => select(TOKENS).prop_map(Edit::Insert),
        2 => any::<u8>().prop_map(Edit::Byte),
        4 => (1..40usize).prop_map(Edit::Delete),
        4 => (any::<Index>(), 1..200usize).prop_map(|(from, length)| Edit::CopyFrom(from, length)),
        1 => Just(Edit::Truncate),
    ];
    prop::collection::vec((any::<Index>(), edit), 1..8)
}

fn mutate(text: &str, edits: &[(Index, Edit)]) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for (at, edit) in edits {
        let (at, end) = (at.index(bytes.len() + 1), bytes.len());
        let (removed, inserted) = match edit {
            Edit::Insert(token) => (0, token.as_bytes().to_vec()),
            Edit::Byte(byte) => (1, vec![*byte]),
            Edit::Delete(length) => (*length, Vec::new()),
            Edit::CopyFrom(from, length) => {
                (0, bytes.iter().skip(from.index(end + 1)).take(*length).copied().collect())
            }
            Edit::Truncate => (end, Vec::new()),
        };
        bytes.splice(at..end.min(at + removed), inserted);
    }
    bytes
}

proptest! {
    #![proptest_config(crate::seeded(1500))]

    #[test]
    fn mutated_output_gives_distinct_finite_rows_or_an_error(format in select(Format::HARNESSES), edits in edits()) {
        if let Ok(parsed) = parse(&format, &mutate(&fixture(&format), &edits)) {
            prop_assert!(parsed.readings.len() + parsed.failed.len() > 0);
            let mut seen = HashSet::new();
            for row in &parsed.readings {
                prop_assert!(row.value.is_finite());
                prop_assert!(seen.insert((&row.benchmark, &row.metric)));
                prop_assert!(parsed.failed.iter().all(|failed| failed.benchmark != row.benchmark));
            }
        }
    }

    #[test]
    fn a_mistake_in_a_mutated_file_is_one_line_that_points_into_it(
        (path, text) in select(examples("docs/suites.md")),
        edits in edits(),
    ) {
        let bytes = mutate(&text, &edits);
        let lines = bytes.split(|byte| *byte == b'\n').count();
        for mistake in Project::load(&BTreeMap::from([(path, bytes)])).mistakes() {
            prop_assert!((1..=lines).contains(&mistake.line));
            prop_assert!(!mistake.to_string().contains(char::is_control));
        }
    }
}
