//! The rows of a load test: each stage's loaders taken together.

use indexmap::IndexMap;

use super::failure::Reason;
use crate::config::LoadStage;
use crate::formats;
use crate::formats::{Failed, Format, Parsed};
use crate::model::{Better, Reading, is_rate};
use crate::rig::StageResult;

pub const LOADER_BUSY: &str = "loader_busy";
pub const SERVICE_CPU: &str = "service_cpu";
pub const SERVICE_RSS: &str = "service_rss";
/// A loader this busy sets the pace itself.
pub const SATURATED: f64 = 0.9;
/// The share of a fixed rate that counts as holding it.
const HELD: f64 = 0.95;

pub fn read(
    format: &Format,
    stages: &[LoadStage],
    driven: &[StageResult],
) -> Result<Parsed, Reason> {
    let mut all = Parsed::default();
    for (stage, driven) in stages.iter().zip(driven) {
        // The log that goes with a failure is the service's.
        let read = |output: &str| {
            formats::parse(format, output.as_bytes()).map_err(|error| {
                let last_line = crate::text::last_line(output);
                Reason::LoaderOutput { last_line, error }
            })
        };
        let outputs = driven
            .loaders
            .iter()
            .map(|loader| read(&loader.output))
            .collect::<Result<Vec<_>, _>>()?;
        let Parsed { mut readings, failed, .. } = together(&stage.name, outputs);
        let held =
            stage.rate.map(|rate| is_held(rate.get() as f64, &readings) && failed.is_empty());
        let busy = driven.loaders.iter().map(|loader| loader.busy).fold(0.0, f64::max);
        let ours = [
            held.map(|held| ("rate_held", "", Better::Higher, f64::from(u8::from(held)))),
            Some((SERVICE_CPU, "ns", Better::Lower, driven.service_cpu.as_nanos() as f64)),
            Some((SERVICE_RSS, "B", Better::Lower, driven.service_rss as f64)),
            Some((LOADER_BUSY, "", Better::Lower, busy)),
        ];
        readings.extend(ours.into_iter().flatten().map(|(metric, unit, better, value)| {
            Reading::new(&stage.name, metric, unit, Some(better), value)
        }));
        all.readings.extend(readings);
        all.failed.extend(failed);
    }
    Ok(all)
}

/// Rates and counts add up. Anything else, a percentile above all, is the worst loader's.
fn together(stage: &str, outputs: Vec<Parsed>) -> Parsed {
    let mut names =
        outputs.iter().flat_map(|output| &output.readings).map(|reading| &reading.benchmark);
    let only_one = names.next().is_none_or(|first| names.all(|name| name == first));
    let rename = |name: &str| {
        if only_one { stage.to_owned() } else { format!("{stage}/{name}") }
    };
    let (mut rows, mut failed) = (IndexMap::<_, Reading>::new(), Vec::new());
    for output in &outputs {
        for new in &output.readings {
            let benchmark = rename(&new.benchmark);
            let row = rows.entry((benchmark.clone(), &new.metric));
            let adds = is_rate(&new.unit) || new.unit == "count";
            row.and_modify(|row| {
                row.value = match new.better {
                    _ if adds => row.value + new.value,
                    Better::Lower => row.value.max(new.value),
                    Better::Higher => row.value.min(new.value),
                }
            })
            .or_insert_with(|| Reading { benchmark, ..new.clone() });
        }
        let marked = output.failed.iter();
        failed.extend(
            marked.map(|mark| Failed { benchmark: rename(&mark.benchmark), ..mark.clone() }),
        );
    }
    Parsed { readings: rows.into_values().collect(), failed, ..Parsed::default() }
}

fn is_held(rate: f64, readings: &[Reading]) -> bool {
    let total = |wanted: fn(&Reading) -> bool| {
        readings.iter().filter(|reading| wanted(reading)).map(|reading| reading.value).sum::<f64>()
    };
    total(|reading| reading.metric == "throughput" && reading.unit == "ops/s") >= HELD * rate
        && total(|reading| reading.metric == "errors" || reading.metric == "error_rate") == 0.0
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::agent::protocol::load::LoaderResult;

    fn stage_of(rate: u64, loaders: &[(u32, u32, u32)]) -> IndexMap<String, f64> {
        let loaded = |(rate, p99, errors): &(u32, u32, u32)| LoaderResult {
            output: format!(
                "Latency Distribution\n99% {p99}.00ms\nNon-2xx or 3xx responses: {errors}\nRequests/sec: {rate}\n"
            ),
            late_by: Duration::ZERO,
            busy: 0.1,
        };
        let stage = toml::from_str(&format!("name = 's'\nrate = {rate}\nduration = '1s'")).unwrap();
        let driven =
            StageResult { loaders: loaders.iter().map(loaded).collect(), ..StageResult::default() };
        let readings = read(&Format::Wrk, &[stage], &[driven]).unwrap().readings;
        readings.into_iter().map(|reading| (reading.metric, reading.value)).collect()
    }

    #[test]
    fn rates_and_errors_add_up_and_a_percentile_is_the_worst_loaders() {
        let rows = stage_of(1000, &[(400, 2, 1), (550, 90, 2)]);
        assert_eq!([rows["throughput"], rows["errors"], rows["latency_p99"]], [950.0, 3.0, 90e6]);
    }

    #[test]
    fn a_rate_is_held_at_95_percent_with_no_errors() {
        let held = |loaders| stage_of(1000, loaders)["rate_held"];
        assert_eq!(held(&[(400, 1, 0), (550, 1, 0)]), 1.0);
        assert_eq!(held(&[(400, 1, 0), (549, 1, 0)]), 0.0);
        assert_eq!(held(&[(500, 1, 0), (500, 1, 1)]), 0.0);
    }
}
