//! Gathering every profiler's stacks into one recording.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::project::{Origin, Project};
use super::runtimes::ByProcess;
use super::symbols::{Symbols, enclosing};
use super::{Address, NativeStacks};
use crate::agent::protocol::profile::{Gap, MAX_RECORDED_FRAMES, Recording, Span, StackFrame};
use crate::paths::is_dependency;
use crate::toolchain::profile::{RawFrame, RuntimeStack};
use crate::toolchain::python::INTERPRETER;

type Stack = (Vec<usize>, f64, Span);

pub struct Recorder {
    project: Project,
    symbols: HashMap<usize, Symbols>,
    /// Places in `frames`, the innermost first.
    at_address: HashMap<Address, Vec<usize>>,
    of_raw: HashMap<RawFrame, usize>,
    /// A frame that the project built, but whose source is unknown, comes with its program's number.
    frames: IndexSet<(StackFrame, Option<usize>)>,
    /// The programs in which some frame's source is the project's.
    described: HashSet<usize>,
    stacks: HashMap<Vec<usize>, (f64, Span)>,
    samples: u64,
}

impl Recorder {
    pub fn new(project: Project) -> Recorder {
        let (symbols, at_address, of_raw, frames, described, stacks, samples) = Default::default();
        Recorder { project, symbols, at_address, of_raw, frames, described, stacks, samples }
    }

    /// `period` is what one native sample weighs.
    pub fn add_all(&mut self, native: &NativeStacks, period: f64, runtimes: &ByProcess) {
        for (_, stacks) in native.seen.iter().filter(|(pid, _)| !runtimes.contains_key(pid)) {
            for (stack, times) in stacks {
                let frames = self.native_frames(native, stack);
                self.add(frames, times.iter().map(|at| (*at, period)));
            }
        }
        for (pid, stacks) in runtimes {
            self.add_runtime(stacks, native, *pid, period);
        }
    }

    /// An interpreter's native frames say nothing, but those of the project's own extension do. They go
    /// below the stack that the runtime saw next, since it cannot look until the extension returns.
    fn add_runtime(
        &mut self,
        stacks: &[RuntimeStack],
        native: &NativeStacks,
        pid: u32,
        period: f64,
    ) {
        let callers: Vec<_> = stacks.iter().map(|stack| self.runtime_frames(stack)).collect();
        let samples = stacks.iter().enumerate().flat_map(|(caller, stack)| {
            stack.samples.iter().map(move |(at, weight)| (*at, *weight, caller))
        });
        let mut samples: Vec<_> = samples.collect();
        // Of several threads' samples at one time, the busiest comes first.
        samples.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.total_cmp(&a.1)));
        let (mut covered, mut has_extension) = (HashSet::new(), false);
        for (stack, times) in native.seen.get(&pid).into_iter().flatten() {
            let extension = self.extension_frames(native, stack);
            has_extension |= extension.is_some();
            for at in times {
                let next = samples.partition_point(|sample| sample.0 < *at);
                let Some((next_at, weight, caller)) = samples.get_mut(next) else { continue };
                covered.insert(next_at.to_bits());
                if let Some(extension) = &extension {
                    *weight -= period;
                    self.add([&extension[..], &callers[*caller]].concat(), [(*at, period)]);
                }
            }
        }
        // Where the kernel's samples were lost, the extension's time would be counted as its caller's.
        samples.retain(|(at, weight, _)| {
            *weight > 0.0 && (!has_extension || covered.contains(&at.to_bits()))
        });
        samples.sort_by_key(|sample| sample.2);
        for same in samples.chunk_by(|a, b| a.2 == b.2) {
            self.add(callers[same[0].2].clone(), same.iter().map(|(at, weight, _)| (*at, *weight)));
        }
    }

    /// The frames up to the outermost one that the project built. None if the stack has no such frame,
    /// or if that code has called back into the interpreter.
    fn extension_frames(&mut self, native: &NativeStacks, stack: &[Address]) -> Option<Vec<usize>> {
        let last = stack.iter().rposition(|(file, _)| self.project.has(&native.files[*file]))?;
        let mut frames = self.native_frames(native, &stack[..=last]);
        let is_built = |at: &usize| self.frames[*at].0.is_own || self.frames[*at].1.is_some();
        let (inner, outer) =
            (frames.iter().position(is_built)?, frames.iter().rposition(is_built)?);
        frames.truncate(outer + 1);
        let interprets = |at: &usize| self.frames[*at].0.function.starts_with(INTERPRETER);
        (!frames[..inner].iter().any(interprets)).then_some(frames)
    }

    fn native_frames(&mut self, native: &NativeStacks, stack: &[Address]) -> Vec<usize> {
        stack.iter().flat_map(|address| self.at(native, *address)).collect()
    }

    fn runtime_frames(&mut self, stack: &RuntimeStack) -> Vec<usize> {
        let frames = stack.frames.iter().map(|raw| match self.of_raw.get(raw) {
            Some(known) => *known,
            None => {
                let new = self.frame(raw, None);
                self.of_raw.insert(raw.clone(), new);
                new
            }
        });
        frames.collect()
    }

    pub fn finish(self) -> Recording {
        // If a program has debug information for the project's code, its frames without any are a library's.
        let is_bare =
            |program: &Option<usize>| program.is_some_and(|file| !self.described.contains(&file));
        let lacks_lines =
            self.described.is_empty() && self.frames.iter().any(|(_, program)| is_bare(program));
        let frames = self.frames.iter().map(|(frame, program)| StackFrame {
            is_own: frame.is_own || is_bare(program),
            ..frame.clone()
        });
        let stacks = self.stacks.into_iter().map(|(stack, (weight, seen))| (stack, weight, seen));
        let (stacks, samples) = thinned(stacks.collect(), self.samples);
        Recording {
            frames: frames.collect(),
            stacks,
            samples,
            gap: lacks_lines.then_some(Gap::DebugInfo),
            ..Recording::default()
        }
    }

    /// Each sample is a time and a weight.
    fn add(&mut self, mut frames: Vec<usize>, samples: impl IntoIterator<Item = (f64, f64)>) {
        frames.reverse();
        let (total, [first, last]) = self.stacks.entry(frames).or_insert((0.0, [f64::MAX, 0.0]));
        for (at, weight) in samples {
            (*total, *first, *last) = (*total + weight, first.min(at), last.max(at));
            self.samples += 1;
        }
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

/// Drops samples evenly until the stacks fit into a recording.
fn thinned(mut stacks: Vec<Stack>, mut samples: u64) -> (Vec<Stack>, u64) {
    while stacks.iter().map(|stack| stack.0.len()).sum::<usize>() > MAX_RECORDED_FRAMES {
        samples = (samples / 2).max(1);
        let (step, mut passed) =
            (stacks.iter().map(|stack| stack.1).sum::<f64>() / samples as f64, 0.0);
        stacks.retain_mut(|(_, weight, _)| {
            passed += *weight;
            *weight = (passed / step).floor() * step;
            passed -= *weight;
            *weight > 0.0
        });
    }
    (stacks, samples)
}
