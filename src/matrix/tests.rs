//! Matrices as a suite gives them, explored with values that are planted.

use std::collections::HashMap;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::config::Suite;
use crate::model::scenario::qualified;
use crate::model::{Better, *};

const SMALL: &str = "[matrix]\ngc = ['immix', 'semi']\nthreads = [1, 4]\n";

fn parse(text: &str) -> Result<Suite, String> {
    let text = format!("{text}\n[[benchmark]]\nname = 'app'\nrun = 'app'");
    Suite::parse("s.toml", text.as_bytes())
        .map_err(|mistake| format!("{}: {}", mistake.line, mistake.message))
}

/// Axes `a`, `b` and so on, with so many values each.
fn matrix(sizes: &[usize], rest: &str) -> Suite {
    let axis = |(name, size): (char, &usize)| format!("{name} = {:?}\n", Vec::from_iter(0..*size));
    let axes: String = ('a'..).zip(sizes).map(axis).collect();
    parse(&format!("[matrix]\n{axes}{rest}")).unwrap()
}

fn scenario(values: &str) -> Scenario {
    let values = values.split(' ').filter_map(|pair| pair.split_once('='));
    values.map(|(axis, value)| (axis.to_owned(), value.to_owned())).collect()
}

fn has(it: &Scenario, values: &str) -> bool {
    scenario(values).iter().all(|(axis, value)| it[axis] == *value)
}

fn compared(text: &str, picked: &str) -> Result<Vec<String>, String> {
    let scenarios = parse(text)?.scenarios(&scenario(picked))?;
    Ok(scenarios.iter().map(|scenario| qualified("", scenario)).collect())
}

/// 400 samples of `cost`, under about 3% of noise. The last release costs 100 everywhere.
fn explore(suite: &Suite, seed: u64, cost: impl Fn(&Scenario) -> Option<f64>) -> Exploration {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut noisy =
        |cost: f64| cost * (0..3).map(|_| rng.random_range(0.97..1.03)).product::<f64>();
    let scenarios = suite.space().sample(400, &Scenario::new(), seed);
    let values: Vec<_> = scenarios.iter().map(|scenario| cost(scenario).map(&mut noisy)).collect();
    let failed = (0..values.len()).filter(|at| values[*at].is_none());
    let errors = failed.map(|sample| SampleError { sample, reason: String::new() }).collect();
    let [group, benchmark, metric] = ["app", "app", "time"].map(str::to_owned);
    let series = Series {
        release_values: values.iter().map(|_| Some(noisy(100.0))).collect(),
        values,
        ..Series::new(
            RowKey { group, benchmark, metric, scenario: Scenario::new() },
            "ns",
            Better::Lower,
            0.02,
        )
    };
    let mut exploration =
        Exploration { scenarios, series: vec![series], errors, ..Exploration::default() };
    analyse(&mut exploration, suite);
    exploration
}

fn factors(exploration: &Exploration) -> Vec<String> {
    exploration.factors.iter().map(|factor| factor.axes.concat()).collect()
}

#[test]
fn a_comparison_takes_the_pins_or_all_of_a_small_matrix_and_a_request_picks_values() {
    let some = format!("{SMALL}[[exclude]]\ngc = 'semi'\nthreads = 1\n");
    let pinned = format!("{some}[[pin]]\ngc = 'immix'\n[[pin]]\ngc = 'semi'\n");
    assert_eq!(compared("", "").unwrap(), [""]);
    assert_eq!(compared(&some, "").unwrap().len(), 3);
    assert_eq!(compared(&some, "gc=semi").unwrap(), ["/gc=semi/threads=4"]);
    assert_eq!(compared(&pinned, "").unwrap(), ["/gc=immix/threads=1", "/gc=semi/threads=4"]);
    assert_eq!(compared(&pinned, "gc=immix").unwrap(), ["/gc=immix/threads=1"]);
    assert_eq!(matrix(&[10; 9], "").scenarios(&scenario("c=7")).unwrap().len(), 1);
    let rigs = parse("[matrix]\nrig = ['x86', 'arm']\ngc = [1, 2]").unwrap().rigs(&Scenario::new());
    assert_eq!(rigs.unwrap(), ["x86", "arm"]);
}

#[test]
fn only_listed_values_can_be_picked_pinned_or_excluded() {
    let after = |text: &str| compared(&format!("{SMALL}{text}"), "");
    let mistakes = [
        compared(SMALL, "gc=$(reboot)"),
        compared(SMALL, "thread=1"),
        compared(&format!("{SMALL}[[exclude]]\ngc = 'semi'"), "gc=semi"),
        after("[[pin]]\ngc = 'imix'"),
        after("[[exclude]]\ngc = 'semi'\n[[pin]]\ngc = 'semi'"),
        after("[[exclude]]\ngc = 'semi'\n[[exclude]]\ngc = 'immix'"),
        after("[[hypothesis]]\nmetric = 'time'\nindependent_of = 'cg'"),
        after("[[hypothesis]]\nmetric = 'time'"),
        after("heap = []"),
        after("heap = [1, '1']"),
        after("GC = [1]"),
    ];
    insta::assert_snapshot!(mistakes.map(Result::unwrap_err).join("\n"), @r"
    `gc` has no value `$(reboot)`; the choices are `immix`, `semi`
    the matrix has no axis `thread`; did you mean `threads`?
    the suite excludes that combination of values; pick others, or change its [[exclude]]
    5: `gc` has no value `imix`; did you mean `immix`?
    6: an [[exclude]] rules this scenario out, so it cannot be pinned; change one of the two
    4: the exclusions leave no scenario; loosen them, or add a [[pin]]
    6: the matrix has no axis `cg`; did you mean `gc`?
    4: a hypothesis needs exactly one of `at_least`, `at_most`, `independent_of` and `no_worse_than`
    4: an axis needs at least one value
    4: `1` is listed twice
    1: two axes differ only in case or in `-` and `_`, so they would set the same BENCH_ variable; rename one
    ");
}

#[test]
fn a_sample_of_a_billion_scenarios_covers_every_allowed_pair_about_evenly() {
    let suite = matrix(&[10; 9], "[[exclude]]\na = 0\nb = 0");
    let mut counts = HashMap::<_, u32>::new();
    let sample = suite.space().sample(400, &Scenario::new(), 1);
    for it in &sample {
        assert!(!has(it, "a=0 b=0"));
        for pair in it.iter().flat_map(|a| it.iter().filter(move |b| a < *b).map(move |b| (a, b))) {
            *counts.entry(pair).or_default() += 1;
        }
    }
    assert_eq!(counts.len(), 36 * 100 - 1);
    assert!(counts.values().all(|count| (1..=8).contains(count)));
}

#[test]
fn a_planted_effect_and_a_planted_interaction_are_named_and_nothing_else() {
    let suite = matrix(&[10, 8, 8, 6, 5, 5, 4], "");
    let found = explore(&suite, 1, |scenario| {
        let [alone, together] = [has(scenario, "b=2"), has(scenario, "e=1 g=3")].map(f64::from);
        Some(100.0 * (1.0 + 0.2 * alone) * (1.0 + 0.2 * together))
    });
    assert_eq!(factors(&found)[..2], ["b", "eg"]);
    assert_eq!(found.factors[1].worst, scenario("e=1 g=3"));
    assert_eq!(found.series[0].idle_axes, ["a", "c", "d", "f"]);
    let explained: f64 = found.factors.iter().map(|factor| factor.share).sum();
    assert!((explained + found.series[0].unexplained - 1.0).abs() < 1e-6);
    assert!((0.5..0.7).contains(&found.factors[0].share));
}

#[test]
fn noise_names_no_axis_and_a_wild_scenario_comes_with_its_pin() {
    let suite = matrix(&[8, 6, 5, 4], "");
    let wild = &suite.space().sample(400, &Scenario::new(), 2)[7];
    let found = explore(&suite, 2, |scenario| Some(if scenario == wild { 900.0 } else { 100.0 }));
    assert_eq!((factors(&found).len(), found.outliers.len()), (0, 1));
    let pinned = matrix(&[8, 6, 5, 4], &found.outliers[0].pin);
    assert_eq!(pinned.scenarios(&Scenario::new()).unwrap(), std::slice::from_ref(wild));
}

#[test]
fn values_that_go_with_failures_are_named() {
    let found = explore(&matrix(&[6, 5, 4, 3], ""), 3, |scenario| {
        (!has(scenario, "a=5") && !has(scenario, "b=1 c=2")).then_some(100.0)
    });
    let patterns: Vec<_> =
        found.failure_patterns.into_iter().map(|pattern| pattern.values).collect();
    assert_eq!(patterns, [scenario("a=5"), scenario("b=1 c=2")]);
}

#[test]
fn hypotheses_are_held_refuted_with_a_scenario_or_open() {
    let claims = [
        "at_most = 200",
        "at_most = 115",
        "independent_of = 'b'",
        "independent_of = 'a'",
        "independent_of = 'c'",
        "no_worse_than = 'last-release'",
        "match = 'other'\nat_least = 1",
    ];
    let claims = claims.map(|claim| format!("[[hypothesis]]\nmetric = 'time'\n{claim}\n"));
    let suite = matrix(&[4, 2, 40], &claims.concat());
    let found =
        explore(&suite, 4, |scenario| Some(if has(scenario, "a=3") { 120.0 } else { 100.0 }));
    let statuses: Vec<Status> =
        found.hypotheses.iter().map(|hypothesis| hypothesis.status).collect();
    use Status::{Held, Open, Refuted};
    assert_eq!(statuses, [Held, Refuted, Held, Refuted, Open, Refuted, Open]);
    let mut refuting =
        found.hypotheses.iter().filter_map(|hypothesis| hypothesis.scenario.as_ref());
    assert!(refuting.all(|scenario| has(scenario, "a=3")));

    let suite = matrix(&[2, 2], &claims[5]);
    assert_eq!(explore(&suite, 5, |_| Some(100.0)).hypotheses[0].status, Held);
}
