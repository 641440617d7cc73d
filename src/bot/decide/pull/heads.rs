//! Noticing that the head moved, and what follows from it.

use std::time::Duration;

use jiff::Timestamp;

use crate::bot::decide::jobs::for_each_rig;
use crate::bot::decide::{Decider, Effect, Flow, caught};
use crate::bot::event::Event;
use crate::bot::facts::{Known, PullInfo};
use crate::bot::ids::User;
use crate::bot::job::{Ask, Cancellation, Cause, Job, State, Successor};
use crate::bot::messages::reply;
use crate::bot::messages::reply::Refusal;
use crate::bot::pull::{Head, PullState};
use crate::clock::after;
use crate::config::Auto;
use crate::model::{Request, Sha};
use crate::paths;

/// How long GitHub's API may lag behind its own webhooks.
const API_LAG: Duration = Duration::from_secs(15);

impl<'a> Decider<'a, PullState> {
    pub(super) fn note_push(
        &mut self,
        before: Option<&Sha>,
        after: &Sha,
        by: Option<&User>,
        at: Timestamp,
    ) {
        if let Some(before) = before {
            self.state.seen.entry(before.clone()).or_default();
        }
        let pushers = self.state.seen.entry(after.clone()).or_default();
        if let Some(by) = by.filter(|by| pushers.iter().all(|known| known.id != by.id)) {
            pushers.push(by.clone());
        }
        self.state.notice = Some((after.clone(), at));
    }

    /// Catches up with the pull request as it is now. Webhooks are only hints that this is needed.
    pub(super) fn look(&mut self) -> Known<&'a PullInfo> {
        let info = self.facts.pull()?;
        self.state.author = info.author.as_ref().map(|author| author.id);
        if !info.open {
            self.cancel_all(|job| !job.ask.request.is_bisection(), Cancellation::Closed)?;
            self.state
                .head
                .iter_mut()
                .for_each(|head| (head.auto_considered, head.gates_considered) = (false, false));
            self.drop_gates(|_| true);
            return Ok(info);
        }
        let mut old = Vec::new();
        let is_retargeted =
            self.state.head.as_ref().is_some_and(|head| head.base_branch != info.base_branch);
        let is_moved = is_retargeted || !self.state.is_head(&info.head);
        if self.move_head(info) {
            self.drop_gates(|_| is_moved);
            // Results against the old base branch must not count for the new one.
            self.state.jobs.iter_mut().for_each(|job| job.is_aside |= is_retargeted && job.gated);
            old = self.jobs(|job| job.state.is_open() && !job.ask.request.is_bisection());
            for job in &mut old {
                self.end(
                    job,
                    State::Superseded { by: info.head.clone(), successor: Successor::None },
                )?;
                self.keep(job.clone());
            }
            self.follow_push()?;
        }
        // Nobody asked for these runs, so a refusal gets no reply.
        let _ = caught(self.run_unasked(info))?;
        old.into_iter().for_each(|job| self.hand_over(job, &info.head));
        let _ = caught(self.open_gates(info))?;
        self.check_setup(info)?;
        Ok(info)
    }

    pub(super) fn look_open(&mut self) -> Flow<&'a PullInfo> {
        Ok(Some(self.look()?).filter(|info| info.open).ok_or(Refusal::Closed)?)
    }

    /// True if the head or the base branch is not what it was.
    fn move_head(&mut self, info: &PullInfo) -> bool {
        let last_look = self.state.looked.replace(self.now);
        let announced = match self.state.notice.take() {
            Some((sha, at)) if sha == info.head => Some(at),
            Some(_) => {
                self.effects.push(Effect::Remind(after(self.now, API_LAG), Event::Changed.into()));
                None
            }
            None => None,
        };
        let mut was_announced = false;
        if let Some(head) = self.state.head.as_mut().filter(|head| head.sha == info.head) {
            let pushed_again = head.announced && announced.is_some();
            if head.base_branch == info.base_branch && !pushed_again {
                head.announced |= announced.is_some();
                return false;
            }
            was_announced = head.announced;
        }
        self.state.seen.entry(info.head.clone()).or_default();
        self.state.head = Some(Head {
            sha: info.head.clone(),
            base_branch: info.base_branch.clone(),
            // The head dates from its webhook, or from our last look if that was later and saw another head.
            since: announced.map_or(self.now, |at| last_look.map_or(at, |look| look.max(at))),
            announced: was_announced || announced.is_some(),
            renewed: !self.state.had_a_turn.insert(info.head.clone()),
            auto_considered: false,
            setup_checked: false,
            gates_considered: false,
        });
        true
    }

    fn follow_push(&mut self) -> Known<()> {
        for ask in self.state.follows.clone() {
            let (by, request) = (ask.by.clone(), ask.request.clone());
            let followed = self.config().and_then(|config| {
                if config.policy.follow_pushes && self.judge(config)?.may_ask(&ask.by)? {
                    self.start(Ask { cause: Cause::Push, ..ask })?;
                }
                Ok(())
            });
            if let Err(refusal) = caught(followed)? {
                self.answer(&by, reply::not_followed(&request, &refusal))?;
            }
        }
        Ok(())
    }

    fn run_unasked(&mut self, info: &PullInfo) -> Flow {
        let Some(head) = &mut self.state.head else {
            return Ok(());
        };
        let considered = std::mem::replace(&mut head.auto_considered, !info.draft);
        if considered || info.draft || !self.facts.has_setup(Some(&info.head))? {
            return Ok(());
        }
        let config = self.config()?;
        let Some(author) = info.author.as_ref().filter(|_| !config.auto.is_empty()) else {
            return Ok(());
        };
        let Some(change) = self.facts.change(&info.base_branch, &info.head)? else {
            return Ok(());
        };
        let project = &self.base_branch()?.project;
        let requests = |auto: &'a Auto| {
            for_each_rig(project, Request::of(&auto.suite))
                .into_iter()
                .flatten()
                .map(move |request| (auto, request))
        };
        for (auto, request) in config.auto.iter().flat_map(requests) {
            let covers = |job: &Job| {
                let counts = job.state.is_open()
                    || (job.has_result() && job.base == change.merge_base && !job.is_aside);
                counts && job.head == info.head && job.ask.request == request
            };
            if auto.is_started_by(&change.files)
                && !self.state.unwanted.contains(&auto.suite)
                && !self.state.jobs.iter().any(covers)
            {
                let ask = Ask {
                    request,
                    by: author.clone(),
                    cause: Cause::Auto,
                    order: None,
                    label: None,
                };
                let _ = caught(self.start(ask))?;
            }
        }
        Ok(())
    }

    fn start(&mut self, ask: Ask) -> Flow {
        let config = self.config()?;
        self.check_room(config, &ask)?;
        let mut job = self.numbered(self.draft(ask)?)?;
        self.settle(config, &mut job)?;
        self.keep(job);
        Ok(())
    }

    /// Says what becomes of a superseded job's status comment.
    fn hand_over(&mut self, mut old: Job, head: &Sha) {
        let same = |job: &&mut Job| job.state.is_open() && job.ask.request == old.ask.request;
        let Some(next) = self.state.jobs.iter_mut().find(same) else {
            return;
        };
        // A new comment would notify the owners again, whom `[[auto]]` asks only once.
        let quiet = next.ask.cause == Cause::Auto
            && next.state.awaits_approval()
            && old.status_comment.number > 0;
        let successor = if quiet {
            next.status_comment = old.status_comment;
            Successor::WithSameComment
        } else {
            Successor::WithNewComment
        };
        old.state = State::Superseded { by: head.clone(), successor };
        self.keep(old);
    }

    fn check_setup(&mut self, info: &PullInfo) -> Known<()> {
        let Some(head) = self.state.head.as_mut().filter(|head| !head.setup_checked) else {
            return Ok(());
        };
        head.setup_checked = true;
        if self.facts.has_setup(Some(&info.head))?
            && let Some(change) = self.facts.change(&info.base_branch, &info.head)?
            && change.files.iter().any(|path| paths::is_setup(path))
        {
            let mistakes =
                self.facts.project_at(&info.head)?.mistakes().into_iter().cloned().collect();
            self.effects.push(Effect::SetupCheck { head: info.head.clone(), mistakes });
        }
        Ok(())
    }
}
