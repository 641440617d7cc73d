//! Having runtimes sample their own stacks, through variables that they read at start.
//!
//! Our scripts for Python and Node.js write `PID.stacks`. Each line has a stack's samples and then, from the
//! innermost frame, each one's function, path and line, all between tabs. A sample is `TIME:WEIGHT` in
//! nanoseconds, with a space before the next. The file `only` names the benchmark to pick out, if any.

use std::collections::HashMap;
use std::path::Path;
use std::{env, fs};

use anyhow::Result;

use crate::agent::protocol::Env;
use crate::toolchain::profile::{Gap, RawFrame, Runtime, RuntimeStack};
use crate::toolchain::{self, node};

pub type ByProcess = HashMap<u32, Vec<RuntimeStack>>;

/// Writes each runtime's file to `folder`, and gives the variables that make the runtimes load them.
pub fn install(folder: &Path, only: Option<&str>) -> Result<Env> {
    fs::write(folder.join("only"), only.unwrap_or_default())?;
    let mut env = Env::new();
    for Runtime { file: (file, text), variables, .. } in
        toolchain::all(|toolchain| &toolchain.runtime)
    {
        fs::write(folder.join(file), text)?;
        for (name, ours, separator) in *variables {
            let own = env::var(name).map(|own| format!("{separator}{own}")).unwrap_or_default();
            env.insert(
                name.to_string(),
                ours.replace("{folder}", &folder.to_string_lossy()) + &own,
            );
        }
    }
    Ok(env)
}

/// Leaves out the samples from before `since`.
pub fn read(folder: &Path, since: f64) -> Result<(ByProcess, Option<Gap>)> {
    let (mut all, mut gap) = (ByProcess::new(), None);
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(pid) = name.split(['-', '.']).find_map(|part| part.parse().ok()) else { continue };
        let mut formats = toolchain::all(|toolchain| toolchain.runtime.as_ref()?.format);
        let format = formats.find(|(extension, _)| path.extension() == Some(extension.as_ref()));
        let mut stacks = match format.map(|(_, read)| read(&path)) {
            None => {
                String::from_utf8_lossy(&fs::read(&path)?).lines().filter_map(own_stack).collect()
            }
            Some(Ok(stacks)) => stacks,
            Some(Err(missing)) => {
                gap = Some(missing);
                continue;
            }
        };
        for stack in &mut stacks {
            stack.samples.retain(|(at, _)| *at >= since);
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
    let frames = node::without_callbacks(frames.collect());
    Some(RuntimeStack { frames, samples: samples.collect::<Option<_>>()? })
}
