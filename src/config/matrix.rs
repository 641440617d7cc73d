//! A suite's `[matrix]`, with its `[[exclude]]`, `[[pin]]` and `[[hypothesis]]` tables.

use std::collections::{BTreeMap, HashSet};
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, de};
use toml::Spanned;

use super::checked_list::list;
use super::mistake::require;
use super::{Mistake, NameGlob, Space, Suite, parse};
use crate::model::scenario::variable;
use crate::model::{Scenario, Sides};
use crate::text::{decode, suggestion};

const MAX_AXES: usize = 32;
/// Over all axes.
const MAX_VALUES: usize = 1024;
const MAX_VALUE_BYTES: usize = 256;
const MAX_PINS: usize = 64;

/// Each axis with its values.
pub type Matrix = BTreeMap<String, Vec<String>>;

/// A claim about a metric, which exploring the matrix puts to the test.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hypothesis {
    #[serde(rename = "match")]
    pub benchmark: Option<NameGlob>,
    pub metric: String,
    /// In the metric's own unit, such as ns, B or ops/s.
    pub at_least: Option<f64>,
    pub at_most: Option<f64>,
    pub independent_of: Option<String>,
    pub no_worse_than: Option<Baseline>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Baseline {
    LastRelease,
}

impl Hypothesis {
    fn check(&self) -> Result<(), String> {
        let bounds = [self.at_least, self.at_most].into_iter().flatten();
        let others = [self.independent_of.is_some(), self.no_worse_than.is_some()];
        let claims = bounds.clone().count() + others.into_iter().filter(|is| *is).count();
        let advice = "a hypothesis needs exactly one of `at_least`, `at_most`, `independent_of` and `no_worse_than`";
        require(claims == 1 && bounds.into_iter().all(f64::is_finite), advice)
    }
}

impl Suite {
    pub fn space(&self) -> Space<'_> {
        Space::new(&self.matrix, &self.exclusions)
    }

    /// The scenarios that a comparison measures, with the values in `axes` picked. Without a
    /// matrix that is one scenario with no axes. The error is for the person who picked.
    pub fn scenarios(&self, axes: &Scenario) -> Result<Vec<Scenario>, String> {
        let (Sides { base, head }, space) = (self.picks(axes)?, self.space());
        let mut scenarios = space.pinned(&self.pins, &head);
        scenarios.retain(|scenario| {
            base == head || !space.pinned(std::slice::from_ref(scenario), &base).is_empty()
        });
        for (axis, value) in scenarios.iter_mut().flatten() {
            if base.get(axis) != head.get(axis) {
                *value = format!("{}..{value}", base[axis]);
            }
        }
        let advice =
            "the suite excludes that combination of values; pick others, or change its [[exclude]]";
        require(!scenarios.is_empty(), advice).map(|()| scenarios)
    }

    /// Each side's value of the axes that are picked as `A..B`.
    pub fn contrast(&self, axes: &Scenario) -> Result<Sides<Scenario>, String> {
        let picks = self.picks(axes)?;
        let differs = |(axis, _): &(String, String)| picks.base[axis] != picks.head[axis];
        Ok(Sides::from_fn(|side| picks[side].clone().into_iter().filter(differs).collect()))
    }

    /// A listed value may itself contain `..`, so the whole text is tried before it is split.
    fn picks(&self, axes: &Scenario) -> Result<Sides<Scenario>, String> {
        let mut picks = Sides::<Scenario>::default();
        for (axis, value) in axes {
            let both = |base: &str, head: &str| {
                Ok((self.as_listed(axis, base)?, self.as_listed(axis, head)?))
            };
            let cuts = (0..value.len()).filter(|at| value.as_bytes()[*at..].starts_with(b".."));
            let apart = cuts.map(|at| both(&value[..at], &value[at + 2..]));
            let found: Result<_, String> =
                apart.fold(both(value, value), |first, next| first.or(next));
            let (base, head) = found?;
            if base.0 == "rig" && base != head {
                return Err("both sides run on one rig, so pick one value of `rig`".to_owned());
            }
            picks.base.extend([base]);
            picks.head.extend([head]);
        }
        Ok(picks)
    }

    /// The rigs of those scenarios: the suite's own, unless the matrix has an axis `rig`.
    /// A job measures the scenarios of one rig, which is the one in its copy of `rig`.
    pub fn rigs(&self, axes: &Scenario) -> Result<Vec<String>, String> {
        let scenarios = self.scenarios(axes)?;
        let rigs = scenarios.iter().map(|scenario| scenario.get("rig").unwrap_or(&self.rig));
        let mut seen = HashSet::new();
        Ok(rigs.filter(|rig| seen.insert(*rig)).cloned().collect())
    }

    /// Whether an exploration needs the last release as its base.
    pub fn compares_with_release(&self) -> bool {
        self.hypotheses.iter().any(|claim| claim.no_worse_than.is_some())
    }

    /// A pick as the suite spells it. Letter case counts only between values that differ in nothing else.
    fn as_listed(&self, axis: &str, value: &str) -> Result<(String, String), String> {
        fn spelt<'a>(typed: &'a str, known: impl Iterator<Item = &'a String>) -> &'a str {
            let alike: Vec<_> = known.filter(|name| name.eq_ignore_ascii_case(typed)).collect();
            if let [only] = alike[..] { only } else { typed }
        }
        let axis = spelt(axis, self.matrix.keys());
        let value = spelt(value, self.check_axis(axis)?.iter());
        self.check_value(axis, value)?;
        Ok((axis.to_owned(), value.to_owned()))
    }

    fn check_axis(&self, axis: &str) -> Result<&[String], String> {
        let axes: Vec<&str> = self.matrix.keys().map(String::as_str).collect();
        let unknown = || format!("the matrix has no axis `{axis}`; {}", suggestion(axis, &axes));
        Ok(self.matrix.get(axis).ok_or_else(unknown)?)
    }

    fn check_value(&self, axis: &str, value: &str) -> Result<(), String> {
        let values: Vec<&str> = self.check_axis(axis)?.iter().map(String::as_str).collect();
        let unknown = || format!("`{axis}` has no value `{value}`; {}", suggestion(value, &values));
        values.contains(&value).then_some(()).ok_or_else(unknown)
    }

    /// The mistakes that span tables. The file is read again, this time for the positions.
    pub(super) fn check_matrix(&self, file: &str, bytes: &[u8]) -> Result<(), Mistake> {
        let tables: Tables = parse(file, bytes)?;
        let at = |offset, message| Mistake::at(file, &decode(bytes), offset, message);
        for table in tables.exclude.iter().chain(&tables.pin) {
            for (axis, value) in table.get_ref() {
                let checked = self.check_value(axis, &value.get_ref().0);
                checked.map_err(|message| at(value.span().start, message))?;
            }
        }
        for axis in tables.hypothesis.iter().filter_map(|claim| claim.independent_of.as_ref()) {
            let checked = self.check_axis(axis.get_ref());
            checked.map_err(|message| at(axis.span().start, message))?;
        }
        let (space, none) = (self.space(), Scenario::new());
        for (index, (pin, table)) in self.pins.iter().zip(&tables.pin).enumerate() {
            let problem = if index == MAX_PINS {
                format!("there are more pins than the limit of {MAX_PINS}")
            } else if space.pinned(std::slice::from_ref(pin), &none).is_empty() {
                "an [[exclude]] rules this scenario out, so it cannot be pinned; change one of the two".to_owned()
            } else {
                continue;
            };
            return Err(at(table.span().start, problem));
        }
        match (tables.exclude.first(), self.scenarios(&none)) {
            (Some(table), Err(_)) => {
                let message = "the exclusions leave no scenario; loosen them, or add a [[pin]]";
                Err(at(table.span().start, message.to_owned()))
            }
            _ => Ok(()),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tables {
    exclude: Vec<Spanned<BTreeMap<String, Spanned<Value>>>>,
    pin: Vec<Spanned<BTreeMap<String, Spanned<Value>>>>,
    hypothesis: Vec<NamedAxis>,
}

#[derive(Deserialize)]
struct NamedAxis {
    independent_of: Option<Spanned<String>>,
}

pub(super) fn matrix<'de, D: Deserializer<'de>>(from: D) -> Result<Matrix, D::Error> {
    let axes = BTreeMap::<AxisName, Values>::deserialize(from)?;
    let matrix: Matrix = axes.into_iter().map(|(name, values)| (name.0, values.0)).collect();
    let variables: HashSet<String> = matrix.keys().map(|axis| variable(axis)).collect();
    if matrix.len() > MAX_AXES || matrix.values().map(Vec::len).sum::<usize>() > MAX_VALUES {
        let limit = format!("a matrix may have {MAX_AXES} axes, and {MAX_VALUES} values in all");
        return Err(de::Error::custom(limit));
    }
    let advice = "two axes differ only in case or in `-` and `_`, so they would set the same BENCH_ variable; rename one";
    require(variables.len() == matrix.len(), advice).map(|()| matrix).map_err(de::Error::custom)
}

pub(super) fn partial_scenarios<'de, D: Deserializer<'de>>(
    from: D,
) -> Result<Vec<Scenario>, D::Error> {
    let tables = list(from, |table: &BTreeMap<String, Value>| {
        require(!table.is_empty(), "name at least one axis and its value")
    })?;
    let plain = |(axis, value): (String, Value)| (axis, value.0);
    Ok(tables.into_iter().map(|table| table.into_iter().map(plain).collect()).collect())
}

pub(super) fn hypotheses<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Hypothesis>, D::Error> {
    list(from, Hypothesis::check)
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
struct AxisName(String);

impl TryFrom<String> for AxisName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let legal = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        match (1..=64).contains(&name.len()) && name.chars().all(legal) {
            true => Ok(AxisName(name)),
            false => Err("an axis's name is up to 64 letters, digits, `_` and `-`"),
        }
    }
}

#[derive(Deserialize)]
struct Values(#[serde(deserialize_with = "values")] Vec<String>);

fn values<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let mut seen = HashSet::new();
    let values = list(from, |value: &Value| {
        require(seen.insert(value.0.clone()), &format!("`{}` is listed twice", value.0))
    })?;
    match values.is_empty() {
        true => Err(de::Error::custom("an axis needs at least one value")),
        false => Ok(values.into_iter().map(|value| value.0).collect()),
    }
}

/// Text, a number or a boolean, as the text that a command sees.
struct Value(String);

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Scalar).map(Value)
    }
}

struct Scalar;

impl de::Visitor<'_> for Scalar {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a number, a boolean or one line of up to {MAX_VALUE_BYTES} bytes")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<String, E> {
        match text.len() <= MAX_VALUE_BYTES && !text.contains(char::is_control) {
            true => Ok(text.to_owned()),
            false => Err(E::invalid_value(de::Unexpected::Str(text), &self)),
        }
    }

    fn visit_bool<E>(self, value: bool) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_i64<E>(self, value: i64) -> Result<String, E> {
        Ok(value.to_string())
    }

    fn visit_f64<E>(self, value: f64) -> Result<String, E> {
        Ok(format!("{value:?}"))
    }
}
