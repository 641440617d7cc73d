//! Finding by trial how large each batch should be and how long its samples, and which benchmarks are too
//! slow or too broken to share a process.

use std::collections::VecDeque;
use std::time::Duration;

use super::noise::lower_noise;
use crate::measure::batch::{Batch, Member, Outcomes, Tried, name_of};
use crate::measure::batch_runner::{BatchRunner, SplitError};
use crate::measure::budget::Work;
use crate::measure::failure::Reason;
use crate::measure::figures::Figures;
use crate::measure::note::Unsplit;
use crate::measure::pass::Pass;
use crate::model::{Mode, Side, Sides};
use crate::rig::{Fault, Program};

/// Many short samples beat a few long ones, since each has its own layout and its own memory.
pub const SHORTEST: Duration = Duration::from_millis(3);
/// For a benchmark that allocates. A shorter sample pays, by chance, for a collection or for new pages.
const SHORTEST_ALLOCATING: Duration = Duration::from_millis(12);
const LONGEST: Duration = Duration::from_millis(640);
/// What a sample may take beyond its length and the harness's start, before another way is tried.
const PATIENCE: Duration = Duration::from_millis(250);
const MAX_BATCH: usize = 128;
/// A batch's benchmarks together take about this many times as long as starting their process.
const WORK_PER_START: f64 = 4.0;
/// What it takes to copy a program and to talk to the agent, for each sample.
const OWN_START: Duration = Duration::from_millis(3);
/// A benchmark runs alone if one iteration takes longer than this, and than starting a process.
const SLOW: Duration = Duration::from_millis(30);

/// The side on which a trial went wrong, and how.
type Problem = (Side, Reason);

struct Waiting {
    batch: Batch,
    programs: Sides<Option<Vec<Program>>>,
    /// From which one of its benchmarks counts as slow.
    threshold: Duration,
}

impl Waiting {
    fn new(runner: &BatchRunner<'_, '_, '_>, batch: Batch, threshold: Duration) -> Waiting {
        Waiting { batch, programs: runner.programs.clone(), threshold }
    }
}

/// Goes through the benchmarks of one `[[benchmark]]`.
pub struct Tuner<'a> {
    pass: Pass<'a>,
    /// From the listing, the suite's own command and the trials so far.
    seen: Figures,
    /// The benchmarks failed together too, so one that fails alone may simply be broken.
    failed_together: bool,
    /// The parts of batches that did not work as a whole. These and the `slow` benchmarks wait for all
    /// others, so that a short budget goes first to those that can have an answer.
    parts: VecDeque<Waiting>,
    slow: VecDeque<Waiting>,
    pub tried: Vec<Tried>,
    /// Those that failed, and those that there was no time for.
    pub given_up: Vec<Tried>,
}

impl<'a> Tuner<'a> {
    pub fn new(pass: Pass<'a>, seen: Figures, failed_together: bool) -> Self {
        let (parts, slow, tried, given_up) = Default::default();
        Tuner { pass, seen, failed_together, parts, slow, tried, given_up }
    }

    /// `all` are benchmarks of one invocation.
    pub async fn add(
        &mut self,
        runner: &mut BatchRunner<'_, '_, '_>,
        mut all: Batch,
    ) -> Result<(), SplitError> {
        let (size, start) = match self.size(runner, &mut all).await {
            Err(SplitError::NoTime) => (usize::MAX, Duration::ZERO),
            found => found?,
        };
        let threshold = start.max(SLOW);
        self.set_slow_apart(runner, &mut all, threshold);
        let is_lengthened = |member: &Member| {
            all.length < SHORTEST_ALLOCATING && self.seen.allocates(name_of(member))
        };
        let (long, short) = all.members.iter().cloned().partition(is_lengthened);
        let long = Batch { length: SHORTEST_ALLOCATING, ..all.with(long) };
        for batch in in_parts(&all.with(short), size).chain(in_parts(&long, size.div_ceil(2))) {
            match self.has_time(runner) {
                true => self.tune(runner, batch, threshold).await?,
                false => self.given_up.push((batch, Outcomes::default())),
            }
        }
        Ok(())
    }

    /// Tries what has waited.
    pub async fn finish(&mut self, runner: &mut BatchRunner<'_, '_, '_>) -> Result<(), SplitError> {
        loop {
            let has_time = !self.parts.is_empty() || self.has_time(runner);
            let Some(next) = self.parts.pop_front().or_else(|| self.slow.pop_front()) else {
                return Ok(());
            };
            runner.programs = next.programs;
            match has_time {
                true => self.tune(runner, next.batch, next.threshold).await?,
                false => self.given_up.push((next.batch, Outcomes::default())),
            }
        }
    }

    /// Whether it has found a benchmark that explains why they fail or take so long together.
    pub fn has_found_a_fault(&self) -> bool {
        let is_far_slower = |member: &Member| {
            let times = Sides::from_fn(|side| self.seen.least_time(side, member[side].as_ref()?));
            times.base.zip(times.head).is_some_and(|(base, head)| head > SLOW.max(4 * base))
        };
        let is_marked =
            |member: &Member| member.head.iter().any(|name| self.seen.has_failed(Side::Head, name));
        let mut outcomes = self.given_up.iter().flat_map(|(_, it)| it.base.iter().chain(&it.head));
        let mut members = self.tried.iter().flat_map(|(batch, _)| &batch.members);
        outcomes.any(|outcome| outcome.fault.is_some())
            || members.any(|member| is_far_slower(member) || is_marked(member))
    }

    fn has_time(&self, runner: &BatchRunner<'_, '_, '_>) -> bool {
        self.tried.is_empty() || !runner.context.budget.left_for(Work::NewBatch).is_zero()
    }

    fn is_slow(&self, member: &Member, threshold: Duration) -> bool {
        let time = |side: Side| self.seen.least_time(side, member[side].as_ref()?);
        Side::BOTH.into_iter().filter_map(time).any(|time| time > threshold)
    }

    /// Says whether the batch had any such benchmarks in company.
    fn set_slow_apart(
        &mut self,
        runner: &BatchRunner<'_, '_, '_>,
        batch: &mut Batch,
        threshold: Duration,
    ) -> bool {
        let has_company = batch.members.len() > 1;
        let is_slow = |member: &mut Member| has_company && self.is_slow(member, threshold);
        let slow = Vec::from_iter(batch.members.extract_if(.., is_slow));
        let alone = slow.iter().map(|member| batch.with(vec![member.clone()]));
        self.slow.extend(alone.map(|batch| Waiting::new(runner, batch, threshold)));
        !slow.is_empty()
    }

    /// How many benchmarks share a process, and how long one takes to start. It gives `all` their way and
    /// their length, and takes out those that it has found to be broken.
    async fn size(
        &mut self,
        runner: &mut BatchRunner<'_, '_, '_>,
        all: &mut Batch,
    ) -> Result<(usize, Duration), SplitError> {
        if runner.harness.is_none() || self.pass.mode_of(runner.harness) != Mode::Paired {
            return Ok((1, Duration::MAX));
        } else if !self.has_time(runner) {
            return Err(SplitError::NoTime);
        }
        let Some((one, outcomes)) = self.first_that_works(runner, all).await? else {
            return Ok((1, Duration::MAX));
        };
        let time = |outcomes: &Outcomes| {
            let usages = outcomes.head.iter().chain(&outcomes.base).map(|outcome| outcome.usage);
            usages.map(|usage| usage.wall.saturating_sub(usage.waited)).min().unwrap_or_default()
        };
        let (alone, mut each) = (time(&outcomes), SHORTEST);
        let others = all.members.iter().filter(|member| **member != one.members[0]);
        let others = others.filter(|member| !self.is_slow(member, SLOW)).take(3);
        let several = one.with(one.members.iter().chain(others).cloned().collect());
        if let more @ 1.. = several.members.len() - 1 {
            let together = time(&runner.play_hastily(&several, patience(runner, &several)).await?);
            each = each.max(together.saturating_sub(alone) / more as u32);
        }
        let start = alone.saturating_sub(each).min(runner.start_limit) + OWN_START;
        let size = ((WORK_PER_START * start.div_duration_f64(each)) as usize).clamp(1, MAX_BATCH);
        let size = all.members.len().div_ceil(all.members.len().div_ceil(size));
        (all.way, all.length) = (one.way, (start / (2 * size as u32)).clamp(SHORTEST, LONGEST));
        Ok((size, start))
    }

    /// A quick benchmark alone. If the first, the last and the middle one are broken, so are all.
    async fn first_that_works(
        &mut self,
        runner: &mut BatchRunner<'_, '_, '_>,
        all: &mut Batch,
    ) -> Result<Option<Tried>, SplitError> {
        let mut outcomes = Outcomes::default();
        for halves in [0, 2, 1] {
            let mut quick = Vec::from_iter(0..all.members.len());
            if quick.iter().any(|place| !self.is_slow(&all.members[*place], SLOW)) {
                quick.retain(|place| !self.is_slow(&all.members[*place], SLOW));
            }
            let Some(last) = quick.len().checked_sub(1) else { return Ok(None) };
            let place = quick[last * halves / 2];
            match find_way(runner, all.with(vec![all.members[place].clone()]), usize::MAX).await? {
                (tried, None) => return Ok(Some(tried)),
                (tried, Some(problem)) => {
                    outcomes.clone_from(&tried.1);
                    self.give_up(runner, tried, problem)?;
                    all.members.remove(place);
                }
            }
        }
        if !all.members.is_empty() {
            self.given_up.push((all.clone(), outcomes));
            all.members.clear();
        }
        Ok(None)
    }

    async fn tune(
        &mut self,
        runner: &mut BatchRunner<'_, '_, '_>,
        batch: Batch,
        threshold: Duration,
    ) -> Result<(), SplitError> {
        let parts = match self.try_batch(runner, batch.clone(), threshold).await {
            Err(SplitError::NoTime) => {
                self.given_up.push((batch, Outcomes::default()));
                return Ok(());
            }
            parts => parts?,
        };
        self.parts.extend(parts.into_iter().map(|part| Waiting::new(runner, part, threshold)));
        Ok(())
    }

    /// Keeps the batch in the quickest way that works, or gives the parts to try in its place. One that
    /// fails, or needs a later way than the others, is halved until the benchmarks that cause this are alone.
    async fn try_batch(
        &mut self,
        runner: &mut BatchRunner<'_, '_, '_>,
        mut batch: Batch,
        threshold: Duration,
    ) -> Result<Vec<Batch>, SplitError> {
        runner.context.show(&runner.rules.benchmark.name, name_of(&batch.members[0]));
        let (earlier, later) = batch.members.split_at(batch.members.len() / 2);
        let last_way = if earlier.is_empty() { usize::MAX } else { batch.way };
        match find_way(runner, Batch { way: 0, ..batch.clone() }, last_way).await? {
            (tried, Some(problem)) if earlier.is_empty() => self.give_up(runner, tried, problem)?,
            (_, Some(_)) => return Ok([earlier, later].map(|half| batch.with(half.into())).into()),
            (tried, None) => {
                let round = runner.read_round(&tried.0, &tried.1);
                Side::BOTH.into_iter().for_each(|side| self.seen.add(side, &round[side]));
                if self.set_slow_apart(runner, &mut batch, threshold) {
                    return Ok(Vec::from_iter(Some(batch).filter(|rest| !rest.members.is_empty())));
                }
                self.tried.push(lower_noise(runner, tried, self.pass).await?);
            }
        }
        Ok(Vec::new())
    }

    /// For a benchmark that failed alone. Unless it is broken, it needs the others, and all must run whole.
    fn give_up(
        &mut self,
        runner: &mut BatchRunner<'_, '_, '_>,
        (batch, outcomes): Tried,
        (side, reason): Problem,
    ) -> Result<(), SplitError> {
        let member = &batch.members[0];
        let has_worked = member[side].iter().any(|name| self.seen.has_speed(side, name));
        let works_on_base = side == Side::Head && member.base.is_some();
        let was_stopped = matches!(reason, Reason::Command(Fault::TooSlow(_) | Fault::OverBudget));
        // With its own `list`, the suite has said that each runs alone.
        let is_broken = runner.harness.is_none()
            || was_stopped
            || self.failed_together
            || works_on_base && !has_worked;
        if !is_broken {
            let why = Unsplit::FailedAlone { side, name: name_of(member).to_owned(), reason };
            let outcome = outcomes[side].clone().unwrap_or_default();
            return Err(SplitError::after(&outcome, why, runner.context));
        }
        self.given_up.push((batch, outcomes));
        Ok(())
    }
}

/// Of equal sizes, up to `most`.
fn in_parts(all: &Batch, most: usize) -> impl Iterator<Item = Batch> {
    let count = all.members.len();
    let size = count.div_ceil(count.div_ceil(most).max(1)).max(1);
    all.members.chunks(size).map(|members| all.with(members.to_vec()))
}

/// Some harnesses have several ways to shorten a benchmark. This finds the first that works, or gives
/// the problem with the `last_way`.
async fn find_way(
    runner: &mut BatchRunner<'_, '_, '_>,
    mut batch: Batch,
    last_way: usize,
) -> Result<(Tried, Option<Problem>), SplitError> {
    let last_way = last_way.min(runner.harness.map_or(0, |harness| harness.ways - 1));
    // A name that a run has printed must be printed again. A list may name one that is skipped.
    let must_appear = runner.harness.is_some_and(|harness| harness.names.is_none());
    loop {
        let patience = patience(runner, &batch);
        let outcomes = match batch.members.len() {
            1 => runner.play(&batch, patience).await?,
            _ => runner.play_hastily(&batch, patience).await?,
        };
        let problem =
            Side::BOTH.into_iter().find_map(|side| match runner.read(&batch, side, &outcomes) {
                Ok(parsed) if !must_appear || parsed.names().len() == batch.names(side).len() => {
                    None
                }
                Ok(_) => Some((side, Reason::NoResult)),
                Err(reason) => Some((side, reason)),
            });
        if problem.is_none() || batch.way >= last_way {
            return Ok(((batch, outcomes), problem));
        }
        batch.way += 1;
    }
}

/// How long a side may take, if there is another way to try after that.
fn patience(runner: &BatchRunner<'_, '_, '_>, batch: &Batch) -> Option<Duration> {
    let has_another = runner.harness.is_some_and(|harness| batch.way + 1 < harness.ways);
    let expected = runner.start_limit + batch.length * batch.members.len() as u32;
    (has_another && runner.sets_length(batch)).then_some(4 * expected + PATIENCE)
}
