//! Gathering every profiler's stacks into one recording.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::project::{Origin, Project};
use super::runtimes::RuntimeStack;
use super::symbols::{RawFrame, Symbols, enclosing};
use super::{Address, NativeStacks};
use crate::agent::protocol::profile::{Gap, MAX_RECORDED_FRAMES, Recording, StackFrame};
use crate::paths::is_dependency;

pub struct Recorder {
    project: Project,
    symbols: HashMap<usize, Symbols>,
    /// Places in `frames`, the innermost first.
    at_address: HashMap<Address, Vec<usize>>,
    of_raw: HashMap<RawFrame, usize>,
    /// With its program's number, for a frame in the project's build that has no source.
    frames: IndexSet<(StackFrame, Option<usize>)>,
    /// The programs in which some frame's source is the project's.
    described: HashSet<usize>,
    stacks: HashMap<Vec<usize>, f64>,
    samples: u64,
}

impl Recorder {
    pub fn new(project: Project) -> Recorder {
        let (symbols, at_address, of_raw, frames, described, stacks, samples) = Default::default();
        Recorder { project, symbols, at_address, of_raw, frames, described, stacks, samples }
    }

    /// `period` is what one sample weighs.
    pub fn add_native(&mut self, native: &NativeStacks, period: f64, skips: impl Fn(u32) -> bool) {
        for (_, counts) in native.counts.iter().filter(|(pid, _)| !skips(**pid)) {
            for (stack, count) in counts {
                let frames = stack.iter().flat_map(|address| self.at(native, *address)).collect();
                self.add(frames, *count, *count as f64 * period);
            }
        }
    }

    pub fn add_runtime(&mut self, stack: &RuntimeStack) {
        let frames = stack.frames.iter().map(|raw| match self.of_raw.get(raw) {
            Some(known) => *known,
            None => {
                let new = self.frame(raw, None);
                self.of_raw.insert(raw.clone(), new);
                new
            }
        });
        let frames = frames.collect();
        self.add(frames, stack.samples, stack.weight);
    }

    /// Whether most of a process's samples were in native code whose source is the project's.
    pub fn is_mostly_own(&mut self, native: &NativeStacks, pid: u32) -> bool {
        let mut lead = 0;
        for (stack, count) in native.counts.get(&pid).into_iter().flatten() {
            let is_own = stack.iter().any(|address| {
                self.project.has(&native.files[address.0])
                    && self.at(native, *address).iter().any(|at| self.frames[*at].0.is_own)
            });
            lead += if is_own { *count as i64 } else { -(*count as i64) };
        }
        lead > 0
    }

    pub fn finish(self) -> Recording {
        // Where a program describes the project's code, what it leaves out is its libraries'.
        let is_bare =
            |program: &Option<usize>| program.is_some_and(|it| !self.described.contains(&it));
        let lacks_lines =
            self.described.is_empty() && self.frames.iter().any(|(_, it)| is_bare(it));
        let frames = self.frames.iter().map(|(frame, program)| StackFrame {
            is_own: frame.is_own || is_bare(program),
            ..frame.clone()
        });
        let (stacks, samples) = thinned(self.stacks.into_iter().collect(), self.samples);
        Recording {
            frames: frames.collect(),
            stacks,
            samples,
            gap: lacks_lines.then_some(Gap::DebugInfo),
            ..Recording::default()
        }
    }

    fn add(&mut self, mut frames: Vec<usize>, samples: u64, weight: f64) {
        frames.reverse();
        *self.stacks.entry(frames).or_default() += weight;
        self.samples += samples;
    }

    fn at(&mut self, native: &NativeStacks, (program, address): Address) -> Vec<usize> {
        if let Some(known) = self.at_address.get(&(program, address)) {
            return known.clone();
        }
        let path = &native.files[program];
        let raw = self.symbols.entry(program).or_insert_with(|| Symbols::open(path)).at(address);
        let is_built = self.project.has(path) && !is_dependency(path);
        let bare = |raw: &RawFrame| (is_built && raw.path.is_empty()).then_some(program);
        let frames: Vec<usize> = raw.iter().map(|raw| self.frame(raw, bare(raw))).collect();
        if frames.iter().any(|at| self.frames[*at].0.is_own) {
            self.described.insert(program);
        }
        self.at_address.insert((program, address), frames.clone());
        frames
    }

    fn frame(&mut self, raw: &RawFrame, bare_in: Option<usize>) -> usize {
        let origin = self.project.origin(&raw.path);
        let (is_own, function) = (origin != Origin::Library, enclosing(&raw.function).to_owned());
        let (file, line) = match origin {
            Origin::File(file) => (Some(file), raw.line.filter(|line| *line > 0)),
            _ => (None, None),
        };
        self.frames.insert_full((StackFrame { function, is_own, file, line }, bare_in)).0
    }
}

/// As if fewer samples had been taken, until the stacks fit into a recording.
fn thinned(mut stacks: Vec<(Vec<usize>, f64)>, mut samples: u64) -> (Vec<(Vec<usize>, f64)>, u64) {
    while stacks.iter().map(|it| it.0.len()).sum::<usize>() > MAX_RECORDED_FRAMES {
        samples = (samples / 2).max(1);
        let (step, mut passed) = (stacks.iter().map(|it| it.1).sum::<f64>() / samples as f64, 0.0);
        stacks.retain_mut(|(_, weight)| {
            passed += *weight;
            *weight = (passed / step).floor() * step;
            passed -= *weight;
            *weight > 0.0
        });
    }
    (stacks, samples)
}
