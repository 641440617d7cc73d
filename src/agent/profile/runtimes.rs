//! Having Python, Node.js and the JVM sample their own stacks, through variables that they read at start.
//!
//! Our scripts for the first two write `PID.stacks`. Each line has a time in seconds, a weight in
//! nanoseconds, a count of samples and then, from the innermost frame, each one's function, path and
//! line, all between tabs.

use std::collections::HashMap;
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use anyhow::Result;

use super::symbols::RawFrame;
use crate::agent::protocol::Env;
use crate::agent::protocol::profile::Gap;

const JFR_PERIOD_NS: f64 = 1e6;
const JFR_SETTINGS: &str = r#"<configuration version="2.0"><event name="jdk.ExecutionSample">
<setting name="enabled">true</setting><setting name="period">1 ms</setting></event></configuration>"#;

type ByProcess = HashMap<u32, Vec<RuntimeStack>>;

pub struct RuntimeStack {
    /// The innermost first.
    pub frames: Vec<RawFrame>,
    /// By its process's own clock.
    seconds: f64,
    pub weight: f64,
    pub samples: u64,
}

/// Writes the scripts to `folder`, where their results will be too, and gives the variables.
pub fn install(folder: &Path) -> Result<Env> {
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
        let stacks = if name.ends_with(".jfr") {
            let mut jfr = Command::new("jfr");
            jfr.args(["-J-XX:TieredStopAtLevel=1", "print", "--stack-depth", "64"]);
            let Ok(printed) = jfr.arg(&path).output() else {
                gap = Some(Gap::Jfr);
                continue;
            };
            jfr_stacks(&String::from_utf8_lossy(&printed.stdout))
        } else {
            String::from_utf8_lossy(&fs::read(&path)?).lines().filter_map(own_stack).collect()
        };
        let end = stacks.iter().map(|it| it.seconds).fold(0.0, f64::max);
        let kept = stacks.into_iter().filter(|it| end - it.seconds <= keep_last.as_secs_f64());
        all.entry(pid).or_default().extend(kept);
    }
    Ok((all, gap))
}

fn own_stack(line: &str) -> Option<RuntimeStack> {
    let fields: Vec<&str> = line.split('\t').collect();
    let ([seconds, weight, samples], frames) = fields.split_first_chunk()?;
    let frames = frames.as_chunks().0.iter().map(|[function, path, line]| RawFrame {
        function: function.to_string(),
        path: path.to_string(),
        line: line.parse().ok(),
    });
    Some(RuntimeStack {
        frames: frames.collect(),
        seconds: seconds.parse().ok()?,
        weight: weight.parse().ok()?,
        samples: samples.parse().ok()?,
    })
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
    let stacks = printed.split("startTime = ").skip(1).filter_map(|event| {
        let clock = event.split_whitespace().next()?.split(':');
        let seconds = clock.flat_map(str::parse::<f64>).fold(0.0, |sum, part| 60.0 * sum + part);
        let lines = event.split_once("stackTrace = [")?.1.lines();
        let frames = lines.take_while(|line| line.trim() != "]").filter_map(frame).collect();
        Some(RuntimeStack { frames, seconds, weight: JFR_PERIOD_NS, samples: 1 })
    });
    stacks.collect()
}
