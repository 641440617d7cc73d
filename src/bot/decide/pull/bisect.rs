//! `/bench bisect`: a search among the repository's own commits, whose answer goes to the pull request.

use crate::bot::command::Bisect;
use crate::bot::decide::jobs::suite_names;
use crate::bot::decide::{Decider, Flow};
use crate::bot::event::Act;
use crate::bot::job::{Ask, Cancellation, Cause, Job, State};
use crate::bot::messages::reply;
use crate::bot::messages::reply::Refusal;
use crate::bot::owner::JobOwner;
use crate::bot::pull::PullState;
use crate::model::{JobKind, Request};

impl Decider<'_, PullState> {
    pub(super) fn ask_to_bisect(&mut self, act: &Act, bisect: &Bisect) -> Flow {
        let branch = &self.look()?.base_branch;
        if !self.may_submit(&act.by)? {
            return Err(Refusal::MayNotSubmit.into());
        }
        let (config, default) = (self.config()?, self.facts.default_branch()?);
        let (good, bad) =
            (self.own_commit(branch, &bisect.good)?, self.own_commit(branch, &bisect.bad)?);
        if good.sha == bad.sha || !self.facts.reaches(&bad.sha, &good.sha)? {
            return Err(Refusal::NotARange.into());
        }
        let suite = suite_names(config, &default.project, bisect.suite.as_slice())?.swap_remove(0);
        let request = Request {
            filter: bisect.filter.clone(),
            kind: JobKind::Bisect { row: None },
            ..Request::of(&suite)
        };
        let same = |job: &&Job| {
            job.ask.request == request && (&job.base, &job.head) == (&good.sha, &bad.sha)
        };
        let already = self.state.open_jobs().find(same).map(reply::already);
        let withdrawn = self.was_withdrawn(act, &suite)?.then(|| reply::withdrawn(&request));
        if let Some(text) = already.or(withdrawn) {
            return Ok(self.answer(&act.by, text)?);
        }
        let ask = Ask {
            request,
            by: act.by.clone(),
            cause: Cause::Asked,
            order: Some(act.order),
            label: None,
        };
        self.check_room(config, &ask)?;
        let job = self.own_job(ask, default, bad, good)?;
        if self.serve(&act.by)? {
            self.keep(job);
        }
        Ok(())
    }

    /// A bisection does not run the pull request's head, so only the asker's rights need checking again.
    pub(super) fn settle_search(&mut self, job: &mut Job) -> Flow {
        if !self.may_submit(&job.ask.by)? {
            self.end(job, State::Cancelled(Cancellation::AskerLostRight))?;
        }
        Ok(())
    }
}
