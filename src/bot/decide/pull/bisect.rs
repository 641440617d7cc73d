//! `/bench bisect`: a search among the repository's own commits, whose answer goes to the pull request.

use crate::bot::command::Bisect;
use crate::bot::decide::jobs::suite_names;
use crate::bot::decide::{Going, Step};
use crate::bot::event::Act;
use crate::bot::job::{Ask, Cancellation, Cause, Job, State};
use crate::bot::messages::reply::{
    Refusal, {self},
};
use crate::bot::owner::Docket;
use crate::bot::pull::Pull;
use crate::model::Request;

impl Step<'_, Pull> {
    pub(super) fn ask_to_bisect(&mut self, act: &Act, bisect: &Bisect) -> Going {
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
        let request =
            Request { filter: bisect.filter.clone(), bisect: true, ..Request::of(&suite) };
        let same = |job: &&Job| {
            job.ask.request == request && (&job.base, &job.head) == (&good.sha, &bad.sha)
        };
        let already = self.docket.open_jobs().find(same).map(reply::already);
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

    /// The pull request's head has no part in a search, so only the asker's right can lapse.
    pub(super) fn settle_search(&mut self, job: &mut Job) -> Going {
        if !self.may_submit(&job.ask.by)? {
            self.end(job, State::Cancelled(Cancellation::AskerLostRight))?;
        }
        Ok(())
    }
}
