//! Counting each instruction with Callgrind, and drawing stacks from its call graph as a sampler would.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use indexmap::IndexMap;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::{Address, NativeStacks};

const SAMPLES: u64 = 100_000;
const MAX_DEPTH: usize = 64;

/// With its nearest callers in its name, so that it is counted apart for each of them.
#[derive(Default)]
struct Function {
    /// Its own instructions, each with how often it ran.
    own: Vec<(Address, u64)>,
    callers: Vec<Caller>,
}

struct Caller {
    function: usize,
    at: Address,
    /// Of these calls, with all that they called.
    cost: u64,
}

pub fn command(script: &str, folder: &Path) -> Command {
    let options = "-q --tool=callgrind --trace-children=yes --vgdb=no --demangle=no --dump-instr=yes \
                   --dump-line=no --compress-strings=no --compress-pos=no --separate-callers=2";
    let mut command = Command::new("valgrind");
    command.args(options.split_whitespace());
    command.arg(format!("--callgrind-out-file={}/%p", folder.display()));

    command.args(["/bin/sh", "-c", script]);
    command
}

pub fn read(folder: &Path) -> Result<NativeStacks> {
    let (mut native, mut functions) = (NativeStacks::default(), IndexMap::new());
    for file in fs::read_dir(folder)? {
        parse(BufReader::new(File::open(file?.path())?), &mut native, &mut functions)?;
    }
    let costs = || {
        functions.values().flat_map(|function| function.own.iter().map(move |own| (function, own)))
    };
    let step = (costs().map(|(_, (_, cost))| cost).sum::<u64>() / SAMPLES).max(1);
    let (mut rng, seen) = (StdRng::seed_from_u64(0), native.seen.entry(0).or_default());
    let mut passed = rng.random_range(0..step);
    for (function, (address, cost)) in costs() {
        passed += cost;
        for _ in 0..passed / step {
            let mut callers = &function.callers;
            let above = std::iter::from_fn(|| {
                let caller = callers.choose_weighted(&mut rng, |call| call.cost).ok()?;
                callers = &functions[caller.function].callers;
                Some(caller.at)
            });
            let stack = [*address].into_iter().chain(above).take(MAX_DEPTH).collect();
            seen.entry(stack).or_default().push(0.0);
        }
        passed %= step;
    }
    Ok(native)
}

fn parse(
    text: impl BufRead,
    native: &mut NativeStacks,
    functions: &mut IndexMap<(usize, String), Function>,
) -> Result<()> {
    let (mut file, mut function, mut called_file, mut called) = (0, None, None, None);
    let place = |functions: &mut IndexMap<_, _>, file: usize, name: &str| {
        let entry = functions.entry((file, name.to_owned()));
        let place = entry.index();
        entry.or_default();
        place
    };
    for line in text.lines() {
        let line = line?;
        match line.split_once('=') {
            Some(("ob", path)) => file = native.files.insert_full(path.into()).0,
            Some(("cob", path)) => called_file = Some(native.files.insert_full(path.into()).0),
            Some(("fn", name)) => function = Some(place(functions, file, name)),
            Some(("cfn", name)) => {
                called = Some(place(functions, called_file.take().unwrap_or(file), name))
            }
            _ => {}
        }
        let cost = line.strip_prefix("0x").and_then(|rest| {
            let (address, cost) = rest.split_once(' ')?;
            Some(((file, u64::from_str_radix(address, 16).ok()?), cost.trim().parse().ok()?))
        });
        if let (Some((at, cost)), Some(function)) = (cost, function) {
            match called.take() {
                Some(called) => functions[called].callers.push(Caller { function, at, cost }),
                None => functions[function].own.push((at, cost)),
            }
        }
    }
    Ok(())
}
