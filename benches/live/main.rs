//! The figures in docs/figures.md that need real processes. Each part takes a few minutes at most.
//!
//!     cargo bench --no-default-features --bench live -- [hyperfine] [duet] [itself]

mod beside_hyperfine;
mod under_load;
mod workload;

use anyhow::Result;

fn main() -> Result<()> {
    let arguments = std::env::args().skip(1);
    let chosen: Vec<String> = arguments.filter(|it| !it.starts_with('-')).collect();
    let wants = |part: &str| chosen.is_empty() || chosen.iter().any(|it| it == part);
    if wants("hyperfine") {
        beside_hyperfine::report()?;
    }
    for threads in under_load::LOADS.into_iter().rev() {
        if wants("duet") {
            under_load::duet_against_paired(threads)?;
        }
        if wants("itself") {
            under_load::commit_against_itself(threads)?;
        }
    }
    Ok(())
}
