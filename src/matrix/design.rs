//! Sampling a matrix so that every pair of values is seen about equally often.

use std::collections::HashSet;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::config::{Point, Space};
use crate::model::Scenario;

/// For one scenario, as exclusions can lead to a dead end.
const ATTEMPTS: usize = 100;
/// Of those, the ones that may be spent on finding a scenario not yet seen.
const ATTEMPTS_AT_NOVELTY: usize = 8;

impl Space<'_> {
    /// `count` scenarios with the `picked` values, in random order. A small matrix is covered
    /// several times. They are fewer only where exclusions leave next to nothing.
    pub fn sample(&self, count: usize, picked: &Scenario, seed: u64) -> Vec<Scenario> {
        let mut design = Design::new(self, seed);
        let start = self.point(picked);
        let mut points: Vec<Point> = (0..count).map_while(|_| design.add(&start)).collect();
        points.shuffle(&mut design.rng);
        points.iter().map(|point| self.scenario(point)).collect()
    }
}

struct Design<'a> {
    space: &'a Space<'a>,
    rng: StdRng,
    /// Where each axis's values start, in a numbering of all values.
    offsets: Vec<usize>,
    /// How often two values have met. A value meets itself whenever it is used.
    met: Vec<Vec<u32>>,
    seen: HashSet<Point>,
}

impl<'a> Design<'a> {
    fn new(space: &'a Space<'a>, seed: u64) -> Self {
        let (mut offsets, mut total) = (Vec::new(), 0);
        for (_, values) in &space.axes {
            offsets.push(total);
            total += values.len();
        }
        Design {
            space,
            rng: StdRng::seed_from_u64(seed),
            offsets,
            met: vec![vec![0; total]; total],
            seen: HashSet::new(),
        }
    }

    fn add(&mut self, start: &Point) -> Option<Point> {
        let point = (0..ATTEMPTS).find_map(|attempt| {
            let point = self.draw(start.clone(), attempt)?;
            (attempt >= ATTEMPTS_AT_NOVELTY || !self.seen.contains(&point)).then_some(point)
        })?;
        let values: Vec<usize> = self.numbers(&point).collect();
        for a in &values {
            values.iter().for_each(|b| self.met[*a][*b] += 1);
        }
        self.seen.insert(point.clone());
        Some(point)
    }

    /// Fills the axes in random order, each with the value that has least met those before it.
    /// After many dead ends it leaves more to chance, to get past the values that cause them.
    fn draw(&mut self, mut point: Point, attempt: usize) -> Option<Point> {
        let chance = 1.0 + attempt.saturating_sub(2 * ATTEMPTS_AT_NOVELTY).pow(3) as f64;
        let mut open: Vec<usize> = (0..point.len()).filter(|at| point[*at].is_none()).collect();
        open.shuffle(&mut self.rng);
        for axis in open {
            let chosen: Vec<usize> = self.numbers(&point).collect();
            let mut costs = Vec::new();
            for value in 0..self.space.axes[axis].1.len() {
                let number = self.offsets[axis] + value;
                let met = chosen.iter().chain([&number]).map(|other| self.met[number][*other]);
                let cost = f64::from(met.sum::<u32>()) + chance * self.rng.random::<f64>();
                costs.push((cost, value));
            }
            costs.sort_by(|a, b| a.0.total_cmp(&b.0));
            costs.into_iter().find(|(_, value)| {
                point[axis] = Some(*value);
                self.space.allows(&point)
            })?;
        }
        self.space.allows(&point).then_some(point)
    }

    fn numbers(&self, point: &Point) -> impl Iterator<Item = usize> {
        let values = point.iter().zip(&self.offsets);
        values.filter_map(|(value, offset)| Some(offset + (*value)?))
    }
}
