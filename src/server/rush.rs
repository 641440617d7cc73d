//! A flood of deliveries. GitHub waits only 10 s for each answer, so storing goes before deciding.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use crate::sync::lock;

/// So many signed deliveries within `WINDOW` are a rush, which lasts until `CALM` after the last such.
const DELIVERIES: u32 = 100;
const WINDOW: Duration = Duration::from_millis(100);
const CALM: Duration = Duration::from_millis(250);
/// For each decision, so that even an endless rush lets work go on.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Rush(Mutex<State>);

#[derive(Default)]
struct State {
    /// The present window's end, and the deliveries in it.
    window: Option<(Instant, u32)>,
    ends: Option<Instant>,
}

impl Rush {
    pub fn note_delivery(&self, now: Instant) {
        let mut state = lock(&self.0);
        let current = state.window.filter(|(end, _)| now < *end);
        let (end, count) = current.unwrap_or((now + WINDOW, 0));
        state.window = Some((end, count + 1));
        if count >= DELIVERIES {
            state.ends = Some(now + CALM);
        }
    }

    fn ends_after(&self, now: Instant) -> Option<Instant> {
        lock(&self.0).ends.filter(|end| now < *end)
    }

    pub async fn give_way(&self) {
        let over = async {
            while let Some(end) = self.ends_after(Instant::now()) {
                tokio::time::sleep_until(end).await;
            }
        };
        _ = tokio::time::timeout(LONGEST_WAIT, over).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_thousand_deliveries_a_second_are_a_rush_and_it_ends_with_them() {
        let (rush, mut now) = (Rush::default(), Instant::now());
        for (gap, is_rush) in [(2000, false), (200, true), (2000, false)] {
            for _ in 0..1000 {
                now += Duration::from_micros(gap);
                rush.note_delivery(now);
            }
            assert_eq!(rush.ends_after(now).is_some(), is_rush);
        }
    }
}
