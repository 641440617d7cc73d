//! Seeded profiles of a made-up program, through the same reading and judging as real ones.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::causes::{self, Found};
use super::outside::{self, Timed};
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
        recording.stacks.push((places, 0.0, [0.0; 2]));
    }
    // Each layout makes each part a little faster or slower.
    let times: Vec<_> =
        program.iter().map(|(_, time)| time * rng.random_range(0.95..1.05)).enumerate().collect();
    for _ in 0..recording.samples {
        recording.stacks[times.choose_weighted(rng, |(_, time)| *time).unwrap().0].1 += 1.0;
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
    let whole = Sides::from_fn(|side| programs[side].iter().map(|(_, time)| time).sum());
    // As on a busy machine.
    let scale = Scale { whole, error: [5.0, 60.0], luck: 0.0125, ..Scale::default() }
        .split(&rounds, Some(Timed::NativeCode));
    let texts = Sides { base: SOURCE.to_owned(), head: source.to_owned() };
    causes::find(&rounds, &functions, &Sources([("a.c".to_owned(), texts)].into()), scale).0
}

fn names(found: &Found) -> Vec<(&str, Option<Edit>)> {
    found.causes.iter().map(|cause| (cause.function.as_str(), cause.edit)).collect()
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
fn an_edit_that_stops_calling_a_function_is_named_without_it() {
    let base = [("main:2 parse:5", 40.0), ("main:2 parse:5 lex:8", 60.0)];
    let found = find(&base, &[("main:2 parse:5", 1.0)], &SOURCE.replace("  lex();", "  x();"), 0);
    assert_eq!(names(&found), [("parse", Some(Edit::Touched))]);
    assert_eq!(found.causes[0].callee.as_deref(), Some("lex"));
}

#[test]
fn a_function_with_most_of_the_time_and_of_the_change_is_named_however_wide_the_rows_interval() {
    let [base, head] = [80.0, 90.0].map(|time| [("main:2 emit:11", time), ("main:2", 20.0)]);
    for seed in 0..20 {
        assert_eq!(names(&find(&base, &head, SOURCE, seed)), [("emit", None)], "seed {seed}");
    }
}

#[test]
fn a_comment_in_a_caller_does_not_take_the_blame() {
    let slower = with(&[("main:2 parse:5 lex:8", 25.0)]);
    let found = find(USUAL, &slower, &SOURCE.replace("  lex();", "  // Why.\n\n  lex();"), 0);
    assert_eq!(names(&found), [("lex", None)]);
}

/// A run of a harness in milliseconds: a wait before it starts, and then so many turns of a wait and of work.
fn run(set_up: f64, turns: u32, wait: f64, work: f64) -> Stacks {
    let start = |turn: u32| 1e6 * (set_up + f64::from(turn) * (wait + work));
    let waits = (0..turns).map(|turn| [start(turn), start(turn) + 1e6 * wait]);
    Stacks {
        timed: 1.0,
        user: 1e6 * work * f64::from(turns),
        span: [0.0, start(turns)],
        timed_span: Some([start(0) + 1e6 * wait, start(turns)]),
        waits: [[0.0, start(0)]].into_iter().chain(waits).collect(),
        ..Stacks::default()
    }
}

#[test]
fn waiting_is_blamed_only_where_it_is_timed_and_has_changed() {
    for (story, whole, base, head, share) in [
        ("set-up, and a shorter run", [1e3, 3e3], (700., 1, 0., 90.), (700., 1, 0., 50.), 0.0),
        ("slower set-up", [1e3, 3e3], (100., 1, 0., 50.), (700., 1, 0., 50.), 0.0),
        ("set-up for each sample", [1e5, 3e5], (0., 5, 100., 40.), (0., 5, 100., 20.), 0.0),
        ("a wait that stayed", [4e6, 8e6], (0., 60, 2., 2.), (0., 30, 2., 6.), 0.0),
        ("a new wait", [2e6, 6e6], (700., 120, 0., 2.), (700., 40, 4., 2.), 1.0),
        ("a longer wait", [4e6, 8e6], (700., 60, 2., 2.), (700., 30, 6., 2.), 1.0),
        ("a shorter wait", [8e6, 4e6], (0., 30, 6., 2.), (0., 60, 2., 2.), 1.0),
        ("nothing but waits", [1e6, 2e6], (0., 100, 1., 0.005), (0., 50, 2., 0.005), 1.0),
        ("a rare new wait", [1e3, 2e3], (700., 10, 0., 20.), (700., 5, 20., 20.), 1.0),
    ] {
        let side = |(set_up, turns, wait, work)| run(set_up, turns, wait, work);
        let rounds = [(); 4].map(|()| Sides { base: side(base), head: side(head) });
        let whole = Sides { base: whole[0], head: whole[1] };
        let waiting = outside::waiting(&rounds, whole, Timed::NativeCode).time;
        let found = (waiting.head - waiting.base) / (whole.head - whole.base);
        assert!((found - share).abs() < 0.15, "{story}: {found}");
    }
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
    let asv = "asv_runner.benchmarks.time.TimeBenchmark.run timeit.Timer.timeit timeit.inner";
    let divan = "main:1 codspeed_divan_compat_walltime::bench::BenchContext";
    for (format, untimed, timed) in [
        (
            Format::Criterion,
            "main:1 criterion::analysis::run",
            "main:1 criterion::bencher::Bencher<M>::iter bench:3 criterion::black_box work:4",
        ),
        // As from a version whose timing function has another name.
        (
            Format::Criterion,
            "main:1 criterion::analysis::run",
            "main:1 criterion::go bench:3 work:4",
        ),
        (
            Format::Divan,
            &format!("{divan}::bench_loop input:2"),
            &format!("{divan}::sample_recorder bench:3 work:4"),
        ),
        (
            Format::Asv,
            &format!("{asv} asv_runner.benchmarks._base.Benchmark.redo_setup setup:2"),
            &format!("{asv} bench:3 work:4"),
        ),
        (
            Format::Pyperf,
            "__main__.<module>:1 importlib.load shop.<module>:2",
            "__main__.<module>:1 pyperf._worker.WorkerTask._compute_values bench:3 work:4",
        ),
        (
            Format::PytestCodspeed,
            "pytest_codspeed.Instrument.measure statistics.mean",
            "pytest_codspeed.Instrument.measure bench:3 work:4",
        ),
    ] {
        let program = [
            ("main:1 setup:2", 30.0),
            (untimed, 30.0),
            (timed, 20.0),
            ("start_thread worker:5", 20.0),
        ];
        let (recorded, mut functions) =
            (record(&program, &mut StdRng::seed_from_u64(0)), Functions::default());
        let stacks = Stacks::read(&recorded, format.frames(), &mut functions).unwrap().unwrap();
        let names = stacks.shares.iter().map(|(stack, _)| {
            Vec::from_iter(stack.iter().map(|frame| functions.name(frame.function)))
        });
        let mut names: Vec<_> = names.collect();
        names.sort();
        assert_eq!(names, [vec!["bench", "work"], vec!["worker"]], "{timed}");
    }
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
