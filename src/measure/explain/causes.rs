//! Which functions the rounds show to have changed more than the rest.

use std::collections::{HashMap, HashSet};

use super::scale::Scale;
use super::sources::{Sources, short_name};
use super::stacks::{Frame, Functions, Stacks};
use crate::model::{Cause, Edit, Side, Sides};
use crate::paths::is_benchmark;
use crate::stats::{Share, ShareChange};

const MAX_CAUSES: usize = 5;
/// Of functions in their files, and of one function's lines.
const MAX_LOOKED_UP: usize = 100;
/// Of the change. A function that explains less is not worth reading about.
const LEAST_SHARE: f64 = 0.1;
/// A function is named if it changed this many times as much as the whole did...
const STANDS_OUT: f64 = 2.0;
/// ...or if it explains this much...
const MOST: f64 = 0.7;
/// ...or this much, and its share of the time has moved or it was edited.
const MUCH: f64 = 0.25;
/// A function that works against the change must have changed by this much of its own time.
const OFFSETS: f64 = 0.3;
/// Of the samples. How the other functions' share fell tells how much the named ones grew, unless it is less than this.
const LEAST_REST: f64 = 0.05;

#[derive(Default)]
pub struct Found {
    pub causes: Vec<Cause>,
    /// Whether a function that explained most of the change would have shown.
    pub is_sharp: bool,
    /// The largest share of the change that a function seems to have, of those that are not named.
    pub largest_unnamed: f64,
}

impl Found {
    pub fn share(&self) -> f64 {
        self.causes.iter().map(|cause| cause.share).sum()
    }
}

/// The samples that one function is charged with.
struct Account {
    /// Its share of each round.
    shares: Vec<Sides<f64>>,
    /// Its shares of all rounds together, by its line, and by what it called.
    lines: Sides<HashMap<u32, f64>>,
    callees: HashMap<usize, Sides<f64>>,
    /// Some of its samples were in other functions of the project's.
    has_callees: bool,
}

struct Search<'a> {
    rounds: &'a [Sides<Stacks>],
    functions: &'a Functions,
    sources: &'a Sources,
    scale: &'a Scale,
    edits: &'a HashMap<usize, Edit>,
    moves: &'a HashMap<usize, usize>,
}

/// With the scale that the causes rest on.
pub fn find(
    rounds: &[Sides<Stacks>],
    functions: &Functions,
    sources: &Sources,
    scale: Scale,
) -> (Found, Scale) {
    if scale.is_idle {
        return (Found { is_sharp: true, ..Found::default() }, scale);
    }
    let mut edits = edits(rounds, functions, sources);
    let moves = moves(&mut edits, functions);
    let search = |scale: Scale| {
        let search =
            Search { rounds, functions, sources, scale: &scale, edits: &edits, moves: &moves };
        // An edit that only calls other functions more often leaves its own time as it was.
        let (own, callers) = (search.charge(false), search.charge(true));
        let edited = |found: &Found| {
            found
                .causes
                .iter()
                .filter(|cause| cause.edit.is_some())
                .map(|cause| cause.share)
                .sum::<f64>()
        };
        let is_enough = edited(&own) >= 0.5 && own.causes.iter().all(|cause| cause.edit.is_some());
        (if !is_enough && edited(&callers) >= 0.5 { callers } else { own }, scale)
    };
    // Where the functions' shares explain the change, the kernel and waiting only went along with it.
    let steady = search(scale.steady_outside());
    let user = steady.1.user();
    let rest = |time: fn(&Cause) -> f64, all: f64| {
        (1.0 - steady.0.causes.iter().map(time).sum::<f64>() / all).max(LEAST_REST)
    };
    let by_shares = user.base
        * (rest(|sides| sides.base, user.base) / rest(|sides| sides.head, user.head) - 1.0);
    if by_shares / scale.change() >= MOST { steady } else { search(scale) }
}

/// Only for the functions with most time.
fn edits(
    rounds: &[Sides<Stacks>],
    functions: &Functions,
    sources: &Sources,
) -> HashMap<usize, Edit> {
    let mut seen = HashMap::<usize, (f64, Sides<HashSet<u32>>)>::new();
    for (round, side) in rounds.iter().flat_map(|round| Side::BOTH.map(|side| (round, side))) {
        for (stack, share) in &round[side].shares {
            for Frame { function, line } in stack.iter().filter(|frame| frame.line.is_some()) {
                let (time, lines) = seen.entry(*function).or_default();
                *time += share;
                lines[side].extend(line);
            }
        }
    }
    let mut seen = Vec::from_iter(seen);
    seen.retain(|(function, _)| functions.file(*function).is_some_and(|file| sources.has(file)));
    seen.sort_by(|(_, (a, _)), (_, (b, _))| b.total_cmp(a));
    let edit = |(function, (_, lines)): (usize, _)| {
        Some((function, sources.edit(functions.name(function), functions.file(function)?, &lines)?))
    };
    seen.into_iter().take(MAX_LOOKED_UP).filter_map(edit).collect()
}

/// From a function that is gone to the one new function of its name, which is the same in another file.
fn moves(edits: &mut HashMap<usize, Edit>, functions: &Functions) -> HashMap<usize, usize> {
    let mut by_name = HashMap::<_, Vec<_>>::new();
    for (function, edit) in edits.iter().filter(|(_, edit)| **edit != Edit::Touched) {
        by_name.entry(short_name(functions.name(*function))).or_default().push((*edit, *function));
    }
    let pairs = by_name.into_values().filter_map(|named| match named[..] {
        [(Edit::Gone, old), (Edit::New, new)] | [(Edit::New, new), (Edit::Gone, old)] => {
            Some((old, new))
        }
        _ => None,
    });
    let moves: HashMap<_, _> = pairs.collect();
    edits.extend(moves.values().map(|new| (*new, Edit::Touched)));
    moves
}

impl Search<'_> {
    /// Each sample goes to the innermost function of the project's or, `with_callees`, to the innermost edited one.
    fn charge(&self, with_callees: bool) -> Found {
        let mut accounts = HashMap::<usize, Account>::new();
        let count = self.rounds.len();
        for (number, side) in (0..count).flat_map(|number| Side::BOTH.map(|side| (number, side))) {
            for (stack, share) in &self.rounds[number][side].shares {
                let edited = stack
                    .iter()
                    .rposition(|frame| with_callees && self.edits.contains_key(&frame.function));
                let own = || stack.iter().rposition(|frame| self.functions.is_own(frame.function));
                let at = edited.or_else(own).unwrap_or(stack.len() - 1);
                let function = self.moves.get(&stack[at].function).unwrap_or(&stack[at].function);
                let account = accounts.entry(*function).or_insert_with(|| Account {
                    shares: vec![Sides::default(); count],
                    lines: Sides::default(),
                    has_callees: false,
                    callees: HashMap::new(),
                });
                account.shares[number][side] += share;
                account.has_callees |= own().is_some_and(|own| own > at);
                if let Some(line) = stack[at].line {
                    *account.lines[side].entry(line).or_default() += share;
                }
                if let Some(callee) = stack.get(at + 1) {
                    account.callees.entry(callee.function).or_default()[side] +=
                        share / count as f64;
                }
            }
        }
        let (mut causes, mut largest_unnamed) = (Vec::new(), 0.0);
        let mut is_sharp = !accounts.is_empty();
        let user = self.scale.user();
        for (function, account) in &accounts {
            let share = |round: usize, side| Share {
                value: account.shares[round][side],
                samples: self.rounds[round][side].samples,
            };
            let pairs: Vec<_> =
                (0..count).map(|round| Side::BOTH.map(|side| share(round, side))).collect();
            let change = ShareChange::of(&pairs, self.scale.luck);
            is_sharp &= change.margin * user.base.max(user.head) < MOST * self.scale.change().abs();
            match self.judge(*function, account, change) {
                Some(cause) => causes.push((cause, account)),
                None => {
                    let by = change.head * user.head - change.base * user.base;
                    largest_unnamed = f64::max(largest_unnamed, by / self.scale.change());
                }
            }
        }
        causes.sort_by(|(a, _), (b, _)| b.change.abs().total_cmp(&a.change.abs()));
        let placed = causes
            .into_iter()
            .take(MAX_CAUSES)
            .map(|(cause, account)| Cause { line: self.line(&cause, account), ..cause });
        let mut causes: Vec<Cause> = placed.collect();
        causes.sort_by_key(|cause| cause.share < 0.0);
        // What only works against a change explains nothing by itself.
        if causes.iter().all(|cause| cause.share < 0.0) {
            causes.clear();
        }
        Found { causes, is_sharp, largest_unnamed }
    }

    /// The hottest line that the other side lacks, or else the hottest.
    fn line(&self, cause: &Cause, account: &Account) -> Option<u32> {
        let side = if cause.edit == Some(Edit::Gone) { Side::Base } else { Side::Head };
        let (file, mut lines) = (cause.file.as_ref()?, Vec::from_iter(&account.lines[side]));
        lines.sort_by(|a, b| b.1.total_cmp(a.1));
        let mut lines = lines.into_iter().take(MAX_LOOKED_UP).map(|(line, _)| *line);
        lines.clone().find(|line| self.sources.is_only_on(side, file, *line)).or(lines.next())
    }

    /// Whether it only drives the code that is measured, so that all time is below it in any case.
    fn is_driver(&self, function: usize) -> bool {
        ["main", "anonymous"].contains(&short_name(self.functions.name(function)).as_str())
            || self.functions.name(function).ends_with("<module>")
            || self
                .functions
                .file(function)
                .is_some_and(|file| is_benchmark(file) || file.ends_with("_test.go"))
    }

    fn judge(&self, function: usize, account: &Account, found: ShareChange) -> Option<Cause> {
        let (Scale { whole, error, bias, is_in_doubt, .. }, user) = (self.scale, self.scale.user());
        let (base, head) = (found.base * user.base, found.head * user.head);
        let (by, share) = (head - base, (head - base) / self.scale.change());
        // That the whole changed is settled, so the row's own error widens the interval but vetoes nothing.
        let margin = (found.margin * user.base.max(user.head)).hypot(bias * by);
        let [less, more] = error.map(|error| margin.hypot(found.head * error));
        let edit = self.edits.get(&function).copied();
        let with_callees = account.has_callees;
        let (growth, of_all) = ((head / base).ln().abs(), (user.head / user.base).ln().abs());
        let has_moved = (found.head - found.base) * by.signum() > found.margin;
        let stands_out = has_moved && growth >= STANDS_OUT * of_all;
        let is_suspect = edit.is_some() && !self.is_driver(function);
        let is_named = match share > 0.0 {
            true => {
                stands_out
                    || share >= MUCH && (has_moved || is_suspect)
                    || share >= MOST && !with_callees && (edit.is_some() || !is_in_doubt)
            }
            false => stands_out && growth >= OFFSETS,
        };
        if !is_named || share.abs() < LEAST_SHARE || by.abs() <= margin {
            return None;
        }
        let callees = account.callees.iter();
        let callees = callees.map(|(callee, share)| {
            (callee, (share.head * user.head - share.base * user.base) / by)
        });
        let callee = callees.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, part)| *part >= 0.5);
        Some(Cause {
            function: self.functions.name(function).to_owned(),
            file: self.functions.file(function).map(String::from),
            line: None,
            base,
            head,
            change: by / whole.base,
            interval: [by - less, by + more].map(|end| end / whole.base),
            share,
            edit,
            callee: callee.map(|(callee, _)| self.functions.name(*callee).to_owned()),
            with_callees,
        })
    }
}
