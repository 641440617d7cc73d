//! What the JSON formats share: finding documents among log lines, loose numbers, parameters.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::FormatError;
use super::scan::{number, pattern};
use super::sheet::Read;

/// Bounds the memory that a file of tiny records can take.
const MAX_OBJECTS: usize = 500_000;

/// Each look for a document in the middle of a line could read all the rest.
const MAX_GLUED: usize = 20;

/// Calls `visit` with each document of shape `T`.
pub fn each<T: DeserializeOwned>(text: &str, mut visit: impl FnMut(T) -> Read) -> Read {
    if text.matches('{').count() > MAX_OBJECTS {
        return Err(FormatError::TooManyRows);
    }
    let text = with_nan_as("null", text);
    let (mut rest, mut found, mut fault) = (text.trim_start(), false, None);
    let mut glued_tries = MAX_GLUED;
    while !rest.is_empty() {
        let mut document_length = None;
        if pattern!(r#"^(?:\{\s*["}]|\[\s*[{\]]|[{\[]\s*$)"#).is_match(rest) {
            let start = text.len() - rest.len();
            let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
            let outcome = stream.next().transpose().and_then(|_| {
                document_length = Some(stream.byte_offset());
                serde_json::from_str(&rest[..stream.byte_offset()])
            });
            match outcome {
                Ok(document) => {
                    visit(document)?;
                    found = true;
                }
                // A log line may be JSON of another shape, or only start like JSON.
                Err(error) if error.is_data() || error.line() == 1 && !error.is_eof() => {
                    fault.get_or_insert_with(|| malformed(&text[..start], &error));
                }
                Err(error) => return Err(malformed(&text[..start], &error)),
            }
        }
        // What a benchmark printed without a newline may come before a document.
        if document_length.is_none() && glued_tries > 0 && !rest.starts_with('"') {
            let line = rest.lines().next().unwrap_or_default();
            if let Some(start) =
                pattern!(r#"\[?\{"|\[?[{\[]\s*$"#).find(line).map(|found| found.start())
            {
                glued_tries -= 1;
                let mut stream = serde_json::Deserializer::from_str(&rest[start..]).into_iter();
                if let Some(Ok(document)) = stream.next() {
                    document_length = Some(start + stream.byte_offset());
                    visit(document)?;
                    found = true;
                }
            }
        }
        // Only now: many documents can share one long line.
        let length = document_length.or_else(|| rest.find('\n'));
        rest = rest[length.unwrap_or(rest.len())..].trim_start();
    }
    fault.filter(|_| !found).map_or(Ok(()), Err)
}

fn malformed(before: &str, error: &serde_json::Error) -> FormatError {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    FormatError::Malformed {
        line: before.matches('\n').count() + error.line(),
        cause: match error.is_eof() {
            true => "it is cut short; the harness may have crashed".to_owned(),
            false if error.is_syntax() && error.line() > 1 => format!(
                "{cause}; if a benchmark's own prints are mixed into the JSON, have the harness write the JSON to a file, and name that in `output`"
            ),
            false => crate::text::shorten(cause, 200),
        },
    }
}

/// Google Benchmark and Python write bare `NaN` and `Infinity`, which JSON lacks.
pub fn with_nan_as<'a>(value: &str, text: &'a str) -> Cow<'a, str> {
    if !pattern!(r"[:,\[]\s*-?(?:NaN|Infinity|nan|inf)").is_match(text) {
        return Cow::Borrowed(text);
    }
    let tokens = pattern!(r#"("(?:[^"\\\n]|\\.)*"?)|-?(?-u:\b)(?:NaN|Infinity|nan|inf)(?-u:\b)"#);
    tokens.replace_all(text, |found: &regex::Captures<'_>| {
        found.get(1).map_or(value, |string| string.as_str()).to_owned()
    })
}

/// A number that may be written as a string. Null and other text are NaN, which gives no sample.
#[derive(Clone, Copy, Deserialize)]
#[serde(from = "Option<Written>")]
pub struct Number(pub f64);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a number")]
pub enum Written {
    Number(f64),
    Text(String),
}

impl From<Option<Written>> for Number {
    fn from(written: Option<Written>) -> Self {
        let value = written.and_then(|written| match written {
            Written::Number(value) => Some(value),
            Written::Text(text) => number(&text),
        });
        Number(value.unwrap_or(f64::NAN))
    }
}

pub type Parameters = Option<BTreeMap<String, Value>>;

/// `name`, then `/key=value` for each parameter in the order of the keys.
pub fn with_parameters(name: &str, parameters: &Parameters) -> String {
    let parts = parameters.iter().flatten().map(|(key, value)| match value {
        Value::String(text) => format!("/{key}={text}"),
        other => format!("/{key}={other}"),
    });
    std::iter::once(name.to_owned()).chain(parts).collect()
}
