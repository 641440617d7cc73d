//! The files that users write and their harnesses print, and the reports that they read.

mod badge;
mod commands;
mod config;
mod docs;
#[path = "../support/exe.rs"]
mod exe;
mod formats;
mod fuzz;
mod headlines;
mod history;
mod imports;
mod inert;
mod report;
mod selection;
mod tenfold;

use std::path::{Path, PathBuf};

use benchbot::internals::formats::Format;
use proptest::test_runner::{Config, RngSeed};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Output in the harness's layout, written to show each of its rules.
fn fixture(format: &Format) -> String {
    let read = |ending| {
        std::fs::read_to_string(in_repository(&format!("fixtures/formats/{format}.{ending}")))
    };
    read("txt").or_else(|_| read("json")).unwrap()
}

/// The same cases on every run. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make it a longer hunt.
fn seeded(cases: u32) -> Config {
    let from_environment = Config::default();
    match std::env::var_os("PROPTEST_CASES") {
        Some(_) => Config { failure_persistence: None, ..from_environment },
        None => Config {
            cases,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..from_environment
        },
    }
}
