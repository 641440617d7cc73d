//! How far two values of an axis lie apart, with the other axes' effects taken out.

use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::CONFIDENCE;

const FITTING_ROUNDS: usize = 50;

/// The mean of the values in the cell `to`, less that in `from`, and the half width of its interval.
///
/// `groupings` give each sample's cell under the term in question, and then under each other term.
/// The interval allows for the two cells having been picked as the extremes.
pub fn contrast(
    values: &[f64],
    groupings: &[Vec<usize>],
    [from, to]: [usize; 2],
) -> (f64, Option<f64>) {
    let mut residuals = values.to_vec();
    let mut effects = vec![BTreeMap::<usize, f64>::new(); groupings.len()];
    for _ in 0..FITTING_ROUNDS {
        for (cells, effects) in groupings.iter().zip(&mut effects) {
            let mut sums = BTreeMap::<usize, (f64, f64)>::new();
            for (cell, residual) in cells.iter().zip(&residuals) {
                let (sum, count) = sums.entry(*cell).or_default();
                (*sum, *count) = (*sum + residual, *count + 1.0);
            }
            let mean = |cell: &usize| sums[cell].0 / sums[cell].1;
            cells.iter().zip(&mut residuals).for_each(|(cell, residual)| *residual -= mean(cell));
            sums.keys().for_each(|cell| *effects.entry(*cell).or_default() += mean(cell));
        }
    }
    let fitted = 1 + effects.iter().map(|cells| cells.len() - 1).sum::<usize>();
    let freedom = values.len().saturating_sub(fitted) as f64;
    let variance = residuals.iter().map(|residual| residual * residual).sum::<f64>() / freedom;
    let weight = |cell| 1.0 / groupings[0].iter().filter(|other| **other == cell).count() as f64;
    let pairs = (effects[0].len() * (effects[0].len() - 1) / 2).max(1) as f64;
    let quantile = 1.0 - (1.0 - CONFIDENCE) / 2.0 / pairs;
    let reach = StudentsT::new(0.0, 1.0, freedom).ok().map(|student| student.inverse_cdf(quantile));
    let error = (variance * (weight(from) + weight(to))).sqrt();
    (effects[0][&to] - effects[0][&from], reach.map(|reach| reach * error))
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::contrast;

    #[test]
    fn a_small_effect_beside_a_large_one_is_within_its_interval_in_an_uneven_sample() {
        let mut rng = StdRng::seed_from_u64(3);
        let mut covers = || {
            let [ours, other] =
                [2, 3].map(|cells| Vec::from_iter((0..40).map(|_| rng.random_range(0..cells))));
            let value = |at: usize| {
                0.1 * ours[at] as f64 + other[at] as f64 + rng.random_range(-0.05..0.05)
            };
            let values: Vec<f64> = (0..40).map(value).collect();
            let (found, reach) = contrast(&values, &[ours, other], [0, 1]);
            assert!(reach.unwrap() < 0.05);
            (found - 0.1).abs() <= reach.unwrap()
        };
        assert!((0..300).filter(|_| covers()).count() >= 291);
    }
}
