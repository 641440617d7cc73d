//! The scenarios that a matrix allows. There may be billions, so they are never all listed.

use super::Matrix;
use crate::model::Scenario;

/// A suite with no pins has all of its scenarios compared, if they are no more than this.
const MAX_UNPINNED: usize = 16;
/// Exclusions can make finding a scenario as hard as any puzzle, so the search is cut short.
const MAX_SEARCH_STEPS: usize = 20_000;

/// For each axis, the index of its value, where one has been chosen.
pub type Point = Vec<Option<usize>>;

pub struct Space<'a> {
    pub axes: Vec<(&'a String, &'a Vec<String>)>,
    /// Each as pairs of an axis and a value.
    exclusions: Vec<Vec<(usize, usize)>>,
}

impl<'a> Space<'a> {
    pub fn new(matrix: &'a Matrix, exclusions: &[Scenario]) -> Self {
        let mut space = Space { axes: matrix.iter().collect(), exclusions: Vec::new() };
        for exclusion in exclusions {
            let values = space.point(exclusion).into_iter().enumerate();
            let values = values.filter_map(|(axis, value)| Some((axis, value?)));
            space.exclusions.push(values.collect());
        }
        space
    }

    /// Before exclusions.
    pub fn size(&self) -> f64 {
        self.axes.iter().map(|(_, values)| values.len() as f64).product()
    }

    /// The pins, with the `picked` values put in and each other axis at its first allowed value.
    /// Without pins, every scenario with the picked values, or the first if they are many.
    pub fn pinned(&self, pins: &[Scenario], picked: &Scenario) -> Vec<Scenario> {
        if pins.is_empty() {
            let mut all = self.completions(self.point(picked), MAX_UNPINNED + 1);
            if all.len() > MAX_UNPINNED {
                all.truncate(1);
            }
            return all;
        }
        let mut scenarios = Vec::new();
        for pin in pins {
            let merged = pin.clone().into_iter().chain(picked.clone()).collect();
            let first = self.completions(self.point(&merged), 1).pop();
            scenarios.extend(first.filter(|first| !scenarios.contains(first)));
        }
        scenarios
    }

    pub fn point(&self, scenario: &Scenario) -> Point {
        let index = |(axis, values): &(&String, &Vec<String>)| {
            let chosen = scenario.get(*axis)?;
            values.iter().position(|value| value == chosen)
        };
        self.axes.iter().map(index).collect()
    }

    pub fn scenario(&self, point: &[Option<usize>]) -> Scenario {
        let axes = self.axes.iter().zip(point);
        axes.filter_map(|((axis, values), at)| Some(((*axis).clone(), values[(*at)?].clone())))
            .collect()
    }

    pub fn allows(&self, point: &[Option<usize>]) -> bool {
        let is_met = |(axis, value): &(usize, usize)| point[*axis] == Some(*value);
        !self.exclusions.iter().any(|exclusion| exclusion.iter().all(is_met))
    }

    /// Up to `most` allowed scenarios that agree with `start`, in the order of the values.
    fn completions(&self, start: Point, most: usize) -> Vec<Scenario> {
        let (mut open, mut found) = (vec![start], Vec::new());
        for _ in 0..MAX_SEARCH_STEPS {
            let Some(point) = open.pop().filter(|_| found.len() < most) else {
                break;
            };
            match point.iter().position(Option::is_none) {
                _ if !self.allows(&point) => (),
                None => found.push(self.scenario(&point)),
                Some(axis) => open.extend((0..self.axes[axis].1.len()).rev().map(|value| {
                    let mut next = point.clone();
                    next[axis] = Some(value);
                    next
                })),
            }
        }
        found
    }
}
