//! A job's way from being made, over a rig, to its end. It is the same for every owner.

use super::{Decider, Effect, Flow};
use crate::bot::event::{RigEvent, Setback};
use crate::bot::facts::{Branch, Known};
use crate::bot::ids::JobId;
use crate::bot::job::{Ask, Hold, Job, JobOutcome, Phase, State, SuiteRef};
use crate::bot::messages::reply;
use crate::bot::messages::reply::Refusal;
use crate::bot::owner::JobOwner;
use crate::bot::policy::Cleared;
use crate::bot::records::Regression;
use crate::clock::after;
use crate::config::{Project, Repository, Suite};
use crate::model::{OwnCommit, Request, Sha};

const RIG_ATTEMPTS: u32 = 3;

/// The suites that a request names, or else the defaults. Each is spelt as its file is, and listed once.
pub fn suite_names(
    config: &Repository,
    project: &Project,
    typed: &[String],
) -> Result<Vec<String>, Refusal> {
    let suites = &project.suites;
    let wanted = match typed {
        [] => project.default_suites_under(Some(config)),
        _ => typed.to_vec(),
    };
    let mut names = Vec::new();
    for word in wanted {
        let name =
            suites.keys().find(|name| name.eq_ignore_ascii_case(&word)).cloned().unwrap_or(word);
        if !names.contains(&name) {
            names.push(name);
        }
    }
    if names.is_empty() {
        return Err(Refusal::NoDefaultSuite(suites.keys().cloned().collect()));
    }
    Ok(names)
}

/// The same for a pull request, where a monorepo's suites go by the files that have `changed`.
pub fn suites_for_change(
    config: &Repository,
    project: &Project,
    typed: &[String],
    changed: &[String],
) -> Result<Vec<String>, Refusal> {
    match project.suites_for(Some(config), changed).filter(|_| typed.is_empty()) {
        Some(touched) if touched.is_empty() => {
            Err(Refusal::NoSuiteTouched(project.suites.keys().cloned().collect()))
        }
        touched => suite_names(config, project, touched.as_deref().unwrap_or(typed)),
    }
}

pub fn named<'p>(project: &'p Project, request: &Request) -> Result<&'p Suite, Refusal> {
    let suite = project.suites.get(&request.suite).ok_or_else(|| Refusal::NoSuchSuite {
        name: request.suite.clone(),
        known: project.suites.keys().cloned().collect(),
    })?;
    suite.as_ref().map_err(|mistake| Refusal::BrokenSuite(mistake.clone()))
}

fn rigs(suite: &Suite, request: &Request) -> Result<Vec<String>, Refusal> {
    // An inherited matrix names no rigs, and its values are checked when the job starts.
    if suite.extends.is_some() && suite.matrix.is_empty() {
        return Ok(vec![suite.rig.clone()]);
    }
    suite.rigs(&request.axes).map_err(|problem| Refusal::BadAxes {
        problem,
        keys: request.axes.keys().cloned().collect(),
    })
}

/// The request once for each rig that its scenarios are on.
pub fn for_each_rig(project: &Project, request: Request) -> Result<Vec<Request>, Refusal> {
    Ok(match rigs(named(project, &request)?, &request)? {
        rigs if rigs.len() < 2 || request.rig.is_some() => vec![request],
        rigs => rigs.into_iter().map(|rig| Request { rig: Some(rig), ..request.clone() }).collect(),
    })
}

impl<'a, D: JobOwner> Decider<'a, D> {
    /// Copies of the wanted jobs. Pass a changed copy to [`Decider::keep`].
    pub(super) fn jobs(&self, wanted: impl Fn(&Job) -> bool) -> Vec<Job> {
        self.state.jobs().iter().filter(|job| wanted(job)).cloned().collect()
    }

    pub(super) fn keep(&mut self, job: Job) {
        let jobs = self.state.jobs_mut();
        match jobs.iter_mut().find(|kept| kept.id == job.id) {
            Some(kept) => *kept = job,
            None => jobs.push(job),
        }
    }

    /// The request's suite in `project`, if it asks for no more than the operator has given.
    pub(super) fn suite(
        &self,
        project: &Project,
        commit: &Sha,
        request: &Request,
    ) -> Flow<SuiteRef> {
        let suite = named(project, request)?;
        let rigs = rigs(suite, request)?;
        let rig = request.rig.as_ref().or(rigs.first()).unwrap_or(&suite.rig);
        let grant = self.facts.grant();
        if !grant.rigs.contains(rig) {
            return Err(Refusal::RigNotGiven { rig: rig.clone(), given: grant.rigs.clone() }.into());
        }
        if suite.timeout > grant.max_timeout {
            return Err(Refusal::TimeoutTooLong(grant.max_timeout).into());
        }
        Ok(SuiteRef {
            commit: commit.clone(),
            rig: rig.clone(),
            root: suite.root,
            timeout: suite.timeout,
        })
    }

    pub(super) fn numbered(&self, mut job: Job) -> Known<Job> {
        let made_in_this_step = self.state.jobs().iter().map(|job| JobId(job.id.0 + 1));
        job.id = made_in_this_step.fold(self.facts.next_job()?, JobId::max);
        job.status_comment.job = job.id;
        Ok(job)
    }

    pub(super) fn own_commit(&self, branch: &str, name: &str) -> Flow<&'a OwnCommit> {
        Ok(self
            .facts
            .own_commit(branch, name)?
            .ok_or_else(|| Refusal::NotOwnCommit(name.to_owned()))?)
    }

    /// A queued job for commits that the repository's own branches or tags reach.
    pub(super) fn own_job(
        &self,
        ask: Ask,
        suites: &Branch,
        head: &OwnCommit,
        base: &OwnCommit,
    ) -> Flow<Job> {
        let suite = self.suite(&suites.project, &suites.tip, &ask.request)?;
        let tip = (head.sha.clone(), head.tree.clone());
        let mut job = Job::new(self.state.owner(), ask, suite, tip, base.sha.clone(), self.now);
        job.state = State::Queued { cleared: Cleared::own(head), place: None, hold: None };
        Ok(self.numbered(job)?)
    }

    /// Puts the job on the rig that it was offered, if it is still queued.
    pub(super) fn board(&mut self, mut job: Job) {
        if let State::Queued { cleared, .. } = job.state {
            job.ran_under = Some(cleared.clone());
            job.state = State::OnRig { cleared, since: self.now, phase: Phase::Provisioning };
        }
        self.keep(job);
    }

    /// Applies a rig's news, and returns the job if that ended it. News of a job that was stopped is dropped.
    pub(super) fn hear(&mut self, id: JobId, news: &RigEvent) -> Known<Option<Job>> {
        let Some(mut job) = self.state.job(id).cloned() else {
            return Ok(None);
        };
        match (&mut job.state, news) {
            (State::Queued { place, .. }, RigEvent::Placed(new)) => *place = Some(*new),
            (State::OnRig { phase, .. }, RigEvent::Progressed(new)) => phase.clone_from(new),
            (State::OnRig { .. }, RigEvent::Measured { outcome, took }) => {
                self.end(&mut job, State::Measured { outcome: outcome.clone(), took: *took })?
            }
            (State::OnRig { cleared, .. }, RigEvent::SetBack(setback)) => {
                job.state = State::Queued { cleared: cleared.clone(), place: None, hold: None };
                self.set_back(&mut job, setback)?;
            }
            _ => return Ok(None),
        }
        self.keep(job.clone());
        Ok(Some(job).filter(|job| !job.state.is_open()))
    }

    fn set_back(&mut self, job: &mut Job, setback: &Setback) -> Known<()> {
        job.rig_failures += u32::from(matches!(setback, Setback::RigFailed(_)));
        match (setback, &mut job.state) {
            (Setback::MustWait { reason, retry_after }, State::Queued { hold, .. }) => {
                *hold = Some(Hold { reason: reason.clone(), until: after(self.now, *retry_after) });
            }
            (Setback::RigFailed(_), _) if job.rig_failures < RIG_ATTEMPTS => {}
            (Setback::RigFailed(error) | Setback::RigRefused(error), _) => {
                let reason = reply::rig_failed(job, error);
                self.end(job, State::Abandoned { reason })?;
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn end_all(&mut self, wanted: impl Fn(&Job) -> bool, state: &State) -> Known<()> {
        for mut job in self.jobs(|job| job.state.is_open() && wanted(job)) {
            self.end(&mut job, state.clone())?;
            self.keep(job);
        }
        Ok(())
    }

    /// The other branches that the commit is proposed for. Empty for the default branch, whose result the check always shows.
    pub(super) fn rivals(&self, commit: &Sha, branch: &str) -> Known<Vec<String>> {
        let mut rivals = self.facts.proposed_for(commit)?;
        rivals.retain(|other| other != branch && branch != self.facts.default_name());
        Ok(rivals)
    }

    pub(super) fn is_outranked(&self, job: &Job) -> Known<bool> {
        let Some(branch) = &job.base_branch else { return Ok(false) };
        Ok(!self.rivals(&job.head, branch)?.is_empty())
    }

    /// Every job ends here, so that no way of ending can replace a gate's failed check with a better one.
    pub(super) fn end(&mut self, job: &mut Job, state: State) -> Known<()> {
        job.state = state;
        let on_pull = job.owner.pull.is_some();
        if on_pull && job.has_result() && job.ask.request.compares() {
            for other in self.state.jobs_mut() {
                other.folded |= job.takes_place_of(other);
            }
        }
        if !job.gated {
            return Ok(());
        }
        let key = job.gate_key();
        let is_doubt = !job.ended_as(JobOutcome::Regressed);
        // A run that passes or regresses replaces an earlier doubtful result, and any acceptance of that.
        let stands = |held: &Regression| !held.is_doubt || on_pull && is_doubt && !job.has_passed();
        job.regression = self.facts.regression(&key)?.filter(stands);
        job.is_aside |= self.is_outranked(job)?;
        if on_pull && job.regression.is_none() && job.has_result() && !job.has_passed() {
            let regression = Regression { job: job.id, found: self.now, accepted: None, is_doubt };
            job.regression = Some(regression.clone());
            self.effects.push(Effect::Gate { key, regression });
        }
        Ok(())
    }
}
