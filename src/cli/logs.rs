//! `benchbot logs`: print a job's log, or follow it.

use std::process::ExitCode;

use anstream::eprintln;
use anyhow::Result;
use reqwest::StatusCode;

use super::remote::client::{Client, Refused};
use super::remote::{POLL, Server, patiently, print};
use crate::text::plain_lines;
use crate::web::api::types::{STATE_HEADER, is_final};

#[derive(clap::Args)]
pub struct Args {
    /// The job's number, as `benchbot jobs` lists it
    job: u64,
    /// Keep printing until the job ends
    #[arg(long, short)]
    follow: bool,
    #[command(flatten)]
    server: Server,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let client = args.server.client()?;
    super::block_on(async {
        let (ended, mut log) = tail(&client, args.job, 0).await?;
        let mut last = ended || !args.follow;
        let mut from = 0;
        loop {
            from += show(&log, last)?;
            if last {
                return Ok(ExitCode::SUCCESS);
            }
            tokio::time::sleep(POLL).await;
            (last, log) = match patiently(async || tail(&client, args.job, from).await).await {
                Err(error) if started_afresh(&error) => {
                    eprintln!("The job has started again. Its new log follows.");
                    from = 0;
                    (false, Vec::new())
                }
                more => more?,
            };
        }
    })
}

/// Whether the job has ended, and its log after `from` bytes.
async fn tail(client: &Client, job: u64, from: usize) -> Result<(bool, Vec<u8>)> {
    let answer =
        client.get(&format!("jobs/{job}/log"), &[("from", Some(from.to_string()))]).await?;
    let state = answer.headers().get(STATE_HEADER).and_then(|state| state.to_str().ok());
    Ok((state.is_none_or(is_final), answer.bytes().await?.into()))
}

fn started_afresh(error: &anyhow::Error) -> bool {
    error
        .downcast_ref()
        .is_some_and(|refused: &Refused| refused.status == StatusCode::RANGE_NOT_SATISFIABLE)
}

/// Prints whole lines, so that no escape sequence is cut in two, and says how many bytes they took.
fn show(log: &[u8], last: bool) -> Result<usize> {
    let lines =
        log.split_inclusive(|byte| *byte == b'\n').filter(|line| last || line.ends_with(b"\n"));
    let (mut text, mut taken) = (String::new(), 0);
    for line in lines {
        text += &plain_lines(String::from_utf8_lossy(line).trim_end());
        text.push('\n');
        taken += line.len();
    }
    print(text).map(|()| taken)
}
