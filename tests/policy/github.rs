//! What is really so, and everything that people have done.

use std::collections::BTreeMap;

use benchbot::internals::bot::codeowners::CodeOwners;
use benchbot::internals::bot::facts::{Branch, Origin, PullInfo};
use benchbot::internals::bot::ids::{User, UserId};
use benchbot::internals::config::Project;
use benchbot::internals::model::Sha;
use jiff::{SignedDuration, Timestamp};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

/// Has write access, and is in CODEOWNERS.
pub const OWNER: u64 = 0;
/// Has write access until it is taken away, and is not in CODEOWNERS.
pub const WRITER: u64 = 1;
/// In `allow`.
pub const FRIEND: u64 = 2;
pub const NEWCOMER: u64 = 3;
pub const STRANGER: u64 = 4;
pub const PEOPLE: [u64; 5] = [OWNER, WRITER, FRIEND, NEWCOMER, STRANGER];
pub const LOGINS: [&str; 5] = ["owner", "writer", "friend", "newcomer", "stranger"];
pub const SUITES: [&str; 2] = ["default", "other"];
pub const BAKE: SignedDuration = SignedDuration::from_mins(10);
pub const SETTLE: SignedDuration = SignedDuration::from_secs(30);

pub fn user(id: u64) -> User {
    User { id: UserId(id), login: LOGINS[id as usize].to_owned(), bot: false }
}

pub fn sha(number: usize) -> Sha {
    format!("{number:07x}{:033}", 0).parse().unwrap()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gating {
    Off,
    On,
    MeasuresGroups,
}

/// The default branch under each setting of `trust` and the gate, read once for all histories.
pub struct Setups(Vec<(bool, Gating, Branch)>);

impl Setups {
    pub fn new() -> Setups {
        let branch = |trust, gating| {
            let config = format!(
                "[policy]\nallow = ['Friend']\ntrust = '{trust}'\ngate = {}\nmeasure_merge_groups = {}",
                gating != Gating::Off,
                gating == Gating::MeasuresGroups
            );
            let mut files =
                BTreeMap::from([(".benchbot/config.toml".to_owned(), config.into_bytes())]);
            files.extend(SUITES.map(|name| {
                let matrix = if name == "other" && gating != Gating::Off {
                    "[matrix]\nrig = ['default', 'arm']\n"
                } else {
                    ""
                };
                (
                    Project::suite_file(name),
                    format!("{matrix}[[benchmark]]\nname = 'a'\nrun = 'a'").into_bytes(),
                )
            }));
            let owners = Some(CodeOwners::parse("* @OWNER"));
            (
                trust == "after-run",
                gating,
                Branch { tip: sha(0), project: Project::load(&files), owners },
            )
        };
        let gatings = [Gating::Off, Gating::On, Gating::MeasuresGroups];
        Setups(
            ["after-run", "never"]
                .into_iter()
                .flat_map(|trust| gatings.map(|it| branch(trust, it)))
                .collect(),
        )
    }
}

/// Some commits change only documentation.
pub fn is_documentation(commit: &Sha) -> bool {
    commit.short().ends_with(['3', '7'])
}

#[derive(Clone, Debug, PartialEq)]
pub enum Deed {
    Ask(&'static str),
    Approve,
    ApproveSha(Sha),
    Review(Sha),
    Cancel,
    ToggleLabel,
    Push(Sha),
    Retarget,
    Trust(u64, bool),
    Accept,
    /// The merge queue makes this commit of the head.
    Group(Sha),
    Ungroup(Sha),
}

#[derive(Debug)]
pub struct Done {
    pub who: u64,
    pub deed: Deed,
    pub at: Timestamp,
    /// As they were right afterwards.
    pub head: Sha,
    pub labelled: bool,
}

pub struct GitHub<'a> {
    pub now: Timestamp,
    pub author: u64,
    pub fork_owner: Option<u64>,
    pub info: PullInfo,
    pub branch: &'a Branch,
    pub trust_after_run: bool,
    pub gating: Gating,
    pub writer_has_access: bool,
    pub access_has_changed: bool,
    pub heads: Vec<Sha>,
    pub deeds: Vec<Done>,
}

impl<'a> GitHub<'a> {
    pub fn new(rng: &mut StdRng, setups: &'a Setups) -> Self {
        let author = *[WRITER, FRIEND, NEWCOMER, NEWCOMER].choose(rng).unwrap();
        let (origin, fork_owner) = match rng.random_range(0..8) {
            0..4 if author == WRITER => (Origin::SameRepository, None),
            4 => (Origin::OrganizationFork, None),
            5 => (Origin::UserFork(user(STRANGER)), Some(STRANGER)),
            _ => (Origin::UserFork(user(author)), Some(author)),
        };
        let (trust_after_run, gating, branch) = setups.0.choose(rng).unwrap();
        let info = PullInfo {
            open: true,
            draft: false,
            author: Some(user(author)),
            head: sha(1),
            origin,
            base_branch: "main".to_owned(),
            labels: Vec::new(),
        };
        let mut github = GitHub {
            now: Timestamp::UNIX_EPOCH,
            author,
            fork_owner,
            info,
            branch,
            trust_after_run: *trust_after_run,
            gating: *gating,
            writer_has_access: true,
            access_has_changed: false,
            heads: Vec::new(),
            deeds: Vec::new(),
        };
        github.record(author, Deed::Push(sha(1)));
        github
    }

    pub fn head(&self) -> &Sha {
        &self.info.head
    }

    pub fn new_commit(&self) -> Sha {
        sha(self.heads.len() + 1)
    }

    /// The merge group that is in the queue. Any change to the pull request takes it out.
    pub fn group(&self) -> Option<&Sha> {
        let ends = |deed: &&Deed| {
            matches!(deed, Deed::Group(_) | Deed::Ungroup(_) | Deed::Push(_) | Deed::Retarget)
        };
        match self.deeds.iter().map(|done| &done.deed).rfind(ends)? {
            Deed::Group(commit) => Some(commit),
            _ => None,
        }
    }

    pub fn can_write(&self, who: u64) -> bool {
        who == OWNER || (who == WRITER && self.writer_has_access)
    }

    pub fn toggle_writers_access(&mut self) {
        self.writer_has_access = !self.writer_has_access;
        self.access_has_changed = true;
    }

    pub fn someone_who_can_push(&self, rng: &mut StdRng) -> u64 {
        let other = if self.info.origin == Origin::SameRepository { OWNER } else { STRANGER };
        *[self.author, self.author, self.author, other].choose(rng).unwrap()
    }

    pub fn wait(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    /// Gives the deed's number. Deeds are seconds apart, as GitHub's times cannot order closer ones.
    pub fn record(&mut self, who: u64, deed: Deed) -> usize {
        self.wait(2);
        match &deed {
            Deed::Push(sha) => {
                self.info.head = sha.clone();
                self.heads.push(sha.clone());
            }
            Deed::Retarget => self.info.base_branch = format!("release-{}", self.deeds.len()),
            Deed::ToggleLabel if self.info.labels.is_empty() => {
                self.info.labels.push("bench".to_owned())
            }
            Deed::ToggleLabel => self.info.labels.clear(),
            _ => {}
        }
        let (head, labelled) = (self.head().clone(), !self.info.labels.is_empty());
        self.deeds.push(Done { who, deed, at: self.now, head, labelled });
        self.deeds.len() - 1
    }
}
