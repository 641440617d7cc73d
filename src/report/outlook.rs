//! What a run that is under way can show, and has shown.

use super::medium::Medium;
use super::units;
use crate::model::Outlook;
use crate::text::{counted, shorten};

pub fn forecast(outlook: &Outlook) -> String {
    let (rounds, left) = (outlook.rounds, units::elapsed(outlook.seconds_left));
    let reach = match outlook.detectable {
        _ if outlook.is_unsteady() => String::new(),
        Some(change @ ..1.0) => {
            format!(", which should detect a change of {} or more", units::percent(change))
        }
        Some(_) => ", too few to detect even a doubling".to_owned(),
        None => ", but a verdict needs 3".to_owned(),
    };
    let label = if outlook.revisions == 1 { "Revised forecast" } else { "Forecast" };
    let rounds = counted(rounds, "round");
    format!("{label}: the run's limits allow about {rounds}{reach}. At most {left} to go.")
}

/// None until a row has regressed.
pub fn early_regressions(outlook: &Outlook, medium: Medium) -> Option<String> {
    let row = |(benchmark, metric, change): &(String, String, f64)| {
        let name = shorten(&format!("{benchmark} {metric}"), 200);
        format!("{} {}", medium.code(&name), units::change(*change))
    };
    let worst: Vec<String> = outlook.worst.iter().map(row).collect();
    let more = outlook.regressed.saturating_sub(worst.len());
    let more = if more > 0 { format!(", and {more} more") } else { String::new() };
    (!worst.is_empty()).then(|| format!("Regressed so far: {}{more}.", worst.join(", ")))
}
