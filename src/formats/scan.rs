//! Numbers, units and names as harnesses print them.

use std::borrow::Cow;

use super::sheet::Rates;

/// A regular expression that is compiled once.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("a valid pattern"));
        &*PATTERN
    }};
}
pub(super) use pattern;

/// A number, perhaps with thousands commas. `1,5` is none: it could be one and a half.
pub fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    if !text.contains(',') {
        return text.parse().ok();
    }
    pattern!(r"^[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?$")
        .is_match(text)
        .then(|| text.replace(',', "").parse().ok())?
}

/// What the last digit of a printed number counts.
pub fn last_digit(number: &str) -> f64 {
    0.1f64.powf(number.split_once('.').map_or(0, |(_, decimals)| decimals.len()) as f64)
}

/// A metric's name from a label: `Total read+write` gives `total_read_write`.
pub fn slug(label: &str) -> String {
    let spelt = label.to_lowercase().replace('/', " per ");
    let words = spelt.split(|c: char| !c.is_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    words.join("_")
}

/// Output without colour, in which every line ends in a line feed alone.
pub fn clean(text: &str) -> Cow<'_, str> {
    let noise = pattern!(r"\r+\n?|\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*\x07?|\([A-Z]|\\)");
    noise.replace_all(
        text,
        |found: &regex::Captures<'_>| {
            if found[0].starts_with('\r') { "\n" } else { "" }
        },
    )
}

/// The number and the unit of `1.5 ms` or `1.5ms`.
pub fn quantity(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let unit = text.rfind(|c: char| c.is_ascii_digit() || c == '.')? + 1;
    Some((number(&text[..unit])?, text[unit..].trim_start()))
}

/// `1.5 ms` in nanoseconds.
pub fn duration(text: &str) -> Option<f64> {
    let (value, unit) = quantity(text)?;
    Some(value * time_unit(unit)?)
}

/// The nanoseconds in a unit of time.
pub fn time_unit(unit: &str) -> Option<f64> {
    // A lone capital, as in `5 M`, is more likely a multiple than a time.
    let word = if unit.len() > 1 { unit.to_lowercase() } else { unit.to_owned() };
    let singular = word.strip_suffix('s').filter(|stem| stem.len() > 2);
    Some(match singular.unwrap_or(&word) {
        "ps" | "picosecond" => 1e-3,
        "ns" | "nsec" | "nanosecond" => 1.0,
        // The micro sign, then the Greek letter.
        "us" | "\u{b5}s" | "\u{3bc}s" | "usec" | "microsecond" => 1e3,
        "ms" | "msec" | "millisecond" => 1e6,
        "s" | "sec" | "second" => 1e9,
        "m" | "min" | "minute" => 60e9,
        "h" | "hr" | "hour" => 3600e9,
        "d" | "day" => 86400e9,
        _ => return None,
    })
}

/// The bytes in a unit such as `B`, `kB`, `MiB` or `Megabytes`.
pub fn byte_unit(unit: &str) -> Option<f64> {
    let word = unit.to_lowercase();
    let spelt = word.strip_suffix("bytes").or(word.strip_suffix("byte"));
    multiple(spelt.or(word.strip_suffix('b'))?)
}

/// Bytes as wrk and h2load print them, where `KB` is 1024.
pub fn binary_bytes(text: &str) -> Option<f64> {
    let (value, unit) = quantity(text)?;
    let power = "BKMGTP".find(unit.chars().next()?.to_ascii_uppercase())?;
    Some(value * 1024f64.powi(power as i32))
}

fn multiple(prefix: &str) -> Option<f64> {
    Some(match prefix.to_lowercase().as_str() {
        "" => 1.0,
        "k" | "kilo" => 1e3,
        "m" | "mega" => 1e6,
        "g" | "giga" => 1e9,
        "t" | "tera" => 1e12,
        "p" | "peta" => 1e15,
        "ki" | "kibi" => 1024.0,
        "mi" | "mebi" => 1024f64.powi(2),
        "gi" | "gibi" => 1024f64.powi(3),
        "ti" | "tebi" => 1024f64.powi(4),
        "pi" | "pebi" => 1024f64.powi(5),
        _ => return None,
    })
}

/// A rate in a unit such as `ops/ms`, `Melem/s`, `GiB/s` or `MHz`.
pub fn rate(value: f64, unit: &str) -> Option<Rates> {
    if let Some(prefix) = unit.strip_suffix("Hz") {
        return Some(Rates::operations(value * multiple(prefix)?));
    }
    let (what, period) = unit.split_once('/')?;
    let value = value * (1e9 / time_unit(period)?);
    if let Some(bytes) = byte_unit(what) {
        let bits = what.len() <= 3 && what.ends_with('b');
        return Some(Rates::bytes(value * bytes / if bits { 8.0 } else { 1.0 }));
    }
    let counted =
        pattern!(r"(?i)^([kmgtp]?)(?:op|operation|req|request|elem|item|char|doc|iter)s?$");
    Some(Rates::operations(value * multiple(&counted.captures(what)?[1])?))
}

/// `latency_p99.9` from `latency` and `99.900`.
pub fn percentile(metric: &str, percent: &str) -> Option<String> {
    Some(format!("{metric}_p{}", number(percent)?))
}
