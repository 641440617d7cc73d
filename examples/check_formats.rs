//! Checks the formats against a folder of real outputs: `cargo run --example check_formats FOLDER`.
//!
//! `FOLDER/FORMAT/CASE.EXT` is a harness's output, and `CASE.expected.json` beside it has rows
//! that must be read from it. Every other format must read nothing there, and name the right one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use benchbot::internals::formats;
use benchbot::internals::formats::{Format, FormatError};
use benchbot::internals::model::Reading;

fn main() -> Result<()> {
    let folder = PathBuf::from(std::env::args_os().nth(1).context("name the folder of outputs")?);
    let (mut cases, mut rows, mut faults) = (0, 0, 0);
    for format in Format::HARNESSES {
        let Ok(entries) = fs::read_dir(folder.join(format.name())) else {
            continue;
        };
        for entry in entries {
            let case = entry?.path();
            let Ok(expected) = fs::read(case.with_extension("expected.json")) else {
                continue;
            };
            let expected: Vec<Reading> = serde_json::from_slice(&expected)?;
            for fault in check(format, &case, &expected)? {
                println!("{}: {fault}", case.display());
                faults += 1;
            }
            (cases, rows) = (cases + 1, rows + expected.len());
        }
    }
    println!("{cases} outputs, {rows} expected rows, {faults} faults");
    ensure!(cases > 0 && faults == 0, "the check failed");
    Ok(())
}

fn check(format: &Format, case: &Path, expected: &[Reading]) -> Result<Vec<String>> {
    let output = fs::read(case)?;
    let read = match formats::parse(format, &output) {
        Ok(parsed) => parsed.readings,
        Err(error) => return Ok(vec![error.to_string()]),
    };
    let missing = expected.iter().filter(|row| !read.iter().any(|got| agree(got, row)));
    let misnamed = Format::HARNESSES.iter().filter(|other| {
        let (given, likely) = (other.name(), format.name());
        // The `bencher` crate prints as libtest does.
        given != likely
            && [given, likely] != ["bencher", "libtest"]
            && formats::parse(other, &output) != Err(FormatError::WrongFormat { given, likely })
    });
    let missing = missing.map(|row| format!("not read: {row:?}"));
    Ok(missing
        .chain(misnamed.map(|other| format!("not recognised when read as {other}")))
        .collect())
}

fn agree(got: &Reading, expected: &Reading) -> bool {
    let close = (got.value - expected.value).abs() <= 1e-6 * expected.value.abs();
    close
        && Reading { value: expected.value, direction_unknown: false, step: 0.0, ..got.clone() }
            == *expected
}
