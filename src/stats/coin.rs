//! Which side goes first. Drawing it by lot is what makes drift fall on both sides alike.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::FEWEST_ROUNDS;

pub struct Coin {
    rng: StdRng,
    tosses: usize,
    base_led: usize,
}

impl Coin {
    pub fn new(seed: u64) -> Coin {
        Coin { rng: StdRng::seed_from_u64(seed), tosses: 0, base_led: 0 }
    }

    /// The first three rounds never share one order, or a run that short would take the cost of
    /// going first for a change.
    pub fn base_goes_first(&mut self) -> bool {
        self.tosses += 1;
        let base_first = match (self.tosses, self.base_led) {
            (FEWEST_ROUNDS, 0) => true,
            (FEWEST_ROUNDS, 2) => false,
            _ => self.rng.random(),
        };
        self.base_led += usize::from(base_first);
        base_first
    }
}
