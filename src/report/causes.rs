//! Why a row changed: the functions that its profile names.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::headline::word;
use super::layout::Section;
use super::medium::Column::{Left, Right};
use super::medium::Medium;
use super::units::{difference, quantity};
use crate::model::{Cause, Edit, Profile, Row, RunFile};
use crate::text::shorten;

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
const NAME_CHARS: usize = 80;

/// `name` is the row's benchmark and metric, made inert.
pub fn section(run: &RunFile, row: &Row, profile: &Profile, name: &str, medium: Medium) -> Section {
    let verdict = row.verdict.map_or("changed", word);
    let title = medium.marked("🔎", &format!("{} {name} {verdict}", medium.strong("Why")));
    let notes: Vec<String> = profile.notes.iter().map(|note| medium.prose(note)).collect();
    if row.causes.is_empty() {
        return Section::lines([format!("{title}: {}", notes.join(" "))]);
    }
    let columns = [
        Left("Function"),
        Left("Source"),
        Right("Base"),
        Right("Head"),
        Right("Change"),
        Right("Interval"),
    ];
    let table = medium.table(
        &columns,
        row.causes.iter().map(|cause| {
            let [base, head] = [cause.base, cause.head].map(|time| quantity(time, &profile.unit));
            let [by, least, most] = times(cause).map(|time| difference(time, &profile.unit));
            [vec![
                function(cause, medium),
                source(run, cause, medium),
                base,
                head,
                medium.strong(&by),
                format!("{least} to {most}"),
            ]]
        }),
    );
    let table = table.within(&format!("{title}:\n\n"), "");
    if notes.is_empty() { table } else { table.with_note(&notes.join(" ")) }
}

fn function(cause: &Cause, medium: Medium) -> String {
    let name = |name: &str| medium.cell(&shorten(name, NAME_CHARS));
    let edit = cause.edit.map(|edit| match edit {
        Edit::Touched => "touched",
        Edit::New => "new",
        Edit::Gone => "gone",
    });
    let calls = match &cause.callee {
        Some(callee) => Some(format!("mostly in {}", name(callee))),
        None => cause.with_callees.then(|| "with what it calls".to_owned()),
    };
    let marks: Vec<String> = edit.map(String::from).into_iter().chain(calls).collect();
    match marks.is_empty() {
        true => name(&cause.function),
        false => format!("{} ({})", name(&cause.function), marks.join("; ")),
    }
}

fn source(run: &RunFile, cause: &Cause, medium: Medium) -> String {
    let Some(file) = &cause.file else { return "–".to_owned() };
    let line = |mark| cause.line.map(|line| format!("{mark}{line}")).unwrap_or_default();
    let place = medium.cell(&format!("{file}{}", line(":")));
    let commit = if cause.edit == Some(Edit::Gone) { &run.base } else { &run.head };
    match run
        .source_url
        .as_ref()
        .filter(|_| medium == Medium::Markdown && !file.split('/').any(|part| part == ".."))
    {
        Some(url) => format!(
            "[{place}]({url}{}/{}{})",
            commit.sha,
            utf8_percent_encode(file, IN_PATH),
            line("#L")
        ),
        None => place,
    }
}

/// The time gained or lost, and the ends of its interval. A cause has these as fractions of the whole base.
fn times(cause: &Cause) -> [f64; 3] {
    let by = cause.head - cause.base;
    let [least, most] = cause.interval.map(|end| end / cause.change * by);
    [by, least, most]
}
