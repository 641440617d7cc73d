//! Numbers as people read them: `222 ns`, `1.31 ms`, `+5.1%`.

/// Each step's size in the base unit, and its name.
type Scale = &'static [(f64, &'static str)];

const KI: f64 = 1024.0;
const TIME: Scale = &[(1.0, " ns"), (1e3, " µs"), (1e6, " ms"), (1e9, " s")];
const BYTES: Scale = &[
    (1.0, " B"),
    (KI, " KiB"),
    (KI * KI, " MiB"),
    (KI * KI * KI, " GiB"),
    (KI * KI * KI * KI, " TiB"),
];
const COUNT: Scale = &[(1.0, ""), (1e3, "k"), (1e6, "M"), (1e9, "G"), (1e12, "T")];

/// Whether [`quantity`] spells this unit out. Any other is a harness's own text, and is left off.
pub fn is_known(unit: &str) -> bool {
    matches!(unit, "ns" | "B" | "B/s" | "ops/s" | "%" | "count" | "")
}

/// To three significant digits, in the step of `unit` that suits the value.
pub fn quantity(value: f64, unit: &str) -> String {
    let is_whole = value.fract() == 0.0;
    match unit {
        "ns" => scaled(value, TIME),
        "B" if is_whole && value.abs() < KI => format!("{value} B"),
        "B" => scaled(value, BYTES),
        "B/s" => scaled(value, BYTES) + "/s",
        "ops/s" => scaled(value, COUNT) + " ops/s",
        // In a rate near 100%, the digits that matter are those of the remainder.
        "%" if value > 99.0 && value < 100.0 => {
            let decimals = (1.0 - (100.0 - value).log10().floor()) as usize;
            format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
                + "%"
        }
        "%" => significant(value) + "%",
        _ if is_whole && value.abs() < 1e3 => format!("{value}"),
        _ if (1e3..999_999.5).contains(&value) => {
            let whole = value.round() as u32;
            format!("{},{:03}", whole / 1000, whole % 1000)
        }
        _ => scaled(value, COUNT),
    }
}

/// A [`quantity`] that also has a harness's own unit, as that harness wrote it.
pub fn with_unit(value: f64, unit: &str) -> String {
    match is_known(unit) {
        true => quantity(value, unit),
        false => format!("{} {unit}", quantity(value, unit)),
    }
}

/// In the unit that it was stored in, with every digit apart from floating-point error.
pub fn exact(value: f64, unit: &str) -> String {
    let rounded = format!("{value:.11e}").parse().ok().filter(|_| value.fract() != 0.0);
    let value: f64 = rounded.unwrap_or(value);
    let (value, space) = (format!("{value:?}"), if ["%", ""].contains(&unit) { "" } else { " " });
    format!("{}{space}{unit}", value.trim_end_matches(".0"))
}

/// A fraction as a percentage without a sign, with digits enough to tell it from zero.
pub fn percent(fraction: f64) -> String {
    match fraction.abs() * 100.0 {
        0.0 => "0%".to_owned(),
        size if size < 0.005 => "<0.01%".to_owned(),
        size if size < 0.095 => format!("{size:.2}%"),
        size if size < 99.95 => format!("{size:.1}%"),
        size if size < 9999.5 => format!("{size:.0}%"),
        // A few noisy rounds give intervals of any width, and the digits of those mean nothing.
        _ => ">9999%".to_owned(),
    }
}

/// A fraction as a percentage with its sign.
pub fn change(fraction: f64) -> String {
    let size = percent(fraction).replace("<0.01", "0.00");
    format!("{}{size}", sign(fraction)).replace("+>", ">+").replace("->", "<-")
}

/// A [`quantity`] with its sign.
pub fn difference(value: f64, unit: &str) -> String {
    format!("{}{}", sign(value), quantity(value.abs(), unit))
}

/// How long something took: `42 s`, `4 min 12 s`, `1 h 5 min`.
pub fn elapsed(seconds: f64) -> String {
    match seconds.ceil() as u64 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn dollars(amount: f64) -> String {
    match amount {
        ..0.095 => format!("${amount:.3}"),
        _ => format!("${amount:.2}"),
    }
}

fn sign(value: f64) -> &'static str {
    match value {
        0.0 => "",
        ..0.0 => "-",
        _ => "+",
    }
}

fn scaled(value: f64, scale: Scale) -> String {
    let fitting = scale.iter().find(|(size, _)| value.abs() / size < 999.5);
    let (size, name) = fitting.unwrap_or(&scale[scale.len() - 1]);
    significant(value / size) + name
}

fn significant(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        size if !(1e-4..1e6).contains(&size) => format!("{value:.2e}"),
        // The nudge keeps 9.996 from showing as 10.00.
        size => {
            let decimals = 2.0 - (size / 0.9995).log10().floor();
            format!("{value:.*}", decimals.max(0.0) as usize)
        }
    }
}
