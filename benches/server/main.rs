//! The figures in docs/figures.md: the real binary against the stand-in GitHub, all on loopback.
//!
//!     cargo bench --no-default-features --bench server -- [busy] [deliveries] [history] [inserts] [job]

mod busy;
mod deliveries;
#[path = "../../tests/support/github/mod.rs"]
pub mod github;
mod history;
mod inserts;
mod job;
mod load;
mod payloads;
mod site;

use std::time::Duration;

use anyhow::Result;

#[tokio::main]
async fn main() -> Result<()> {
    let arguments = std::env::args().skip(1);
    let chosen: Vec<String> = arguments.filter(|it| !it.starts_with('-')).collect();
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|it| it == part);
    if wants("job") {
        job::report().await?;
    }
    if wants("busy") {
        busy::report().await?;
    }
    if wants("deliveries") {
        deliveries::report().await?;
    }
    if wants("history") {
        history::report().await?;
    }
    if wants("inserts") {
        inserts::report().await?;
    }
    Ok(())
}

fn median<T: Copy + PartialOrd>(mut values: Vec<T>) -> T {
    values.sort_by(|a, b| a.partial_cmp(b).expect("no figure is NaN"));
    values[values.len() / 2]
}

fn millis(span: Duration) -> String {
    format!("{:.1} ms", span.as_secs_f64() * 1e3)
}
