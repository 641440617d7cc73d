//! How much time each side's profile stands for. A profiler slows a command, and a harness runs for a
//! fixed time, so a profile gives only shares, and the measured row gives the time.

use super::outside::{self, Timed};
use super::stacks::{Functions, Stacks};
use super::subject::Subject;
use crate::measure::load::SERVICE_CPU;
use crate::model::{Row, Side, Sides, is_rate};
use crate::rig::Profiler;

/// By so much, and by this part of the change on the clock, CPU time must change to explain anything.
const LEAST_CPU_CHANGE: (f64, f64) = (0.02, 0.2);
const MANY_CORES: f64 = 1.2;
/// Instructions do not all take the same time.
const COUNTED_BIAS: f64 = 0.5;
const JIT_BIAS: f64 = 0.3;
/// How much a function's time varies with where the linker put it, or with how a process compiled it.
const LAYOUT_SPREAD: f64 = 0.025;
const JIT_SPREAD: f64 = 0.12;
/// A profiler slows some functions more than others.
const SAMPLED_BIAS: f64 = 0.1;

/// What a profile's times are, where they are not the row's own.
#[derive(Clone, Copy)]
pub enum Times {
    SharedByInstructions,
    InstructionsSharedByTime,
    CpuPerRequest,
    CpuOfAllThreads,
}

#[derive(Clone, Default)]
pub struct Scale {
    pub unit: &'static str,
    pub whole: Sides<f64>,
    /// How much less and how much more the head's whole may be.
    pub error: [f64; 2],
    /// How far off a function's change may be besides, as a fraction of itself.
    pub bias: f64,
    /// Parts of the whole.
    pub kernel: Sides<f64>,
    pub waiting: Sides<f64>,
    /// Waiting may explain the change, though the rounds do not show that it does.
    pub is_in_doubt: bool,
    /// How far off a function's time may be for the few layouts or processes that the rounds had.
    pub luck: f64,
    pub times: Option<Times>,
    /// The whole is CPU time, and does not show the change.
    pub is_idle: bool,
}

impl Scale {
    pub fn new(
        subject: &Subject,
        rounds: &[Sides<Stacks>],
        functions: &Functions,
        profiler: Profiler,
    ) -> Scale {
        let is_simulated = profiler == Profiler::Callgrind;
        // Such a runtime's profile leaves out its start, and the threads that compile and collect.
        let is_python = functions.files().any(|file| file.ends_with(".py"));
        let has_jit =
            profiler == Profiler::Runtime && !is_python && functions.files().next().is_some();
        let root = (rounds.len() as f64).sqrt();
        let mut scale = Scale {
            unit: if subject.is_counted() { "count" } else { "ns" },
            bias: if is_simulated != subject.is_counted() {
                COUNTED_BIAS
            } else if has_jit {
                JIT_BIAS
            } else if is_simulated {
                0.0
            } else {
                SAMPLED_BIAS
            },
            luck: match () {
                () if is_simulated => 0.0,
                () if has_jit => JIT_SPREAD / root,
                () if subject.is_relinked() => LAYOUT_SPREAD / root,
                () => LAYOUT_SPREAD,
            },
            times: match (is_simulated, subject.is_counted()) {
                (true, false) => Some(Times::SharedByInstructions),
                (false, true) => Some(Times::InstructionsSharedByTime),
                _ => None,
            },
            ..Scale::default()
        };
        (scale.whole, scale.error) = cost(&subject.row);
        let cost_of =
            |metric: &str| subject.rows.iter().find(|row| row.key.metric == metric).map(cost);
        let cpu = cost_of("cpu").filter(|_| subject.row.key.metric == "time");
        // A service waits for its loader, and the times of several threads add up to more than the clock's.
        if let Some((stage, (cpu, error))) = subject.stage().zip(cost_of(SERVICE_CPU)) {
            let interval = cost_of("throughput").map(|(interval, _)| interval);
            let requests = |side| {
                interval.map_or(1.0, |interval| stage.duration.as_nanos() as f64 / interval[side])
            };
            let each = Sides::from_fn(|side| cpu[side] / requests(side));
            scale.use_cpu(each, error.map(|by| by / requests(Side::Head)), interval);
            scale.times = interval.map(|_| Times::CpuPerRequest);
            scale.split(rounds, None)
        } else if let Some((cpu, error)) =
            cpu.filter(|(cpu, _)| !has_jit && cpu.base > MANY_CORES * scale.whole.base)
        {
            scale.use_cpu(cpu, error, Some(scale.whole));
            scale.times = Some(Times::CpuOfAllThreads);
            scale.split(rounds, None)
        } else if subject.is_counted() {
            scale
        } else {
            let timed = match () {
                () if subject.times_process() => Timed::Process,
                () if is_python || has_jit => Timed::InterpretedCode,
                () => Timed::NativeCode,
            };
            scale.split(rounds, Some(timed).filter(|_| subject.row.key.metric != "cpu"))
        }
    }

    /// The part that the stacks stand for.
    pub fn user(&self) -> Sides<f64> {
        Sides::from_fn(|side| (self.whole[side] - self.kernel[side] - self.waiting[side]).max(0.0))
    }

    /// The same if neither the kernel's time nor the waiting had changed.
    pub fn steady_outside(&self) -> Scale {
        let [kernel, waiting] =
            [self.kernel, self.waiting].map(|part| Sides::from_fn(|_| part.base.min(part.head)));
        Scale { kernel, waiting, ..self.clone() }
    }

    pub fn change(&self) -> f64 {
        self.whole.head - self.whole.base
    }

    /// Puts CPU time in the row's place. To explain anything it must follow any change in `pace`.
    fn use_cpu(&mut self, cpu: Sides<f64>, error: [f64; 2], pace: Option<Sides<f64>>) {
        let growth = |time: Sides<f64>| (time.head / time.base).ln() * self.change().signum();
        let (least, part) = LEAST_CPU_CHANGE;
        let explains = growth(cpu) >= least.max(part * pace.map_or(0.0, growth));
        (self.whole, self.error, self.is_idle) = (cpu, error, !explains);
    }

    /// Sets the kernel's time apart, and also the waiting if the whole is `timed` by a clock.
    pub(super) fn split(mut self, rounds: &[Sides<Stacks>], timed: Option<Timed>) -> Scale {
        let waiting =
            timed.map(|timed| outside::waiting(rounds, self.whole, timed)).unwrap_or_default();
        (self.waiting, self.is_in_doubt) = (waiting.time, waiting.is_in_doubt);
        self.kernel = outside::kernel(rounds, self.whole, self.waiting);
        self
    }
}

/// What one operation costs on each side, and how much less and more it may on the head.
fn cost(row: &Row) -> (Sides<f64>, [f64; 2]) {
    let base = row.base.as_ref().map_or(0.0, |base| base.median);
    let at = |change: f64| match is_rate(&row.unit) {
        true => 1e9 / (base * (1.0 + change)).max(f64::MIN_POSITIVE.sqrt()),
        false => base * (1.0 + change),
    };
    let head = at(row.change.unwrap_or(0.0));
    let [one, other] = row.interval.map_or([head; 2], |ends| ends.map(at));
    let error = [head - one.min(other), one.max(other) - head].map(|by| by.max(0.0));
    (Sides { base: at(0.0), head }, error)
}
