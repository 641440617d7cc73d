//! The tables of rows: what changed, what did not, and the distributions behind them.

use std::collections::{HashMap, HashSet};

use super::headline::{emoji, word};
use super::layout::Section;
use super::medium::Column::{Left, Right};
use super::medium::{Column, Medium};
use super::units;
use super::units::quantity;
use crate::model::Verdict::{
    Added, Changed, Failed, Improved, Inconclusive, Regressed, Removed, Unchanged,
};
use crate::model::{
    Basis, Better, Mode, Row, RunFile, Sensitivity, Shape, Side, Summary, Verdict, is_speed,
};

/// Marks a change whose interval rests on an assumption.
const ASSUMED: &str = "†";
const NOTHING: &str = "–";
const NAME: [Column<'_>; 2] = [Left("Benchmark"), Left("Metric")];
const COMPARISON: [Column<'_>; 4] =
    [Right("Base"), Right("Head"), Right("Change"), Right("Interval")];

/// The rows with one verdict, from the greatest loss to the greatest gain.
pub fn worst_first(run: &RunFile, verdict: Verdict) -> Vec<&Row> {
    let mut rows: Vec<&Row> = run.rows.iter().filter(|row| row.verdict == Some(verdict)).collect();
    // A halved rate and a doubled time are the same loss. A change from a base of zero is the greatest.
    let size =
        |row: &Row| row.change.map_or(f64::INFINITY, |change| change.max(-1.0).ln_1p().abs());
    match verdict {
        Regressed | Changed | Inconclusive => rows.sort_by(|a, b| size(b).total_cmp(&size(a))),
        Improved => rows.sort_by(|a, b| size(a).total_cmp(&size(b))),
        _ => {}
    }
    rows
}

pub struct Tables<'a> {
    run: &'a RunFile,
    medium: Medium,
    /// Names that several groups print, and that therefore need their group.
    shared_names: HashSet<&'a str>,
    /// What all names start with, which a terminal has no room to repeat.
    prefix: &'a str,
}

impl<'a> Tables<'a> {
    pub fn new(run: &'a RunFile, medium: Medium) -> Self {
        let mut groups = HashMap::new();
        let shared_names = (run.rows.iter())
            .filter(|row| {
                *groups.entry(&row.key.benchmark).or_insert(&row.key.group) != &row.key.group
            })
            .map(|row| row.key.benchmark.as_str())
            .collect();
        let prefix = if medium == Medium::Terminal { shared_prefix(run) } else { "" };
        Tables { run, medium, shared_names, prefix }
    }

    pub fn shared_prefix(&self) -> Section {
        let line = format!(
            "Every name starts with {}, which the tables leave out.",
            self.medium.code(self.prefix)
        );
        Section::lines(Some(line).filter(|_| !self.prefix.is_empty()))
    }

    /// Differences that come from where the linker happened to put the code.
    pub fn as_linked(&self) -> Section {
        Section::lines(self.run.rows.iter().filter_map(|row| {
            let change = row.as_linked?;
            let way = match (is_speed(&row.unit), (change > 0.0) == (row.better == Better::Lower)) {
                _ if row.direction_unknown => "different",
                (true, true) => "slower",
                (true, false) => "faster",
                (false, true) => "worse",
                (false, false) => "better",
            };
            let found = if row.verdict == Some(Unchanged) {
                "no change"
            } else {
                "no clear change"
            };
            let name = self.medium.code(&self.name(&row.key.group, &row.key.benchmark));
            let (metric, size) = (self.metric(&row.key.metric), units::percent(change));
            let line = format!(
                "{name} {metric}: {size} {way} as linked, but {found} over {} other layouts of the code, \
                 so the difference may come only from where the linker put it.",
                row.rounds
            );
            Some(format!("- {}", self.medium.marked("🧩", &line)))
        }))
    }

    pub fn changed(&self) -> Section {
        let rows = self.with(&[Regressed, Changed, Improved, Added, Removed]);
        let table = self.with_verdicts(&rows, |row| {
            row.verdict
                .map_or(String::new(), |verdict| self.medium.marked(emoji(verdict), word(verdict)))
        });
        let confidence = (self.run.confidence * 100.0).round();
        let legend = format!(
            "Base is the base's median, and Head is that median plus the measured change. With \
             {confidence}% confidence, every interval in this table contains its true change.{}",
            assumption(&rows)
        );
        table.with_note(&self.medium.small(&legend))
    }

    pub fn causes(&self) -> Vec<Section> {
        let sections = self.run.profiles.iter().filter_map(|profile| {
            let row = self.run.rows.iter().find(|row| row.key == profile.key)?;
            let name = self.medium.code(&self.name(&row.key.group, &row.key.benchmark));
            let name = format!("{name} {}", self.metric(&row.key.metric));
            Some(super::causes::section(self.run, row, profile, &name, self.medium))
        });
        sections.collect()
    }

    pub fn failed(&self) -> Section {
        let rows = self.with(&[Failed]);
        let columns = [&NAME[..], &[Left("Why it failed")]].concat();
        self.medium.table(
            &columns,
            rows.iter().map(|row| {
                let why = row.error.as_ref().map(|error| self.medium.cell(error));
                let why = self.medium.marked(emoji(Failed), &why.unwrap_or_default());
                [self.named(row, [why])]
            }),
        )
    }

    pub fn unmeasured(&self) -> Section {
        let rows = Vec::from_iter(self.run.rows.iter().filter(|row| row.is_unmeasured()));
        let names = rows.iter().map(|row| self.name(&row.key.group, &row.key.benchmark));
        let list = Section::lines(names.map(|name| format!("- {}", self.medium.code(&name))));
        let note = "To measure more, raise the budget, or pick fewer benchmarks with a filter.";
        let title = format!("{} not measured: the budget was too short", rows.len());
        self.medium.fold(&title, rows.len() <= 10, list.with_note(&self.medium.small(note)))
    }

    pub fn inconclusive(&self) -> Section {
        let rows = self.with(&[Inconclusive]);
        let columns =
            [&NAME[..], &COMPARISON, &[Right("Could have seen"), Right("Rounds")]].concat();
        let table = self.medium.table(
            &columns,
            rows.iter().map(|row| {
                let seen = row.detectable.map(|change| match change {
                    ..1.0 => format!("±{}", units::percent(change)),
                    _ => "over 100%".to_owned(),
                });
                [self.compared(row, [seen.unwrap_or(NOTHING.to_owned()), row.rounds.to_string()])]
            }),
        );
        let note = format!(
            "The true change may lie anywhere in the interval. \"Could have seen\" is the smallest change \
             that this run could detect. To narrow both, raise the suite's budget or use a quieter rig.{}",
            assumption(&rows)
        );
        let title =
            format!("{} inconclusive: too noisy to tell whether there is a change", rows.len());
        let is_the_news = self.run.verdict == Inconclusive && rows.len() <= 10;
        self.medium.fold(&title, is_the_news, table.with_note(&self.medium.small(&note)))
    }

    pub fn unchanged(&self) -> Section {
        let mut rows = self.with(&[Unchanged]);
        let unchanged = rows.len();
        rows.extend(self.run.rows.iter().filter(|row| row.verdict.is_none()));
        let table = self.with_verdicts(&rows, |row| match row.verdict {
            Some(_) => format!("within {}", units::percent(row.threshold)),
            None => "not judged".to_owned(),
        });
        let title = match (unchanged, rows.len() - unchanged) {
            (unchanged, 0) => format!("{unchanged} unchanged"),
            (0, unjudged) => format!("{unjudged} not judged"),
            (unchanged, unjudged) => format!("{unchanged} unchanged, {unjudged} not judged"),
        };
        let table = match assumption(&rows).trim_start() {
            "" => table,
            note => table.with_note(&self.medium.small(note)),
        };
        self.medium.fold(&title, false, table)
    }

    /// Changes in the spread or the tail of rows whose median did not change.
    pub fn shapes(&self) -> Section {
        Section::lines(self.run.rows.iter().filter_map(|row| {
            let what = match row.shape? {
                Shape::Spread { change: None } => {
                    "its samples vary on the head, and not on the base".to_owned()
                }
                Shape::Spread { change: Some(by) } => {
                    format!("its spread changed by {}", units::change(by))
                }
                Shape::Tail { change: by } => {
                    format!("the worst tenth of its samples changed by {}", units::change(by))
                }
            };
            let name = self.medium.code(&self.name(&row.key.group, &row.key.benchmark));
            let line = format!(
                "The median {} of {name} shows no change, but {what}.",
                self.metric(&row.key.metric)
            );
            Some(format!("- {}", self.medium.marked("〰️", &line)))
        }))
    }

    pub fn statistics(&self) -> Section {
        let mut rows =
            self.with(&[Regressed, Changed, Improved, Added, Removed, Inconclusive, Unchanged]);
        rows.extend(self.run.rows.iter().filter(|row| row.verdict.is_none()));
        let figures = ["n", "mean", "stddev", "min", "p25", "p50", "p75", "p90", "p99", "max"];
        let columns = [&NAME[..], &[Left("Side")], &figures.map(Right)].concat();
        let table = self.medium.table(
            &columns,
            rows.iter().map(|row| {
                let head =
                    [String::new(), String::new()].into_iter().chain(distribution(row, Side::Head));
                [self.named(row, distribution(row, Side::Base)), head.collect()]
            }),
        );
        self.medium.fold("Statistics of both sides", false, table)
    }

    pub fn calibration(&self, rows: &[Sensitivity]) -> Section {
        let seen =
            |row: &Sensitivity, mode| row.modes.iter().find(|tried| tried.mode == mode).copied();
        let mut modes = vec![Mode::Paired, Mode::Duet, Mode::Instructions];
        modes.retain(|mode| rows.iter().any(|row| seen(row, *mode).is_some()));
        let titles: Vec<String> = modes.iter().map(Mode::to_string).collect();
        let titles: Vec<Column<'_>> = titles.iter().map(|title| Right(title)).collect();
        let columns = [&NAME[..], &titles, &[Left("Sees best")]].concat();
        let table = self.medium.table(
            &columns,
            rows.iter().map(|row| {
                let name = self.medium.cell(&self.name(&row.key.group, &row.key.benchmark));
                let figures = modes
                    .iter()
                    .map(|mode| seen(row, *mode).map(|tried| units::percent(tried.detectable)));
                let best = row.modes.first().map(|best| self.medium.strong(&best.mode.to_string()));
                let cells = figures.chain([best]).map(|cell| cell.unwrap_or(NOTHING.to_owned()));
                [[name, self.metric(&row.key.metric)].into_iter().chain(cells).collect()]
            }),
        );
        let legend = "One commit ran against itself. Each figure is the smallest change that a mode \
                      would probably detect within the suite's budget.";
        table.with_note(&self.medium.small(legend))
    }

    fn with_verdicts(&self, rows: &[&Row], verdict: impl Fn(&Row) -> String) -> Section {
        let columns = [&NAME[..], &COMPARISON, &[Right("p90"), Left("Verdict")]].concat();
        let cells = rows.iter().map(|row| [self.compared(row, [p90(row), verdict(row)])]);
        self.medium.table(&columns, cells)
    }

    fn with(&self, verdicts: &[Verdict]) -> Vec<&'a Row> {
        let rows = verdicts.iter().flat_map(|verdict| worst_first(self.run, *verdict));
        rows.filter(|row| !row.is_unmeasured()).collect()
    }

    fn name(&self, group: &str, benchmark: &str) -> String {
        let short = benchmark.strip_prefix(self.prefix).unwrap_or(benchmark);
        match self.shared_names.contains(benchmark) {
            true => format!("{group}: {short}"),
            false => short.to_owned(),
        }
    }

    /// A metric's name can come from the harness, so only a plain one is shown bare.
    fn metric(&self, metric: &str) -> String {
        let (stem, decimals) = metric.split_once('.').unwrap_or((metric, "0"));
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric());
        match metric.len() <= 40
            && stem.split('_').all(is_word)
            && decimals.parse::<u16>().is_ok()
            && stem != "www"
        {
            true => metric.to_owned(),
            false => self.medium.cell(metric),
        }
    }

    /// The cells that name a row, then `rest`.
    fn named(&self, row: &Row, rest: impl IntoIterator<Item = String>) -> Vec<String> {
        let mut name = self.medium.cell(&self.name(&row.key.group, &row.key.benchmark));
        if let Some(was) = &row.was {
            name += &format!(" (was {})", self.medium.cell(was));
        }
        let mut metric = self.metric(&row.key.metric);
        if !units::is_known(&row.unit) {
            metric += &format!(" ({})", self.medium.cell(&row.unit));
        }
        [name, metric].into_iter().chain(rest).collect()
    }

    /// The cells of [`NAME`] and [`COMPARISON`], then `rest`.
    fn compared(&self, row: &Row, rest: [String; 2]) -> Vec<String> {
        // With two clusters of samples, the sides' medians can lie far apart although the pairs show no change.
        let [base, head] = Side::BOTH.map(|side| summary(row, side).map(|summary| summary.median));
        let paired = base.zip(row.change).map(|(base, change)| base * (1.0 + change));
        let paired = paired.or(base.zip(row.difference).map(|(base, by)| base + by));
        let [base, head] = [base, paired.or(head)].map(|value| Some(quantity(value?, &row.unit)));
        let difference = || row.difference.map(|by| units::difference(by, &row.unit));
        let change =
            row.change.map(units::change).or_else(difference).map(|change| match row.verdict {
                Some(Regressed | Changed | Improved) => self.medium.strong(&change),
                _ => change,
            });
        let cells = [base, head, change, interval(row)];
        let cells = cells.map(|cell| cell.unwrap_or(NOTHING.to_owned()));
        self.named(row, cells.into_iter().chain(rest))
    }
}

/// Up to a separator, and empty unless it is long enough to matter.
fn shared_prefix(run: &RunFile) -> &str {
    let names = || run.rows.iter().map(|row| row.key.benchmark.as_str());
    let Some((first, last)) = names().min().zip(names().max()).filter(|(a, b)| a != b) else {
        return "";
    };
    let shared = first
        .char_indices()
        .zip(last.chars())
        .take_while(|((_, a), b)| a == b && !"([".contains(*a));
    let ends = shared.filter(|((at, c), _)| "/.:> ".contains(*c) && at + 1 < first.len());
    ends.last()
        .map(|((at, _), _)| &first[..=at])
        .filter(|prefix| prefix.len() >= 10)
        .unwrap_or_default()
}

fn summary(row: &Row, side: Side) -> Option<&Summary> {
    match side {
        Side::Base => row.base.as_ref(),
        Side::Head => row.head.as_ref(),
    }
}

fn interval(row: &Row) -> Option<String> {
    if row.basis == Some(Basis::Exact) {
        return Some("exact".to_owned());
    }
    let [low, high] = row.interval?.map(units::change);
    let mark = if is_assumed(row) { ASSUMED } else { "" };
    Some(format!("{low} to {high}{mark}"))
}

fn is_assumed(row: &Row) -> bool {
    row.basis == Some(Basis::Normal) && row.interval.is_some()
}

fn assumption(rows: &[&Row]) -> String {
    let note = format!(" {ASSUMED} From few rounds, so the interval assumes bell-shaped noise.");
    if rows.iter().any(|row| is_assumed(row)) { note } else { String::new() }
}

fn p90(row: &Row) -> String {
    let of = |side| summary(row, side).map(|summary| quantity(summary.p90, &row.unit));
    let sides: Vec<String> = Side::BOTH.into_iter().filter_map(of).collect();
    sides.join(" → ")
}

fn distribution(row: &Row, side: Side) -> Vec<String> {
    let mut cells = vec![side.to_string()];
    match summary(row, side) {
        Some(s) => {
            let figures = [s.mean, s.stddev, s.min, s.p25, s.median, s.p75, s.p90, s.p99, s.max];
            cells.push(s.samples.len().to_string());
            cells.extend(figures.map(|figure| quantity(figure, &row.unit)));
        }
        None => cells.extend([NOTHING; 10].map(str::to_owned)),
    }
    cells
}
