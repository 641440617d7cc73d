//! The decisions of an instance's life: whether it may start, what it costs, and when it must end.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::clock::{after, between};
use crate::config::rig::Ec2Rig;
use crate::rig::RigError;

/// Added to a suite's timeout for booting and `setup`.
const BOOT_ALLOWANCE: Duration = Duration::from_mins(10);
/// How long a launch that got no answer keeps its place under the cap. Should its instance show
/// later still, the sweep finds it by its tag.
const UNANSWERED: Duration = Duration::from_mins(1);
/// How long EC2 may deny knowing an instance that it has made.
const INVISIBLE: Duration = Duration::from_mins(15);
/// The minutes that a job waits after each launch that only partly fitted.
const PARTIAL_PAUSES: [u64; 3] = [2, 10, 30];
const DAY: Duration = Duration::from_hours(24);

/// What each instance, volume and security group of ours is marked with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tags {
    pub rig: String,
    /// Zero for a run from the command line.
    pub job: Option<u64>,
    /// Random, and the start of the launch's client tokens.
    pub launch: String,
    pub deadline: Timestamp,
}

/// One that has not been told to end, as EC2 lists it.
#[derive(Clone, Debug)]
pub struct Instance {
    pub id: String,
    pub tags: Tags,
    pub instance_type: String,
    pub state: String,
    /// Why it left `running`, or never got there.
    pub reason: Option<String>,
    pub launched: Timestamp,
    pub public_address: Option<IpAddr>,
    pub private_address: Option<IpAddr>,
}

/// The intent to run one instance. It is stored before EC2 hears of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub tags: Tags,
    pub began: Timestamp,
    pub price_per_hour: Option<f64>,
    pub stage: LaunchStage,
    /// For work that merely uses a free rig.
    pub idle: bool,
    /// A job of this process is using it. After a restart none is.
    #[serde(skip)]
    pub held: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum LaunchStage {
    /// There is no instance: none was asked for, or EC2 said no.
    Planned,
    /// There may be one.
    Asked(Timestamp),
    Made(String),
    Ended(Timestamp),
}

/// Billed by the second, for a minute at least.
pub fn cost(price_per_hour: f64, from: Timestamp, to: Timestamp) -> f64 {
    price_per_hour * between(from, to).as_secs_f64().max(60.0) / 3600.0
}

/// `ttl`, extended for a long job as far as `max_ttl`.
pub fn life(rig: &Ec2Rig, timeout: Duration) -> Duration {
    timeout.saturating_add(BOOT_ALLOWANCE).clamp(rig.ttl, rig.max_ttl)
}

fn midnight_before(now: Timestamp) -> Timestamp {
    let second = now.as_second() - now.as_second().rem_euclid(DAY.as_secs() as i64);
    Timestamp::from_second(second).unwrap_or(now)
}

/// In the present UTC day, with each open launch ending at `end` of it.
pub fn spend<'a>(
    launches: impl Iterator<Item = &'a Launch>,
    now: Timestamp,
    end: impl Fn(&Launch) -> Timestamp,
) -> f64 {
    let today = launches.filter(|launch| launch.is_of_today(now));
    today.filter_map(|launch| launch.cost(end(launch))).fold(0.0, |sum, cost| sum + cost)
}

impl Launch {
    pub fn advance(&mut self, stage: LaunchStage) {
        if matches!((&self.stage, &stage), (LaunchStage::Planned, LaunchStage::Ended(_))) {
            // With no instance there is no bill.
            self.price_per_hour = None;
        }
        self.stage = stage;
    }

    pub fn is_open(&self) -> bool {
        !matches!(self.stage, LaunchStage::Ended(_))
    }

    /// If it ends at `end`, unless it has ended already.
    pub fn cost(&self, end: Timestamp) -> Option<f64> {
        let end = if let LaunchStage::Ended(ended) = self.stage { ended } else { end };
        Some(cost(self.price_per_hour?, self.began, end))
    }

    /// When it ended, if a listing that lacks it can be believed. It may have been long ago, as
    /// when the server was down, but not after its deadline.
    pub fn end_if_unlisted(&self, now: Timestamp) -> Option<Timestamp> {
        match self.stage {
            LaunchStage::Asked(asked) if now < after(asked, UNANSWERED) => None,
            LaunchStage::Made(_) if now < after(self.began, INVISIBLE) => None,
            _ => Some(now.min(self.tags.deadline)),
        }
    }

    /// Whether it counts towards today's spend. One that spans midnight counts on both days.
    pub fn is_of_today(&self, now: Timestamp) -> bool {
        !matches!(self.stage, LaunchStage::Ended(ended) if ended < midnight_before(now))
    }
}

#[derive(Default)]
pub struct Ledger {
    /// Of all rigs, by their id.
    pub launches: BTreeMap<String, Launch>,
    /// Only the server knows of every job. A run from the command line must spare the server's.
    pub knows_all_jobs: bool,
    /// How often each job has got only some of its instances.
    pub partial_launches: BTreeMap<Option<u64>, usize>,
}

impl Ledger {
    pub fn of<'a>(&'a self, rig: &'a str) -> impl Iterator<Item = &'a Launch> {
        self.launches.values().filter(move |launch| launch.tags.rig == rig)
    }

    /// Whether all of `new` may start. A budget must hold even if every instance lives to its deadline.
    pub fn admit(&self, rig: &Ec2Rig, new: &[Launch]) -> Result<(), RigError> {
        let Some(Launch { tags, began: now, idle, .. }) = new.first() else {
            return Ok(());
        };
        let wait = |reason, retry_after| Err(RigError::Wait { reason, retry_after });
        let open = self.of(&tags.rig).filter(|launch| launch.is_open()).count();
        let (count, cap) = (new.len(), rig.max_instances.get());
        if count > cap {
            return Err(RigError::Refused(format!(
                "the suite needs {count} instances, and the rig's `max_instances` is {cap}. Raise that, or lower the suite's `servers` and `loaders`"
            )));
        } else if open + count > cap {
            return wait(
                format!("the rig is at its limit of {cap} instances"),
                Duration::from_secs(5),
            );
        }
        let at_worst = |launch: &Launch| launch.tags.deadline.max(*now);
        let most = spend(new.iter(), *now, at_worst);
        let idle_budget = idle.then(|| rig.idle_budget.unwrap_or_default());
        for (name, budget) in [("daily", rig.daily_budget), ("idle", idle_budget)] {
            let Some(budget) = budget else { continue };
            let counted = self.of(&tags.rig).filter(|launch| launch.idle || name == "daily");
            if most > budget {
                return Err(RigError::Refused(format!(
                    "the job may cost {most:.2} before its deadline, which is more than the rig's `{name}_budget` of {budget:.2}. Raise that, or lower the suite's `timeout`"
                )));
            } else if spend(counted, *now, at_worst) + most > budget {
                // An instance that ends early gives back the rest of its share.
                let tomorrow = between(*now, after(midnight_before(*now), DAY));
                let pause = if open > 0 { Duration::from_secs(30) } else { tomorrow };
                return wait(
                    format!(
                        "the rig's {name} budget of {budget:.2} has no room for this job today. The budget starts again at midnight UTC"
                    ),
                    pause,
                );
            }
        }
        Ok(())
    }

    /// What a failure to launch means for the job whose `first` instance has these tags. Waiting is free
    /// only if none was made, as each try then pays for those that were.
    pub fn set_back(&mut self, first: &Tags, error: RigError) -> RigError {
        let stage = self.launches.get(&first.launch).map(|launch| &launch.stage);
        let (RigError::Wait { reason, .. }, Some(LaunchStage::Made(_))) = (&error, stage) else {
            return error;
        };
        let reason = format!("only some of the load test's instances could be launched: {reason}");
        let tries = self.partial_launches.remove(&first.job).unwrap_or(0);
        let Some(minutes) = PARTIAL_PAUSES.get(tries) else {
            return RigError::Refused(reason);
        };
        self.partial_launches.insert(first.job, tries + 1);
        RigError::Wait { reason, retry_after: Duration::from_mins(*minutes) }
    }

    /// Whether what carries `tags` must go.
    pub fn is_unwanted(&self, tags: &Tags, now: Timestamp) -> bool {
        let someone_elses = !self.knows_all_jobs || tags.job == Some(0);
        let wanted = self.launches.get(&tags.launch).map_or(someone_elses, |launch| launch.held);
        !wanted || now >= tags.deadline
    }

    /// The instances to terminate, each with its launch: those that EC2 `listed`, and those that
    /// it has made for `rig` but does not list yet.
    pub fn doomed(
        &self,
        rig: &str,
        listed: &[Instance],
        now: Timestamp,
    ) -> BTreeMap<String, String> {
        let made = self.of(rig).filter_map(|launch| match &launch.stage {
            LaunchStage::Made(id) => Some((id, &launch.tags)),
            _ => None,
        });
        let all = listed.iter().map(|instance| (&instance.id, &instance.tags)).chain(made);
        let doomed = all.filter(|(_, tags)| self.is_unwanted(tags, now));
        doomed.map(|(id, tags)| (id.clone(), tags.launch.clone())).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::config::{Rig, RigKind, parse};

    fn rig(keys: &str) -> Ec2Rig {
        let text = format!(
            "kind = 'ec2'\nregion = 'r'\ninstance_type = 't'\nssh_from = '192.0.2.1/32'\n{keys}"
        );
        match parse::<Rig>("rig.toml", text.as_bytes()).unwrap().kind {
            RigKind::Ec2(rig) => *rig,
            other => panic!("{other:?}"),
        }
    }

    fn at(minutes: u64) -> Timestamp {
        after(Timestamp::UNIX_EPOCH, Duration::from_mins(minutes))
    }

    /// Lives for an hour at most, at a price of 1 for it.
    fn launch(minute: u64) -> Launch {
        let tags = Tags {
            rig: "cloud".into(),
            job: Some(1),
            launch: minute.to_string(),
            deadline: at(minute + 60),
        };
        Launch {
            tags,
            began: at(minute),
            price_per_hour: Some(1.0),
            stage: LaunchStage::Planned,
            idle: false,
            held: true,
        }
    }

    #[test]
    fn only_a_long_job_extends_the_ttl_and_only_to_the_maximum() {
        let rig = rig("ttl = '30m'\nmax_ttl = '2h'");
        let lives = [5, 60, 600].map(|minutes| life(&rig, Duration::from_mins(minutes)));
        assert_eq!(lives, [30, 70, 120].map(Duration::from_mins));
    }

    #[test]
    fn a_spent_budget_holds_jobs_until_midnight() {
        let rig = rig("price_per_hour = 1.0\ndaily_budget = 1.25");
        let ended = Launch { stage: LaunchStage::Ended(at(30)), ..launch(0) };
        let ledger = Ledger { launches: [("0".to_owned(), ended)].into(), ..Ledger::default() };
        let Err(RigError::Wait { retry_after, .. }) = ledger.admit(&rig, &[launch(60)]) else {
            panic!("admitted");
        };
        assert_eq!(retry_after, Duration::from_hours(23));
        assert_eq!(ledger.admit(&rig, &[launch(24 * 60)]), Ok(()));
    }

    #[test]
    fn idle_work_spends_only_its_own_budget_and_none_without_one() {
        let idle = |minute| Launch { idle: true, ..launch(minute) };
        let mut ledger = Ledger::default();
        assert!(ledger.admit(&rig("price_per_hour = 1.0"), &[idle(0)]).is_err());
        let rig = rig("price_per_hour = 1.0\nidle_budget = 1.5\nmax_instances = 9");
        ledger.launches.insert("0".into(), launch(0));
        assert_eq!(ledger.admit(&rig, &[idle(1)]), Ok(()));
        ledger.launches.insert("1".into(), idle(1));
        assert!(matches!(ledger.admit(&rig, &[idle(2)]), Err(RigError::Wait { .. })));
        assert_eq!(ledger.admit(&rig, &[launch(2)]), Ok(()));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_order_of_jobs_breaks_the_cap_or_the_budget(
            jobs in prop::collection::vec((1u64..20, 0u64..=60), 1..60),
        ) {
            let rig = rig("price_per_hour = 1.0\ndaily_budget = 5.0\nmax_instances = 3");
            let (mut ledger, mut ends, mut minute) = (Ledger::default(), Vec::new(), 0);
            for (pause, length) in jobs {
                minute += pause;
                for (id, end) in ends.iter().filter(|(_, end)| *end <= minute) {
                    ledger.launches.get_mut(id).unwrap().stage = LaunchStage::Ended(at(*end));
                }
                if ledger.admit(&rig, &[launch(minute)]).is_ok() {
                    ledger.launches.insert(minute.to_string(), launch(minute));
                    ends.push((minute.to_string(), minute + length));
                }
                prop_assert!(ends.iter().filter(|(_, end)| *end > minute).count() <= 3);
            }
            let billed: u64 = ends.iter().map(|(id, end)| end - id.parse::<u64>().unwrap()).sum();
            prop_assert!((0..=5 * 60).contains(&billed) && !ends.is_empty());
        }
    }
}
