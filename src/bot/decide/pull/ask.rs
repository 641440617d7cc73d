//! From a request to a job.

use crate::bot::command::Run;
use crate::bot::decide::jobs::{for_each_rig, named, suites_for_change};
use crate::bot::decide::{Decider, Flow};
use crate::bot::event::{About, Act};
use crate::bot::facts::Branch;
use crate::bot::job::{Ask, Cause, Job, State};
use crate::bot::messages::reply;
use crate::bot::messages::reply::Refusal;
use crate::bot::owner::JobOwner;
use crate::bot::policy::Ruling;
use crate::bot::pull::PullState;
use crate::config::{Project, Repository};
use crate::model::{JobKind, Request, Sha};

impl<'a> Decider<'a, PullState> {
    pub(super) fn ask_to_run(&mut self, act: &Act, run: &Run) -> Flow {
        self.ask(act, &run.suites, &run.request(), None)
    }

    pub(super) fn ask_to_calibrate(&mut self, act: &Act, suites: &[String]) -> Flow {
        self.ask(act, suites, &Request { kind: JobKind::Calibrate, ..Request::default() }, None)
    }

    pub(super) fn ask_again(&mut self, act: &Act, request: &Request) -> Flow {
        let head = &self.look_open()?.head;
        if !matches!(&act.about, About::Commit(sha) | About::Checks(sha) if sha == head) {
            return Err(Refusal::RerunOfOldCommit.into());
        }
        self.ask(act, std::slice::from_ref(&request.suite), request, None)
    }

    pub(super) fn ask_by_label(&mut self, act: &Act, label: &str) -> Flow {
        let info = self.look()?;
        // The label may have gone again before its webhook came.
        if !info.open || !info.labels.iter().any(|name| name == label) {
            return Ok(());
        }
        let built_in = Repository::default().suites_of_label(label);
        if built_in.is_none() && !self.facts.has_setup(Some(&info.head))? {
            return Ok(());
        }
        let config = self.facts.default_branch()?.project.config.as_ref();
        match config.map_or(built_in, |config| config.suites_of_label(label)) {
            Some(suites) => self.ask(act, &suites, &Request::default(), Some(label)),
            None => Ok(()),
        }
    }

    /// `request` is made of each of `suites`; if one is wrong, none starts.
    fn ask(
        &mut self,
        act: &Act,
        suites: &[String],
        request: &Request,
        label: Option<&str>,
    ) -> Flow {
        self.reconsider_gates();
        self.look_open()?;
        let config = self.config()?;
        let judge = self.judge(config)?;
        if !judge.may_ask(&act.by)? {
            return Err(Refusal::MayNotAsk.into());
        }
        if request.suite_from_head && judge.approver(act)?.is_none() {
            return Err(Refusal::ApproversOnly("use `suite-from=head`").into());
        }
        let mut jobs = Vec::new();
        let (project, _) = self.project(request)?;
        let info = self.facts.pull()?;
        let change = self.facts.change(&info.base_branch, &info.head)?;
        for suite in
            suites_for_change(config, project, suites, change.map_or(&[], |edit| &edit.files))?
        {
            for request in for_each_rig(project, Request { suite, ..request.clone() })? {
                let (by, label) = (act.by.clone(), label.map(str::to_owned));
                jobs.push(self.draft(Ask {
                    request,
                    by,
                    cause: Cause::Asked,
                    order: Some(act.order),
                    label,
                })?);
            }
        }
        if !self.serve(&act.by)? {
            return Ok(());
        }
        for job in jobs {
            if self.was_withdrawn(act, &job.ask.request.suite)? {
                self.answer(&act.by, reply::withdrawn(&job.ask.request))?;
            } else {
                self.grant(config, act, job)?;
            }
        }
        Ok(())
    }

    fn grant(&mut self, config: &'a Repository, act: &Act, draft: Job) -> Flow {
        let twin = self
            .state
            .open_jobs()
            .find(|job| job.ask.request == draft.ask.request && !job.is_in_merge_group())
            .cloned();
        let mut job = match &twin {
            Some(twin) => asked_again(twin.clone(), draft.ask),
            None => {
                self.check_room(config, &draft.ask)?;
                self.numbered(draft)?
            }
        };
        self.follow(&job.ask);
        if !matches!(job.state, State::AwaitingApproval(_) | State::Baking { .. }) {
            self.answer(&act.by, reply::already(&job))?;
            self.keep(job);
            return Ok(());
        }
        let judge = self.judge(config)?;
        let mut remark = None;
        if !matches!(judge.rule(&job, self.now)?, Ruling::Run(_))
            && !matches!(act.about, About::Checks(_))
            && let Some(approver) = judge.approver(act)?
        {
            match judge.approve(&approver, None, &job)? {
                Ok(approval) => job.approval = Some(approval),
                Err(why) => remark = Some(Refusal::NotCovered(why, job.head.clone()).to_string()),
            }
        }
        self.settle(config, &mut job)?;
        let unmoved = twin.is_some_and(|twin| twin.state.name() == job.state.name());
        if let Some(text) = remark.or_else(|| unmoved.then(|| reply::already(&job))) {
            self.answer(&act.by, text)?;
        }
        self.keep(job);
        Ok(())
    }

    /// A `suite-from=head` request needs an approver for each commit, so it is not repeated after a push.
    fn follow(&mut self, ask: &Ask) {
        if ask.request.compares() && !ask.request.suite_from_head {
            let name = ask.request.check_name();
            self.state.follows.retain(|old| old.request.check_name() != name);
            self.state.follows.push(ask.clone());
        }
    }

    pub(super) fn base_branch(&self) -> Flow<&'a Branch> {
        let name = &self.facts.pull()?.base_branch;
        Ok(self.facts.branch(name)?.ok_or_else(|| Refusal::NoBase(name.clone()))?)
    }

    /// The `.benchbot/` that a request's suite comes from, and its commit.
    fn project(&self, request: &Request) -> Flow<(&'a Project, &'a Sha)> {
        if request.suite_from_head {
            let head = &self.facts.pull()?.head;
            return Ok((self.facts.project_at(head)?, head));
        }
        let branch = self.base_branch()?;
        Ok((&branch.project, &branch.tip))
    }

    /// A job with its commits and suite fixed. It has no number yet, and the policy has not judged it.
    pub(super) fn draft(&self, ask: Ask) -> Flow<Job> {
        let info = self.facts.pull()?;
        let (project, commit) = self.project(&ask.request)?;
        let suite = self.suite(project, commit, &ask.request)?;
        let change = self.facts.change(&info.base_branch, &info.head)?;
        let change = change.ok_or_else(|| Refusal::NoBase(info.base_branch.clone()))?;
        let contrast = named(project, &ask.request)?.contrast(&ask.request.axes);
        let is_contrast = contrast.is_ok_and(|contrast| !contrast.head.is_empty());
        let (base, base_name) = match &ask.request.base {
            _ if ask.request.kind == JobKind::Calibrate => (info.head.clone(), None),
            None if is_contrast => (info.head.clone(), None),
            None => (change.merge_base.clone(), None),
            Some(name) => {
                let named = self.facts.own_commit(&info.base_branch, name)?;
                let named = named.ok_or_else(|| Refusal::NoSuchBase(name.clone()))?;
                (named.sha.clone(), Some(named.name.clone()))
            }
        };
        let was_shown = |job: &Job| job.status_comment.number > 0 && job.ran_under.is_none();
        let rival =
            |job: &Job| job.head == info.head && job.ask.request != ask.request && was_shown(job);
        let followed_another =
            self.state.jobs.iter().any(|job| rival(job) && job.first_asked != ask.order);
        let head = (info.head.clone(), change.head_tree.clone());
        Ok(Job {
            base_name,
            base_branch: self.other_branch(&info.base_branch),
            followed_another,
            ..Job::new(self.state.id, ask, suite, head, base, self.now)
        })
    }
}

/// An open job that someone asks for once more. Whoever first asked for this head stays on record.
fn asked_again(mut job: Job, ask: Ask) -> Job {
    if job.ask.cause != Cause::Asked {
        job.ask.cause = Cause::Asked;
        job.ask.by = ask.by;
    }
    if job.ask.order.zip(ask.order).is_none_or(|(old, new)| old.is_before(new)) {
        job.ask.order = ask.order;
    }
    job.ask.label = ask.label.or(job.ask.label);
    job
}
