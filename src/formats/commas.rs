//! Whether the comma in `1,020` marks thousands or decimals, where the user's own program printed it.

use super::scan::{number, pattern, time_unit};
use super::sheet::{Read, Sheet};

const NOTE: &str = "A time such as `1,020 ms` was read with a thousands comma. If that is a decimal \
    comma, run the command with `LC_ALL=C`.";

/// What the other numbers in an output show.
#[derive(Clone, Copy, PartialEq)]
pub enum Commas {
    Thousands,
    Decimals,
    Unknown,
    /// Some show the one and some the other.
    Mixed,
}

impl Commas {
    /// Goes by `values`, and by any number in `text` that has a unit.
    pub fn of<'a>(text: &'a str, values: impl Iterator<Item = &'a str>) -> Commas {
        let with_unit =
            pattern!(r"(?:^|[\s=:(])([0-9]+[.,][0-9.,]*[0-9]) ?(?:%|[nuµμm]?s\b|[kKMG]i?B|\w+/s)");
        let others = with_unit.captures_iter(text).map(|found| found.extract::<1>().1[0]);
        let (mut thousands, mut decimals) = (false, false);
        for value in values.chain(others).filter(|value| !is_ambiguous(value)) {
            match (number(value), with_decimal_comma(value)) {
                (Some(_), None) => thousands = true,
                (None, Some(_)) => decimals = true,
                _ => {}
            }
        }
        match (thousands, decimals) {
            (true, false) => Commas::Thousands,
            (false, true) => Commas::Decimals,
            (false, false) => Commas::Unknown,
            (true, true) => Commas::Mixed,
        }
    }

    /// Adds the value as it was `written`, or fails its benchmark.
    pub fn add(
        self,
        sheet: &mut Sheet,
        name: &str,
        metric: Option<&str>,
        written: &str,
        unit: &str,
    ) -> Read {
        let ns = time_unit(unit).unwrap_or_default();
        let is_open = is_ambiguous(written) && written.contains(',');
        // Programs print seconds with three decimals more often than they take a quarter of an hour.
        if is_open && (self == Commas::Mixed || self == Commas::Unknown && ns >= 1e9) {
            let why = format!(
                "the comma in `{written}` could mark decimals or thousands; print the number without it, as with LC_ALL=C"
            );
            return sheet.fail(name, &why);
        }
        if is_open && self == Commas::Unknown && ns > 1.0 {
            sheet.note(NOTE);
        }
        let value = match self {
            Commas::Decimals => with_decimal_comma(written).or(number(written)),
            _ => number(written).or(with_decimal_comma(written)),
        };
        match value {
            Some(value) => sheet.quantity(name, metric, value, unit),
            None => sheet.fail(name, &format!("`{written}` is not a number such as 1234.5")),
        }
    }
}

fn is_ambiguous(value: &str) -> bool {
    pattern!(r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$").is_match(value)
}

fn with_decimal_comma(value: &str) -> Option<f64> {
    let form = pattern!(r"^[-+]?(?:[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]+)?$");
    form.is_match(value).then(|| value.replace('.', "").replace(',', ".").parse().ok())?
}
