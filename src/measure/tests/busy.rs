//! A machine on which samples wait for a core.

use super::*;
use crate::measure::waits::{self, Waits};

const GOOGLE: &str = "[[benchmark]]\nname = 'cc'\nrun = 'cc'\nformat = 'google-benchmark'\n";

/// What a sample does, in seconds.
#[derive(Clone, Copy)]
struct Work {
    computing: f64,
    asleep: f64,
    other_threads: f64,
}

const COMPUTING: Work = Work { computing: 0.1, asleep: 0.0, other_threads: 0.0 };

/// Waits for one to five times as long as it computes.
fn crowded(Work { computing, asleep, other_threads }: Work, ask: &Ask) -> Outcome {
    let waited = computing * (3.0 + 2.0 * (ask.wobble(1.0) - 1.0));
    let mut outcome = takes(computing + waited + asleep);
    [outcome.usage.main_cpu, outcome.usage.cpu, outcome.usage.waited] =
        [computing, computing + other_threads, waited].map(Duration::from_secs_f64);
    outcome
}

fn says_so(run: &RunFile) -> bool {
    run.notes.iter().any(|note| note.contains("had to wait for a core"))
}

#[test]
fn a_command_is_timed_without_its_wait_for_a_core_but_with_its_sleep() {
    for (head, change) in
        [(Work { computing: 0.105, ..COMPUTING }, 0.05), (Work { asleep: 0.01, ..COMPUTING }, 0.1)]
    {
        let run = measure(COMMAND, |ask| crowded(ask.pick(COMPUTING, head), &ask));
        assert_eq!(verdicts(&run)[0], "app time Regressed");
        assert!((run.rows[0].change.unwrap() - change).abs() < 1e-6 && says_so(&run));
    }
}

#[test]
fn the_wait_stays_in_if_a_side_has_threads_or_the_suite_sets_its_mode() {
    let threaded = Work { computing: 0.05, other_threads: 0.05, ..COMPUTING };
    let paired = format!("{COMMAND}[measure]\nmode = 'paired'");
    for (suite, base) in [(COMMAND, threaded), (&paired, COMPUTING)] {
        let run = measure(suite, |ask| crowded(ask.pick(base, COMPUTING), &ask));
        assert!(run.rows[0].head.as_ref().unwrap().min >= 0.2e9 && !says_so(&run));
    }
}

#[test]
fn google_benchmarks_cpu_time_stands_in_only_while_neither_side_sleeps() {
    let run = |head: Work| {
        measure(GOOGLE, |ask| {
            let outcome = crowded(ask.pick(COMPUTING, head), &ask);
            let [real, cpu] = [outcome.usage.wall, outcome.usage.cpu].map(|time| time.as_nanos());
            let record = format!(r#"{{"name": "BM", "real_time": {real}, "cpu_time": {cpu}}}"#);
            Outcome { output: format!(r#"{{"benchmarks": [{record}]}}"#).into_bytes(), ..outcome }
        })
    };
    let (same, sleepy) = (run(COMPUTING), run(Work { asleep: 1.0, ..COMPUTING }));
    assert_eq!((&*verdicts(&same)[0], says_so(&same)), ("BM time Unchanged", true));
    assert_eq!((&*verdicts(&sleepy)[0], says_so(&sleepy)), ("BM time Regressed", false));
}

/// A Go benchmark is 5% slower, and a slice of it that has its core takes `slice` times as long as usual.
fn load_arrives_after_five_rounds(slice: f64) -> Row {
    let suite = parse(GO);
    let batch = go_batch(&["Sum"]);
    let sample = |ask: Ask| {
        let time = ask.pick(100.0, 105.0) * ask.wobble(0.005);
        let line = |factor: f64| format!("BenchmarkSum 1 {} ns/op\n", time * factor);
        let text = match ask.run.contains("-test.count=5") {
            _ if ask.round <= 5 => return Some(prints(line(1.0))),
            true => [9.0, 7.0, 1.0, 8.0, 9.0].map(|wait| line(wait * slice)).concat(),
            false => line(3.0 * ask.wobble(0.6)),
        };
        Some(Outcome { output: text.into_bytes(), ..crowded(COMPUTING, &ask) })
    };
    let play =
        |run: &str, round| Sides::from_fn(|side| sample(Ask { side, run, round, together: false }));
    let mut planner = RoundPlanner::new(usual(&suite), [Some(vec![(batch, play("", 0))])]);
    for round in 1.. {
        let Some(next) = planner.next(suite.timeout) else { break };
        planner.record(&play(&next.tasks.head.unwrap().run, round), Duration::from_millis(20));
    }
    planner.finish().remove(0).rows.remove(0)
}

#[test]
fn a_harness_turns_to_short_slices_when_load_arrives_unless_they_give_another_speed() {
    let sliced = load_arrives_after_five_rounds(1.0);
    assert_eq!(sliced.verdict, Some(Verdict::Regressed));
    assert!(sliced.base.unwrap().median < 102.0);
    let shared_core = load_arrives_after_five_rounds(1.6);
    assert!(shared_core.base.unwrap().max < 162.0 * 3.0 && shared_core.rounds <= sliced.rounds + 5);
    assert!(load_arrives_after_five_rounds(0.05).base.unwrap().min > 99.0);
}

/// A busy round of a batch that is in slices, as the rows get it, and whether a wait was left out.
fn in_slices(format: Format, texts: Sides<String>) -> ([f64; 2], bool) {
    let suite = parse(GO);
    let mut round =
        Sides::from_fn(|side| crate::formats::parse(&format, texts[side].as_bytes()).unwrap());
    let rules = usual(&suite).benchmarks().next().unwrap();
    let how = waits::leave_out(rules, &mut round, &Sides::default(), Waits::Avoided);
    (Side::BOTH.map(|side| round[side].readings[0].value.round()), how.is_some())
}

#[test]
fn a_median_is_never_compared_with_the_other_sides_mean() {
    let vitest = |median_ms: f64| {
        let task =
            format!(r#"{{"name": "sum", "latency": {{"mean": 0.004, "p50": {median_ms}}}}}"#);
        let group = format!(r#"{{"fullName": "a.bench.js > all", "benchmarks": [{task}]}}"#);
        format!(r#"{{"files": [{{"filepath": "a.bench.js", "groups": [{group}]}}]}}"#)
    };
    let round =
        |base, head| in_slices(Format::Vitest, Sides { base: vitest(base), head: vitest(head) });
    assert_eq!(round(0.0011, 0.0012), ([1100.0, 1200.0], true));
    assert_eq!(round(0.0011, 0.0009), ([4000.0, 4000.0], false));
}

#[test]
fn one_long_timing_is_not_said_to_be_the_fastest_of_several() {
    let once = Sides::from_fn(|_| "BenchmarkSum 1 300 ns/op".to_owned());
    assert_eq!(in_slices(Format::Go, once), ([300.0, 300.0], false));
}

#[test]
fn load_is_seen_through_a_first_thread_that_leaves_the_work_to_another_process() {
    let is_busy = |wall, waited| {
        let [wall, cpu, main_cpu, waited] = [wall, 3000, 400, waited].map(Duration::from_millis);
        let usage = Usage { wall, cpu, main_cpu, waited, ..Usage::default() };
        let mut load = waits::LoadWatch::default();
        for _ in 0..3 {
            load.record(&Sides::from_fn(|_| Some(Outcome { usage, ..Outcome::default() })));
        }
        load.is_busy
    };
    assert_eq!([is_busy(9000, 900), is_busy(9000, 20), is_busy(3000, 900)], [true, false, false]);
}
