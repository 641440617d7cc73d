//! Launching, listing and terminating instances.

use aws_sdk_ec2::types::{
    BlockDeviceMapping, CpuOptionsRequest, EbsBlockDevice, HttpTokensState,
    InstanceMetadataOptionsRequest, InstanceNetworkInterfaceSpecification, Placement, ResourceType,
    ShutdownBehavior, VolumeType,
};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;

use super::error::{retry, unless};
use super::{Aws, AwsError, Kind, LaunchSpec, filter};
use crate::config::rig::{Ec2Rig, Firewall};
use crate::rig::ec2::{Instance, Tags};

const NOT_ENDING: [&str; 4] = ["pending", "running", "stopping", "stopped"];

pub struct InstanceRequest<'a> {
    pub rig: &'a Ec2Rig,
    pub spec: &'a LaunchSpec,
    pub tags: &'a Tags,
    pub groups: &'a [String],
    pub placement: Option<&'a str>,
    pub user_data: &'a str,
    /// Only asks whether it would be allowed.
    pub dry_run: bool,
}

impl Aws {
    /// Launches in the rig's subnet number `attempt`. A client token holds for one zone, so each
    /// subnet has its own. None from a dry run.
    pub async fn launch(
        &self,
        order: &InstanceRequest<'_>,
        attempt: usize,
    ) -> Result<Option<String>, AwsError> {
        let InstanceRequest { rig, spec, tags, .. } = order;
        let metadata = InstanceMetadataOptionsRequest::builder()
            .http_tokens(HttpTokensState::Required)
            .http_put_response_hop_limit(1);
        let no_smt =
            |cores| CpuOptionsRequest::builder().core_count(cores).threads_per_core(1).build();
        let call = self
            .client
            .run_instances()
            .client_token(format!("{}-{attempt}", tags.launch))
            .min_count(1)
            .max_count(1)
            .image_id(&spec.ami)
            .instance_type(spec.instance_type.as_str().into())
            .set_cpu_options(spec.cores.map(no_smt))
            .network_interfaces(interface(order, attempt))
            .set_placement(
                order.placement.map(|name| Placement::builder().group_name(name).build()),
            )
            .set_block_device_mappings(Some(volumes(order)))
            .instance_initiated_shutdown_behavior(ShutdownBehavior::Terminate)
            .metadata_options(metadata.build())
            .user_data(BASE64_STANDARD.encode(order.user_data))
            .tag_specifications(self.tag(ResourceType::Instance, tags))
            .tag_specifications(self.tag(ResourceType::Volume, tags))
            .set_dry_run(order.dry_run.then_some(true));
        // Only what has just been made is worth waiting for.
        let is_new = matches!(rig.firewall, Firewall::SshFrom(_)) || order.placement.is_some();
        let answer = retry("RunInstances", is_new.then_some(Kind::NotFound).as_slice(), || {
            call.clone().send()
        })
        .await;
        let answer = unless(Kind::WouldWork, answer)?;
        Ok(answer.and_then(|answer| answer.instances?.pop()?.instance_id))
    }

    /// All of ours that have not been told to end.
    pub async fn instances(&self) -> Result<Vec<Instance>, AwsError> {
        let states = filter("instance-state-name", &NOT_ENDING);
        let call = self.client.describe_instances().filters(self.ours()).filters(states);
        let pages = || call.clone().into_paginator().items().send().try_collect();
        let reservations = retry("DescribeInstances", &[], pages).await?;
        let all = reservations.iter().flat_map(|reservation| reservation.instances());
        Ok(all.filter_map(|instance| self.read(instance)).collect())
    }

    /// In any state. None until EC2 shows it.
    pub async fn instance(&self, id: &str) -> Result<Option<Instance>, AwsError> {
        let call = self.client.describe_instances().instance_ids(id);
        let answer = retry("DescribeInstances", &[], || call.clone().send()).await;
        let answer = unless(Kind::NotFound, answer)?;
        Ok(answer.and_then(|answer| self.read(answer.reservations().first()?.instances().first()?)))
    }

    pub async fn console(&self, id: &str) -> Result<String, AwsError> {
        let call = self.client.get_console_output().instance_id(id).latest(true);
        let answer = retry("GetConsoleOutput", &[], || call.clone().send()).await;
        let encoded = unless(Kind::NotFound, answer)?.and_then(|answer| answer.output);
        let encoded: String = encoded.unwrap_or_default().split_whitespace().collect();
        Ok(String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default())
            .into_owned())
    }

    /// False if EC2 does not know the instance, which for a new one does not mean that it is gone.
    pub async fn terminate(&self, id: &str) -> Result<bool, AwsError> {
        let call = self.client.terminate_instances().instance_ids(id);
        let answer = retry("TerminateInstances", &[], || call.clone().send()).await;
        Ok(unless(Kind::NotFound, answer)?.is_some())
    }

    fn read(&self, instance: &aws_sdk_ec2::types::Instance) -> Option<Instance> {
        let launched =
            instance.launch_time().and_then(|time| Timestamp::from_second(time.secs()).ok());
        let address = |address: Option<&str>| address?.parse().ok();
        Some(Instance {
            id: instance.instance_id()?.to_owned(),
            tags: self.read_tags(instance.tags())?,
            instance_type: instance.instance_type().map(ToString::to_string).unwrap_or_default(),
            state: instance.state()?.name()?.to_string(),
            reason: instance.state_reason().and_then(|reason| reason.code.clone()),
            launched: launched.unwrap_or_default(),
            public_address: address(instance.public_ip_address()),
            private_address: address(instance.private_ip_address()),
        })
    }
}

/// A subnet that someone has made gives no public address unless it is asked for.
fn interface(
    InstanceRequest { rig, groups, .. }: &InstanceRequest<'_>,
    subnet: usize,
) -> InstanceNetworkInterfaceSpecification {
    let is_outside = matches!(rig.firewall, Firewall::SshFrom(bot) if !bot.addr().is_private());
    InstanceNetworkInterfaceSpecification::builder()
        .device_index(0)
        .delete_on_termination(true)
        .set_subnet_id(rig.subnets.get(subnet).cloned())
        .set_groups((!groups.is_empty()).then(|| groups.to_vec()))
        .set_associate_public_ip_address((is_outside && !rig.private_address).then_some(true))
        .build()
}

/// An image may ask for its volumes to be kept, so each is told otherwise.
fn volumes(InstanceRequest { rig, spec, .. }: &InstanceRequest<'_>) -> Vec<BlockDeviceMapping> {
    let disposable = EbsBlockDevice::builder().delete_on_termination(true);
    let gibibytes = rig.disk_size.0.div_ceil(1 << 30).try_into().unwrap_or(i32::MAX);
    let root = disposable.clone().volume_type(VolumeType::Gp3).volume_size(gibibytes);
    let others = spec.devices.iter().map(|name| (name, disposable.clone()));
    let volumes = [(&spec.root_device, root)].into_iter().chain(others);
    volumes
        .map(|(name, ebs)| BlockDeviceMapping::builder().device_name(name).ebs(ebs.build()).build())
        .collect()
}
