//! Random histories of one pull request, played through the real decisions.
//!
//! `github` is the truth, `bot` stores and retries as the server does, and `oracle` knows the rules
//! as the manual gives them. No commit may run without the right to, and no allowed request be lost.
//! `checks` sees that a required check always arrives, and is never green without cause.

mod bot;
mod checks;
mod github;
mod oracle;

use benchbot::internals::bot::owner::JobOwner;
use bot::Bot;
use github::{Deed, GitHub, LOGINS, OWNER, PEOPLE, SUITES, Setups, WRITER, sha};
use oracle::Oracle;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const HISTORIES: u64 = 10_000;
const STEPS: usize = 40;

#[test]
fn no_commit_runs_without_the_right_to_and_no_allowed_request_is_lost() {
    let setups = Setups::new();
    let (mut tally, mut checks) = (oracle::Rows::default(), [0; 5]);
    for seed in 0..HISTORIES {
        let mut history = History::new(seed, &setups);
        if let Err(fault) = history.play() {
            panic!("seed {seed}: {fault}\n{}", history.tell());
        }
        tally += history.oracle.tally;
        checks = std::array::from_fn(|kind| checks[kind] + history.bot.checks.seen[kind]);
    }
    // Otherwise a bot that never ran anything, or histories too tame to matter, would pass.
    let counts = [tally.approved, tally.baked, tally.at_once, tally.requests_kept, tally.held_back];
    assert!(counts.iter().chain(&checks).all(|count| *count > 200), "{tally:?} {checks:?}");
}

struct History<'a> {
    rng: StdRng,
    github: GitHub<'a>,
    bot: Bot,
    oracle: Oracle,
    /// Deeds whose webhooks are still on their way.
    in_flight: Vec<usize>,
    /// Without an owner about, only the bake and write access can let code run.
    owner: u64,
}

impl<'a> History<'a> {
    fn new(seed: u64, setups: &'a Setups) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let github = GitHub::new(&mut rng, setups);
        let owner = if rng.random_bool(0.3) { github.author } else { OWNER };
        History {
            owner,
            rng,
            github,
            bot: Bot::new(),
            oracle: Oracle::default(),
            in_flight: vec![0],
        }
    }

    fn play(&mut self) -> Result<(), String> {
        // Some histories are orderly and some chaotic.
        let promptness = *[1.0, 0.8, 0.3].choose(&mut self.rng).unwrap();
        for _ in 0..STEPS {
            self.step()?;
            if self.rng.random_bool(promptness) {
                self.deliver_all();
                self.bot.work(&self.github, &mut self.oracle, &mut self.rng, 1.0 - promptness);
            }
        }
        self.calm_down()?;
        self.oracle.nothing_is_lost(&self.github, &self.bot)?;
        self.bot.checks.are_true(&self.github)?;
        let head = self.github.head().clone();
        self.act(OWNER, Deed::ApproveSha(head));
        self.calm_down()?;
        self.bot.checks.are_true(&self.github)?;
        for deed in [Deed::Group(sha(0x1000)), Deed::Accept, Deed::Group(sha(0x2000))] {
            self.act(self.owner, deed);
            self.calm_down()?;
            self.bot.checks.are_true(&self.github)?;
        }
        match self.bot.pull.open_jobs().next() {
            Some(job) => Err(format!(
                "job {} is still {} after an owner approved its commit",
                job.id,
                job.state.name()
            )),
            None => Ok(()),
        }
    }

    fn step(&mut self) -> Result<(), String> {
        let rng = &mut self.rng;
        let anyone = *PEOPLE.choose(rng).unwrap();
        let likely =
            *[self.github.author, self.github.author, self.owner, anyone].choose(rng).unwrap();
        let approver = *[self.owner, self.owner, WRITER, anyone].choose(rng).unwrap();
        let suite = *SUITES.choose(rng).unwrap();
        // What someone last read may be stale.
        let read = self
            .github
            .heads
            .iter()
            .rev()
            .nth(rng.random_range(0..2))
            .unwrap_or(&self.github.heads[0])
            .clone();
        match rng.random_range(0..108) {
            0..12 => self.act(likely, Deed::Ask(suite)),
            12..19 => self.act(approver, Deed::Approve),
            19..23 => self.act(approver, Deed::ApproveSha(read)),
            23..26 => self.act(approver, Deed::Review(read)),
            26..29 => self.act(likely, Deed::Cancel),
            29..33 => self.act(approver, Deed::ToggleLabel),
            33..44 => {
                let earlier =
                    self.github.heads.choose(rng).filter(|sha| *sha != self.github.head()).cloned();
                let sha = earlier
                    .filter(|_| rng.random_bool(0.3))
                    .unwrap_or_else(|| self.github.new_commit());
                let (pusher, lost) = (self.github.someone_who_can_push(rng), rng.random_bool(0.15));
                self.act(pusher, Deed::Push(sha));
                if lost {
                    self.in_flight.pop();
                }
            }
            44..46 => self.act(self.github.author, Deed::Retarget),
            46 => self.github.toggle_writers_access(),
            47..49 => {
                let trusted = rng.random_bool(0.5);
                self.act(approver, Deed::Trust(self.github.author, trusted));
            }
            49..64 => self.github.wait(*[5, 29, 31, 300, 700].choose(rng).unwrap()),
            64..72 if !self.in_flight.is_empty() => {
                let deed = self.in_flight.swap_remove(rng.random_range(0..self.in_flight.len()));
                self.bot.receive(&self.github, deed);
            }
            // With a new GUID, so that it is not simply dropped at the door.
            72..75 => self.bot.receive(&self.github, rng.random_range(0..self.github.deeds.len())),
            75..82 => self.bot.work(&self.github, &mut self.oracle, rng, 0.5),
            82..85 => self.bot.restart(&self.github, &mut self.oracle),
            85..94 => self.bot.offer_rig(&self.github, &mut self.oracle, rng, 0.2)?,
            94..98 => self.act(approver, Deed::Accept),
            98..102 => match self.github.group().cloned() {
                Some(group) => self.act(OWNER, Deed::Ungroup(group)),
                None => {
                    self.act(OWNER, Deed::Group(sha(0x100 * self.github.deeds.len() + 0x10000)))
                }
            },
            _ => self.bot.finish_runs(&self.github, &mut self.oracle, rng),
        }
        Ok(())
    }

    fn tell(&self) -> String {
        let deeds = self
            .github
            .deeds
            .iter()
            .map(|done| format!("{} {}: {:?}", done.at, LOGINS[done.who as usize], done.deed));
        let jobs = self.bot.pull.jobs.iter().map(|job| {
            format!("{} {} {}: {:?} {:?}", job.made, job.id, job.head.short(), job.ask, job.state)
        });
        let setting = format!("{:?}, now {}", self.github.info, self.github.now);
        [setting].into_iter().chain(deeds).chain(jobs).collect::<Vec<_>>().join("\n")
    }

    fn act(&mut self, who: u64, deed: Deed) {
        self.in_flight.push(self.github.record(who, deed));
    }

    fn deliver_all(&mut self) {
        for deed in std::mem::take(&mut self.in_flight) {
            self.bot.receive(&self.github, deed);
        }
    }

    /// Every webhook arrives, GitHub answers, and time passes until nothing moves.
    fn calm_down(&mut self) -> Result<(), String> {
        self.deliver_all();
        self.bot.nudge(&self.github);
        for _ in 0..3 {
            self.bot.work(&self.github, &mut self.oracle, &mut self.rng, 0.0);
            self.bot.offer_rig(&self.github, &mut self.oracle, &mut self.rng, 0.0)?;
            self.bot.finish_runs(&self.github, &mut self.oracle, &mut self.rng);
            self.github.wait(700);
        }
        Ok(())
    }
}
