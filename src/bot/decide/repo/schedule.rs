//! `[[schedule]]`: which of a branch's commits are measured, and against which.

use std::time::Duration;

use crate::bot::decide::jobs::{for_each_rig, named};
use crate::bot::decide::{Effect, Going, Step, caught};
use crate::bot::event::{Event, TrunkEvent};
use crate::bot::facts::{Branch, Known, Refs};
use crate::bot::ids::User;
use crate::bot::job::{Ask, Cancellation, Cause, Job, Outcome, State, Successor};
use crate::bot::messages::reply::Refusal;
use crate::bot::owner::Docket;
use crate::bot::repo::{RELEASES, Trunk};
use crate::clock::between;
use crate::config::{Schedule, When};
use crate::model::{LAST_RELEASE, OwnCommit, Request, Sha};

/// When pushes outrun the rig, the oldest give way, and the next run spans them.
const MAX_BACKLOG: usize = 20;

/// One suite on one branch.
#[derive(Clone, Copy)]
struct Track<'t> {
    branch: &'t str,
    request: &'t Request,
    cause: Cause,
}

impl Track<'_> {
    fn has(&self, job: &Job) -> bool {
        job.branch.as_deref() == Some(self.branch) && job.ask.request == *self.request
    }
}

impl<'a> Step<'a, Trunk> {
    /// Catches up with the branches as they are now. `pushed` may since have been built upon.
    pub(super) fn refresh(&mut self, refs: &dyn Refs, pushed: Option<(&String, &Sha)>) -> Going {
        if !self.facts.has_setup(None)? {
            return Ok(());
        }
        let schedules = &self.settings()?.schedule;
        let covers = |schedule: &Schedule, branch: &str| {
            schedule.on != When::Release && schedule.covers(branch, refs.default_name())
        };
        let mut tips = refs.branches()?.clone();
        tips.retain(|branch, _| schedules.iter().any(|schedule| covers(schedule, branch)));
        let old_tips = std::mem::replace(&mut self.docket.tips, tips.clone());
        for (branch, old) in old_tips.iter().filter(|(branch, old)| tips.get(*branch) != Some(old))
        {
            self.drop_rewritten(refs, branch, old, tips.get(branch))?;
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
                        .try_for_each(|sha| step.measure_once(refs, track, tip, sha)),
                    When::Cron(_) if due => step.measure_tip(refs, track, tip),
                    When::Idle => step.fill_idle(refs, track, tip, schedule),
                    _ => Ok(()),
                });
                self.effects.extend(caught(went)?.err().map(Effect::Refused));
            }
        }
        let wanted = |job: &Job| {
            schedules.iter().any(|schedule| {
                schedule.on == When::Idle && schedule.suite == job.ask.request.suite
            })
        };
        let unscheduled = State::Cancelled(Cancellation::OffSchedule);
        Ok(self.end_all(|job| job.ask.cause == Cause::Idle && !wanted(job), &unscheduled)?)
    }

    fn each_track(
        &mut self,
        schedule: &Schedule,
        branch: &str,
        mut act: impl FnMut(&mut Self, Track) -> Going,
    ) -> Going {
        let cause = if schedule.on == When::Idle { Cause::Idle } else { Cause::Schedule };
        let request = Request { explore: schedule.explore, ..Request::of(&schedule.suite) };
        let requests = for_each_rig(&self.suites_of(branch)?.project, request)?;
        requests.iter().try_for_each(|request| act(self, Track { branch, request, cause }))
    }

    /// Ends the jobs whose commits a force-push or a deletion took off the branch.
    fn drop_rewritten(
        &mut self,
        refs: &dyn Refs,
        branch: &str,
        old: &Sha,
        tip: Option<&Sha>,
    ) -> Known<()> {
        if let Some(tip) = tip
            && refs.reaches(tip, old)?
        {
            return Ok(());
        }
        self.effects.push(Effect::Rewritten(branch.to_owned()));
        for job in self.jobs(|job| job.state.is_open() && job.branch.as_deref() == Some(branch)) {
            if !tip.map_or(Ok(false), |tip| refs.reaches(tip, &job.head))? {
                self.end_all(
                    |other| other.id == job.id,
                    &State::Cancelled(Cancellation::OffSchedule),
                )?;
            }
        }
        Ok(())
    }

    /// Which schedules' time has come. However many ticks were missed, that is one.
    fn take_ticks(&mut self, schedules: &[Schedule]) -> Vec<bool> {
        let last = std::mem::take(&mut self.docket.ticks);
        let (now, mut next) = (self.now, Vec::new());
        let mut take = |schedule: &Schedule| {
            let key = format!("{} {}", schedule.suite, String::from(schedule.on.clone()));
            let since = last.get(&key).copied().unwrap_or(now);
            let due = schedule.tick_after(since)? <= now;
            let since = if due { now } else { since };
            self.docket.ticks.insert(key, since);
            next.extend(schedule.tick_after(since));
            Some(due)
        };
        let due = schedules.iter().map(|schedule| take(schedule).unwrap_or(false)).collect();
        let next = next.into_iter().min();
        if std::mem::replace(&mut self.docket.reminder, next) != next {
            self.effects.extend(next.map(|at| Effect::Remind(at, Event::Due)));
        }
        due
    }

    fn runs_on(&self, refs: &dyn Refs, track: Track, commit: &Sha) -> Known<Vec<Job>> {
        let mut jobs = refs.jobs_on(commit)?;
        jobs.retain(|job| self.docket.job(job.id).is_none());
        jobs.extend(self.jobs(|job| job.head == *commit));
        jobs.retain(|job| track.has(job));
        Ok(jobs)
    }

    /// A commit that left the branch before it ran, and came back, is not yet done.
    fn is_done(&self, refs: &dyn Refs, track: Track, commit: &Sha) -> Known<bool> {
        let void = |job: &Job| match job.state {
            State::Cancelled(Cancellation::OffSchedule | Cancellation::Unreachable) => true,
            State::Superseded { .. } => track.cause == Cause::Idle,
            _ => false,
        };
        Ok(!self.runs_on(refs, track, commit)?.iter().all(void))
    }

    fn measure_once(&mut self, refs: &dyn Refs, track: Track, tip: &Sha, commit: &Sha) -> Going {
        let line = refs.line(tip)?;
        match line.iter().position(|own| own.sha == *commit) {
            Some(at) if !self.is_done(refs, track, commit)? => {
                self.measure(refs, track, &line[at..])
            }
            _ => Ok(()),
        }
    }

    fn measure_tip(&mut self, refs: &dyn Refs, track: Track, tip: &Sha) -> Going {
        let waiting = self.docket.open_jobs().any(|job| track.has(job) && job.head == *tip);
        if waiting { Ok(()) } else { self.measure(refs, track, refs.line(tip)?) }
    }

    /// One job at a time: the newest commit that lacks a result.
    fn fill_idle(
        &mut self,
        refs: &dyn Refs,
        track: Track,
        tip: &Sha,
        schedule: &Schedule,
    ) -> Going {
        let ours = |job: &Job| track.has(job) && job.ask.cause == Cause::Idle;
        if !self.is_done(refs, track, tip)? {
            let superseded = State::Superseded { by: tip.clone(), successor: Successor::None };
            self.end_all(|job| ours(job) && job.state.is_waiting(), &superseded)?;
        }
        if self.docket.open_jobs().any(ours) {
            return Ok(());
        }
        let (line, reach) =
            (refs.line(tip)?, Duration::from_hours(24 * u64::from(schedule.days.get())));
        for (at, commit) in line.iter().enumerate() {
            if at > 0 && between(commit.committed, self.now) > reach {
                break;
            }
            if !self.is_done(refs, track, &commit.sha)? {
                return self.measure(refs, track, &line[at..]);
            }
        }
        Ok(())
    }

    pub(super) fn measure_release(&mut self, refs: &dyn Refs, tag: &str) -> Going {
        if !self.facts.has_setup(None)? {
            return Ok(());
        }
        for schedule in
            self.settings()?.schedule.iter().filter(|schedule| schedule.on == When::Release)
        {
            let releases = refs.releases(tag)?;
            let Some(release) = releases.first() else {
                return Ok(());
            };
            let mut wanted = schedule.branches.is_empty();
            for (_, tip) in refs
                .branches()?
                .iter()
                .filter(|(branch, _)| schedule.covers(branch, refs.default_name()))
            {
                wanted = wanted || refs.reaches(tip, &release.sha)?;
            }
            self.each_track(schedule, RELEASES, |step, track| {
                match wanted && !step.is_done(refs, track, &release.sha)? {
                    true => step.measure(refs, track, releases),
                    false => Ok(()),
                }
            })?;
        }
        Ok(())
    }

    /// Measures the first of `line` against the nearest of the rest that was measured, so that a step
    /// shows within one run, whatever became of the machine between the two.
    fn measure(&mut self, refs: &dyn Refs, track: Track, line: &[OwnCommit]) -> Going {
        let Some((head, earlier)) = line.split_first() else {
            return Ok(());
        };
        let suites = self.suites_of(track.branch)?;
        let base = match track.request.explore {
            None => self.nearest_measured(refs, track, head, earlier)?,
            Some(_) if track.branch == RELEASES => earlier.first().unwrap_or(head),
            Some(_) => match (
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
        let ask = Ask {
            request: track.request.clone(),
            by: User::benchbot(),
            cause: track.cause,
            order: None,
            label: None,
        };
        let mut job = self.own_job(ask, suites, head, base)?;
        if track.cause == Cause::Idle && !self.facts.grant().idle_rigs.contains(&job.suite.rig) {
            return Err(Refusal::NoIdleBudget(job.suite.rig).into());
        }
        job.branch = Some(track.branch.to_owned());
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
        refs: &dyn Refs,
        track: Track,
        head: &'c OwnCommit,
        earlier: &'c [OwnCommit],
    ) -> Known<&'c OwnCommit> {
        let tried = self.runs_on(refs, track, &head.sha)?;
        let works = |base: &&OwnCommit| {
            !tried.iter().any(|job| job.base == base.sha && job.ended_as(Outcome::BaseFailed))
        };
        for commit in earlier.iter().filter(works) {
            if self
                .runs_on(refs, track, &commit.sha)?
                .iter()
                .any(|job| job.state.is_open() || job.succeeded())
            {
                return Ok(commit);
            }
        }
        Ok(earlier.first().filter(works).unwrap_or(head))
    }

    pub(super) fn suites_of(&self, branch: &str) -> Going<&'a Branch> {
        Ok(match branch {
            RELEASES => self.facts.default_branch()?,
            name => self.facts.branch(name)?.ok_or_else(|| Refusal::NoBase(name.to_owned()))?,
        })
    }

    /// What follows from a job's end needs look-ups, which must not hold up its result.
    pub(super) fn carry_on(&mut self, ended: Job) {
        let idle = ended.ask.cause == Cause::Idle;
        match (&ended.branch, &ended.state) {
            _ if ended.finding.is_some() => self.effects.push(Effect::Tell(ended.id)),
            _ if !ended.ask.request.compares() => {}
            (Some(_), _) if ended.ended_as(Outcome::BaseFailed) && ended.base != ended.head => {
                self.effects.push(Effect::Remind(
                    self.now,
                    Event::Trunk(TrunkEvent::PairAgain(Box::new(ended))),
                ));
            }
            (Some(_), State::Measured { .. }) => self.effects.push(Effect::Record(ended.id)),
            _ => {}
        }
        if idle {
            self.effects.push(Effect::Remind(self.now, Event::Changed));
        }
    }

    /// A base that does not build must not cost the next commit its place in the history.
    pub(super) fn pair_again(&mut self, refs: &dyn Refs, failed: &Job) -> Going {
        let Some(branch) = &failed.branch else {
            return Ok(());
        };
        let track = Track { branch, request: &failed.ask.request, cause: failed.ask.cause };
        let line = match refs.branches()?.get(branch) {
            Some(tip) if refs.reaches(tip, &failed.head)? => refs.line(&failed.head)?,
            None if branch == RELEASES => refs.line(&failed.head)?.get(..1).unwrap_or_default(),
            _ => return Ok(()),
        };
        // After two bases the suite has more likely outgrown them all, so the commit is paired with itself.
        let tries = self.runs_on(refs, track, &failed.head)?.len();
        self.measure(refs, track, if tries < 2 { line } else { line.get(..1).unwrap_or_default() })
    }
}
