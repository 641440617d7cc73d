//! As much of the language of `${{ }}` as our workflows use.

use std::iter::Peekable;
use std::vec::IntoIter;

use regex::{Captures, Regex};
use serde_json::Value;

/// Whether a job's or a step's `if` holds. It may have none.
pub fn holds(condition: &Value, contexts: &Value) -> bool {
    condition.as_str().is_none_or(|source| {
        is_true(&evaluate(source.trim_start_matches("${{").trim_end_matches("}}"), contexts))
    })
}

/// A value from a YAML file as text, with each `${{ }}` filled in.
pub fn filled(value: &Value, contexts: &Value) -> String {
    let fill = |found: &Captures<'_>| text(&evaluate(&found[1], contexts));
    Regex::new(r"\$\{\{(.*?)\}\}").unwrap().replace_all(&text(value), fill).into_owned()
}

fn evaluate(source: &str, contexts: &Value) -> Value {
    let token = Regex::new(r"'[^']*'|[\w.-]+|&&|\|\||[=!]=|\S").unwrap();
    let tokens = Vec::from_iter(token.find_iter(source).map(|found| found.as_str()));
    let mut parser = Parser { tokens: tokens.into_iter().peekable(), contexts };
    let value = parser.either();
    assert_eq!(parser.tokens.next(), None, "in {source}");
    value
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Comparisons ignore case.
fn folded(value: &Value) -> String {
    text(value).to_lowercase()
}

fn is_true(value: &Value) -> bool {
    !(value.is_null() || value == false || value == 0 || value == "")
}

struct Parser<'a> {
    tokens: Peekable<IntoIter<&'a str>>,
    contexts: &'a Value,
}

impl Parser<'_> {
    fn takes(&mut self, token: &str) -> bool {
        self.tokens.next_if_eq(&token).is_some()
    }

    fn either(&mut self) -> Value {
        let left = self.both();
        let right = self.takes("||").then(|| self.either());
        right.filter(|_| !is_true(&left)).unwrap_or(left)
    }

    fn both(&mut self) -> Value {
        let left = self.comparison();
        let right = self.takes("&&").then(|| self.both());
        right.filter(|_| is_true(&left)).unwrap_or(left)
    }

    fn comparison(&mut self) -> Value {
        let left = self.term();
        match self.tokens.next_if(|token| ["==", "!="].contains(token)) {
            Some(operator) => {
                ((folded(&left) == folded(&self.term())) == (operator == "==")).into()
            }
            None => left,
        }
    }

    fn term(&mut self) -> Value {
        match self.tokens.next().unwrap() {
            "!" => (!is_true(&self.term())).into(),
            "(" => self.arguments().remove(0),
            quoted if quoted.starts_with('\'') => quoted.trim_matches('\'').into(),
            function if self.takes("(") => match (function, &self.arguments()[..]) {
                ("cancelled", []) => false.into(),
                ("toJSON", [value]) => value.to_string().into(),
                ("contains", [whole, part]) => folded(whole).contains(&folded(part)).into(),
                ("startsWith", [whole, part]) => folded(whole).starts_with(&folded(part)).into(),
                ("endsWith", [whole, part]) => folded(whole).ends_with(&folded(part)).into(),
                _ => panic!("no function {function}"),
            },
            path => path.split('.').fold(self.contexts, |value, key| &value[key]).clone(),
        }
    }

    /// Up to the closing bracket.
    fn arguments(&mut self) -> Vec<Value> {
        let mut values = Vec::new();
        while !self.takes(")") {
            values.push(self.either());
            self.takes(",");
        }
        values
    }
}
