//! Cutting a harness into batches, and finding by trial how large and how long each should be.
//!
//! If anything goes otherwise than expected, the suite's own command is measured whole.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use tokio::time::Instant;

use super::batch::{Batch, Invocation, Member, name_of};
use super::compare::Driver;
use super::rules::Rules;
use super::{Progress, sample};
use crate::config::NameGlob;
use crate::formats::{Command, Format, Harness, MAX_NAME_BYTES, MAX_ROWS, Parsed, Start};
use crate::model::{HarnessLaunch, Side, Sides};
use crate::rig::{Capture, Fault, Hooks, LAUNCHES_FILE, Outcome, Program, RigError, Task, Vary};
use crate::text::decode;

/// Many short samples beat a few long ones, since each has its own layout and its own memory.
const SHORTEST: Duration = Duration::from_millis(10);
const LONGEST: Duration = Duration::from_millis(640);
/// A benchmark is still warming up if it is this much slower than in a sample four times as long.
const COLD: f64 = 1.25;
/// What a sample may take beyond its length and the harness's start, before another way is tried.
const PATIENCE: Duration = Duration::from_millis(250);
/// A benchmark uses several cores if its CPU time, or its time without them, differs by this factor.
const MANY_CORES: f64 = 1.5;
const MAX_BATCH: usize = 32;

/// A batch, and its first round, which is its warm-up.
pub type Tried = (Batch, Sides<Option<Outcome>>);

pub enum SplitError {
    Rig(RigError),
    /// Why the command must run whole.
    Whole(String),
}

impl From<RigError> for SplitError {
    fn from(error: RigError) -> Self {
        SplitError::Rig(error)
    }
}

/// One side's benchmarks.
#[derive(Default)]
struct Listing {
    invocations: Vec<Arc<Invocation>>,
    /// Each with the place of its invocation.
    names: IndexMap<String, Option<usize>>,
    /// The longest that one listing took, which is at least the harness's start.
    took: Duration,
}

pub struct Splitter<'s, 'a> {
    driver: &'s mut Driver<'a>,
    rules: Rules<'s>,
    harness: Option<&'static Harness>,
    /// Whether there will be rounds enough to repay finding the best length.
    tunes: bool,
    start_limit: Duration,
    /// What the batches of one invocation use, once the first has shown it.
    programs: Sides<Option<Vec<Program>>>,
}

impl<'s, 'a> Splitter<'s, 'a> {
    /// None where the benchmark is not one that can be split.
    pub fn new(driver: &'s mut Driver<'a>, rules: Rules<'s>, tunes: bool) -> Option<Self> {
        let benchmark = rules.benchmark;
        let harness = benchmark.format.as_ref().and_then(|format| format.harness());
        let fits = |it: &&Harness| benchmark.list.is_none() && it.command(&benchmark.run).is_some();
        let harness = harness.filter(fits).filter(|_| benchmark.service.is_none());
        let (start_limit, programs) = Default::default();
        (harness.is_some() || benchmark.list.is_some()).then_some(Splitter {
            driver,
            rules,
            harness,
            tunes,
            start_limit,
            programs,
        })
    }

    pub async fn split(mut self, filter: Option<&NameGlob>) -> Result<Vec<Tried>, SplitError> {
        let listed =
            Sides { base: self.list(Side::Base).await?, head: self.list(Side::Head).await? };
        self.start_limit = listed.base.took.max(listed.head.took);
        let mut by_invocation = IndexMap::<_, Vec<Member>>::new();
        for member in members(self.rules, &listed) {
            if filter.is_none_or(|glob| self.rules.picks(glob, name_of(&member))) {
                let place = |side: Side| listed[side].names[member[side].as_ref()?];
                by_invocation.entry(Side::BOTH.map(place)).or_default().push(member);
            }
        }
        let mut tried = Vec::new();
        for ([base, head], members) in by_invocation {
            let places = Sides { base, head };
            let invocations =
                Sides::from_fn(|side| Some(listed[side].invocations[places[side]?].clone()));
            self.programs = Sides::default();
            let all = Batch { invocations, members, length: SHORTEST, way: 0, one_core: false };
            let (size, length) = self.size(&all).await?;
            for members in all.members.chunks(size) {
                let batch = Batch {
                    members: members.to_vec(),
                    invocations: all.invocations.clone(),
                    length,
                    way: 0,
                    one_core: false,
                };
                tried.push(self.tune(batch).await?);
            }
        }
        let is_silent = |(batch, first): &Tried| {
            Side::BOTH.iter().all(|side| self.read(batch, *side, first) == Ok(Parsed::default()))
        };
        match !tried.is_empty() && tried.iter().all(is_silent) {
            true => Err(SplitError::Whole("its benchmarks gave no results alone".to_owned())),
            false => Ok(tried),
        }
    }

    fn whole(&self) -> Task {
        sample::task(
            self.rules.benchmark,
            self.rules.scenario,
            self.rules.mode,
            self.driver.time_left(),
        )
    }

    /// The output of a command that only prepares, and must succeed.
    async fn ask(&mut self, side: Side, task: Task) -> Result<String, SplitError> {
        let outcome = self.driver.agent.sample(side, &task).await?;
        match &outcome.fault {
            None => Ok(decode(&outcome.output).into_owned()),
            Some(fault) => {
                Err(self
                    .give_up(&outcome, format!("on the {side}, listing its benchmarks {fault}")))
            }
        }
    }

    fn give_up(&mut self, outcome: &Outcome, why: String) -> SplitError {
        (self.driver.progress)(Progress::Log(format!("{}\n", outcome.log.trim_end())));
        SplitError::Whole(why)
    }

    async fn invocations(
        &mut self,
        side: Side,
        harness: &'static Harness,
    ) -> Result<Vec<Invocation>, SplitError> {
        let Start::Launcher(_) = harness.start else {
            let command = harness.command(&self.rules.benchmark.run);
            return Ok(Vec::from_iter(command.map(|command| Invocation {
                harness,
                command,
                env: Default::default(),
            })));
        };
        let capture = Capture::File(LAUNCHES_FILE.to_owned());
        let launches =
            self.ask(side, Task { hooks: Hooks::Launches, capture, ..self.whole() }).await?;
        let invocations = launches.lines().map(|line| {
            let mut launch: HarnessLaunch = serde_json::from_str(line).ok()?;
            // Or Criterion would ask Cargo for it at every start.
            launch.env.entry("CRITERION_HOME".to_owned()).or_insert("target/criterion".to_owned());
            Some(Invocation { harness, command: Command::of_launch(&launch), env: launch.env })
        });
        invocations
            .collect::<Option<_>>()
            .ok_or(SplitError::Whole("its programs are unknown".to_owned()))
    }

    async fn list(&mut self, side: Side) -> Result<Listing, SplitError> {
        let (mut listing, mut names) = (Listing::default(), Vec::new());
        self.show("listing");
        if let Some(list) = self.rules.benchmark.list.clone() {
            let listed = self
                .ask(side, Task { run: list, capture: Capture::Stdout, ..self.whole() })
                .await?;
            names.extend(listed.lines().map(|name| (name.trim().to_owned(), None)));
        } else if let Some(harness) = self.harness {
            for (place, invocation) in
                self.invocations(side, harness).await?.into_iter().enumerate()
            {
                let start = Instant::now();
                names.extend(
                    self.names(side, &invocation)
                        .await?
                        .into_iter()
                        .map(|name| (name, Some(place))),
                );
                listing.took = listing.took.max(start.elapsed());
                listing.invocations.push(invocation.into());
            }
        }
        names.retain(|(name, _)| !name.is_empty());
        listing.names.extend(names.iter().cloned());
        let why = match names.len() {
            0 => "lists no benchmarks",
            count if count > MAX_ROWS => "lists too many benchmarks",
            _ if names.iter().any(|(name, _)| name.len() > MAX_NAME_BYTES) => {
                "lists a name that is too long"
            }
            count if count > listing.names.len() => "lists a name twice",
            _ => return Ok(listing),
        };
        Err(SplitError::Whole(format!("the {side} {why}")))
    }

    async fn names(
        &mut self,
        side: Side,
        invocation: &Invocation,
    ) -> Result<Vec<String>, SplitError> {
        let mut command = invocation.command.clone();
        (invocation.harness.list)(&mut command);
        let task = invocation.task(&command, self.whole());
        if let Some(names) = invocation.harness.names {
            return Ok(names(&self.ask(side, Task { capture: Capture::Stdout, ..task }).await?));
        }
        let outcome = self.driver.agent.sample(side, &task).await?;
        match sample::read(self.rules.benchmark, self.rules.mode, true, &outcome) {
            // A failure may have ended the run, and hide the benchmarks after it.
            Ok(parsed) if outcome.fault.is_none() => {
                Ok(parsed.names().into_iter().map(String::from).collect())
            }
            _ => Err(self.give_up(
                &outcome,
                format!("on the {side}, a brief run of all its benchmarks failed"),
            )),
        }
    }

    /// How many benchmarks share a process, and for how long each is timed, so that starting the
    /// harness takes no more than about half of a sample.
    async fn size(&mut self, all: &Batch) -> Result<(usize, Duration), SplitError> {
        if self.harness.is_none() {
            return Ok((1, SHORTEST));
        }
        let first = |count: usize| Batch { members: all.members[..count].to_vec(), ..all.clone() };
        let wall = |round: &Sides<Option<Outcome>>| {
            round.head.iter().chain(&round.base).map(|it| it.usage.wall).min().unwrap_or_default()
        };
        let few = all.members.len().min(4);
        let (one, round) = self.find_way(first(1)).await?;
        let (alone, mut each) = (wall(&round), SHORTEST);
        if few > 1 && self.start_limit.min(alone) > 3 * each {
            let together = wall(&self.play(&Batch { way: one.way, ..first(few) }, None).await?);
            each = each.max(together.saturating_sub(alone) / (few - 1) as u32);
        }
        let start = alone.saturating_sub(each).min(self.start_limit);
        let size = (start.div_duration_f64(each) as usize).clamp(1, MAX_BATCH);
        // Of equal sizes.
        let size = all.members.len().div_ceil(all.members.len().div_ceil(size));
        Ok((size, (start / (2 * size as u32)).clamp(SHORTEST, LONGEST)))
    }

    /// Lengthens the batch's samples until its benchmarks are warm.
    async fn tune(&mut self, batch: Batch) -> Result<Tried, SplitError> {
        self.show(name_of(&batch.members[0]));
        let (mut batch, mut round) = self.find_way(batch).await?;
        if self.tunes && self.rules.benchmark.format == Some(Format::Go) {
            (batch, round) = self.try_one_core(batch, round).await?;
        }
        while self.tunes && batch.length < LONGEST && self.sets_length(&batch) {
            let longer = Batch { length: 4 * batch.length, ..batch.clone() };
            let again = self.play(&longer, None).await?;
            let cold = |side| {
                Some(slower(
                    &self.read(&batch, side, &round).ok()?,
                    &self.read(&longer, side, &again).ok()?,
                    COLD,
                ))
            };
            let [base, head] = Side::BOTH.map(|side| cold(side).unwrap_or_default());
            if !base.iter().any(|name| head.contains(name)) {
                break;
            }
            (batch, round) = (longer, again);
        }
        Ok((batch, round))
    }

    /// Only for benchmarks that, on both sides, neither keep a second core busy nor take another time without it.
    async fn try_one_core(
        &mut self,
        batch: Batch,
        round: Sides<Option<Outcome>>,
    ) -> Result<Tried, SplitError> {
        let is_serial = |it: &Outcome| it.usage.cpu <= it.usage.wall.mul_f64(MANY_CORES);
        if !round.base.iter().chain(&round.head).all(is_serial) {
            return Ok((batch, round));
        }
        let alone = Batch { one_core: true, ..batch.clone() };
        let again = self.play(&alone, None).await?;
        let is_alike =
            |side| match (self.read(&batch, side, &round), self.read(&alone, side, &again)) {
                (Ok(many), Ok(one)) => {
                    many.names() == one.names()
                        && slower(&many, &one, MANY_CORES).is_empty()
                        && slower(&one, &many, MANY_CORES).is_empty()
                }
                _ => false,
            };
        Ok(if Side::BOTH.into_iter().all(is_alike) { (alone, again) } else { (batch, round) })
    }

    fn sets_length(&self, batch: &Batch) -> bool {
        let run = |batch: &Batch| Side::BOTH.map(|side| Some(batch.task(side, self.whole())?.run));
        run(batch) != run(&Batch { length: 2 * batch.length, ..batch.clone() })
    }

    async fn find_way(&mut self, mut batch: Batch) -> Result<Tried, SplitError> {
        let ways = self.harness.map_or(1, |harness| harness.ways);
        // A name that a run has printed must be printed again. A list may name one that is skipped.
        let must_appear = self.harness.is_some_and(|harness| harness.names.is_none());
        loop {
            let is_last = batch.way + 1 == ways;
            let expected = 2 * (self.start_limit + batch.length * batch.members.len() as u32);
            let patience = (!is_last && self.sets_length(&batch)).then_some(expected + PATIENCE);
            let round = self.play(&batch, patience).await?;
            let problem =
                Side::BOTH.into_iter().find_map(|side| match self.read(&batch, side, &round) {
                    Ok(parsed)
                        if !must_appear || parsed.names().len() == batch.names(side).len() =>
                    {
                        None
                    }
                    Ok(_) => Some((side, "gave no result".to_owned())),
                    Err(reason) => Some((side, reason)),
                });
            match problem {
                Some(_) if !is_last => batch.way += 1,
                // With its own `list`, the suite has said that each runs alone, so this is a plain failure.
                Some((side, reason)) if self.harness.is_some() => {
                    let why =
                        format!("on the {side}, {} run alone {reason}", name_of(&batch.members[0]));
                    return Err(self.give_up(&round[side].clone().unwrap_or_default(), why));
                }
                _ => return Ok((batch, round)),
            }
        }
    }

    /// A side that lacks the batch's benchmarks gets an empty outcome, and one after a fault gets none.
    async fn play(
        &mut self,
        batch: &Batch,
        patience: Option<Duration>,
    ) -> Result<Sides<Option<Outcome>>, RigError> {
        let mut round = Sides::<Option<Outcome>>::default();
        for side in Side::BOTH {
            let Some(mut task) = batch.task(side, self.whole()) else {
                round[side] = Some(Outcome::default());
                continue;
            };
            // Each of a `list`'s names may be a program of its own.
            let known = self.programs[side].clone().filter(|_| self.harness.is_some());
            match (&known, patience) {
                (None, _) => task.vary = Vary::Watch,
                (Some(_), None) => {}
                (Some(_), Some(patience)) => task.timeout = task.timeout.min(patience),
            }
            let outcome = round[side].insert(self.driver.agent.sample(side, &task).await?);
            outcome.programs.extend(known.unwrap_or_default());
            self.programs[side] = Some(outcome.programs.clone());
            if patience.is_some_and(|patience| outcome.usage.wall > patience) {
                outcome.fault.get_or_insert(Fault::Timeout);
            }
            if outcome.fault.is_some() && patience.is_some() {
                break;
            }
        }
        Ok(round)
    }

    fn read(
        &self,
        batch: &Batch,
        side: Side,
        round: &Sides<Option<Outcome>>,
    ) -> Result<Parsed, String> {
        sample::read_batch(self.rules, batch, side, round[side].as_ref().ok_or("did not run")?)
    }

    fn show(&mut self, what: &str) {
        let group = format!("{} ({what})", self.rules.benchmark.name);
        (self.driver.progress)(Progress::Measuring { group, round: 0, settled: 0, rows: 0 });
    }
}

/// The head's benchmarks in its order, then those that only the base has.
fn members(rules: Rules<'_>, listed: &Sides<Listing>) -> Vec<Member> {
    let names = Sides::from_fn(|side| listed[side].names.keys().map(String::as_str).collect());
    let renames = rules.renames(&names);
    let earlier: HashMap<&String, &String> = renames.iter().map(|(old, new)| (new, old)).collect();
    let on_base = |name| {
        Some(*earlier.get(name).unwrap_or(&name)).filter(|it| listed.base.names.contains_key(*it))
    };
    let heads = listed
        .head
        .names
        .keys()
        .map(|name| Sides { base: on_base(name).cloned(), head: Some(name.clone()) });
    let gone = listed
        .base
        .names
        .keys()
        .filter(|it| !listed.head.names.contains_key(*it) && !renames.contains_key(*it));
    heads.chain(gone.map(|name| Sides { base: Some(name.clone()), head: None })).collect()
}

/// The benchmarks that took more than `factor` times as long in `one` as in `other`.
fn slower(one: &Parsed, other: &Parsed, factor: f64) -> Vec<String> {
    let times = |parsed: &Parsed| -> HashMap<String, f64> {
        parsed
            .readings
            .iter()
            .filter(|it| it.metric == "time")
            .map(|it| (it.benchmark.clone(), it.value))
            .collect()
    };
    let other = times(other);
    let slower = times(one)
        .into_iter()
        .filter(|(name, time)| other.get(name).is_some_and(|it| *time > factor * it));
    slower.map(|(name, _)| name).collect()
}
