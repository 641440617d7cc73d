//! The rigs' promises, through real sandboxes, git, sshd and the AWS SDK.

mod cache;
mod caps;
mod checkout;
mod ending;
mod isolation;
mod lab;
mod network;
mod samples;
