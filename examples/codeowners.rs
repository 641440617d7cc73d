//! Checks the CODEOWNERS reader against a JSON list of `{name, codeowners, path, owners}` cases:
//! `cargo run --example codeowners CASES.json`.

use anyhow::{Context, Result, ensure};
use benchbot::internals::bot::codeowners::{CodeOwners, Owner};
use serde::Deserialize;

#[derive(Deserialize)]
struct Case {
    name: String,
    codeowners: String,
    path: String,
    owners: Vec<String>,
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).context("name a file of cases")?;
    let cases: Vec<Case> = serde_json::from_slice(&std::fs::read(path)?)?;
    let mut right = 0;
    for case in &cases {
        let file = CodeOwners::parse(&case.codeowners);
        let owners = file.owners_of(&case.path).iter().map(Owner::to_string);
        let owners: Vec<_> = owners.collect();
        if owners == case.owners {
            right += 1;
        } else {
            println!("{}: got {owners:?}, not {:?}", case.name, case.owners);
        }
    }
    println!("{right} of {} cases agree", cases.len());
    ensure!(right == cases.len(), "some cases disagree");
    Ok(())
}
