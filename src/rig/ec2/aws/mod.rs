//! The EC2 SDK, which nothing outside this folder touches. Every call here can be repeated safely.

mod catalog;
mod error;
mod groups;
mod instances;

use std::time::Duration;

use aws_config::BehaviorVersion;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_ec2::Client;
use aws_sdk_ec2::config::Region;
use aws_sdk_ec2::types::{Filter, ResourceType, Tag, TagSpecification};

pub use self::catalog::LaunchSpec;
pub use self::error::{AwsError, Kind};
pub use self::groups::Group;
pub use self::instances::InstanceRequest;
use super::Tags;
use crate::config::rig::Ec2Rig;

/// Its value is the installation. The IAM policy lets the bot end only what carries it.
const OURS: &str = "benchbot";
const RIG: &str = "benchbot:rig";
const JOB: &str = "benchbot:job";
const LAUNCH: &str = "benchbot:launch";
const DEADLINE: &str = "benchbot:deadline";

/// One installation's things in one region.
pub struct Aws {
    client: Client,
    installation: String,
    /// Whether the rig makes placement groups. Others need no permission to list them.
    places: bool,
}

impl Aws {
    pub async fn new(rig: &Ec2Rig, app_id: u64) -> Aws {
        let timeouts = TimeoutConfig::builder().operation_attempt_timeout(Duration::from_secs(30));
        let mut loader = aws_config::defaults(BehaviorVersion::latest())
            .region(Region::new(rig.region.clone()))
            .timeout_config(timeouts.build())
            // The SDK would retry "no capacity", which is a 500, and hide that a reply was lost.
            .retry_config(RetryConfig::disabled());
        if let Some(url) = &rig.endpoint_url {
            loader = loader.endpoint_url(url);
        }
        Aws {
            client: Client::new(&loader.load().await),
            installation: app_id.to_string(),
            places: rig.placement,
        }
    }

    fn ours(&self) -> Filter {
        filter(&format!("tag:{OURS}"), &[&self.installation])
    }

    fn tag(&self, resource: ResourceType, tags: &Tags) -> TagSpecification {
        let job = tags.job.unwrap_or_default();
        let pairs = [
            ("Name", format!("benchbot job {job}")),
            (OURS, self.installation.clone()),
            (RIG, tags.rig.clone()),
            (JOB, job.to_string()),
            (LAUNCH, tags.launch.clone()),
            (DEADLINE, format!("{:.0}", tags.deadline)),
        ];
        let tags = pairs.map(|(key, value)| Tag::builder().key(key).value(value).build());
        TagSpecification::builder().resource_type(resource).set_tags(Some(tags.into())).build()
    }

    /// None for what is not ours. Without a readable deadline, a thing is overdue.
    fn read_tags(&self, tags: &[Tag]) -> Option<Tags> {
        let value = |key| tags.iter().find(|tag| tag.key() == Some(key))?.value();
        (value(OURS)? == self.installation).then(|| Tags {
            rig: value(RIG).unwrap_or_default().to_owned(),
            job: value(JOB).and_then(|job| job.parse().ok()),
            launch: value(LAUNCH).unwrap_or_default().to_owned(),
            deadline: value(DEADLINE).and_then(|time| time.parse().ok()).unwrap_or_default(),
        })
    }
}

fn filter(name: &str, values: &[&str]) -> Filter {
    let values = values.iter().map(|value| (*value).to_owned()).collect();
    Filter::builder().name(name).set_values(Some(values)).build()
}
