//! Benchmarks that share a process or a link.

use std::collections::HashSet;
use std::time::UNIX_EPOCH;

use super::*;
use crate::agent::protocol::vary::Link;
use crate::rig::Program;

#[test]
fn a_settled_benchmark_stays_in_its_batch_if_another_needs_what_it_leaves_behind() {
    let crash = Outcome { fault: Some(Fault::Exit(2)), ..takes(0.01) };
    for alone in [prints("BenchmarkCount 1 3 ns/op"), prints("PASS"), crash] {
        stays_if_the_other_gives(&alone);
    }
}

fn stays_if_the_other_gives(alone: &Outcome) {
    let suite = parse(GO);
    let batch = go_batch(&["Fill", "Count"]);
    let sample = |ask: Ask| {
        let count = ask.pick(1000.0, 1050.0) * ask.wobble(0.03);
        Some(match ask.run.contains("Fill") {
            true => prints(format!("BenchmarkFill 1 50 ns/op\nBenchmarkCount 1 {count} ns/op")),
            false => alone.clone(),
        })
    };
    let play =
        |run: &str, round| Sides::from_fn(|side| sample(Ask { side, run, round, together: false }));
    let mut planner = RoundPlanner::new(usual(&suite), [Some(vec![(batch, play("Fill", 0))])]);
    let mut rounds_alone = 0;
    for round in 0.. {
        let Some(next) = planner.next(suite.timeout) else { break };
        let run = next.tasks.head.unwrap().run;
        rounds_alone += usize::from(!run.contains("Fill"));
        planner.record(&play(&run, round), Duration::from_millis(20));
    }
    let count = planner.finish().remove(0).rows.remove(1);
    assert_eq!((count.verdict, rounds_alone), (Some(Verdict::Regressed), 3));
    assert!(count.head.unwrap().min > 900.0);
}

/// How many layouts two batches of one program need, and the rounds that each gets.
fn links_and_rounds(budget: Duration) -> (usize, [usize; 2]) {
    let suite = parse(GO);
    let link = Some(Link { name: "test".to_owned(), toolchain: "go".to_owned() });
    let program = Program { paths: vec!["test".into()], size: 1, modified: UNIX_EPOCH, link };
    let programs = vec![program];
    let sample = prints("BenchmarkQuick 1 5 ns/op\nBenchmarkSlow 1 900 ns/op");
    let outcomes =
        Sides::from_fn(|_| Some(Outcome { programs: programs.clone(), ..sample.clone() }));
    let batches = ["Quick", "Slow"].map(|name| (go_batch(&[name]), outcomes.clone()));
    let pass = Pass { rounds: Rounds::Exactly(100), budget, ..usual(&suite) };
    let (mut planner, mut seeds) =
        (RoundPlanner::new(pass, [Some(batches.into())]), HashSet::new());
    while let Some(next) = planner.next(suite.timeout) {
        let task = next.tasks.head.unwrap();
        seeds.extend(task.vary.layout_order().map(|order| order.layout.seed));
        let took = if task.run.contains("Slow") { 400 } else { 20 };
        planner.record(&outcomes, Duration::from_millis(took));
    }
    let groups = planner.finish();
    (seeds.len(), [0, 1].map(|place| groups[place].rows[0].rounds))
}

#[test]
fn a_quick_and_a_slow_batch_share_each_link_unless_time_is_short() {
    assert_eq!(links_and_rounds(Duration::from_secs(900)), (100, [100, 100]));
    let (_, [quick, slow]) = links_and_rounds(Duration::from_secs(15));
    assert!(quick == 100 && slow < 40, "{quick} and {slow} rounds");
}

#[test]
fn a_short_budget_is_shared_by_benchmark_and_not_by_process() {
    let suite = parse(GO);
    let names = ["A", "B", "C", "D", "E", "F", "G", "H", "I", "Lone"];
    let sample = prints(names.map(|name| format!("Benchmark{name} 1 5 ns/op\n")).concat());
    let outcomes = Sides::from_fn(|_| Some(sample.clone()));
    let batches = [&names[..9], &names[9..]].map(|names| (go_batch(names), outcomes.clone()));
    let budget = Duration::from_secs(100);
    let pass = Pass { rounds: Rounds::Exactly(400), budget, ..usual(&suite) };
    let mut planner = RoundPlanner::new(pass, [Some(batches.into())]);
    while let Some(next) = planner.next(suite.timeout) {
        let took = if next.tasks.head.unwrap().run.contains("Lone") { 100 } else { 900 };
        planner.record(&outcomes, Duration::from_millis(took));
    }
    for group in planner.finish() {
        assert!((90..=110).contains(&group.rows[0].rounds), "{}", group.rows[0].rounds);
    }
}
