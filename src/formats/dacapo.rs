//! The DaCapo benchmarks for the JVM.

use super::scan::{duration, pattern, percentile};
use super::sheet::{Read, Sheet, UNFINISHED};

pub fn read(text: &str, sheet: &mut Sheet) -> Read {
    let passed = pattern!(r"(\S+) PASSED in ([0-9][0-9,.]*\smsec)");
    let failed = pattern!(r"(\S+) FAILED (?:warmup )?");
    let tail = pattern!("(?:simple tail latency|tail latency, simple):(.*)");
    // Warm-ups print latencies too; only those after the timed iteration count.
    let (mut timed, mut running) = (None, None);
    for (_, line) in text.lines().filter_map(|line| line.split_once("= DaCapo ")) {
        if let Some((_, [name, time])) = passed.captures(line).map(|found| found.extract()) {
            let name = sheet.distinct(name, "")?;
            sheet.time(&name, "time", duration(time).unwrap_or(f64::NAN))?;
            sheet.rounded(&name, "time", 1e6);
            (timed, running) = (Some(name), None);
        } else if let Some(found) = failed.captures(line) {
            sheet.fail_next(&found[1], "DaCapo marked this benchmark as failed")?;
            (timed, running) = (None, None);
        } else if let (Some(name), Some(found)) = (&timed, tail.captures(line)) {
            for (metric, ns) in found[1].split(", ").filter_map(latency) {
                sheet.time(name, &metric, ns)?;
            }
        } else if let Some((_, [name])) =
            pattern!(r"(\S+) starting").captures(line).map(|found| found.extract())
        {
            timed = None;
            if let Some(before) = running.replace(name).filter(|before| *before != name) {
                sheet.fail_next(before, UNFINISHED)?;
            }
        } else if line.contains(" warmup") {
            timed = None;
        }
    }
    running.map_or(Ok(()), |name| sheet.fail_next(name, UNFINISHED))
}

/// `99.9% 250 usec`, or `max 300 usec`.
fn latency(entry: &str) -> Option<(String, f64)> {
    let (rank, time) = entry.trim_matches([' ', '=']).split_once(' ')?;
    let percent = if rank == "max" { "100" } else { rank.strip_suffix('%')? };
    Some((percentile("latency", percent)?, duration(time)?))
}
