//! A benchmark that changed, and how to run it alone under the profiler.

use std::time::Duration;

use indexmap::IndexMap;

use crate::config::{Benchmark, LoadStage};
use crate::formats::{self, Format, Frames, Harness};
use crate::measure::batch::{Batch, name_of};
use crate::measure::reading;
use crate::measure::sample::{GroupResult, Layout, Setup, Variation};
use crate::measure::waits::Waits;
use crate::model::{Mode, Row, Side, is_speed};
use crate::rig::{Capture, Fault, Load, ProfileOrder, Profiler, Task};

const SHORTEST_PERIOD: Duration = Duration::from_micros(125);
/// A long command is sampled less often, to give about so many.
const SAMPLES: u32 = 20_000;
/// Of one side's turn.
const LENGTH: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(1));
const LONGEST_STAGE_SECONDS: u64 = 5;

pub struct Subject {
    pub row: Row,
    /// All of its benchmark's.
    pub rows: Vec<Row>,
    /// Otherwise a profile would mix it with other benchmarks.
    pub runs_alone: bool,
    /// The benchmark that the profiler is to pick out of those that its command runs.
    only: Option<String>,
    /// Of one side, when it was measured.
    sample_time: Duration,
    /// The row is of the whole process, and not of what a harness timed in it.
    is_whole: bool,
    benchmark: Benchmark,
    batch: Option<Batch>,
    variation: Variation,
    may_relink: bool,
}

pub struct Command {
    pub task: Task,
    pub load: Option<Load>,
}

impl Subject {
    /// One for each of a group's benchmarks whose speed has changed.
    pub fn all(group: &GroupResult) -> Vec<Subject> {
        let GroupResult {
            rows,
            mode,
            round_time,
            setup: Setup { benchmark, batch, printed, variation },
            ..
        } = group;
        let (batch, printed) = (batch.as_ref(), *printed);
        let mut by_name = IndexMap::<_, Vec<&Row>>::new();
        rows.iter().for_each(|row| by_name.entry(row.key.harness_name()).or_default().push(row));
        let has_parts = benchmark.service.is_some() || !benchmark.steps.is_empty();
        let is_picked =
            printed > 1 && benchmark.format.as_ref().is_some_and(Format::is_picked_by_profiler);
        let subject = |(name, rows): (&&str, &Vec<&Row>)| {
            let is_of_speed = |row: &&&Row| is_speed(&row.unit) || row.key.metric == "instructions";
            let changed = rows.iter().filter(|row| row.is_called() && row.change.is_some());
            let rank = |row: &&&Row| (row.key.metric != "time", row.key.metric != "throughput");
            let row = changed.filter(is_of_speed).min_by_key(rank)?;
            let member = batch.and_then(|batch| match &batch.members[..] {
                [only] => Some(only),
                all => all.iter().find(|member| name_of(member) == *name),
            });
            let is_selected = batch.is_some_and(|batch| batch.invocations.head.is_some());
            Some(Subject {
                row: (*row).clone(),
                rows: rows.iter().copied().cloned().collect(),
                runs_alone: has_parts || is_selected || is_picked || printed == 1,
                only: is_picked.then(|| (*name).to_owned()),
                sample_time: *round_time / 2 / batch.map_or(1, |batch| batch.members.len() as u32),
                is_whole: *mode != Mode::Paired,
                benchmark: benchmark.clone(),
                batch: batch.zip(member).map(|(batch, member)| Batch {
                    members: vec![member.clone()],
                    mode: Mode::Paired,
                    waits: Waits::Few,
                    ..batch.clone()
                }),
                variation: variation.clone(),
                may_relink: true,
            })
        };
        by_name.iter().filter_map(subject).collect()
    }

    pub fn profiler(&self) -> Profiler {
        match self.variation.is_native() {
            true if self.is_counted() && self.can_be_simulated() => Profiler::Callgrind,
            true => Profiler::Native,
            false => Profiler::Runtime,
        }
    }

    pub fn is_counted(&self) -> bool {
        self.row.key.metric == "instructions"
    }

    /// Whether Callgrind can run it. Under Callgrind, a service would be too slow for its loader.
    pub fn can_be_simulated(&self) -> bool {
        self.variation.is_native() && self.variation.suits_callgrind() && self.stage().is_none()
    }

    pub fn is_relinked(&self) -> bool {
        self.may_relink && self.variation.is_relinking()
    }

    pub fn stage(&self) -> Option<&LoadStage> {
        let name = self.row.key.harness_name();
        let is_its = |stage: &&LoadStage| {
            name.strip_prefix(&stage.name)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.benchmark.stages.iter().filter(is_its).max_by_key(|stage| stage.name.len())
    }

    fn harness(&self, side: Side) -> Option<&'static Harness> {
        let selected = self.batch.as_ref().and_then(|batch| batch.invocations[side].as_ref());
        selected.map(|invocation| invocation.harness).or(self.benchmark.format.as_ref()?.harness())
    }

    /// Whose frames, and whose work around the benchmark, are to be left out.
    pub fn harness_frames(&self, side: Side) -> Option<Frames> {
        let of_harness = self.harness(side).and_then(|harness| harness.frames);
        of_harness.or(self.benchmark.format.as_ref()?.frames()).filter(|_| !self.is_whole)
    }

    /// Whether the row's time is that of a command from its start to its end.
    pub fn times_process(&self) -> bool {
        self.is_whole || self.benchmark.format.is_none()
    }

    /// Whether the command's output shows which benchmarks the profile is of. pyperf prints them all.
    fn names_what_ran(&self, side: Side) -> bool {
        self.harness(side).is_some() || self.benchmark.format == Some(Format::BenchmarkJs)
    }

    /// Some harnesses can select only a whole test, with all its benchmarks.
    pub fn had_company(&self, side: Side, output: &[u8]) -> bool {
        let format = self.benchmark.format.as_ref().filter(|_| self.names_what_ran(side));
        format
            .and_then(|format| formats::parse(format, output).ok())
            .is_some_and(|parsed| parsed.names().len() > 1)
    }

    /// The least that a round takes.
    pub fn round_time(&self) -> Duration {
        2 * self.stage().map_or(self.sample_time, |stage| stage.warmup + Duration::from_secs(1))
    }

    /// False if it had stopped already.
    pub fn stop_relinking(&mut self) -> bool {
        std::mem::take(&mut self.may_relink)
    }

    pub fn accepts(&self, fault: &Fault) -> bool {
        self.benchmark.format.as_ref().is_some_and(|format| reading::is_accepted(format, fault))
    }

    /// For a turn of about `length`.
    pub fn task(
        &self,
        side: Side,
        profiler: Profiler,
        layout: Layout,
        length: Duration,
        timeout: Duration,
    ) -> Command {
        let (benchmark, turn) = (&self.benchmark, length.clamp(LENGTH.0, LENGTH.1));
        let mut task = Task {
            run: benchmark.run_on(side).unwrap_or_default().to_owned(),
            vary: self.variation.with_symbols(side, self.may_relink.then_some(layout)),
            ..reading::task(benchmark, &self.row.key.scenario, Mode::Paired, timeout)
        };
        if !self.names_what_ran(side) {
            task.capture = Capture::Nothing;
        }
        if let Some(batch) = &self.batch {
            // A harness warms up for about as long as it times.
            let batch = Batch { length: batch.length.max(turn / 2), ..batch.clone() };
            task = batch.task(side, task.clone()).unwrap_or(task);
        }
        let (mut repeat_for, mut keep_last) = (Duration::ZERO, Duration::MAX);
        let mut load = reading::load_test(benchmark);
        let step = benchmark.steps.iter().position(|step| step.name == self.row.key.harness_name());
        if let Some((load, stage)) = load.as_mut().zip(self.stage()) {
            let seconds = Duration::from_secs(length.as_secs().clamp(1, LONGEST_STAGE_SECONDS));
            let duration = stage.duration.min(seconds);
            load.stages = vec![LoadStage { duration, ..stage.clone() }];
            keep_last = duration;
        } else if step.is_none() {
            let has_harness = self.harness(side).is_some() || self.harness_frames(side).is_some();
            if task.before.is_none() && task.after.is_none() && !has_harness {
                repeat_for = turn;
            }
        }
        let (period, only) = (SHORTEST_PERIOD.max(self.sample_time / SAMPLES), self.only.clone());
        task.profile = Some(ProfileOrder { step, repeat_for, keep_last, period, profiler, only });
        Command { task, load }
    }
}
