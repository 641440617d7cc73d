//! Security groups: one for each instance, which admits SSH from the bot and nothing else.

use aws_sdk_ec2::types::{IpPermission, IpRange, ResourceType};
use ipnet::Ipv4Net;

use super::error::{retry, unless};
use super::{Aws, AwsError, Blueprint, Kind};
use crate::rig::RigError;
use crate::rig::ec2::Tags;

#[derive(Clone, Debug)]
pub struct Group {
    pub id: String,
    pub tags: Tags,
}

impl Aws {
    pub async fn create_group(
        &self,
        blueprint: &Blueprint,
        tags: &Tags,
        from: Ipv4Net,
        port: u16,
    ) -> Result<String, RigError> {
        let call = self
            .client
            .create_security_group()
            .group_name(format!("benchbot-{}", tags.launch))
            .description("SSH from benchbot to one instance")
            .set_vpc_id(blueprint.vpc.clone())
            .tag_specifications(self.tag(ResourceType::SecurityGroup, tags));
        let created = retry("CreateSecurityGroup", &[], || call.clone().send()).await;
        let id = match unless(Kind::Duplicate, created)? {
            Some(created) => created.group_id,
            // An earlier attempt worked, and its reply was lost.
            None => {
                let mut groups = self.groups().await?.into_iter();
                groups
                    .find(|group| group.tags.launch == tags.launch)
                    .map(|group| group.id)
            }
        };
        let id = id.ok_or(RigError::Failed(
            "EC2 does not show the new security group".into(),
        ))?;
        let rule = IpPermission::builder()
            .ip_protocol("tcp")
            .from_port(port.into())
            .to_port(port.into());
        let rule = rule.ip_ranges(IpRange::builder().cidr_ip(from.to_string()).build());
        let call = self
            .client
            .authorize_security_group_ingress()
            .group_id(&id)
            .ip_permissions(rule.build());
        let opened = retry("AuthorizeSecurityGroupIngress", &[Kind::NotFound], || {
            call.clone().send()
        });
        unless(Kind::Duplicate, opened.await)?;
        Ok(id)
    }

    pub async fn groups(&self) -> Result<Vec<Group>, AwsError> {
        let call = self.client.describe_security_groups().filters(self.ours());
        let pages = || call.clone().into_paginator().items().send().try_collect();
        let groups = retry("DescribeSecurityGroups", &[], pages)
            .await?
            .into_iter();
        let ours = groups.filter_map(|group| {
            Some(Group {
                tags: self.read_tags(group.tags())?,
                id: group.group_id?,
            })
        });
        Ok(ours.collect())
    }

    /// False while an instance that is shutting down still uses it.
    pub async fn delete_group(&self, id: &str) -> Result<bool, AwsError> {
        let call = self.client.delete_security_group().group_id(id);
        let deleted = retry("DeleteSecurityGroup", &[], || call.clone().send()).await;
        Ok(unless(Kind::InUse, unless(Kind::NotFound, deleted))?.is_some())
    }
}
