//! Recorded times, played through the product's own stopping rule.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use benchbot::internals::stats::{Coin, Criteria, Judgement, Looks, Pair, Trial, median};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// A suite's defaults.
pub const DEFAULT_ROUNDS: usize = 400;
const THRESHOLD: f64 = 0.02;

pub struct Trace {
    programs: Vec<Vec<f64>>,
    pub rng: StdRng,
}

impl Trace {
    /// Each JSON file in `folder`, by name.
    pub fn all_in(folder: &Path, seed: u64) -> Result<BTreeMap<String, Trace>> {
        let mut traces = BTreeMap::new();
        for entry in std::fs::read_dir(folder).context("cannot list the folder")? {
            let path = entry?.path();
            if path.extension().is_some_and(|ending| ending == "json") {
                let name = path.file_stem().unwrap_or_default().display().to_string();
                traces.insert(name, Trace::open(&path, seed).context(path.display().to_string())?);
            }
        }
        ensure!(!traces.is_empty(), "the folder has no JSON traces");
        Ok(traces)
    }

    fn open(path: &Path, seed: u64) -> Result<Trace> {
        let programs: BTreeMap<String, Vec<f64>> = serde_json::from_slice(&std::fs::read(path)?)?;
        let needed = 2 * DEFAULT_ROUNDS;
        ensure!(
            !programs.is_empty() && programs.values().all(|times| times.len() >= needed),
            "each program needs at least {needed} times"
        );
        Ok(Trace { programs: programs.into_values().collect(), rng: StdRng::seed_from_u64(seed) })
    }

    pub fn pick_program(&mut self) -> usize {
        self.rng.random_range(0..self.programs.len())
    }

    /// One row, from a random stretch of a program's times. Each sample, of either side, takes the
    /// next value, and the head's are slowed by `change`. There is time for `budget` rounds.
    pub fn compare(
        &mut self,
        program: usize,
        looks: &Looks,
        budget: usize,
        change: f64,
    ) -> Judgement {
        let start = self.rng.random_range(0..=self.programs[program].len() - 2 * budget);
        self.compare_from(program, start, looks, budget, change)
    }

    /// The same, from a `share` of the way through the times. Also gives the median of those used.
    pub fn compare_at(
        &mut self,
        program: usize,
        share: f64,
        looks: &Looks,
        budget: usize,
        change: f64,
    ) -> (Judgement, f64) {
        let start = (share * (self.programs[program].len() - 2 * budget) as f64) as usize;
        let judged = self.compare_from(program, start, looks, budget, change);
        let median = median(&self.programs[program][start..start + 2 * judged.rounds]);
        (judged, median)
    }

    fn compare_from(
        &mut self,
        program: usize,
        start: usize,
        looks: &Looks,
        budget: usize,
        change: f64,
    ) -> Judgement {
        let times = &self.programs[program];

        let mut coin = Coin::new(self.rng.random());
        let mut trial = Trial::new(Criteria::with_threshold(THRESHOLD));
        for round in times[start..].chunks(2).take(budget) {
            let (base, head) = match coin.base_goes_first() {
                true => (round[0], round[1]),
                false => (round[1], round[0]),
            };
            let head = head * (1.0 + change);
            trial.record(Pair { base, head }, looks);
            if trial.is_settled() {
                break;
            }
        }
        let answer = trial.answer().filter(|_| trial.is_settled());
        answer.or_else(|| trial.last_look(looks)).expect("there were rounds")
    }
}
