//! `[[schedule]]`: runs on a repository's own branches.

use std::num::NonZeroU16;

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::MAX_ROUNDS;
use super::values::PathGlob;
use crate::text::suggestion;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[schedule]] table")]
pub struct Schedule {
    pub suite: String,
    /// Without any, the default branch.
    #[serde(default)]
    pub branches: Vec<PathGlob>,
    pub on: When,
    /// Sample the suite's whole matrix this many times, in place of comparing.
    #[serde(default, deserialize_with = "samples")]
    pub explore: Option<u32>,
    /// How far back idle work goes.
    #[serde(default = "a_week")]
    pub days: NonZeroU16,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum When {
    Push,
    Release,
    Idle,
    Cron(Box<Cron>),
}

impl Schedule {
    pub fn covers(&self, branch: &str, default_branch: &str) -> bool {
        match &self.branches[..] {
            [] => branch == default_branch,
            patterns => patterns.iter().any(|pattern| pattern.matches_whole(branch)),
        }
    }

    /// None unless it goes by the clock.
    pub fn tick_after(&self, last: Timestamp) -> Option<Timestamp> {
        let When::Cron(cron) = &self.on else {
            return None;
        };
        cron.find_next_occurrence(&last.to_zoned_datetime(TimeZone::UTC), false)
            .ok()
            .map(|next| next.timestamp())
    }
}

impl TryFrom<String> for When {
    type Error = String;

    fn try_from(text: String) -> Result<When, String> {
        const CRON: &str = "a cron expression in UTC, such as \"0 3 * * *\"";
        let text = text.trim().to_lowercase();
        match text.as_str() {
            "push" => Ok(When::Push),
            "release" => Ok(When::Release),
            "idle" => Ok(When::Idle),
            _ if text.split_whitespace().count() == 5 || text.starts_with('@') => {
                let cron: Cron = text.parse().map_err(|error| format!("{error}; write {CRON}"))?;
                let start = Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC);
                cron.find_next_occurrence(&start, false)
                    .map_err(|_| "that day never comes, so this schedule would never run; check the day and the month".to_owned())?;
                Ok(When::Cron(Box::new(cron)))
            }
            _ => Err(format!(
                "`on` must be {CRON}, or the name of an event; {}",
                suggestion(&text, &["push", "release", "idle"])
            )),
        }
    }
}

impl From<When> for String {
    fn from(when: When) -> String {
        match &when {
            When::Push => "push",
            When::Release => "release",
            When::Idle => "idle",
            When::Cron(cron) => cron.as_str(),
        }
        .to_owned()
    }
}

fn a_week() -> NonZeroU16 {
    const { NonZeroU16::new(7).unwrap() }
}

fn samples<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    match u32::deserialize(from)? {
        count @ 1..=MAX_ROUNDS => Ok(Some(count)),
        _ => Err(de::Error::custom(format!(
            "`explore` is a number of samples, from 1 to {MAX_ROUNDS}"
        ))),
    }
}
