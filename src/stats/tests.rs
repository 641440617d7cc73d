//! The engine's promises, on generated noise. The replay example checks them on recorded noise.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;

const THRESHOLD: f64 = 0.02;

/// Times that drift, jump between levels and have a heavy tail, and where going second costs 1%.
struct Machine {
    rng: StdRng,
    level: f64,
}

impl Machine {
    fn new(seed: u64) -> Machine {
        let rng = StdRng::seed_from_u64(seed);
        Machine { rng, level: 1.0 }
    }

    fn time(&mut self) -> f64 {
        self.level *= self.rng.random_range(0.995..1.005);
        if self.rng.random_bool(0.03) {
            self.level = self.rng.random_range(1.0..1.6);
        }
        let delay = 0.03 * (self.rng.random_range(1e-4..1.0_f64).powf(-0.7) - 1.0);
        self.level * (self.rng.random_range(1.0..1.05) + delay)
    }

    fn row(&mut self, looks: &Looks, budget: usize, change: f64) -> Judgement {
        let mut coin = Coin::new(self.rng.random());
        let rounds = (0..budget).map(|_| {
            let (first, second) = (self.time(), 1.01 * self.time());
            match coin.base_goes_first() {
                true => (first, second * (1.0 + change)),
                false => (second, first * (1.0 + change)),
            }
        });
        run(looks, Criteria::with_threshold(THRESHOLD), rounds).0
    }

    /// In how many of `trials` rows of a ten-row report `test` holds.
    fn count(
        &mut self,
        trials: usize,
        budget: usize,
        change: f64,
        test: impl Fn(Judgement) -> bool,
    ) -> usize {
        let looks = Looks::new(Rounds::UpTo(400), 10);
        (0..trials).filter(|_| test(self.row(&looks, budget, change))).count()
    }
}

fn run(
    looks: &Looks,
    criteria: Criteria,
    rounds: impl Iterator<Item = (f64, f64)>,
) -> (Judgement, Trial) {
    let mut trial = Trial::new(criteria);
    for (base, head) in rounds {
        trial.record(Pair { base, head }, looks);
        if trial.is_settled() {
            break;
        }
    }
    let answer = trial.answer().filter(|_| trial.is_settled());
    (answer.or_else(|| trial.last_look(looks)).unwrap(), trial)
}

/// Goes round `values` for up to `rounds` rounds, in a report of ten rows.
fn judge(values: &[(f64, f64)], rounds: usize) -> Judgement {
    let values = values.iter().copied().cycle().take(rounds);
    let looks = Looks::new(Rounds::UpTo(400), 10);
    run(&looks, Criteria::with_threshold(THRESHOLD), values).0
}

fn is_called(judgement: Judgement) -> bool {
    matches!(judgement.call, Call::Worse | Call::Better)
}

fn holds(judgement: Judgement, truth: f64) -> bool {
    let [low, high] = judgement.estimate.interval().unwrap();
    (low..=high).contains(&truth)
}

#[test]
fn one_report_in_a_hundred_at_most_has_a_false_call() {
    let looks = Looks::new(Rounds::UpTo(60), 4);
    let mut machine = Machine::new(1);
    let mut report = || (0..4).any(|_| is_called(machine.row(&looks, 60, 0.0)));
    let false_calls = (0..1000).filter(|_| report()).count();
    assert!(false_calls <= 10, "{false_calls} of 1000");
}

#[test]
fn one_row_in_a_hundred_at_most_that_changed_by_its_threshold_is_taken_for_unchanged() {
    let is_unchanged = |judgement: Judgement| judgement.call == Call::Unchanged;
    for change in [THRESHOLD, -THRESHOLD] {
        let missed = Machine::new(8).count(500, 100, change, is_unchanged);
        assert!(missed <= 5, "{missed} of 500");
    }
}

#[test]
fn a_row_that_is_too_noisy_for_any_answer_is_given_up_unless_it_leans_to_a_change() {
    let looks = Looks::new(Rounds::UpTo(400), 10);
    let mut rng = StdRng::seed_from_u64(9);
    let mut noisy = |change: f64| {
        let mut time = || rng.random_range(0.75..1.25);
        let rounds = (0..400).map(|_| (time(), time() * (1.0 + change)));
        run(&looks, Criteria::with_threshold(THRESHOLD), rounds).0
    };
    let level = Vec::from_iter((0..20).map(|_| noisy(0.0)));
    assert!(
        level.iter().filter(|it| it.call == Call::Inconclusive && it.rounds < 250).count() > 10
    );
    assert!(level.iter().all(|it| it.estimate.interval().unwrap()[1] < 0.1));
    assert!((0..20).all(|_| noisy(0.08).call == Call::Worse));
}

#[test]
fn slow_benchmarks_keep_that_promise_on_the_normal_assumption() {
    for budget in [3, 5, 10] {
        let false_calls = Machine::new(2).count(10_000, budget, 0.0, is_called);
        assert!(false_calls <= 10, "{false_calls} in 1000 reports of {budget} rounds");
    }
}

#[test]
fn intervals_hold_the_true_change_although_runs_stop_early() {
    let looks = Looks::new(Rounds::UpTo(100), 1);
    let mut machine = Machine::new(3);
    let held = (0..2000).filter(|_| holds(machine.row(&looks, 100, 0.06), 0.06));
    assert!(held.count() >= 1980);
}

#[test]
fn small_slowdowns_are_found_and_large_ones_soon() {
    let worse = |judgement: Judgement| judgement.call == Call::Worse;
    assert!(Machine::new(4).count(100, 400, 0.03, worse) >= 85);
    assert!(Machine::new(5).count(100, 100, 0.05, worse) >= 70);
    assert!(Machine::new(6).count(100, 10, 1.0, worse) > 50);
    assert!(
        Machine::new(6)
            .count(100, 400, 1.0, |judgement| worse(judgement) && judgement.rounds <= 45)
            > 50
    );
}

#[test]
fn three_rounds_catch_a_large_change_and_two_say_nothing() {
    let slower = [(10.0, 15.1), (10.1, 15.0), (9.9, 14.9)];
    let three = judge(&slower, 3);
    assert_eq!((three.call, three.estimate.basis()), (Call::Worse, Some(Basis::Normal)));
    let two = judge(&slower, 2);
    assert_eq!((two.call, two.estimate.interval()), (Call::Inconclusive, None));
}

#[test]
fn too_noisy_to_tell_is_not_unchanged() {
    let noisy = judge(&[(100.0, 120.0), (120.0, 100.0), (90.0, 95.0), (95.0, 90.0)], 20);
    assert_eq!(noisy.call, Call::Inconclusive);
    assert!(detectable(noisy.estimate.interval().unwrap()) > 0.2);
    let steady = judge(&[(100.0, 100.5), (100.5, 100.0)], 400);
    assert_eq!(steady.call, Call::Unchanged);
    assert!(steady.rounds < 25);
}

#[test]
fn constants_zeros_and_negative_values_are_judged() {
    for (base, head, call, change) in [
        (100.0, 102.0, Call::Worse, Some(0.02)),
        (1000.0, 1001.0, Call::Unchanged, Some(0.001)),
        (0.0, 0.0, Call::Unchanged, None),
        (0.0, 1.0, Call::Worse, None),
        (1.0, 0.0, Call::Better, Some(-1.0)),
        (-10.0, -5.0, Call::Worse, Some(-0.5)),
        (-10.0, -20.0, Call::Better, Some(1.0)),
        (-1.0, 1.0, Call::Worse, Some(-2.0)),
    ] {
        for rounds in [3, 400] {
            let it = judge(&[(base, head)], rounds);
            assert_eq!((it.call, it.estimate.change()), (call, change), "{base} to {head}");
            assert_eq!(it.estimate.difference(), head - base);
            assert_eq!(it.estimate.basis(), Some(Basis::Exact));
            assert!(it.rounds <= 10);
        }
    }
}

#[test]
fn ties_and_noisy_zeros_are_judged() {
    let mostly_tied = [(5.0, 5.0), (5.0, 5.0), (5.0, 6.0), (5.0, 5.0), (6.0, 5.0)];
    assert_eq!(judge(&mostly_tied, 400).call, Call::Unchanged);
    let from_zero = judge(&[(0.0, 3.0), (0.0, 4.0), (1.0, 3.0)], 400);
    assert_eq!((from_zero.call, from_zero.estimate.change()), (Call::Worse, None));
    assert_eq!(judge(&[(-10.0, -12.0), (-10.2, -11.9)], 400).call, Call::Better);
}

#[test]
fn one_tick_of_a_coarse_clock_is_not_a_change_after_three_rounds() {
    let looks = Looks::new(Rounds::UpTo(400), 10);
    let mut criteria = Criteria::with_threshold(THRESHOLD);
    criteria.grain = 1.0;
    let call =
        |head, rounds| run(&looks, criteria, std::iter::repeat_n((10.0, head), rounds)).0.call;
    assert_eq!(call(11.0, 3), Call::Inconclusive);
    assert_eq!(call(11.0, 10), Call::Worse);
    assert_eq!(call(40.0, 3), Call::Worse);
    let whole_ticks = judge(&[(100.0, 101.0), (101.0, 102.0), (100.0, 101.0)], 3);
    assert!(holds(whole_ticks, 0.0));
}

#[test]
fn the_first_three_rounds_never_share_one_order() {
    for seed in 0..100 {
        let mut coin = Coin::new(seed);
        let base_led = (0..3).filter(|_| coin.base_goes_first()).count();
        assert!(matches!(base_led, 1 | 2));
    }
}

#[test]
fn a_wider_spread_or_a_longer_tail_is_pointed_out_while_the_median_holds() {
    let looks = Looks::new(Rounds::UpTo(400), 2);
    let shape = |head: &dyn Fn(usize, f64) -> f64| {
        let mut rng = StdRng::seed_from_u64(7);
        let mut noise = || rng.random_range(-0.5..0.5);
        let rounds = (0..400).map(|round| (100.0 + noise(), 100.0 + head(round, noise())));
        let (judgement, trial) = run(&looks, Criteria::with_threshold(THRESHOLD), rounds);
        assert!(!is_called(judgement));
        trial.shape(&looks)
    };
    assert_eq!(shape(&|_, noise| noise), None);
    let wider = shape(&|_, noise| 20.0 * noise);
    assert!(matches!(wider, Some(Shape::Spread { change: Some(change) }) if change > 10.0));
    let stalls = shape(&|round, noise| if round % 8 == 3 { 50.0 } else { noise });
    assert!(matches!(stalls, Some(Shape::Tail { change }) if (change - 0.5).abs() < 0.02));
    assert_eq!(shape(&|round, noise| if round == 3 { 500.0 } else { noise }), None);
}

#[test]
fn a_summary_agrees_with_numpy() {
    let it = Summary::of(vec![4.0, 1.0, 10.0, 3.0, 2.0]).unwrap();
    assert_eq!([it.min, it.p25, it.median, it.p75, it.max], [1.0, 2.0, 3.0, 4.0, 10.0]);
    for (found, expected) in
        [(it.mean, 4.0), (it.p90, 7.6), (it.p99, 9.76), (it.stddev, 12.5_f64.sqrt())]
    {
        assert!((found - expected).abs() < 1e-12, "{found} is not {expected}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_interval_holds_the_estimate_and_a_call_excludes_zero(
        values in prop::collection::vec((-3..40, -3..40), 3..120),
        lift in 0..20,
    ) {
        let values: Vec<_> = values.iter().map(|(base, head)| (f64::from(*base), f64::from(head + lift))).collect();
        let it = judge(&values, values.len());
        prop_assert!(it.estimate.difference().is_finite());
        if let (Some(change), Some([low, high])) = (it.estimate.change(), it.estimate.interval()) {
            prop_assert!(low <= change && change <= high);
            prop_assert!(!is_called(it) || low > 0.0 || high < 0.0);
        }
    }

    #[test]
    fn swapping_the_sides_inverts_the_interval(
        values in prop::collection::vec((1.0..2.0, 1.0..2.5), 3..120),
    ) {
        let looks = Looks::new(Rounds::Exactly(values.len()), 1);
        let interval = |values: Vec<(f64, f64)>| {
            run(&looks, Criteria::with_threshold(0.0), values.into_iter()).0.estimate.interval().unwrap()
        };
        let [_, high] = interval(values.iter().map(|(base, head)| (*head, *base)).collect());
        let [low, _] = interval(values);
        prop_assert!(((1.0 + low) * (1.0 + high) - 1.0).abs() < 1e-9);
    }
}
