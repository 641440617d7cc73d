//! `[[schedule]]`: which of a branch's commits are measured, and against which.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::bot::decide::jobs::{for_each_rig, named};
use crate::bot::decide::{Decider, Effect, Flow, caught};
use crate::bot::event::{Event, RepoEvent};
use crate::bot::facts::{Branch, Known};
use crate::bot::ids::User;
use crate::bot::job::{Ask, Cancellation, Cause, Job, JobOutcome, State, Successor};
use crate::bot::messages::reply::Refusal;
use crate::bot::owner::JobOwner;
use crate::bot::repo::{RELEASES, RepoState};
use crate::clock::between;
use crate::config::{Schedule, When};
use crate::model::{JobKind, LAST_RELEASE, OwnCommit, Request, Sha};

/// If pushes come faster than the rig measures, the oldest waiting jobs are dropped. The next run covers them.
const MAX_BACKLOG: usize = 20;

/// One suite on one branch.
#[derive(Clone, Copy)]
struct ScheduledSuite<'t> {
    branch: &'t str,
    request: &'t Request,
    is_idle: bool,
}

impl ScheduledSuite<'_> {
    fn has(&self, job: &Job) -> bool {
        job.ask.cause.branch() == Some(self.branch) && job.ask.request == *self.request
    }
}

impl<'a> Decider<'a, RepoState> {
    /// Catches up with the branches as they are now. `pushed` may since have been built upon.
    pub(super) fn refresh(&mut self, pushed: Option<(&String, &Sha)>) -> Flow {
        if !self.facts.has_setup(None)? {
            self.state.timelines = Some(BTreeSet::new());
            return Ok(());
        }
        let (schedules, default_name) = (&self.settings()?.schedule, self.facts.default_name());
        let covers = |schedule: &Schedule, branch: &str| {
            schedule.on != When::Release && schedule.covers(branch, default_name)
        };
        let mut tips = self.facts.branches()?.clone();
        tips.retain(|branch, _| schedules.iter().any(|schedule| covers(schedule, branch)));
        let old_tips = std::mem::replace(&mut self.state.tips, tips.clone());
        for (branch, old) in old_tips.iter().filter(|(branch, old)| tips.get(*branch) != Some(old))
        {
            self.drop_rewritten(branch, old, tips.get(branch))?;
        }
        let due = self.take_ticks(schedules);
        for (schedule, due) in schedules.iter().zip(due) {
            for (branch, tip) in tips.iter().filter(|(branch, _)| covers(schedule, branch)) {
                let named = pushed.filter(|(name, _)| *name == branch).map(|(_, sha)| sha);
                let moved = old_tips.get(branch).filter(|old| *old != tip).map(|_| tip);
                let went = self.each_track(schedule, branch, |step, track| match schedule.on {
                    When::Push => named
                        .into_iter()
                        .chain(moved)
                        .try_for_each(|sha| step.measure_once(track, tip, sha)),
                    When::Cron(_) if due => step.measure_tip(track, tip),
                    When::Idle => step.fill_idle(track, tip, schedule),
                    _ => Ok(()),
                });
                self.effects.extend(caught(went)?.err().map(Effect::Refused));
            }
        }
        self.note_timelines(schedules)?;
        self.catch_up_with_tags(schedules)?;
        let wanted = |job: &Job| {
            schedules.iter().any(|schedule| {
                schedule.on == When::Idle && schedule.suite == job.ask.request.suite
            })
        };
        let unscheduled = State::Cancelled(Cancellation::OffSchedule);
        Ok(self.end_all(|job| job.ask.cause.is_idle() && !wanted(job), &unscheduled)?)
    }

    fn note_timelines(&mut self, schedules: &[Schedule]) -> Known<()> {
        let (old, mut new) = (self.state.timelines.take().unwrap_or_default(), BTreeSet::new());
        for schedule in schedules {
            let mut branches = Vec::from_iter(self.state.tips.keys().cloned());
            branches.retain(|branch| schedule.covers(branch, self.facts.default_name()));
            if schedule.on == When::Release {
                branches = vec![RELEASES.to_owned()];
            }
            for branch in branches {
                let went = self.each_track(schedule, &branch, |_, track| {
                    new.insert((branch.clone(), track.request.title()));
                    Ok(())
                });
                // A suite with a mistake has not been removed.
                if let Err(Refusal::BrokenSuite(_)) = caught(went)? {
                    new.extend(old.iter().filter(|timeline| timeline.0 == branch).cloned());
                }
            }
        }
        self.state.timelines = Some(new);
        Ok(())
    }

    /// GitHub sends no event for a push of more than three tags.
    fn catch_up_with_tags(&mut self, schedules: &[Schedule]) -> Known<()> {
        let seen = self.state.tags.take();
        if schedules.iter().any(|schedule| schedule.on == When::Release) {
            let tags = self.facts.version_tags()?;
            self.state.tags = Some(tags.iter().cloned().collect());
            let new =
                tags.iter().filter(|tag| seen.as_ref().is_some_and(|seen| !seen.contains(*tag)));
            for tag in new.rev().take(MAX_BACKLOG).collect::<Vec<_>>().into_iter().rev() {
                let went = caught(self.measure_release(tag))?;
                self.effects.extend(went.err().map(Effect::Refused));
            }
        }
        Ok(())
    }

    fn each_track(
        &mut self,
        schedule: &Schedule,
        branch: &str,
        mut act: impl FnMut(&mut Self, ScheduledSuite) -> Flow,
    ) -> Flow {
        let is_idle = schedule.on == When::Idle;
        let kind =
            schedule.explore.map_or(JobKind::Compare, |samples| JobKind::Explore { samples });
        let request = Request { kind, ..Request::of(&schedule.suite) };
        let requests = for_each_rig(&self.suites_of(branch)?.project, request)?;
        requests
            .iter()
            .try_for_each(|request| act(self, ScheduledSuite { branch, request, is_idle }))
    }

    /// Ends the jobs whose commits a force-push or a deletion took off the branch.
    fn drop_rewritten(&mut self, branch: &str, old: &Sha, tip: Option<&Sha>) -> Known<()> {
        if let Some(tip) = tip
            && self.facts.reaches(tip, old)?
        {
            return Ok(());
        }
        self.effects.push(Effect::Rewritten(branch.to_owned()));
        for job in self.jobs(|job| job.state.is_open() && job.ask.cause.branch() == Some(branch)) {
            if !tip.map_or(Ok(false), |tip| self.facts.reaches(tip, &job.head))? {
                self.end_all(
                    |other| other.id == job.id,
                    &State::Cancelled(Cancellation::OffSchedule),
                )?;
            }
        }
        Ok(())
    }

    /// The schedules that are due. Several missed ticks start only one run.
    fn take_ticks(&mut self, schedules: &[Schedule]) -> Vec<bool> {
        let last = std::mem::take(&mut self.state.ticks);
        let (now, mut next) = (self.now, Vec::new());
        let mut take = |schedule: &Schedule| {
            let key = format!("{} {}", schedule.suite, String::from(schedule.on.clone()));
            let since = last.get(&key).copied().unwrap_or(now);
            let due = schedule.tick_after(since)? <= now;
            let since = if due { now } else { since };
            self.state.ticks.insert(key, since);
            next.extend(schedule.tick_after(since));
            Some(due)
        };
        let due = schedules.iter().map(|schedule| take(schedule).unwrap_or(false)).collect();
        let next = next.into_iter().min();
        if std::mem::replace(&mut self.state.reminder, next) != next {
            self.effects.extend(next.map(|at| Effect::Remind(at, Event::Due.into())));
        }
        due
    }

    fn runs_on(&self, track: ScheduledSuite, commit: &Sha) -> Known<Vec<Job>> {
        let mut jobs = self.facts.jobs_on(commit)?;
        jobs.retain(|job| self.state.job(job.id).is_none());
        jobs.extend(self.jobs(|job| job.head == *commit));
        jobs.retain(|job| track.has(job));
        Ok(jobs)
    }

    /// A commit that left the branch before it ran, and came back, is not yet done.
    fn is_done(&self, track: ScheduledSuite, commit: &Sha) -> Known<bool> {
        let void = |job: &Job| match job.state {
            State::Cancelled(Cancellation::OffSchedule | Cancellation::Unreachable) => true,
            State::Superseded { .. } => track.is_idle,
            _ => false,
        };
        Ok(!self.runs_on(track, commit)?.iter().all(void))
    }

    fn measure_once(&mut self, track: ScheduledSuite, tip: &Sha, commit: &Sha) -> Flow {
        let commits = self.facts.first_parents(tip)?;
        match commits.iter().position(|own| own.sha == *commit) {
            Some(at) if !self.is_done(track, commit)? => self.measure(track, &commits[at..]),
            _ => Ok(()),
        }
    }

    fn measure_tip(&mut self, track: ScheduledSuite, tip: &Sha) -> Flow {
        let waiting = self.state.open_jobs().any(|job| track.has(job) && job.head == *tip);
        if waiting { Ok(()) } else { self.measure(track, self.facts.first_parents(tip)?) }
    }

    /// One job at a time: the newest commit that lacks a result.
    fn fill_idle(&mut self, track: ScheduledSuite, tip: &Sha, schedule: &Schedule) -> Flow {
        let ours = |job: &Job| track.has(job) && job.ask.cause.is_idle();
        if !self.is_done(track, tip)? {
            let superseded = State::Superseded { by: tip.clone(), successor: Successor::None };
            self.end_all(|job| ours(job) && job.state.is_waiting(), &superseded)?;
        }
        if self.state.open_jobs().any(ours) {
            return Ok(());
        }
        let (commits, reach) = (
            self.facts.first_parents(tip)?,
            Duration::from_hours(24 * u64::from(schedule.days.get())),
        );
        for (at, commit) in commits.iter().enumerate() {
            if at > 0 && between(commit.committed, self.now) > reach {
                break;
            }
            if !self.is_done(track, &commit.sha)? {
                return self.measure(track, &commits[at..]);
            }
        }
        Ok(())
    }

    pub(super) fn measure_release(&mut self, tag: &str) -> Flow {
        if !self.facts.has_setup(None)? {
            return Ok(());
        }
        for schedule in
            self.settings()?.schedule.iter().filter(|schedule| schedule.on == When::Release)
        {
            let releases = self.facts.releases(tag)?;
            let Some(release) = releases.first() else {
                return Ok(());
            };
            let mut wanted = schedule.branches.is_empty();
            for (_, tip) in self
                .facts
                .branches()?
                .iter()
                .filter(|(branch, _)| schedule.covers(branch, self.facts.default_name()))
            {
                wanted = wanted || self.facts.reaches(tip, &release.sha)?;
            }
            self.each_track(schedule, RELEASES, |step, track| {
                match wanted && !step.is_done(track, &release.sha)? {
                    true => step.measure(track, releases),
                    false => Ok(()),
                }
            })?;
        }
        Ok(())
    }

    /// Measures the first of `commits` against the nearest of the rest that was measured, so that a step
    /// shows within one run, whatever became of the machine between the two.
    fn measure(&mut self, track: ScheduledSuite, commits: &[OwnCommit]) -> Flow {
        let Some((head, earlier)) = commits.split_first() else {
            return Ok(());
        };
        let suites = self.suites_of(track.branch)?;
        let base = match track.request.kind {
            JobKind::Compare => self.nearest_measured(track, head, earlier)?,
            _ if track.branch == RELEASES => earlier.first().unwrap_or(head),
            _ => match (
                named(&suites.project, track.request)?,
                self.facts.own_commit(track.branch, LAST_RELEASE)?,
            ) {
                (suite, Some(release))
                    if suite.compares_with_release() || suite.extends.is_some() =>
                {
                    release
                }
                (suite, None) if suite.compares_with_release() => {
                    return Err(Refusal::NoSuchBase(LAST_RELEASE.to_owned()).into());
                }
                _ => head,
            },
        };
        let branch = track.branch.to_owned();
        let ask = Ask {
            request: track.request.clone(),
            by: User::benchbot(),
            cause: if track.is_idle { Cause::Idle(branch) } else { Cause::Schedule(branch) },
            order: None,
            label: None,
        };
        let mut job = self.own_job(ask, suites, head, base)?;
        if track.is_idle && !self.facts.grant().idle_rigs.contains(&job.suite.rig) {
            return Err(Refusal::NoIdleBudget(job.suite.rig).into());
        }

        job.gated = self.settings()?.policy.gate && !track.request.is_custom();
        job.base_name = (track.branch == RELEASES).then(|| base.name.clone());
        self.keep(job);
        let waiting = self.jobs(|job| track.has(job) && job.state.is_waiting());
        let oldest = waiting.iter().nth_back(MAX_BACKLOG).map(|job| job.id);
        let superseded = State::Superseded { by: head.sha.clone(), successor: Successor::None };
        Ok(self.end_all(|job| Some(job.id) == oldest, &superseded)?)
    }

    /// Failing that, the parent; failing that, the commit itself.
    fn nearest_measured<'c>(
        &self,
        track: ScheduledSuite,
        head: &'c OwnCommit,
        earlier: &'c [OwnCommit],
    ) -> Known<&'c OwnCommit> {
        let tried = self.runs_on(track, &head.sha)?;
        let works = |base: &&OwnCommit| {
            !tried.iter().any(|job| job.base == base.sha && job.ended_as(JobOutcome::BaseFailed))
        };
        for commit in earlier.iter().filter(works) {
            if self
                .runs_on(track, &commit.sha)?
                .iter()
                .any(|job| job.state.is_open() || job.succeeded())
            {
                return Ok(commit);
            }
        }
        Ok(earlier.first().filter(works).unwrap_or(head))
    }

    pub(super) fn suites_of(&self, branch: &str) -> Flow<&'a Branch> {
        Ok(match branch {
            RELEASES => self.facts.default_branch()?,
            name => self.facts.branch(name)?.ok_or_else(|| Refusal::NoBase(name.to_owned()))?,
        })
    }

    /// What follows from a job's end needs look-ups, which must not hold up its result.
    pub(super) fn carry_on(&mut self, ended: Job) {
        let idle = ended.ask.cause.is_idle();
        match (ended.ask.cause.branch(), &ended.state) {
            _ if ended.finding().is_some() => self.effects.push(Effect::PostFinding(ended.id)),
            _ if !ended.ask.request.compares() => {}
            (Some(_), _) if ended.ended_as(JobOutcome::BaseFailed) && ended.base != ended.head => {
                self.effects.push(Effect::Remind(
                    self.now,
                    Event::Repo(RepoEvent::PairAgain(Box::new(ended))).into(),
                ));
            }
            (Some(_), State::Measured { .. }) => self.effects.push(Effect::Record(ended.id)),
            _ => {}
        }
        if idle {
            self.effects.push(Effect::Remind(self.now, Event::Changed.into()));
        }
    }

    /// A base that does not build must not cost the next commit its place in the history.
    pub(super) fn pair_again(&mut self, failed: &Job) -> Flow {
        let Some(branch) = failed.ask.cause.branch() else {
            return Ok(());
        };
        let track = ScheduledSuite {
            branch,
            request: &failed.ask.request,
            is_idle: failed.ask.cause.is_idle(),
        };
        let commits = match self.facts.branches()?.get(branch) {
            Some(tip) if self.facts.reaches(tip, &failed.head)? => {
                self.facts.first_parents(&failed.head)?
            }
            None if branch == RELEASES => {
                self.facts.first_parents(&failed.head)?.get(..1).unwrap_or_default()
            }
            _ => return Ok(()),
        };
        // After two bases the suite has more likely outgrown them all, so the commit is paired with itself.
        let tries = self.runs_on(track, &failed.head)?.len();
        self.measure(track, if tries < 2 { commits } else { commits.get(..1).unwrap_or_default() })
    }
}
