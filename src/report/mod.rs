//! What people read: a run file as a comment, in a terminal or as a page.

mod causes;
mod context;
mod exploration;
mod headline;
pub mod html;
mod layout;
mod medium;
mod outlook;
mod rows;
pub mod units;

pub use self::headline::{headline, word};
use self::medium::Column::{Left, Right};
pub use self::medium::Medium;
pub use self::outlook::{early_regressions, forecast};
pub use self::rows::worst_first;
use crate::model::{Reading, RunFile, Verdict};

/// GitHub takes 65,536 characters, which leaves room for a few lines around a report.
pub const COMMENT_BYTES: usize = 60_000;
const SCREEN_LINES: usize = 24;

/// A comment of at most `max_bytes`, in which nothing that the measured code wrote is markup.
pub fn markdown(run: &RunFile, max_bytes: usize) -> String {
    render(run, Medium::Markdown, max_bytes)
}

/// The same report with every row, and no escape sequences. One that will scroll ends with its verdict too.
pub fn terminal(run: &RunFile) -> String {
    let report = render(run, Medium::Terminal, usize::MAX);
    match report.lines().count() > SCREEN_LINES {
        true => format!("{report}\n{}", lead(run, Medium::Terminal)),
        false => report,
    }
}

/// For a terminal that has shown the report before its causes, and its cost, were known.
pub fn causes(run: &RunFile) -> String {
    let medium = Medium::Terminal;
    let causes = rows::Tables::new(run, medium).causes().into_iter();
    let sections = causes.chain(run.cost.map(|_| context::provenance(run, medium)));
    let text =
        layout::fit(String::new(), sections.map(|section| (0, section)).collect(), usize::MAX);
    format!("{text}\n{}", lead(run, medium))
}

/// Only what failed, for a terminal.
pub fn failures(run: &RunFile) -> String {
    layout::fit(String::new(), vec![(0, context::failures(run, Medium::Terminal))], usize::MAX)
}

/// What was read from a harness's output, for a terminal.
pub fn readings(readings: &[Reading]) -> String {
    let medium = Medium::Terminal;
    let columns = [Left("Benchmark"), Left("Metric"), Right("Value"), Left("Better")];
    let table = medium.table(
        &columns,
        readings.iter().map(|reading| {
            let value = medium.code(&units::with_unit(reading.value, &reading.unit));
            let better = match reading.direction_unknown {
                true => "unknown".to_owned(),
                false => format!("{:?}", reading.better).to_lowercase(),
            };
            [vec![medium.cell(&reading.benchmark), medium.cell(&reading.metric), value, better]]
        }),
    );
    layout::fit(String::new(), vec![(0, table)], usize::MAX).trim_start().to_owned()
}

fn render(run: &RunFile, medium: Medium, max_bytes: usize) -> String {
    if let Some(found) = &run.exploration {
        let mut sections = vec![(0, context::failures(run, medium))];
        sections.extend(exploration::sections(found, medium));
        sections.push((3, context::provenance(run, medium)));
        return layout::fit(lead(run, medium), sections, max_bytes);
    }
    let tables = rows::Tables::new(run, medium);
    let comparison = run.calibration.is_none();
    // In reading order. If a comment is too long, the sections with high numbers are cut first.
    let main =
        run.calibration.as_ref().map_or_else(|| tables.changed(), |rows| tables.calibration(rows));
    let changes = [Some((0, tables.shared_prefix())), Some((1, main))];
    let causes = tables.causes().into_iter().map(|section| Some((2, section)));
    let rest = [
        Some((2, tables.failed())),
        Some((0, context::failures(run, medium))),
        comparison.then(|| (5, tables.as_linked())),
        comparison.then(|| (5, tables.shapes())),
        Some((4, context::caveats(run, medium))),
        comparison.then(|| (7, context::outputs(run, medium))),
        Some((6, tables.unmeasured())),
        comparison.then(|| (6, tables.inconclusive())),
        comparison.then(|| (8, tables.unchanged())),
        Some((9, tables.statistics())),
        Some((3, context::provenance(run, medium))),
    ];
    let sections = changes.into_iter().chain(causes).chain(rest);
    layout::fit(lead(run, medium), sections.flatten().collect(), max_bytes)
}

fn lead(run: &RunFile, medium: Medium) -> String {
    let emoji = match run.calibration {
        Some(_) if run.failures.is_empty() => "📏",
        _ if run.verdict == Verdict::Unchanged && run.is_a_guess => {
            headline::emoji(Verdict::Inconclusive)
        }
        _ if run.verdict == Verdict::Unchanged && headline::has(run, Verdict::Removed) => {
            headline::emoji(Verdict::Removed)
        }
        _ => headline::emoji(run.verdict),
    };
    let (verdict, suite) = (medium.strong(&headline(run)), medium.code(&run.suite));
    let head = run.head.sha.short();
    medium.marked(emoji, &format!("{verdict} · suite {suite} at {head}\n"))
}
