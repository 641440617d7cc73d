//! The rows of a load test: each stage's loaders taken together. And which samples are void.

use indexmap::IndexMap;

use crate::config::LoadStage;
use crate::formats;
use crate::formats::{Failed, Format, Parsed};
use crate::model::{Better, Reading, Side, Sides, is_rate};
use crate::rig::{Fault, Outcome, StageResult};

pub const LOADER_BUSY: &str = "loader_busy";
pub const SERVICE_CPU: &str = "service_cpu";
pub const SERVICE_RSS: &str = "service_rss";
/// A loader this busy sets the pace itself.
pub const SATURATED: f64 = 0.9;
/// The share of a fixed rate that counts as holding it.
const HELD: f64 = 0.95;
/// A side fails at this many void samples, unless they are a small part of all its samples.
const MOST_VOIDS: usize = 3;

pub fn read(
    format: &Format,
    stages: &[LoadStage],
    driven: &[StageResult],
) -> Result<Parsed, String> {
    let mut all = Parsed::default();
    for (stage, driven) in stages.iter().zip(driven) {
        // The log that goes with a failure is the service's.
        let read = |output: &str| {
            formats::parse(format, output.as_bytes()).map_err(|error| {
                let last =
                    crate::text::shorten(output.trim_end().lines().last().unwrap_or_default(), 200);
                format!("gave no results from a loader, whose output ends with `{last}`: {error}")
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
        failed.extend(marked.map(|it| Failed { benchmark: rename(&it.benchmark), ..it.clone() }));
    }
    Parsed { readings: rows.into_values().collect(), failed, ..Parsed::default() }
}

fn is_held(rate: f64, readings: &[Reading]) -> bool {
    let total = |wanted: fn(&Reading) -> bool| {
        readings.iter().filter(|it| wanted(it)).map(|it| it.value).sum::<f64>()
    };
    total(|it| it.metric == "throughput" && it.unit == "ops/s") >= HELD * rate
        && total(|it| it.metric == "errors" || it.metric == "error_rate") == 0.0
}

/// Why each side's void samples were void.
#[derive(Default)]
pub struct VoidSamples(Sides<Vec<Fault>>);

impl VoidSamples {
    /// Whether this round is void and gets another try. `rounds` have been good.
    pub fn excuses(&mut self, outcomes: &Sides<Option<Outcome>>, rounds: usize) -> bool {
        let faults = Side::BOTH.map(|side| Some((side, outcomes[side].as_ref()?.fault.as_ref()?)));
        let mut faults = faults.into_iter().flatten().peekable();
        let mut excused = faults.peek().is_some();
        for (side, fault) in faults {
            let is_void = matches!(
                fault,
                Fault::NotReady
                    | Fault::Service(_)
                    | Fault::Logged
                    | Fault::Loader(_)
                    | Fault::Late(_)
            );
            self.0[side].extend(is_void.then(|| fault.clone()));
            excused &= is_void && self.0[side].len() < MOST_VOIDS.max(rounds / 4);
        }
        excused
    }

    pub fn notes(&self, benchmark: &str) -> Vec<String> {
        let mut counts = IndexMap::<_, usize>::new();
        for side in Side::BOTH {
            for fault in &self.0[side] {
                *counts.entry((side, fault.to_string())).or_default() += 1;
            }
        }
        let note = |((side, reason), count)| {
            let samples = if count == 1 { "sample was" } else { "samples were" };
            format!("On the {side}, {count} {samples} void: {benchmark} {reason}.")
        };
        counts.into_iter().map(note).collect()
    }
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
        readings.into_iter().map(|it| (it.metric, it.value)).collect()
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
