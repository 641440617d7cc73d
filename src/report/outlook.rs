//! What a run that is under way can show, and has shown.

use super::medium::Medium;
use super::units;
use crate::model::Outlook;

pub fn forecast(outlook: &Outlook) -> String {
    let (rounds, left) = (outlook.rounds, units::elapsed(outlook.seconds_left));
    match outlook.detectable {
        Some(10.0..) => format!(
            "The limits allow about {rounds} rounds, too few to show even a tenfold change."
        ),
        Some(change) => format!(
            "The limits allow about {rounds} rounds, which should show a change of {} or more, in at most {left}.",
            units::percent(change)
        ),
        None => format!("The limits allow only {rounds} of the 3 rounds that a verdict needs."),
    }
}

/// None until a row has regressed.
pub fn early_regressions(outlook: &Outlook, medium: Medium) -> Option<String> {
    let row = |(benchmark, metric, change): &(String, String, f64)| {
        let name = crate::text::shorten(&format!("{benchmark} {metric}"), 200);
        format!("{} {}", medium.code(&name), units::change(*change))
    };
    let worst: Vec<String> = outlook.worst.iter().map(row).collect();
    let more = outlook.regressed.saturating_sub(worst.len());
    let more = if more > 0 { format!(", and {more} more") } else { String::new() };
    (!worst.is_empty()).then(|| format!("Regressed so far: {}{more}.", worst.join(", ")))
}
