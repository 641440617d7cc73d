//! Limits on people without write access, so that they can use up neither the rigs nor the API quota.

use std::time::Duration;

use super::{Decider, Effect, Flow};
use crate::bot::facts::Known;
use crate::bot::ids::User;
use crate::bot::job::{Ask, Cause, Job};
use crate::bot::messages::reply;
use crate::bot::messages::reply::Refusal;
use crate::bot::owner::JobOwner;
use crate::bot::policy::can_write;
use crate::bot::records::Rate;
use crate::clock::after;
use crate::config::Repository;

/// Requests and replies for one person in one repository.
const PERSON: Rate = Rate { uses: 10, per: Duration::from_secs(30 * 60) };
/// Replies in one repository. GitHub allows an App 500 new comments an hour.
const REPOSITORY: Rate = Rate { uses: 100, per: Duration::from_secs(60 * 60) };

impl<D: JobOwner> Decider<'_, D> {
    pub(super) fn is_muted(&self, user: &User) -> Known<bool> {
        let until = match self.people.get(&user.id) {
            Some(person) => person.muted_until,
            None => self.facts.person(user.id)?.muted_until,
        };
        Ok(until.is_some_and(|until| self.now < until))
    }

    /// Counts one use. False once the person has had their share, which they are told once.
    pub(super) fn serve(&mut self, user: &User) -> Known<bool> {
        if self.is_muted(user)? {
            return Ok(false);
        }
        let now = self.now;
        if self.person(user.id)?.served.is_spent(&PERSON, now) && !can_write(self.facts, user)? {
            let until = after(now, PERSON.per);
            self.person(user.id)?.muted_until = Some(until);
            self.say(user, reply::muted(user, until))?;
            return Ok(false);
        }
        self.person(user.id)?.served.spend(&PERSON, now);
        Ok(true)
    }

    pub(super) fn answer(&mut self, user: &User, text: String) -> Known<()> {
        if self.serve(user)? { self.say(user, text) } else { Ok(()) }
    }

    fn say(&mut self, user: &User, text: String) -> Known<()> {
        if !self.record.replies.is_spent(&REPOSITORY, self.now) || can_write(self.facts, user)? {
            self.record.replies.spend(&REPOSITORY, self.now);
            self.effects.push(Effect::Reply(text));
        }
        Ok(())
    }

    /// Jobs that nobody asked for never crowd out one that somebody did.
    pub(super) fn check_room(&self, config: &Repository, ask: &Ask) -> Flow {
        let unasked_too = ask.cause == Cause::Auto;
        let theirs = |job: &&Job| {
            job.ask.by.id == ask.by.id && (unasked_too || job.ask.cause != Cause::Auto)
        };
        let open = self.state.open_jobs().filter(theirs).count()
            + self.facts.open_elsewhere(ask.by.id, unasked_too);
        let cap = config.policy.max_open_jobs;
        if open >= cap && !can_write(self.facts, &ask.by)? {
            return Err(Refusal::TooManyJobs(cap).into());
        }
        Ok(())
    }
}
