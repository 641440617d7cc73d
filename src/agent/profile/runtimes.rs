//! Having Python, Node.js and the JVM sample their own stacks, through variables that they read at start.
//!
//! Our scripts for the first two write `PID.stacks`. Each line has a stack's samples and then, from the
//! innermost frame, each one's function, path and line, all between tabs. A sample is `TIME:WEIGHT` in
//! nanoseconds, with a space before the next. The file `only` names the benchmark to pick out, if any.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::Result;

use super::now;
use super::symbols::RawFrame;
use crate::agent::protocol::Env;
use crate::agent::protocol::profile::Gap;

const ANONYMOUS: &str = "(anonymous)";
const DAY_NS: f64 = 86_400e9;
const JFR_PERIOD_NS: f64 = 1e6;
const JFR_SETTINGS: &str = r#"<configuration version="2.0"><event name="jdk.ExecutionSample">
<setting name="enabled">true</setting><setting name="period">1 ms</setting></event></configuration>"#;

pub type ByProcess = HashMap<u32, Vec<RuntimeStack>>;

pub struct RuntimeStack {
    /// The innermost first.
    pub frames: Vec<RawFrame>,
    /// Each with its time and its weight.
    pub samples: Vec<(f64, f64)>,
}

/// Writes the scripts to `folder`, where their results will be too, and gives the variables.
pub fn install(folder: &Path, only: Option<&str>) -> Result<Env> {
    fs::write(folder.join("only"), only.unwrap_or_default())?;
    fs::write(folder.join("sitecustomize.py"), include_str!("sitecustomize.py"))?;
    fs::write(folder.join("sample.cjs"), include_str!("sample.cjs"))?;
    fs::write(folder.join("samples.jfc"), JFR_SETTINGS)?;
    let folder = folder.display();
    let java = format!(
        "\"-XX:StartFlightRecording=filename={folder},settings={folder}/samples.jfc\" \
         -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"
    );
    let ours = [
        ("PYTHONPATH", ":", folder.to_string()),
        // asv puts this in the place of `PYTHONPATH`.
        ("ASV_PYTHONPATH", ":", folder.to_string()),
        ("NODE_OPTIONS", " ", format!("--require \"{folder}/sample.cjs\"")),
        ("JAVA_TOOL_OPTIONS", " ", java),
    ];
    let joined = ours.map(|(name, joint, ours)| {
        let own = env::var(name).map(|own| format!("{joint}{own}")).unwrap_or_default();
        (name.to_owned(), ours + &own)
    });
    Ok(joined.into())
}

pub fn read(folder: &Path, keep_last: Duration) -> Result<(ByProcess, Option<Gap>)> {
    let (mut all, mut gap) = (ByProcess::new(), None);
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(pid) = name.split(['-', '.']).find_map(|part| part.parse().ok()) else { continue };
        let mut stacks = if name.ends_with(".jfr") {
            let mut jfr = Command::new("jfr");
            jfr.args(["-J-XX:TieredStopAtLevel=1", "-J-Duser.timezone=UTC"]);
            jfr.args(["print", "--stack-depth", "64"]);
            let Ok(printed) = jfr.arg(&path).output() else {
                gap = Some(Gap::Jfr);
                continue;
            };
            jfr_stacks(&String::from_utf8_lossy(&printed.stdout))
        } else {
            String::from_utf8_lossy(&fs::read(&path)?).lines().filter_map(own_stack).collect()
        };
        let end =
            stacks.iter().flat_map(|stack| &stack.samples).fold(0.0, |end, (at, _)| at.max(end));
        for stack in &mut stacks {
            stack.samples.retain(|(at, _)| end - at <= keep_last.as_nanos() as f64);
        }
        all.entry(pid).or_default().extend(stacks);
    }
    Ok((all, gap))
}

fn own_stack(line: &str) -> Option<RuntimeStack> {
    let fields: Vec<&str> = line.split('\t').collect();
    let (samples, frames) = fields.split_first()?;
    let frames = frames.as_chunks().0.iter().map(|[function, path, line]| RawFrame {
        function: function.to_string(),
        path: path.to_string(),
        line: line.parse().ok(),
    });
    let samples = samples.split(' ').map(|sample| {
        let (at, weight) = sample.split_once(':')?;
        Some((at.parse().ok()?, weight.parse().ok()?))
    });
    let frames = without_callbacks(frames.collect());
    Some(RuntimeStack { frames, samples: samples.collect::<Option<_>>()? })
}

/// A JavaScript function without a name counts as the named one of its file that it runs in.
fn without_callbacks(frames: Vec<RawFrame>) -> Vec<RawFrame> {
    let is_callback = |at: usize| {
        let is_around =
            |outer: &RawFrame| outer.path == frames[at].path && outer.function != ANONYMOUS;
        frames[at].function == ANONYMOUS && frames[at..].iter().any(is_around)
    };
    (0..frames.len()).filter(|at| !is_callback(*at)).map(|at| frames[at].clone()).collect()
}

/// A frame is printed as `shop.Cart$Line.total(int) line: 12`.
fn jfr_stacks(printed: &str) -> Vec<RuntimeStack> {
    let frame = |text: &str| {
        let (function, rest) = text.trim().split_once('(')?;
        let class = function.rsplit_once('.')?.0.split('$').next()?;
        Some(RawFrame {
            function: function.to_owned(),
            path: class.replace('.', "/") + ".java",
            line: rest.rsplit_once("line: ").and_then(|(_, line)| line.trim().parse().ok()),
        })
    };
    let (now, now_utc) = (now(), jiff::Timestamp::now().as_nanosecond() as f64);
    let stacks = printed.split("startTime = ").skip(1).filter_map(|event| {
        let clock = event.split_whitespace().next()?.split(':');
        let seconds = clock.flat_map(str::parse::<f64>).fold(0.0, |sum, part| 60.0 * sum + part);
        // Only the time of day is read.
        let at = now - (now_utc - seconds * 1e9).rem_euclid(DAY_NS);
        let lines = event.split_once("stackTrace = [")?.1.lines();
        let frames = lines.take_while(|line| line.trim() != "]").filter_map(frame).collect();
        Some(RuntimeStack { frames, samples: vec![(at.max(0.0), JFR_PERIOD_NS)] })
    });
    stacks.collect()
}
