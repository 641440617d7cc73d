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
const STARTS: [&str; 2] = ["main", "runtime.main"];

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
    /// The share of all samples that these are.
    pub timed: f64,
    /// Nanoseconds of the whole command.
    pub user: f64,
    pub kernel: f64,
    pub waiting: f64,
    pub gap: Option<Gap>,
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
            file.len() < 1000 && !file.split('/').any(|it| ["", ".", ".."].contains(&it))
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
        let (mut sampled, mut room) = (0.0, MAX_RECORDED_FRAMES * LARGEST_RECORDINGS);
        let (mut all, mut weights) = (Stacks::default(), HashMap::<_, f64>::new());
        let lines = serde_json::Deserializer::from_slice(recorded).into_iter().take(MAX_RECORDINGS);
        let patterns =
            harness.and_then(|it| Regex::new(it.timing).ok().zip(Regex::new(it.all).ok()));
        for recording in lines.collect::<Result<Vec<Result<Recording, Gap>>, _>>().ok()? {
            let recording = match recording {
                Ok(recording) => recording,
                Err(gap) => return Some(Err(gap)),
            };
            let Recording { frames, stacks, user, kernel, waiting, .. } = &recording;
            let mut figures =
                stacks.iter().map(|(_, weight)| weight).chain([user, kernel, waiting]);
            let mut places = stacks.iter().flat_map(|(stack, _)| stack);
            if !figures.all(|it| (0.0..1e18).contains(it)) || !places.all(|at| *at < frames.len()) {
                return None;
            }
            room = room.checked_sub(stacks.iter().map(|it| it.0.len()).sum())?;
            sampled += recording.samples as f64;
            let (mut known, whole) = (HashMap::new(), stacks.iter().map(|it| it.1).sum::<f64>());
            for (stack, weight) in
                timed_parts(&recording, patterns.as_ref()).filter(|it| it.1 > 0.0)
            {
                let stack = stack[stack.len().saturating_sub(MAX_DEPTH)..].iter();
                let stack = stack
                    .map(|at| *known.entry(*at).or_insert_with(|| functions.add(&frames[*at])));
                *weights.entry(stack.collect::<Vec<_>>()).or_default() += weight;
                all.samples += recording.samples as f64 * weight / whole;
            }
            (all.user, all.kernel) = (all.user + user, all.kernel + kernel);
            (all.waiting, all.gap) = (all.waiting + waiting, all.gap.or(recording.gap));
        }
        all.timed = all.samples / sampled;
        let whole: f64 = weights.values().sum();
        all.shares = weights.into_iter().map(|(stack, weight)| (stack, weight / whole)).collect();
        match all.gap {
            Some(gap) if all.shares.is_empty() => Some(Err(gap)),
            _ => (all.user + all.kernel > 0.0 && functions.0.len() <= MAX_FUNCTIONS)
                .then_some(Ok(all)),
        }
    }
}

/// Each stack that the benchmark times, without the harness's frames or those that only start a program.
fn timed_parts<'a>(
    recording: &'a Recording,
    patterns: Option<&(Regex, Regex)>,
) -> impl Iterator<Item = (Vec<usize>, f64)> + 'a {
    let Recording { frames, stacks, .. } = recording;
    let matching = |pattern: Option<&Regex>| -> Vec<bool> {
        let matches =
            |it: &StackFrame| !it.is_own && pattern.is_some_and(|p| p.is_match(&it.function));
        frames.iter().map(matches).collect()
    };
    let (times, is_harness) =
        (matching(patterns.map(|it| &it.0)), matching(patterns.map(|it| &it.1)));
    let is_marked = times.contains(&true);
    stacks.iter().filter_map(move |(stack, weight)| {
        let is_setup =
            |at: &usize| is_harness[*at] || STARTS.contains(&frames[*at].function.as_str());
        let has_own = |stack: &[usize]| stack.iter().position(|at| frames[*at].is_own);
        let timed = match stack.iter().rposition(|at| times[*at]) {
            Some(timing) => &stack[timing..],
            None if !is_marked => stack,
            // Such as on a thread that the benchmark started.
            None if has_own(stack).is_some() && !stack.iter().any(is_setup) => stack,
            None => return None,
        };
        let timed = timed[has_own(timed).unwrap_or(0)..].iter().copied();
        let timed: Vec<usize> = timed.filter(|at| !is_harness[*at]).collect();
        (!timed.is_empty()).then_some((timed, *weight))
    })
}
