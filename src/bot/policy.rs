//! Whose code may run. An [`Approval`] and a [`Cleared`] can be made only here, and each names one commit.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::codeowners::{CodeOwners, Owner};
use super::event::{About, Act};
use super::facts::{Facts, Known, Origin, Permission, PullInfo};
use super::ids::User;
use super::job::{ApprovalReason, Cause, Job};
use super::pull::{Head, PullState};
use super::records::RepoRecord;
use crate::clock::after;
use crate::config::{Policy, Trust};
use crate::model::{OwnCommit, Sha};

/// An approver's approval of one commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    by: User,
    commit: Sha,
    at: Timestamp,
    /// The approver may have meant an earlier head, so this does not count for a new contributor's code.
    only_ends_bake: bool,
}

impl Approval {
    pub fn by(&self) -> &User {
        &self.by
    }

    pub fn commit(&self) -> &Sha {
        &self.commit
    }
}

/// The right of one commit to run. A job cannot be queued without it, and a rig builds the commit named here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cleared {
    commit: Sha,
    rule: Rule,
}

impl Cleared {
    pub fn own(commit: &OwnCommit) -> Cleared {
        Cleared { commit: commit.sha.clone(), rule: Rule::OwnCommit }
    }

    pub fn commit(&self) -> &Sha {
        &self.commit
    }

    pub fn rule(&self) -> &Rule {
        &self.rule
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    WriteAccess,
    WriteAccessAfterBake,
    ReturningAfterBake,
    Approved(Approval),
    /// The repository's own branches or tags reach it.
    OwnCommit,
}

pub enum Ruling {
    Run(Cleared),
    Bake { until: Timestamp },
    AwaitChecks(Vec<String>),
    AwaitApproval(ApprovalReason),
    AskerLostRight,
}

/// How far a head's code is trusted.
#[derive(Clone, Debug, PartialEq)]
enum TrustLevel {
    Writer,
    Returning,
    New(ApprovalReason),
}

/// Why an approver's act does not cover the head.
#[derive(Clone, Debug, PartialEq)]
pub enum NotCovered {
    OtherCommit,
    AmbiguousPrefix,
    HeadTooFresh,
    RequestTooFresh,
}

/// What is known of a pull request's head. By this, the App and the action decide whether a
/// comment meant that commit, and not one that its writer saw before a push.
pub struct SeenHead<'a> {
    pub sha: &'a Sha,
    /// When it became the head, at the latest.
    pub since: Timestamp,
    /// Every head that the pull request has had. None in the action, which remembers nothing.
    pub history: Option<Vec<&'a Sha>>,
}

impl SeenHead<'_> {
    /// `prefix` is the SHA that the comment gives, if any, and `at` is when it was written.
    pub fn is_meant_by(
        &self,
        prefix: Option<&str>,
        at: Timestamp,
        policy: &Policy,
    ) -> Result<(), NotCovered> {
        let prefix = prefix.map(str::to_ascii_lowercase);
        match (prefix.as_deref(), &self.history) {
            (Some(whole), _) if whole == self.sha.as_str() => Ok(()),
            (Some(prefix), _) if !self.sha.as_str().starts_with(prefix) => {
                Err(NotCovered::OtherCommit)
            }
            // Anyone can make a second commit with the same first digits. So a short SHA proves
            // something only where we know that no earlier head had them.
            (Some(prefix), Some(heads)) => {
                let is_twin = |sha: &&Sha| *sha != self.sha && sha.as_str().starts_with(prefix);
                if heads.iter().any(is_twin) { Err(NotCovered::AmbiguousPrefix) } else { Ok(()) }
            }
            _ if after(self.since, policy.settle_time) <= at => Ok(()),
            _ => Err(NotCovered::HeadTooFresh),
        }
    }
}

/// Proof that someone was found to be an approver.
pub struct Approver<'a>(&'a Act);

/// The policy, applied to one pull request as it is now.
pub struct Judge<'a> {
    pub facts: &'a dyn Facts,
    pub policy: &'a Policy,
    pub record: &'a RepoRecord,
    pub pull: &'a PullState,
    pub info: &'a PullInfo,
    pub head: &'a Head,
}

impl Judge<'_> {
    pub fn rule(&self, job: &Job, now: Timestamp) -> Known<Ruling> {
        let run = |rule| Ok(Ruling::Run(Cleared { commit: job.head.clone(), rule }));
        if let Some(approval) = job.approval.as_ref().filter(|given| given.commit == job.head)
            && is_approver(self.facts, &self.head.base_branch, &approval.by)?
            && !(approval.only_ends_bake && self.is_new(job)?)
        {
            return run(Rule::Approved(approval.clone()));
        }
        if !self.may_ask(&job.ask.by)? {
            return Ok(Ruling::AskerLostRight);
        }
        let rule = match self.standing(job)? {
            TrustLevel::New(doubt) => return Ok(Ruling::AwaitApproval(doubt)),
            TrustLevel::Writer if job.ask.cause == Cause::Asked => return run(Rule::WriteAccess),
            TrustLevel::Writer => Rule::WriteAccessAfterBake,
            TrustLevel::Returning => Rule::ReturningAfterBake,
        };
        let from = if job.state.awaits_approval() { now } else { job.bake_from };
        let until = after(from, self.policy.bake_time);
        if now < until {
            return Ok(Ruling::Bake { until });
        }
        let mut missing = self.policy.require_checks.clone();
        if !missing.is_empty() {
            let passed = self.facts.passed_checks(&job.head)?;
            missing.retain(|name| !passed.iter().any(|check| check.eq_ignore_ascii_case(name)));
        }
        if missing.is_empty() { run(rule) } else { Ok(Ruling::AwaitChecks(missing)) }
    }

    pub fn may_ask(&self, user: &User) -> Known<bool> {
        let is_author = self.info.author.as_ref().is_some_and(|author| author.id == user.id);
        Ok(is_author || self.record.allows(user) || can_write(self.facts, user)?)
    }

    /// The least trusted of everyone who can have put the code there.
    fn standing(&self, job: &Job) -> Known<TrustLevel> {
        let Some(author) = &self.info.author else {
            return Ok(TrustLevel::New(ApprovalReason::UnknownAuthor));
        };
        let pushers = self.pull.seen.get(&job.head).map_or(&[][..], Vec::as_slice);
        let fork_owner = match &self.info.origin {
            Origin::UserFork(owner) => Some(owner),
            Origin::Lost => return Ok(TrustLevel::New(ApprovalReason::UnknownAuthor)),
            Origin::SameRepository | Origin::OrganizationFork => None,
        };
        let mut standing = TrustLevel::Writer;
        for user in [author].into_iter().chain(fork_owner).chain(pushers) {
            if can_write(self.facts, user)? {
                continue;
            }
            if !self.is_returning(user)? {
                return Ok(TrustLevel::New(ApprovalReason::Newcomer(user.clone())));
            }
            standing = TrustLevel::Returning;
        }
        let owner_vouches = job.ask.cause == Cause::Asked
            && fork_owner.is_some_and(|owner| owner.id == job.ask.by.id);
        Ok(match standing {
            _ if pushers.is_empty()
                && self.info.origin != Origin::SameRepository
                && !owner_vouches =>
            {
                TrustLevel::New(ApprovalReason::UnknownPusher)
            }
            TrustLevel::Returning if job.suite.root => TrustLevel::New(ApprovalReason::RunsAsRoot),
            TrustLevel::Returning if job.ask.request.suite_from_head => {
                TrustLevel::New(ApprovalReason::SuiteFromHead)
            }
            standing => standing,
        })
    }

    fn is_returning(&self, user: &User) -> Known<bool> {
        let person = self.facts.person(user.id)?;
        let earned = match self.policy.trust {
            Trust::AfterRun => person.had_approved_run,
            Trust::AfterMerge => person.had_pull_merged,
            Trust::Never => false,
        };
        Ok(match person.ruling {
            Some(ruling) if !ruling.trusted => false,
            ruling => self.record.allows(user) || (!user.bot && (earned || ruling.is_some())),
        })
    }

    pub fn approver<'a>(&self, act: &'a Act) -> Known<Option<Approver<'a>>> {
        let found = is_approver(self.facts, &self.head.base_branch, &act.by)?;
        Ok(found.then_some(Approver(act)))
    }

    /// Turns an approver's act into an approval, if it can only have meant this job's commit.
    pub fn approve(
        &self,
        Approver(act): &Approver,
        prefix: Option<&str>,
        job: &Job,
    ) -> Known<Result<Approval, NotCovered>> {
        let history = Some(self.pull.seen.keys().collect());
        let head = SeenHead { sha: &job.head, since: self.head.since, history };
        let is_meant = head.is_meant_by(prefix, act.order.at, self.policy);
        let covered = match (prefix, &act.about) {
            (_, About::Commit(sha) | About::HeadThen(sha)) if *sha != job.head => {
                return Ok(Err(NotCovered::OtherCommit));
            }
            (Some(_), _) => is_meant.and(self.is_current(act)),
            (None, About::Commit(_)) => self.is_current(act),
            (None, _) => is_meant.and(self.request_had_settled(act, job)),
        };
        let names_none = prefix.is_none() && !matches!(act.about, About::Commit(_));
        let only_ends_bake = covered.is_err() && names_none && !self.is_new(job)?;
        let approval = Approval {
            by: act.by.clone(),
            commit: job.head.clone(),
            at: act.order.at,
            only_ends_bake,
        };
        Ok(if only_ends_bake { Ok(approval) } else { covered.map(|()| approval) })
    }

    fn is_new(&self, job: &Job) -> Known<bool> {
        Ok(matches!(self.standing(job)?, TrustLevel::New(_)))
    }

    /// If the commit was the head once before, an approval from that time does not count, even if it arrives now.
    fn is_current(&self, act: &Act) -> Result<(), NotCovered> {
        if self.head.renewed && act.order.at < self.head.since {
            Err(NotCovered::HeadTooFresh)
        } else {
            Ok(())
        }
    }

    /// The approver may have read an earlier request for the same head, which this one replaced.
    fn request_had_settled(&self, act: &Act, job: &Job) -> Result<(), NotCovered> {
        let (settle_time, is_own) = (self.policy.settle_time, job.ask.order == Some(act.order));
        let is_fresh = settle_time > Duration::ZERO && act.order.at < after(job.made, settle_time);
        match job.followed_another && !is_own && is_fresh {
            true => Err(NotCovered::RequestTooFresh),
            false => Ok(()),
        }
    }
}

pub fn can_write(facts: &dyn Facts, user: &User) -> Known<bool> {
    Ok(!user.bot && facts.access(user)?.permission >= Permission::Write)
}

pub fn is_approver(facts: &dyn Facts, base_branch: &str, user: &User) -> Known<bool> {
    if !can_write(facts, user)? {
        return Ok(false);
    }
    let access = facts.access(user)?;
    if access.permission == Permission::Admin {
        return Ok(true);
    }
    let Some(branch) = facts.branch(base_branch)? else {
        return Ok(false);
    };
    match &branch.owners {
        Some(owners) => Ok(names(facts, owners, &access.login)? || !names_anybody(facts, owners)?),
        None => Ok(true),
    }
}

fn names(facts: &dyn Facts, owners: &CodeOwners, login: &str) -> Known<bool> {
    // Logins first: they cost no look-up.
    let by_login =
        |owner: &Owner| matches!(owner, Owner::User(name) if name.eq_ignore_ascii_case(login));
    if owners.everyone().into_iter().any(by_login) {
        return Ok(true);
    }
    for owner in owners.everyone() {
        if let Owner::Team { org, slug } = owner
            && facts.team_has(org, slug, login)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn names_anybody(facts: &dyn Facts, owners: &CodeOwners) -> Known<bool> {
    for owner in owners.everyone() {
        if resolve(facts, owner)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The name under which an owner is mentioned, if GitHub would count them as one.
pub fn resolve(facts: &dyn Facts, owner: &Owner) -> Known<Option<String>> {
    Ok(match owner {
        Owner::User(login) => facts.login_can_write(login)?.then(|| login.clone()),
        Owner::Team { org, slug } => facts.team_exists(org, slug)?.then(|| format!("{org}/{slug}")),
        // No API maps an address to an account.
        Owner::Email { .. } => None,
    })
}
