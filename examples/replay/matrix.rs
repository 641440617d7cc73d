//! How often exploring a matrix names what was planted in it, and how quickly it plans.

use std::time::Instant;

use anyhow::Result;
use benchbot::internals::config::Suite;
use benchbot::internals::matrix::analyse;
use benchbot::internals::model::{Better, Exploration, RowKey, Scenario, Series};
use nix::sys::resource::{UsageWho, getrusage};
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use statrs::distribution::{ContinuousCDF, Normal};

/// 384,000 scenarios.
const AXES: [usize; 9] = [8, 6, 5, 5, 5, 4, 4, 2, 2];
const SAMPLES: usize = 400;
const NOISE: f64 = 0.03;

pub fn report(trials: u32, seed: u64) -> Result<()> {
    let (billion, start) = (suite(&[10; 9])?, Instant::now());
    let planned = billion.space().sample(SAMPLES, &Scenario::new(), seed).len();
    let (took, kib) = (start.elapsed(), getrusage(UsageWho::RUSAGE_SELF)?.max_rss());
    println!(
        "Planning {planned} samples of a billion scenarios: {took:.2?}, at most {} MiB resident\n",
        kib / 1024
    );

    let (suite, mut rng) = (suite(&AXES)?, StdRng::seed_from_u64(seed));
    println!(
        "| Of {trials} seeds | Both named, and no idle axis | An idle axis named |\n|---|---|---|"
    );
    for effect in [0.1, 0.15, 0.2, 0.3] {
        let results: Vec<_> = (0..trials).map(|_| trial(&suite, effect, &mut rng)).collect();
        let share = |count: usize| 100.0 * count as f64 / f64::from(trials);
        let right = share(results.iter().filter(|(both, idle)| *both && !idle).count());
        let idle = share(results.iter().filter(|(_, idle)| *idle).count());
        println!("| Effects of {:.0}% | {right:.1}% | {idle:.1}% |", 100.0 * effect);
    }
    Ok(())
}

fn suite(sizes: &[usize]) -> Result<Suite> {
    let axis = |(name, size): (char, &usize)| format!("{name} = {:?}\n", Vec::from_iter(0..*size));
    let axes: String = ('a'..).zip(sizes).map(axis).collect();
    let text = format!("[[benchmark]]\nname = 'app'\nrun = 'app'\n[matrix]\n{axes}");
    Ok(Suite::parse("matrix.toml", text.as_bytes())?)
}

/// One random value slows the benchmark by `effect`, and so does one random pair of values.
/// Gives whether both were named, and whether any other axis was.
fn trial(suite: &Suite, effect: f64, rng: &mut StdRng) -> (bool, bool) {
    let mut axes = suite.matrix.iter().sample(rng, 3);
    axes.shuffle(rng);
    let planted: Vec<_> = axes.iter().map(|(axis, values)| (*axis, values.choose(rng))).collect();
    let effects = [&planted[..1], &planted[1..]];
    let scenarios = suite.space().sample(SAMPLES, &Scenario::new(), rng.random());
    let values = scenarios.iter().map(|scenario| {
        let applies =
            |it: &&&[(&String, _)]| it.iter().all(|(axis, value)| scenario.get(*axis) == *value);
        let slowdown: f64 = effects.iter().filter(applies).map(|_| 1.0 + effect).product();
        Some(slowdown * (1.0 + NOISE * Normal::standard().inverse_cdf(rng.random())))
    });
    let [group, benchmark, metric] = ["app", "app", "time"].map(str::to_owned);
    let series = Series {
        values: values.collect(),
        ..Series::new(
            RowKey { group, benchmark, metric, scenario: Default::default() },
            "ns",
            Better::Lower,
            0.02,
        )
    };
    let mut exploration = Exploration { scenarios, series: vec![series], ..Exploration::default() };
    analyse(&mut exploration, suite);

    let named = || exploration.factors.iter().map(|factor| &factor.axes);
    let is_named = |effect: &&[(&String, _)]| {
        named()
            .any(|axes| axes.len() == effect.len() && effect.iter().all(|it| axes.contains(it.0)))
    };
    let is_idle = |axis: &String| planted.iter().all(|it| it.0 != axis);
    (effects.iter().all(is_named), named().flatten().any(is_idle))
}
