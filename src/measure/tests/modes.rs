//! Duets, instruction counts and calibration.

use super::*;

/// Keeps `cores` busy for a second on its own, and gets half of one core in a duet.
fn uses(cores: f64, ask: &Ask) -> Outcome {
    let mut outcome = takes(cores);
    let wall = if ask.together { (2.0 * cores).max(1.0) } else { 1.0 };
    outcome.usage.wall = Duration::from_secs_f64(wall);
    outcome
}

#[test]
fn a_duet_is_judged_on_cpu_time_and_says_when_that_misleads() {
    let suite = format!("{COMMAND}[measure]\nmode = 'duet'\nwarmup = 0");
    let suited = measure(&suite, |ask| uses(ask.pick(0.9, 1.0), &ask));
    assert_eq!(verdicts(&suited), ["app cpu Regressed", "app max_rss Unchanged"]);
    assert_eq!(suited.caveats, []);
    assert_eq!(caveats(&measure(&suite, |ask| uses(4.0, &ask))), ["not_single_threaded"]);
    assert_eq!(caveats(&measure(&suite, |ask| uses(0.05, &ask))), ["not_cpu_bound"]);
}

#[test]
fn a_harness_stays_paired_in_a_suite_that_counts_instructions() {
    let suite = format!("{COMMAND}{GO}[measure]\nmode = 'instructions'");
    let run = measure(&suite, |_| prints("BenchmarkA 1 5 ns/op"));
    assert_eq!(verdicts(&run), ["app instructions Unchanged", "A time Unchanged"]);
    assert_eq!(caveats(&run), ["harness_paired"]);
}

#[test]
fn calibration_ranks_the_modes_that_suit_each_command() {
    let suite = parse(&format!("{COMMAND}[[benchmark]]\nname = 'nap'\nrun = 'nap'"));
    let rig = |ask: Ask| match ask.run {
        "nap" => uses(0.01, &ask),
        _ => takes(0.1 * ask.wobble(if ask.together { 0.001 } else { 0.1 })),
    };
    let modes = [Mode::Paired, Mode::Duet, Mode::Instructions];
    let passes = modes.map(|mode| (mode, play(trial_pass(usual(&suite), mode), rig)));
    let found = sensitivities(&passes, &suite.measure, 1);
    let ranking = |row: &Sensitivity| {
        let modes: Vec<Mode> = row.modes.iter().map(|found| found.mode).collect();
        format!("{} {} {modes:?}", row.key.benchmark, row.key.metric)
    };
    assert_eq!(
        found.iter().map(ranking).collect::<Vec<_>>(),
        [
            "app time [Instructions, Duet, Paired]",
            "app max_rss [Paired]",
            "nap time [Paired]",
            "nap max_rss [Paired]"
        ]
    );
    assert!((0.01..0.1).contains(&found[0].modes[2].detectable));
}
