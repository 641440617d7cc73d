//! Benchmark.js: `String(event.target)` on each cycle.

use super::scan::{number, pattern};
use super::sheet::{Rates, Read, Sheet};

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let result = pattern!(r"^(.*\S)\s+x\s+([0-9][0-9,.]*)\sops/sec\b");
    // An error prints as its enumerable properties, and most errors have none.
    let failure = pattern!(r"^\s*(\S.*?): (\s*|(?:\w*Error\b|errno: |code: ).*)$");
    for line in text.lines() {
        if let Some(found) = result.captures(line) {
            let rate = number(&found[2]).unwrap_or(f64::NAN);
            let name = sheet.distinct(found[1].trim(), "")?;
            sheet.rates(&name, Rates::operations(rate))?;
            // It has two decimals up to 100, beyond which the rounding is no matter.
            sheet.rounded(&name, "throughput", 0.01);
        } else if let Some(found) = failure.captures(line) {
            let name = sheet.distinct(&found[1], "")?;
            sheet.mark(&name, &found[2], found[2].trim().is_empty())?;
        }
    }
    Ok(())
}
