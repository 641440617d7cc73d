//! One side's recording in one round, checked, and cut down to what the benchmark times.

use std::collections::HashMap;

use indexmap::IndexMap;
use regex::Regex;

use crate::formats::Frames;
use crate::rig::{Gap, MAX_RECORDED_FRAMES, Recording, StackFrame};
use crate::text::{plain, shorten};

const MAX_NAME_CHARS: usize = 200;
const MAX_DEPTH: usize = 200;
const MAX_FUNCTIONS: usize = 100_000;
/// One for each service on a machine.
const MAX_RECORDINGS: usize = 16;
/// How many recordings of the largest size are taken from one machine.
const LARGEST_RECORDINGS: usize = 2;
/// A stack that has one of these, and not the harness's timing, is a benchmark's set-up.
const STARTS: [&str; 4] = ["main", "runtime.main", "__main__.<module>", "(module loader)"];

/// Every function of both sides, by its name and file.
#[derive(Default)]
pub struct Functions(IndexMap<(String, Option<String>), bool>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame {
    /// Its place in [`Functions`].
    pub function: usize,
    pub line: Option<u32>,
}

#[derive(Default)]
pub struct Stacks {
    /// The outermost frame first, with that stack's share of them all.
    pub shares: Vec<(Vec<Frame>, f64)>,
    pub samples: f64,
    /// The share of all samples that the harness timed.
    pub timed: f64,
    /// Nanoseconds of the whole command.
    pub user: f64,
    pub kernel: f64,
    /// When the command ran, when its timed code did, and when it waited.
    pub span: [f64; 2],
    pub timed_span: Option<[f64; 2]>,
    pub waits: Vec<[f64; 2]>,
    pub gap: Option<Gap>,
}

/// Those of [`Frames`].
struct Patterns {
    timing: Regex,
    all: Regex,
    untimed: Regex,
}

/// The stacks that a benchmark times, as places in a recording's frames and with their weights.
struct TimedParts {
    stacks: Vec<(Vec<usize>, f64)>,
    /// With that of the harness's own work in its timing function.
    weight: f64,
    span: Option<[f64; 2]>,
}

impl Functions {
    pub fn name(&self, function: usize) -> &str {
        self.0.get_index(function).map_or("", |((name, _), _)| name)
    }

    pub fn file(&self, function: usize) -> Option<&str> {
        self.0.get_index(function)?.0.1.as_deref()
    }

    pub fn is_own(&self, function: usize) -> bool {
        self.0[function]
    }

    pub fn any_is_own(&self) -> bool {
        self.0.values().any(|is_own| *is_own)
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(|(_, file)| file.as_deref())
    }

    fn add(&mut self, frame: &StackFrame) -> Frame {
        let name = plain(&shorten(&frame.function, MAX_NAME_CHARS));
        // It becomes part of a link.
        let is_path = |file: &String| {
            file.len() < 1000 && !file.split('/').any(|part| ["", ".", ".."].contains(&part))
        };
        let entry = self.0.entry((name, frame.file.clone().filter(is_path)));
        let function = entry.index();
        *entry.or_default() |= frame.is_own;
        Frame { function, line: frame.line }
    }
}

impl Stacks {
    /// `recorded` has a line for each profiled command. None if it makes no sense.
    pub fn read(
        recorded: &[u8],
        harness: Option<Frames>,
        functions: &mut Functions,
    ) -> Option<Result<Stacks, Gap>> {
        let (mut sampled, mut timed, mut room) =
            (0.0, 0.0, MAX_RECORDED_FRAMES * LARGEST_RECORDINGS);
        let (mut all, mut weights) = (Stacks::default(), HashMap::<_, f64>::new());
        let lines = serde_json::Deserializer::from_slice(recorded).into_iter().take(MAX_RECORDINGS);
        let patterns = harness.and_then(|frames| {
            let [timing, all, untimed] =
                [frames.timing, frames.all, Frames::UNTIMED].map(Regex::new);
            Some(Patterns { timing: timing.ok()?, all: all.ok()?, untimed: untimed.ok()? })
        });
        for recording in lines.collect::<Result<Vec<Result<Recording, Gap>>, _>>().ok()? {
            let recording = match recording {
                Ok(recording) => recording,
                Err(gap) => return Some(Err(gap)),
            };
            let Recording { frames, stacks, user, kernel, span, waits, .. } = &recording;
            let times = stacks.iter().map(|(.., seen)| seen).chain(waits).chain([span]).flatten();
            let mut figures =
                stacks.iter().map(|(_, weight, _)| weight).chain([user, kernel]).chain(times);
            let mut places = stacks.iter().flat_map(|(stack, ..)| stack);
            if !figures.all(|figure| (0.0..1e18).contains(figure))
                || !places.all(|at| *at < frames.len())
            {
                return None;
            }
            room = room.checked_sub(stacks.iter().map(|(stack, ..)| stack.len()).sum())?;
            sampled += recording.samples as f64;
            let (mut known, whole) =
                (HashMap::new(), stacks.iter().map(|(_, weight, _)| weight).sum::<f64>());
            let parts = timed_parts(&recording, patterns.as_ref());
            timed += recording.samples as f64 * parts.weight / whole.max(1.0);
            for (stack, weight) in parts.stacks.into_iter().filter(|(_, weight)| *weight > 0.0) {
                let stack = stack[stack.len().saturating_sub(MAX_DEPTH)..].iter();
                let stack = stack
                    .map(|at| *known.entry(*at).or_insert_with(|| functions.add(&frames[*at])));
                *weights.entry(stack.collect::<Vec<_>>()).or_default() += weight;
                all.samples += recording.samples as f64 * weight / whole;
            }
            (all.user, all.kernel) = (all.user + user, all.kernel + kernel);
            all.gap = all.gap.or(recording.gap);
            // Only services give several recordings, and their waiting is not used.
            (all.span, all.timed_span, all.waits) = (*span, parts.span, waits.clone());
        }
        all.timed = timed / f64::max(sampled, 1.0);
        let whole: f64 = weights.values().sum();
        all.shares = weights.into_iter().map(|(stack, weight)| (stack, weight / whole)).collect();
        match all.gap {
            Some(gap) if all.shares.is_empty() => Some(Err(gap)),
            _ => (all.user + all.kernel > 0.0 && functions.0.len() <= MAX_FUNCTIONS)
                .then_some(Ok(all)),
        }
    }
}

/// Leaves out the harness's frames, and those that only start a program.
fn timed_parts(recording: &Recording, patterns: Option<&Patterns>) -> TimedParts {
    let Recording { frames, stacks, .. } = recording;
    let matching = |pattern: fn(&Patterns) -> &Regex| -> Vec<bool> {
        let matches = |name: &str| patterns.is_some_and(|all| pattern(all).is_match(name));
        frames.iter().map(|frame| !frame.is_own && matches(&frame.function)).collect()
    };
    let (is_timing, is_harness, is_untimed) =
        (matching(|of| &of.timing), matching(|of| &of.all), matching(|of| &of.untimed));
    let (has_timing, has_harness) = (is_timing.contains(&true), is_harness.contains(&true));
    let first_own = |stack: &[usize]| stack.iter().position(|at| frames[*at].is_own);
    // Where another version of the harness has other names, it is whatever calls back into the project.
    let timing = |stack: &[usize]| match has_timing {
        true => stack.iter().rposition(|at| is_timing[*at]),
        false => {
            let last_own = stack.iter().rposition(|at| frames[*at].is_own)?;
            stack[..last_own].iter().rposition(|at| is_harness[*at])
        }
    };
    let marked = stacks.iter().filter_map(|(stack, weight, seen)| {
        let timed = if has_harness { &stack[timing(stack)?..] } else { stack };
        (!timed.iter().any(|at| is_untimed[*at])).then_some((timed, *weight, *seen))
    });
    // The benchmark may have started threads, which have no frame of the harness.
    let is_setup = |at: &usize| is_harness[*at] || STARTS.contains(&frames[*at].function.as_str());
    let of_threads = stacks.iter().filter(|(stack, ..)| {
        has_harness && first_own(stack).is_some() && !stack.iter().any(is_setup)
    });
    let of_threads = of_threads.map(|(stack, weight, seen)| (&stack[..], *weight, *seen));
    let marked: Vec<_> = marked.chain(of_threads).collect();
    // A timing function may also sort its results, and that has no frame of the project's.
    let has_own = marked.iter().any(|(stack, ..)| first_own(stack).is_some());
    let is_benchmarks = |stack: &[usize]| !has_harness || !has_own || first_own(stack).is_some();
    let spans = marked.iter().filter(|(stack, ..)| is_benchmarks(stack)).map(|(.., seen)| *seen);
    let span = spans.reduce(|[first, last], [from, to]| [first.min(from), last.max(to)]);
    let kept =
        marked.iter().filter(|(stack, ..)| is_benchmarks(stack)).map(|(stack, weight, _)| {
            let stack = stack[first_own(stack).unwrap_or(0)..].iter().copied();
            (Vec::from_iter(stack.filter(|at| !is_harness[*at])), *weight)
        });
    // A harness that no sample hit has hardly run, and the rest is a program's start.
    let is_timed =
        |stack: &[usize]| has_harness || patterns.is_none() || first_own(stack).is_some();
    let timed = marked.iter().filter(|(stack, ..)| is_timed(stack));
    TimedParts {
        stacks: kept.filter(|(stack, _)| !stack.is_empty()).collect(),
        weight: timed.map(|(_, weight, _)| weight).sum(),
        span: if has_harness { span } else { Some(recording.span) },
    }
}
