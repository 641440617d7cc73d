//! The rigs' promises, through real sandboxes, git, sshd and the AWS SDK.

mod cache;
mod caps;
mod checkout;
#[path = "../support/clock.rs"]
mod clock;
#[cfg(feature = "ec2")]
#[path = "../support/cloud.rs"]
mod cloud;
#[cfg(feature = "ec2")]
mod ec2;
mod ending;
#[path = "../support/exe.rs"]
mod exe;
mod isolation;
mod lab;
mod network;
#[cfg(feature = "ec2")]
mod operating;
mod pool;
mod samples;
mod settings;
#[path = "../support/sshd.rs"]
mod sshd;
mod workloads;
