//! Memory and time while 200 results of 20,000 rows are inserted, each for a commit of its own.

use std::time::Instant;

use anyhow::Result;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::median;
use crate::site::{MAINTAINER, Site, until};

const RESULTS: usize = 200;
const ROWS: usize = 20_000;

pub async fn report() -> Result<()> {
    let mut site = Site::new().await?;
    site.start().await?;
    site.until_quiet().await;
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let (mut noise, mut times) = (StdRng::seed_from_u64(1), Vec::new());
    println!("Results of {ROWS} rows  median time  resident  peak");
    for number in 1..=RESULTS {
        // One row in a hundred gets a fifth slower halfway.
        let rows = (0..ROWS).map(|row| {
            let level = if row % 100 == 0 && number > RESULTS / 2 { 120.0 } else { 100.0 };
            let value = level * noise.random_range(0.99..1.01);
            json!({"scenario": format!("case/{row}"), "metric": "time", "unit": "ms", "value": value})
        });
        let (commit, rows) = (format!("{number:040}"), Vec::from_iter(rows));
        let result = json!({"repo": "acme/widget", "commit": commit, "branch": "main", "measurements": rows});
        let request = client.post(format!("http://{}/api/v1/results", site.address)).json(&result);
        let began = Instant::now();
        request.bearer_auth(site.github.user_token(MAINTAINER)).send().await?.error_for_status()?;
        times.push(began.elapsed());
        if number % 20 == 0 {
            let [now, peak] = [site.megabytes("VmRSS")?, site.megabytes("VmHWM")?];
            let time = median(std::mem::take(&mut times));
            println!("{number:>21}  {time:>11.1?}  {now:>5.0} MB  {peak:.0} MB");
        }
    }
    let badge = async || site.get("/repos/acme/widget/badge.svg").await.unwrap_or_default();
    until("the badge has the steps", async || badge().await.contains("200 regressions")).await?;
    println!("Peak resident memory: {:.0} MB", site.megabytes("VmHWM")?);
    Ok(())
}
