//! Runs as lines of CSV that are safe to open in a spreadsheet.

use std::collections::BTreeSet;
use std::iter;
use std::sync::Arc;

use csv::{QuoteStyle, Terminator, WriterBuilder};
use serde_json::json;

use crate::bot::job::Job;
use crate::model::{Better, Row, RunFile, Scenario, Series, Sides};
use crate::store::results::{Inserted, Value};
use crate::text::plain;

const RUN_COLUMNS: &str = "repo,source,id,pr,branch,time,suite,rig,mode,metadata";
const ROW_COLUMNS: &str = "side,commit,group,benchmark,metric,unit,better";
const SAMPLE_COLUMNS: &str = "sample,value,value_high,count";

/// Made one at a time, as they repeat so much that a run's lines dwarf the run.
pub type Lines = Box<dyn Iterator<Item = String> + Send>;

#[derive(Clone)]
pub struct Sheet {
    axes: Arc<BTreeSet<String>>,
    /// The cells that every line starts with.
    start: Arc<str>,
}

impl Sheet {
    pub fn new(repo: &str, axes: BTreeSet<String>) -> Sheet {
        Sheet { axes: axes.into(), start: cells([repo]).into() }
    }

    pub fn header(&self) -> Lines {
        let axes = cells(self.axes.iter().map(|axis| format!("axis.{axis}")));
        Box::new(iter::once(format!("{RUN_COLUMNS},{ROW_COLUMNS},{axes}{SAMPLE_COLUMNS}\r\n")))
    }

    fn start_of(&self, source: &str, job: &Job) -> Sheet {
        self.then(&[
            source,
            &job.id.to_string(),
            &job.owner.pull.map(|pr| pr.to_string()).unwrap_or_default(),
            job.ask.cause.branch().unwrap_or_default(),
            &job.made.to_string(),
            &job.ask.request.suite,
            &job.suite.rig,
        ])
    }

    pub fn of_job(&self, job: &Job, run: &RunFile) -> Sides<Sheet> {
        let sheet = self
            .start_of("job", job)
            .then(&[&run.mode.to_string(), &json!(run.rig.facts).to_string()]);
        Sides {
            base: sheet.then(&["base", run.base.sha.as_str()]),
            head: sheet.then(&["head", run.head.sha.as_str()]),
        }
    }

    /// One line with no sample, so that the gap shows.
    pub fn of_damaged(&self, job: &Job) -> Lines {
        let sheet = self.start_of("damaged", job).then(&[""; 9]).within(&Scenario::new());
        Box::new(iter::once(format!("{},,,\r\n", sheet.start)))
    }

    /// In an exploration, each sample has a scenario of its own.
    pub fn of_series(&self, series: Series, scenarios: Arc<[Scenario]>) -> Lines {
        let of = &series.key;
        let sheet =
            self.then(&[&of.group, &of.benchmark, &of.metric, &series.unit, word(series.better)]);
        Box::new(series.values.into_iter().enumerate().filter_map(move |(index, value)| {
            Some(sheet.within(scenarios.get(index)?).line(index, value?))
        }))
    }

    pub fn of_inserted(&self, run: Inserted) -> Lines {
        let (id, time) = (run.id.to_string(), run.measured_at.to_string());
        let (branch, metadata) = (run.branch.unwrap_or_default(), json!(run.metadata).to_string());
        let sheet = self.then(&["inserted", &id, "", &branch, &time, "", "", "", &metadata]);
        let sheet = sheet.then(&["", run.commit.as_str(), ""]);
        Box::new(run.measurements.into_iter().flat_map(move |one| {
            let sheet = sheet.then(&[&one.scenario, &one.metric, &one.unit, word(one.better)]);
            sheet.within(&Scenario::new()).lines(one.value)
        }))
    }

    fn then(&self, more: &[&str]) -> Sheet {
        let start = format!("{}{}", self.start, cells(more)).into();
        Sheet { axes: self.axes.clone(), start }
    }

    fn within(&self, scenario: &Scenario) -> Sheet {
        let values = self.axes.iter().map(|axis| scenario.get(axis).map_or("", String::as_str));
        self.then(&values.collect::<Vec<_>>())
    }

    fn lines(self, value: Value) -> impl Iterator<Item = String> {
        (0..value.size()).map(move |index| match &value {
            Value::Number(number) => self.line(index, *number),
            Value::Samples(samples) => self.line(index, samples[index]),
            Value::Histogram(buckets) => {
                let (start, bucket) = (&self.start, buckets[index]);
                format!("{start}{},{},{},{}\r\n", index + 1, bucket.low, bucket.high, bucket.count)
            }
        })
    }

    fn line(&self, index: usize, value: f64) -> String {
        format!("{}{},{value},,1\r\n", self.start, index + 1)
    }
}

pub fn of_row(Sides { base, head }: &Sides<Sheet>, row: Row) -> Lines {
    let names = [&row.key.group, &row.key.benchmark, &row.key.metric, &row.unit, word(row.better)];
    let sides = [(base, row.base), (head, row.head)].map(|(sheet, summary)| {
        let samples = summary.map(|summary| summary.samples).unwrap_or_default();
        sheet.then(&names).within(&row.key.scenario).lines(Value::Samples(samples))
    });
    Box::new(sides.into_iter().flatten())
}

fn word(better: Better) -> &'static str {
    match better {
        Better::Lower => "lower",
        Better::Higher => "higher",
    }
}

/// Each is followed by a comma, and always quoted, since some spreadsheets also split at `;`.
/// An apostrophe goes before whatever one would take for a formula.
fn cells(texts: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let safe = texts.into_iter().map(|text| {
        let text = plain(text.as_ref());
        let formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if formula { format!("'{text}") } else { text }
    });
    let safe: Vec<String> = safe.collect();
    if safe.is_empty() {
        return String::new();
    }
    let mut writer = WriterBuilder::new()
        .quote_style(QuoteStyle::Always)
        .terminator(Terminator::Any(b','))
        .buffer_capacity(256)
        .from_writer(Vec::new());
    writer.write_record(safe).expect("memory takes any write");
    String::from_utf8_lossy(&writer.into_inner().expect("memory takes any write")).into_owned()
}
