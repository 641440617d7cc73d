//! What a job's instances share: a security group, and where they are several a placement group.

use aws_sdk_ec2::types::{IpPermission, IpRange, PlacementStrategy, ResourceType, UserIdGroupPair};
use ipnet::Ipv4Net;

use super::error::{retry, unless};
use super::{Aws, AwsError, Kind, LaunchSpec};
use crate::rig::RigError;
use crate::rig::ec2::Tags;

#[derive(Clone, Debug)]
pub struct Group {
    /// A security group's id, or a placement group's name.
    pub id: String,
    is_placement: bool,
    pub tags: Tags,
}

impl Aws {
    /// It admits SSH from the bot, and with `peers` anything from its own members.
    pub async fn create_group(
        &self,
        spec: &LaunchSpec,
        tags: &Tags,
        from: Ipv4Net,
        port: u16,
        peers: bool,
    ) -> Result<String, RigError> {
        let call = self
            .client
            .create_security_group()
            .group_name(format!("benchbot-{}", tags.launch))
            .description("SSH from benchbot to one instance")
            .set_vpc_id(spec.vpc.clone())
            .tag_specifications(self.tag(ResourceType::SecurityGroup, tags));
        let created = retry("CreateSecurityGroup", &[], || call.clone().send()).await;
        let id = match unless(Kind::Duplicate, created)? {
            Some(created) => created.group_id,
            // An earlier attempt worked, and its reply was lost.
            None => {
                let mut groups = self.security_groups().await?.into_iter();
                groups.find(|group| group.tags.launch == tags.launch).map(|group| group.id)
            }
        };
        let id = id.ok_or(RigError::Failed("EC2 does not show the new security group".into()))?;
        let rule =
            IpPermission::builder().ip_protocol("tcp").from_port(port.into()).to_port(port.into());
        let rule = rule.ip_ranges(IpRange::builder().cidr_ip(from.to_string()).build());
        let own = UserIdGroupPair::builder().group_id(&id).build();
        let among_peers = IpPermission::builder().ip_protocol("-1").user_id_group_pairs(own);
        let rules = [rule].into_iter().chain(peers.then_some(among_peers)).map(|rule| rule.build());
        let call = self
            .client
            .authorize_security_group_ingress()
            .group_id(&id)
            .set_ip_permissions(Some(rules.collect()));
        let opened =
            retry("AuthorizeSecurityGroupIngress", &[Kind::NotFound], || call.clone().send());
        unless(Kind::Duplicate, opened.await)?;
        Ok(id)
    }

    /// Gives its name.
    pub async fn create_placement(&self, tags: &Tags) -> Result<String, AwsError> {
        let name = format!("benchbot-{}", tags.launch);
        let call = self
            .client
            .create_placement_group()
            .group_name(&name)
            .strategy(PlacementStrategy::Cluster);
        let call = call.tag_specifications(self.tag(ResourceType::PlacementGroup, tags));
        unless(Kind::Duplicate, retry("CreatePlacementGroup", &[], || call.clone().send()).await)?;
        Ok(name)
    }

    pub async fn groups(&self) -> Result<Vec<Group>, AwsError> {
        let mut groups = self.security_groups().await?;
        if self.places {
            let call = self.client.describe_placement_groups().filters(self.ours());
            let answer = retry("DescribePlacementGroups", &[], || call.clone().send()).await?;
            groups.extend(answer.placement_groups().iter().filter_map(|group| {
                Some(Group {
                    id: group.group_name()?.to_owned(),
                    is_placement: true,
                    tags: self.read_tags(group.tags())?,
                })
            }));
        }
        Ok(groups)
    }

    async fn security_groups(&self) -> Result<Vec<Group>, AwsError> {
        let call = self.client.describe_security_groups().filters(self.ours());
        let pages = || call.clone().into_paginator().items().send().try_collect();
        let groups = retry("DescribeSecurityGroups", &[], pages).await?.into_iter();
        let ours = groups.filter_map(|group| {
            Some(Group {
                tags: self.read_tags(group.tags())?,
                id: group.group_id?,
                is_placement: false,
            })
        });
        Ok(ours.collect())
    }

    /// False while an instance that is shutting down still uses it.
    pub async fn delete_group(&self, group: &Group) -> Result<bool, AwsError> {
        let deleted = if group.is_placement {
            let call = self.client.delete_placement_group().group_name(&group.id);
            retry("DeletePlacementGroup", &[], || call.clone().send()).await.map(drop)
        } else {
            let call = self.client.delete_security_group().group_id(&group.id);
            retry("DeleteSecurityGroup", &[], || call.clone().send()).await.map(drop)
        };
        Ok(unless(Kind::InUse, unless(Kind::NotFound, deleted))?.is_some())
    }
}
