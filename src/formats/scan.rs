//! Numbers, units and names as harnesses print them.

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

/// A metric's name from a label: `Total read+write` gives `total_read_write`.
pub fn slug(label: &str) -> String {
    let spelt = label.to_lowercase().replace('/', " per ");
    let words = spelt.split(|c: char| !c.is_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    words.join("_")
}
