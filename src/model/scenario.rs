//! One point of a suite's matrix, as commands and reports name it.

use std::collections::BTreeMap;

/// A value for each axis, or for some of them.
pub type Scenario = BTreeMap<String, String>;

/// The environment variable in which commands see an axis.
pub fn variable(axis: &str) -> String {
    format!("BENCH_{}", axis.to_ascii_uppercase().replace('-', "_"))
}

pub fn environment(scenario: &Scenario) -> BTreeMap<String, String> {
    let pair = |(axis, value): (&String, &String)| (variable(axis), value.clone());
    scenario.iter().map(pair).collect()
}

/// `name/gc=immix/threads=4`, as harnesses name their parameters.
pub fn qualified(name: &str, scenario: &Scenario) -> String {
    let parts = scenario.iter().map(|(axis, value)| format!("/{axis}={value}"));
    [name.to_owned()].into_iter().chain(parts).collect()
}

/// The part of `scenario` whose variables `command` names.
pub fn named_in(command: &str, scenario: &Scenario) -> Scenario {
    let words = || command.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mut named = scenario.clone();
    named.retain(|axis, _| {
        let variable = variable(axis);
        words().any(|word| word == variable)
    });
    named
}
