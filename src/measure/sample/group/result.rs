//! What a group has found when its rounds are over: its rows, and the reasons to doubt them.

use std::collections::HashMap;
use std::time::Duration;

use super::Group;
use crate::config::Benchmark;
use crate::measure::batch::{Batch, name_of};
use crate::measure::caveat::CaveatKind;
use crate::measure::failure::{Failure, Reason};
use crate::measure::note::Note;
use crate::measure::sample::rows::placeholder;
use crate::measure::sample::stop::StopReason;
use crate::measure::sample::variation::{Relinking, Variation};
use crate::measure::sample::{caveats, pairing};
use crate::model::{Mode, Row, Side, Verdict};
use crate::stats::Looks;

/// The report says that the wait was left out if it was in one of so many rounds.
const NOTABLY_STEADIED: usize = 10;

/// What a group gave.
pub struct GroupResult {
    pub name: String,
    pub mode: Mode,
    pub rows: Vec<Row>,
    pub failures: Vec<Failure>,
    pub caveats: Vec<CaveatKind>,
    pub notes: Vec<Note>,
    pub round_time: Duration,
    pub setup: Setup,
}

/// How a group was run, so that it can be run in the same way under a profiler.
pub struct Setup {
    pub benchmark: Benchmark,
    /// With all its members.
    pub batch: Option<Batch>,
    /// How many benchmarks one process printed, whatever the filter picks.
    pub printed: usize,
    pub variation: Variation,
}

impl Group<'_> {
    pub fn finish(mut self, looks: &Looks) -> GroupResult {
        let name = self.name().to_owned();
        let voided = self.failures.first().map(|failure| match failure.side {
            Some(side) => format!("on {side}, the command {}", failure.reason),
            None => format!("the command {}", failure.reason),
        });
        if let (None, count @ 1..) = (&voided, self.rows.broken_by_head().count()) {
            let reason = Reason::MarkedSome(count);
            let log = self.marked_log.take().unwrap_or_default();
            let failure = self.failure(Some(Side::Head), reason, &log);
            self.failures.push(failure);
        }
        let round_time = self.round_time();
        let ran_out = self.ending != Some(StopReason::Settled);
        let has_given_up = !ran_out && self.rows.judged().any(|(_, trial)| trial.is_hopeless());
        let ending = if has_given_up { Some(StopReason::Rounds) } else { self.ending };
        let failed = |benchmark: &str| Row {
            verdict: Some(Verdict::Failed),
            error: voided.clone(),
            ..Row::new(self.rules.key(benchmark, "time"), "ns")
        };
        let unmeasured = |benchmark: &str| {
            let is_judged = self.rules.setting(&placeholder(benchmark)).judged;
            Row::unmeasured(self.rules.key(benchmark, "time"), is_judged)
        };
        let has_no_time = self.ending == Some(StopReason::NoTime);
        let mut rows: Vec<Row> = match voided {
            Some(_) => self.names().into_iter().map(failed).collect(),
            None if has_no_time => self.names().into_iter().map(unmeasured).collect(),
            None => self.rows.into_rows(looks, ran_out),
        };
        let as_linked = self.as_linked.into_rows(looks, true).into_iter().filter(Row::is_called);
        let as_linked: HashMap<_, _> = as_linked.map(|row| (row.key, row.change)).collect();
        // The warm-up alone may only have been cold.
        let is_in_doubt = self.doubts_layouts && self.as_linked_rounds > 0;
        for row in rows.iter_mut().filter(|_| self.variation.is_relinking() && !has_no_time) {
            if is_in_doubt
                && matches!(
                    row.verdict,
                    Some(Verdict::Unchanged | Verdict::Inconclusive | Verdict::Improved)
                )
            {
                row.verdict = Some(Verdict::Inconclusive);
                row.error =
                    Some("no verdict, because relinking the program changed its speed".to_owned());
            }
            row.relinked = true;
            row.as_linked = as_linked.get(&row.key).copied().flatten().filter(|_| !row.is_called());
        }
        let listed =
            self.all_members.iter().map(name_of).filter(|_| self.rules.benchmark.list.is_none());
        let mut notes = self.voids.notes(&name);
        notes.extend(self.notes.into_iter().chain(pairing::notes(
            self.rules,
            &rows,
            &listed.collect::<Vec<_>>(),
        )));
        let steadied = self.steadied.filter(|(_, rounds)| NOTABLY_STEADIED * rounds >= self.rounds);
        notes.extend(steadied.map(|(how, _)| Note::LeftOutWait(how)));
        let mut caveats = caveats::about(&rows, self.rules, ending, self.cpu_use);
        // Tuning has warmed a batch, and among many batches one will start slowly by chance.
        caveats.retain(|caveat| *caveat != CaveatKind::SlowFirstRound || self.batch.is_none());
        caveats.extend(match self.variation.relinking {
            Relinking::Impossible => Some(CaveatKind::OneBuild),
            Relinking::Failed => Some(CaveatKind::RelinkFailed),
            Relinking::Differs => Some(CaveatKind::RelinkDiffers),
            Relinking::Off | Relinking::On => None,
        });
        let batch = self.batch.map(|batch| Batch { members: self.all_members, ..batch });
        let (benchmark, printed) = (self.rules.benchmark.clone(), self.printed);
        GroupResult {
            setup: Setup { benchmark, batch, printed, variation: self.variation },
            notes,
            mode: self.rules.mode,
            caveats,
            name,
            rows,
            failures: self.failures,
            round_time,
        }
    }
}
