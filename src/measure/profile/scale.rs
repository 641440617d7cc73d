//! How much time each side's profile stands for. A profiler slows a command, and a harness runs for a
//! fixed time, so a profile gives only shares, and the measured row gives the time.

use super::causes::Found;
use super::stacks::{Functions, Stacks};
use super::subject::Subject;
use crate::measure::load::SERVICE_CPU;
use crate::model::{Row, Side, Sides, is_rate};
use crate::rig::Profiler;
use crate::stats::{Share, ShareChange};

/// Where the kernel or waiting has this much of the time, it is taken to have its part in any change.
const MOSTLY: f64 = 0.6;
/// These two are read from a clock, and so much of them is taken to tell as much as one sample.
const AS_ONE_SAMPLE_NS: f64 = 125e3;
/// By so much, and by this part of the change on the clock, CPU time must change to explain anything.
const LEAST_CPU_CHANGE: (f64, f64) = (0.02, 0.2);
const MANY_CORES: f64 = 1.2;
/// Instructions do not all take the same time.
const COUNTED_BIAS: f64 = 0.5;
const JIT_BIAS: f64 = 0.3;
/// How much a function's time varies with where the linker put it, or with how a process compiled it.
const LAYOUT_SPREAD: f64 = 0.025;
const JIT_SPREAD: f64 = 0.12;
/// Of the change. The kernel or waiting wavers by less.
const LEAST_OUTSIDE: f64 = 0.25;

const NOT_SEEN: &str = "The profile saw none of the project's own code. It can see Rust, C, C++, Go, JavaScript, Java, and Python that starts without `-S`, `-E` or `-I`.";

#[derive(Clone, Default)]
pub struct Scale {
    pub unit: &'static str,
    pub whole: Sides<f64>,
    /// How far off the head's whole may be.
    pub error: f64,
    /// How far off a function's change may be besides, as a fraction of itself.
    pub bias: f64,
    /// Parts of the whole.
    pub kernel: Sides<f64>,
    pub waiting: Sides<f64>,
    /// How far off a function's time may be for the few layouts or processes that the rounds had.
    pub luck: f64,
    /// What the times are, where they are not the row's own.
    pub note: Option<&'static str>,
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
        let has_jit =
            profiler == Profiler::Runtime && functions.files().any(|it| !it.ends_with(".py"));
        let root = (rounds.len() as f64).sqrt();
        let mut scale = Scale {
            unit: if subject.is_counted() { "count" } else { "ns" },
            bias: if is_simulated != subject.is_counted() {
                COUNTED_BIAS
            } else if has_jit {
                JIT_BIAS
            } else {
                0.0
            },
            luck: match () {
                () if is_simulated => 0.0,
                () if has_jit => JIT_SPREAD / root,
                () if subject.is_relinked() => LAYOUT_SPREAD / root,
                () => LAYOUT_SPREAD,
            },
            note: match (is_simulated, subject.is_counted()) {
                (true, false) => Some(
                    "The rig allows no sampling, so the time is shared out by Callgrind's counts of instructions.",
                ),
                (false, true) => Some(
                    "Callgrind could not be used, so the instructions are shared out by samples of time.",
                ),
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
            let requests =
                |side| interval.map_or(1.0, |it| stage.duration.as_nanos() as f64 / it[side]);
            let each = Sides::from_fn(|side| cpu[side] / requests(side));
            scale.use_cpu(each, error / requests(Side::Head), interval);
            scale.note = interval.map(|_| "The times are the service's CPU time for each request.");
            scale.split(rounds, true, false)
        } else if let Some((cpu, error)) =
            cpu.filter(|it| !has_jit && it.0.base > MANY_CORES * scale.whole.base)
        {
            scale.use_cpu(cpu, error, Some(scale.whole));
            scale.note = Some("The times are CPU time, of all threads together.");
            scale.split(rounds, true, false)
        } else if let Some((cpu, _)) = cpu {
            // The many timed rounds know the waiting better than a profile's few.
            let kernel = Scale { whole: cpu, ..scale.clone() }.split(rounds, true, false).kernel;
            let [base, head] = Side::BOTH.map(|side| (scale.whole[side] - cpu[side]).max(0.0));
            let waiting = scale
                .outside(base, if (head - base).abs() > scale.error / 2.0 { head } else { base });
            let kernel = scale.outside(kernel.base, kernel.head);
            Scale { kernel, waiting, ..scale }
        } else {
            let is_timed = !subject.is_counted();
            scale.split(rounds, is_timed, is_timed && subject.row.key.metric != "cpu")
        }
    }

    /// The part that the stacks stand for.
    pub fn user(&self) -> Sides<f64> {
        Sides::from_fn(|side| (self.whole[side] - self.kernel[side] - self.waiting[side]).max(0.0))
    }

    /// The same if neither the kernel's time nor the waiting had changed.
    pub fn steady_outside(&self) -> Scale {
        let [kernel, waiting] = [self.kernel, self.waiting].map(|it| Sides { head: it.base, ..it });
        Scale { kernel, waiting, ..self.clone() }
    }

    /// For the kernel or waiting, which can explain at most the whole change.
    fn outside(&self, base: f64, head: f64) -> Sides<f64> {
        let share = ((head - base) / self.change()).min(1.0);
        let by = if share >= LEAST_OUTSIDE { share * self.change() } else { 0.0 };
        Sides { base, head: (base + by).max(0.0) }
    }

    pub fn change(&self) -> f64 {
        self.whole.head - self.whole.base
    }

    /// Puts CPU time in the row's place. To explain anything it must follow any change in `pace`.
    fn use_cpu(&mut self, cpu: Sides<f64>, error: f64, pace: Option<Sides<f64>>) {
        let growth = |it: Sides<f64>| (it.head / it.base).ln() * self.change().signum();
        let (least, part) = LEAST_CPU_CHANGE;
        let explains = growth(cpu) >= least.max(part * pace.map_or(0.0, growth));
        (self.whole, self.error, self.is_idle) = (cpu, error, !explains);
    }

    /// Unless the rounds show that the kernel's time or the waiting changed, it is taken to have stayed.
    pub(super) fn split(
        mut self,
        rounds: &[Sides<Stacks>],
        has_kernel: bool,
        has_waiting: bool,
    ) -> Scale {
        let parts =
            |it: &Stacks| [it.kernel * f64::from(has_kernel), it.waiting * f64::from(has_waiting)];
        [self.kernel, self.waiting] = [0, 1].map(|part| {
            let share = |it: &Stacks| Share {
                value: parts(it)[part] / (it.user + parts(it).iter().sum::<f64>()).max(1.0),
                samples: it.samples + parts(it).iter().sum::<f64>() / AS_ONE_SAMPLE_NS,
            };
            let pairs: Vec<_> =
                rounds.iter().map(|it| [share(&it.base), share(&it.head)]).collect();
            let ShareChange { base, head, margin } =
                ShareChange::of(&pairs, LAYOUT_SPREAD / (rounds.len() as f64).sqrt());
            let has_changed = (head - base) * self.change().signum() > margin || base >= MOSTLY;
            let (base, head) = (base * self.whole.base, head * self.whole.head);
            let times = self.outside(base, if has_changed { head } else { base });
            // Where most of the process was the harness, so was what stayed the same.
            let is_harness =
                times.head == times.base && rounds.iter().all(|it| it.base.timed < 0.5);
            if is_harness { Sides::default() } else { times }
        });
        self
    }

    /// Sentences on what the causes leave unexplained.
    pub fn notes(&self, found: &Found, functions: &Functions) -> Vec<String> {
        if self.is_idle {
            let note = "CPU time does not explain the change, so it lies in waiting, such as for a lock, a disk or another process.";
            return vec![note.to_owned()];
        }
        let mut left = 1.0 - found.share();
        let mut notes = Vec::new();
        for (part, place) in [
            (self.waiting, "waiting, such as for a lock, a disk or a sleep"),
            (self.kernel, "the kernel, such as in system calls or page faults"),
        ] {
            let share = (part.head - part.base) / self.change();
            notes
                .extend((share > 0.0).then(|| {
                    format!("About {:.0}% of the change lies in {place}.", 100.0 * share)
                }));
            left -= share;
        }
        let what =
            if found.causes.is_empty() && notes.is_empty() { "The change" } else { "The rest" };
        notes.extend((left >= 0.5).then(|| match found.is_sharp {
            _ if !functions.any_is_own() => NOT_SEEN.to_owned(),
            true => format!("{what} is spread thinly: no single function stands out."),
            false => {
                format!("{what} is spread thinly, or is too small for this short profile to place.")
            }
        }));
        notes.extend(self.note.map(String::from));
        notes
    }
}

/// What one operation costs on each side, and how far off the head's may be.
fn cost(row: &Row) -> (Sides<f64>, f64) {
    let base = row.base.as_ref().map_or(0.0, |it| it.median);
    let at = |change: f64| match is_rate(&row.unit) {
        true => 1e9 / (base * (1.0 + change)).max(f64::MIN_POSITIVE.sqrt()),
        false => base * (1.0 + change),
    };
    let error = row.interval.map_or(0.0, |[low, high]| (at(high) - at(low)).abs() / 2.0);
    (Sides { base: at(0.0), head: at(row.change.unwrap_or(0.0)) }, error)
}
