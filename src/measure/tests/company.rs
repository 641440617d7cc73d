//! Benchmarks that share a process.

use super::*;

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
