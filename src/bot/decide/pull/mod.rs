//! Decisions about a pull request.

mod accept;
mod approve;
mod ask;
mod bisect;
mod cancel;
mod gates;
mod heads;
mod merge_group;
mod settle;

use jiff::Timestamp;

use super::{Decider, Decision, Flow, Halt};
use crate::bot::command::Command;
use crate::bot::event::{Act, Button, Event};
use crate::bot::facts::{Facts, Known};
use crate::bot::ids::JobId;
use crate::bot::job::{Cancellation, State};
use crate::bot::messages::reply;
use crate::bot::messages::reply::Refusal;
use crate::bot::owner::JobOwner;
use crate::bot::policy::{Judge, Rule};
use crate::bot::pull::PullState;
use crate::config::Repository;

pub fn decide(
    pull: PullState,
    event: &Event,
    facts: &dyn Facts,
    now: Timestamp,
) -> Known<Decision<PullState>> {
    let mut step = Decider::new(pull, facts, now)?;
    let went = step.on(event);
    if !matches!(went, Err(Halt::Unknown)) {
        step.show_gates()?;
    }
    step.conclude(event, went)
}

impl Decider<'_, PullState> {
    fn on(&mut self, event: &Event) -> Flow {
        if let Some(act) = event.act()
            && !event.stops_jobs()
            && !matches!(event, Event::Unlabelled { .. })
            && self.is_muted(&act.by)?
        {
            return Ok(());
        }
        match event {
            Event::Said { act, command: Ok(command) } => self.obey(act, command)?,
            Event::Said { act, command: Err(advice) } => self.answer(&act.by, advice.clone())?,
            Event::Labelled { act, label } => self.ask_by_label(act, label)?,
            Event::Unlabelled { act, label } => self.cancel_by_label(act, label)?,
            Event::Clicked { act, button, job, request } => match button {
                Button::Approve => self.approve(act, None, Some(*job))?,
                Button::Cancel => self.cancel_job(&act.by, *job)?,
                Button::Rerun => self.ask_again(act, request)?,
            },
            Event::Withdrawn { job, by } => self.cancel_job(by, *job)?,
            Event::Pushed { before, after, by, at } => {
                self.note_push(before.as_ref(), after, by.as_ref(), *at)
            }
            Event::Merged { author } => self.person(author.id)?.had_pull_merged = true,
            Event::Grouped { head, base } => self.join_group(head, base)?,
            Event::Ungrouped(head) => self.leave_group(head)?,
            Event::Rivalled => self.show_gates_again()?,
            Event::Changed => self.reconsider()?,
            Event::Due => self.end_bakes()?,
            Event::Offered(job) => self.take_rig(*job)?,
            Event::Rig(job, news) => {
                if self.hear(*job, news)?.is_some() {
                    self.earn_trust(*job)?;
                }
            }
            Event::Unreachable => self.cancel_all(|_| true, Cancellation::Unreachable)?,
            Event::GaveUp { act } => self.answer(&act.by, reply::GAVE_UP.to_owned())?,
            Event::Repo(_) => {}
        }
        Ok(())
    }

    fn obey(&mut self, act: &Act, command: &Command) -> Flow {
        match command {
            Command::Run(run) => self.ask_to_run(act, run),
            Command::Calibrate { suites } => self.ask_to_calibrate(act, suites),
            Command::Approve { bare: true, .. } if !self.has_job_to_approve() => Ok(()),
            Command::Approve { sha, .. } => self.approve(act, sha.as_deref(), None),
            Command::Cancel { suite, bare } => self.cancel(act, suite.as_deref(), *bare),
            Command::Bisect(bisect) => self.ask_to_bisect(act, bisect),
            Command::Status => Ok(self.answer(&act.by, reply::status(&self.state))?),
            Command::Help => Ok(self.answer(&act.by, reply::HELP.to_owned())?),
            Command::Accept { reason } => self.accept(act, reason),
            Command::Trust(login) => self.set_trust(act, login, true),
            Command::Untrust(login) => self.set_trust(act, login, false),
        }
    }

    /// Call this only after `look`, which brings the head up to date.
    fn judge<'s>(&'s self, config: &'s Repository) -> Flow<Judge<'s>> {
        Ok(Judge {
            facts: self.facts,
            policy: &config.policy,
            record: &self.record,
            pull: &self.state,
            info: self.facts.pull()?,
            head: self.state.head.as_ref().ok_or(Refusal::Closed)?,
        })
    }

    /// A job may have waited for days, so everything that cleared it is checked again.
    fn take_rig(&mut self, id: JobId) -> Flow {
        self.look()?;
        for mut job in self.jobs(|job| job.id == id && matches!(job.state, State::Queued { .. })) {
            self.settle_or_abandon(&mut job)?;
            self.board(job);
        }
        Ok(())
    }

    fn earn_trust(&mut self, id: JobId) -> Known<()> {
        let earned = self.state.job(id).is_some_and(|job| {
            job.succeeded()
                && job.cleared().is_some_and(|cleared| matches!(cleared.rule(), Rule::Approved(_)))
        });
        if let Some(author) = self.state.author.filter(|_| earned) {
            self.person(author)?.had_approved_run = true;
        }
        Ok(())
    }
}
