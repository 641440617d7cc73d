//! The user's own regular expression, for output that no other format reads.

use regex::{Captures, Regex, RegexBuilder};

use super::commas::Commas;
use super::scan::slug;
use super::sheet::{Quantity, Read, Sheet};
use crate::text::suggestion;

pub const EXAMPLE: &str = r"regex:^(?<name>\w+): (?<value>[0-9.]+) (?<unit>\w+)$";
const GROUPS: [&str; 4] = ["name", "value", "unit", "metric"];
/// The benchmark's name where the pattern has no group for one.
const UNNAMED: &str = "result";

/// Each match is one value. `^` and `$` match at every line.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl Pattern {
    pub(super) fn new(source: &str) -> Result<Pattern, String> {
        let regex = RegexBuilder::new(source).multi_line(true).build().map_err(|error| {
            let message = error.to_string();
            let cause = message.rsplit("error: ").next().unwrap_or_default();
            format!("the pattern is not a regular expression: {cause}")
        })?;
        let groups = || regex.capture_names().flatten();
        if let Some(group) = groups().find(|group| !GROUPS.contains(group)) {
            let advice = suggestion(group, &GROUPS);
            return Err(format!("the pattern has an unknown group `{group}`; {advice}"));
        }
        if !groups().any(|group| group == "value") {
            return Err(
                "the pattern needs a group for the number, as in (?<value>[0-9.]+)".to_owned()
            );
        }
        Ok(Pattern(regex))
    }

    pub(super) fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub(super) fn read(&self, text: &str, sheet: &mut Sheet) -> Read {
        let values = self.0.captures_iter(text).filter_map(|found| group(&found, "value"));
        let commas = Commas::of(text, values);
        for found in self.0.captures_iter(text) {
            let Some(value) = group(&found, "value") else {
                continue;
            };
            let (metric, unit) =
                (group(&found, "metric").map(slug), group(&found, "unit").unwrap_or_default());
            let kind = metric.as_deref().unwrap_or(Quantity::of(1.0, unit).metric);
            // Without names there is one benchmark, and each further value is a repeat.
            let name = group(&found, "name").map(|name| sheet.distinct(name, kind)).transpose()?;
            commas.add(
                sheet,
                name.as_deref().unwrap_or(UNNAMED),
                metric.as_deref(),
                value,
                unit,
            )?;
        }
        Ok(())
    }
}

fn group<'t>(found: &Captures<'t>, name: &str) -> Option<&'t str> {
    Some(found.name(name)?.as_str().trim()).filter(|text| !text.is_empty())
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}
