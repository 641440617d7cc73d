//! Reading format 1, in which sled held only the recent records and an archive the rest.

use std::fs;
use std::fs::File;
use std::io::{BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::db::{Db, Record};
use super::{RECORDS, fill, write_format};

const ARCHIVE: &str = "archive";
const DAMAGED: &str = "the store's archive is damaged; restore a backup";

/// The old files stay whole until the format's number changes, so after a crash it starts again.
pub fn migrate(folder: &Path) -> Result<()> {
    // Its lock also keeps other processes out until the end.
    let recent = Db::open(folder)?;
    let archived = read_archive(File::open(folder.join(ARCHIVE)).context(DAMAGED)?)?;
    if folder.join(RECORDS).exists() {
        fs::remove_dir_all(folder.join(RECORDS))?;
    }
    fill(folder, archived.chain(recent.all()).map(|record| upgrade(record?)))?;
    write_format(folder, 2)?;
    remove_old_files(folder)
}

pub fn remove_old_files(folder: &Path) -> Result<()> {
    // The archive goes first, so that nothing can take what is left for a whole store.
    _ = fs::remove_file(folder.join(ARCHIVE));
    _ = fs::remove_dir_all(folder.join("blobs"));
    for entry in folder.read_dir()? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if ["db", "conf", "snap.", ".draft"].iter().any(|old| name.starts_with(old)) {
            _ = fs::remove_file(folder.join(name));
        }
    }
    Ok(())
}

/// The file has each record as its key's length (4 bytes), key and value; then where each record
/// starts and the last ends (8 bytes each); then their number (8 bytes). All are big-endian.
fn read_archive(file: File) -> Result<impl Iterator<Item = Result<Record>>> {
    let numbers = |at: u64, count: u64| -> Result<Vec<u64>> {
        let mut numbers = vec![[0; 8]; count.try_into()?];
        file.read_exact_at(numbers.as_flattened_mut(), at).context(DAMAGED)?;
        Ok(numbers.into_iter().map(u64::from_be_bytes).collect())
    };
    let end = file.metadata()?.len().checked_sub(16).context(DAMAGED)?;
    let last = numbers(end, 2)?;
    ensure!(end.checked_sub(last[0]) == Some(last[1].saturating_mul(8)), DAMAGED);
    let starts = numbers(last[0], last[1] + 1)?;
    ensure!(starts[0] == 0 && starts.is_sorted(), DAMAGED);
    let mut file = BufReader::new(file);
    Ok((1..starts.len()).map(move |next| {
        let mut bytes = vec![0; (starts[next] - starts[next - 1]).try_into()?];
        file.read_exact(&mut bytes)?;
        let (length, rest) = bytes.split_first_chunk().context(DAMAGED)?;
        let (key, value) =
            rest.split_at_checked(u32::from_be_bytes(*length) as usize).context(DAMAGED)?;
        Ok((str::from_utf8(key)?.to_owned(), value.to_vec()))
    }))
}

/// The record as format 2 has it.
pub fn upgrade((key, value): Record) -> Result<Record> {
    let (table, rest) = key.split_once('/').context("a record has no table")?;
    let (table, change): (_, fn(&mut Value)) = match table {
        "jobs" => (table, job),
        "inbox" => (table, inbox_item),
        "outbox" => (table, outbox_item),
        "posted" => (table, |posted| rename(posted, "doubt", "unconfirmed")),
        "dockets" => ("owners", |state| {
            each(state, "/0/follows", |ask| request(&mut ask["request"], Value::Null))
        }),
        "searches" => ("bisections", |search| rename(search, "focus", "row")),
        "inquiries" => ("bisected-steps", |all| each(all, "", |step| rename(step, "focus", "row"))),
        "history-lines" => ("history-timelines", |head| rename(head, "line", "timeline")),
        "ledgers" => ("repo-records", |_| ()),
        "told" => ("findings", |_| ()),
        _ => return Ok((key, value)),
    };
    let new_key = format!("{table}/{rest}");
    if value.is_empty() {
        return Ok((new_key, value));
    }
    let mut value = serde_json::from_slice(&value).with_context(|| format!("cannot read {key}"))?;
    change(&mut value);
    Ok((new_key, serde_json::to_vec(&value)?))
}

fn job(job: &mut Value) {
    rename(job, "home", "owner");
    let [branch, row, finding] = ["branch", "focus", "finding"].map(|field| take(job, field));
    request(&mut job["ask"]["request"], row.clone());
    if let Some(cause @ ("schedule" | "idle")) = job["ask"]["cause"].as_str() {
        job["ask"]["cause"] = json!({ cause: branch });
    }
    if !finding.is_null() {
        job["state"]["measured"]["outcome"] = json!({"bisected": {"finding": finding, "row": row}});
    }
}

fn request(request: &mut Value, row: Value) {
    request["kind"] = match ["calibrate", "bisect", "explore"].map(|flag| take(request, flag)) {
        [Value::Bool(true), ..] => json!("calibrate"),
        [_, Value::Bool(true), _] => json!({"bisect": {"row": row}}),
        [.., Value::Number(samples)] => json!({"explore": {"samples": samples}}),
        _ => json!("compare"),
    };
}

fn inbox_item(item: &mut Value) {
    rename(item, "home", "owner");
    rename(&mut item["event"], "trunk", "repo");
    for asking in ["/event/clicked", "/event/repo/suspected"] {
        if let Some(event) = item.pointer_mut(asking) {
            request(&mut event["request"], Value::Null);
            rename(event, "focus", "row");
        }
    }
    item.pointer_mut("/event/repo/pair_again").into_iter().for_each(job);
}

fn outbox_item(item: &mut Value) {
    rename(item, "home", "owner");
    rename(item, "subject", "action");
    rename(&mut item["action"], "tell", "post_finding");
}

fn take(object: &mut Value, field: &str) -> Value {
    object.as_object_mut().and_then(|fields| fields.remove(field)).unwrap_or_default()
}

fn rename(object: &mut Value, old: &str, new: &str) {
    if object.get(old).is_some() {
        object[new] = take(object, old);
    }
}

fn each(value: &mut Value, list: &str, change: fn(&mut Value)) {
    value.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten().for_each(change);
}
