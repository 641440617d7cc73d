//! Looking up a rig's instance type, image and network.

use aws_sdk_ec2::types::{Image, InstanceTypeHypervisor, InstanceTypeInfo};

use super::error::retry;
use super::{Aws, filter};
use crate::config::rig::Ec2Rig;
use crate::rig::RigError;

/// Owners and names, best first. The owner matters: anyone can publish an image under any name.
const OFFICIAL: [(&str, &str); 3] = [
    ("136693071363", "debian-13-a??64-2*"),
    ("099720109477", "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-*-server-*"),
    ("amazon", "al2023-ami-2023.*"),
];

/// What launching takes, beyond the rig's own table.
pub struct LaunchSpec {
    pub ami: String,
    pub instance_type: String,
    /// As EC2 names it.
    pub architecture: String,
    pub(super) root_device: String,
    /// The image's other volumes.
    pub(super) devices: Vec<String>,
    /// Set where SMT is on by default and can be turned off.
    pub(super) cores: Option<i32>,

    pub(super) vpc: Option<String>,
}

impl Aws {
    pub async fn spec(&self, rig: &Ec2Rig, instance_type: &str) -> Result<LaunchSpec, RigError> {
        let kind = self.instance_type(rig, instance_type).await?;
        let architectures =
            kind.processor_info().into_iter().flat_map(|cpu| cpu.supported_architectures());
        let architecture = architectures.map(|one| one.as_str()).find(|name| name.contains("64"));
        let architecture = architecture.unwrap_or("x86_64");
        let image = self.image(rig, architecture).await?;
        let root_device = image.root_device_name().unwrap_or("/dev/xvda");
        let volumes =
            image.block_device_mappings().iter().filter(|mapping| mapping.ebs().is_some());
        let devices = volumes.filter_map(|mapping| mapping.device_name());
        let metal = kind.bare_metal() == Some(true);
        let smt =
            kind.v_cpu_info().filter(|cpu| cpu.default_threads_per_core() == Some(2) && !metal);
        Ok(LaunchSpec {
            ami: image.image_id().unwrap_or_default().to_owned(),
            instance_type: instance_type.to_owned(),
            architecture: architecture.to_owned(),
            root_device: root_device.to_owned(),
            devices: devices.filter(|name| *name != root_device).map(String::from).collect(),
            cores: smt.and_then(|cpu| cpu.default_cores()),

            vpc: self.vpc(rig).await?,
        })
    }

    async fn instance_type(&self, rig: &Ec2Rig, name: &str) -> Result<InstanceTypeInfo, RigError> {
        let call = self.client.describe_instance_types().instance_types(name.into());
        let answer = retry("DescribeInstanceTypes", &[], || call.clone().send()).await?;
        match answer.instance_types().first() {
            None => Err(RigError::Refused(format!(
                "the region has no instance type {name}; check the rig's `instance_type` and `region`"
            ))),
            Some(kind)
                if kind.burstable_performance_supported() == Some(true) && !rig.allow_burstable =>
            {
                Err(RigError::Refused(format!(
                    "{name} is burstable, so its speed depends on its CPU credits. \
                     Choose another `instance_type`, or set `allow_burstable`"
                )))
            }
            Some(kind) if kind.hypervisor() == Some(&InstanceTypeHypervisor::Xen) => {
                Err(RigError::Refused(format!(
                    "{name} runs on Xen, where EC2 does not keep the console output current, so benchbot cannot read the SSH host key from it. \
                 Choose a newer `instance_type`"
                )))
            }
            Some(kind) => Ok(kind.clone()),
        }
    }

    async fn image(&self, rig: &Ec2Rig, architecture: &str) -> Result<Image, RigError> {
        let all = self.client.describe_images();
        if let Some(ami) = &rig.ami {
            let call = all.filters(filter("image-id", &[ami])).include_deprecated(true);
            let answer = retry("DescribeImages", &[], || call.clone().send()).await?;
            // One that is not listed may still be allowed to launch, which the launch will tell.
            let unlisted = || Image::builder().image_id(ami).build();
            return Ok(answer.images().first().cloned().unwrap_or_else(unlisted));
        }
        for (owner, name) in OFFICIAL {
            let call = all.clone().owners(owner).filters(filter("name", &[name]));
            let call = call.filters(filter("architecture", &[architecture]));
            let pages = || call.clone().into_paginator().items().send().try_collect();
            let images = retry("DescribeImages", &[], pages).await?;
            if let Some(newest) = images.iter().max_by_key(|image| image.creation_date()) {
                return Ok(newest.clone());
            }
        }
        Err(RigError::Refused("the region has no official image; set the rig's `ami`".into()))
    }

    /// None for the default one.
    async fn vpc(&self, rig: &Ec2Rig) -> Result<Option<String>, RigError> {
        let Some(subnet) = rig.subnets.first() else {
            return Ok(None);
        };
        let call = self.client.describe_subnets().filters(filter("subnet-id", &[subnet]));
        let answer = retry("DescribeSubnets", &[], || call.clone().send()).await?;
        Ok(answer.subnets().first().and_then(|subnet| subnet.vpc_id.clone()))
    }
}
