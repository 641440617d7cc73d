//! Seeded profiles of a made-up program, through the same reading and judging as real ones.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::causes::{self, Found};
use super::scale::Scale;
use super::sources::Sources;
use super::stacks::{Functions, Stacks};
use crate::formats::Format;
use crate::model::{Edit, Sides};
use crate::rig::{Gap, Recording, StackFrame};

/// Stacks such as `main:1 parse:5 malloc`, with their times. A function with a line is the project's.
type Program<'a> = &'a [(&'a str, f64)];

const SOURCE: &str = "int main() {\n  parse();\n}\nvoid parse() {\n  lex();\n}\nvoid lex() {\n  a();\n}\nvoid emit() {\n  b();\n}\n";
const USUAL: Program<'_> = &[
    ("main:2 parse:5", 10.0),
    ("main:2 parse:5 lex:8", 25.0),
    ("main:2 parse:5 lex:8 malloc", 5.0),
    ("main:2 emit:11", 35.0),
    ("main:2", 25.0),
];

fn record(program: Program<'_>, rng: &mut StdRng) -> Vec<u8> {
    let mut recording = Recording { samples: 1500, user: 1e8, ..Recording::default() };
    for (stack, _) in program {
        let places = stack.split(' ').map(|frame| {
            let (function, line) = frame
                .rsplit_once(':')
                .and_then(|(name, line)| Some((name, Some(line.parse().ok()?))))
                .unwrap_or((frame, None));
            let file = line.map(|_| "a.c".to_owned());
            recording.frames.push(StackFrame {
                function: function.into(),
                is_own: line.is_some(),
                file,
                line,
            });
            recording.frames.len() - 1
        });
        let places = places.collect();
        recording.stacks.push((places, 0.0));
    }
    // Each layout makes each part a little faster or slower.
    let times: Vec<_> =
        program.iter().map(|it| it.1 * rng.random_range(0.95..1.05)).enumerate().collect();
    for _ in 0..recording.samples {
        recording.stacks[times.choose_weighted(rng, |it| it.1).unwrap().0].1 += 1.0;
    }
    serde_json::to_vec(&Ok::<_, Gap>(recording)).unwrap()
}

fn find(base: Program<'_>, head: Program<'_>, source: &str, seed: u64) -> Found {
    let (mut rng, mut functions) = (StdRng::seed_from_u64(seed), Functions::default());
    let programs = Sides { base, head };
    let mut side = |side| {
        Stacks::read(&record(programs[side], &mut rng), None, &mut functions).unwrap().unwrap()
    };
    let rounds: Vec<_> = (0..4).map(|_| Sides::from_fn(&mut side)).collect();
    let whole = Sides::from_fn(|side| programs[side].iter().map(|it| it.1).sum());
    let scale = Scale { whole, luck: 0.0125, ..Scale::default() }.split(&rounds, true, true);
    let texts = Sides { base: SOURCE.to_owned(), head: source.to_owned() };
    causes::find(&rounds, &functions, &Sources([("a.c".to_owned(), texts)].into()), scale).0
}

fn names(found: &Found) -> Vec<(&str, Option<Edit>)> {
    found.causes.iter().map(|it| (it.function.as_str(), it.edit)).collect()
}

fn with(more: Program<'static>) -> Vec<(&'static str, f64)> {
    [USUAL, more].concat()
}

#[test]
fn a_slower_function_is_named_with_an_interval_that_holds_its_change() {
    let mut held = 0;
    for seed in 0..30 {
        let found = find(USUAL, &with(&[("main:2 emit:11", 15.0)]), SOURCE, seed);
        assert_eq!(names(&found), [("emit", None)], "seed {seed}");
        let [low, high] = found.causes[0].interval;
        held += u32::from(low < 0.15 && 0.15 < high);
    }
    assert!(held >= 29, "{held}");
}

#[test]
fn a_uniform_slowdown_names_nothing_even_if_an_edited_caller_brought_it() {
    let slower: Vec<_> = USUAL.iter().map(|(stack, time)| (*stack, 1.12 * time)).collect();
    for seed in 0..50 {
        let found =
            find(USUAL, &slower, &SOURCE.replace("  parse();", "  parse(); parse();"), seed);
        assert_eq!(names(&found), [], "seed {seed}");
    }
}

#[test]
fn time_in_a_library_goes_to_its_caller_and_a_gain_is_explained_too() {
    let slower = with(&[("main:2 parse:5 lex:8 malloc", 20.0)]);
    for found in [find(USUAL, &slower, SOURCE, 0), find(&slower, USUAL, SOURCE, 0)] {
        assert_eq!(names(&found), [("lex", None)]);
        assert_eq!(found.causes[0].callee.as_deref(), Some("malloc"));
        assert!((0.8..1.2).contains(&found.causes[0].share));
    }
}

#[test]
fn an_edit_that_only_calls_others_more_often_is_blamed_in_their_place() {
    let slower = with(&[("main:2 parse:5 lex:8", 25.0)]);
    let found = find(USUAL, &slower, &SOURCE.replace("  lex();", "  lex(); lex();"), 0);
    assert_eq!(names(&found), [("parse", Some(Edit::Touched))]);
    assert!(found.causes[0].with_callees);
}

#[test]
fn a_replaced_function_is_shown_as_new_beside_the_one_that_is_gone() {
    let head = [&USUAL[..3], &[("main:2 render:11", 55.0), ("main:2", 25.0)]].concat();
    let found = find(USUAL, &head, &SOURCE.replace("emit", "render"), 0);
    assert_eq!(names(&found), [("render", Some(Edit::New)), ("emit", Some(Edit::Gone))]);
}

#[test]
fn a_function_is_touched_by_an_edit_anywhere_in_it_and_by_none_outside() {
    for (function, text, line) in [
        (
            "shop::Cart<T>::total",
            "impl Cart {\n    fn total<T>(\n        a: T,\n    ) -> u8\n    where T: Eq {\n        hot();\n\n        inside\n    }\n    fn outside() {}\n}",
            6,
        ),
        (
            "total",
            "int\ntotal(void)\n{\n  hot();\n#if A\nend:\n  inside;\n}\n\n// outside\nint b;",
            4,
        ),
        (
            "shop.Cart.total",
            "class Cart:\n    def total(self):\n        inside\n        if a:\n            return total(b)\n\n    # outside\n    def b(): pass",
            5,
        ),
        (
            "x.org/shop.(*Cart).Total",
            "func (c *Cart) Total() {\n\tinside\n\thot()\n}\nvar outside int",
            3,
        ),
        ("total", "var total = function(a) {\n  inside;\n};\noutside();", 1),
    ] {
        for (word, edit) in [("inside", Some(Edit::Touched)), ("outside", None)] {
            let texts = Sides { base: text.to_owned(), head: text.replace(word, "edited") };
            let lines = Sides::from_fn(|_| [line].into());
            let found = Sources([("f".to_owned(), texts)].into()).edit(function, "f", &lines);
            assert_eq!(found, edit, "{word} of {text}");
        }
    }
}

#[test]
fn a_harnesss_own_frames_and_a_benchmarks_set_up_are_left_out() {
    let program = [
        ("main:1 setup:2", 30.0),
        ("main:1 criterion::analysis::run", 30.0),
        ("main:1 criterion::bencher::Bencher<M>::iter bench:3 criterion::black_box work:4", 20.0),
        ("start_thread worker:5", 20.0),
    ];
    let (recorded, mut functions) =
        (record(&program, &mut StdRng::seed_from_u64(0)), Functions::default());
    let stacks =
        Stacks::read(&recorded, Format::Criterion.harness().unwrap().frames, &mut functions)
            .unwrap()
            .unwrap();
    let names = stacks
        .shares
        .iter()
        .map(|(stack, _)| Vec::from_iter(stack.iter().map(|it| functions.name(it.function))));
    let mut names: Vec<_> = names.collect();
    names.sort();
    assert_eq!(names, [vec!["bench", "work"], vec!["worker"]]);
}

#[test]
fn a_recording_that_makes_no_sense_is_refused() {
    let good = String::from_utf8(record(USUAL, &mut StdRng::seed_from_u64(0))).unwrap();
    let long = format!("[[{}0],", "0,".repeat(1_000_000));
    for bad in [
        "",
        "{",
        &good[..good.len() / 2],
        &good.replace("[[0,1],", "[[0,99],"),
        &good.replace("[[0,1],", &long),
        &good.replace("\"user\":", "\"user\":-"),
    ] {
        assert!(Stacks::read(bad.as_bytes(), None, &mut Functions::default()).is_none());
    }
}
