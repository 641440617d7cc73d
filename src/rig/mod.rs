//! Where jobs run: the local sandbox, a pool of SSH hosts, or EC2 instances made for the job.

mod agent;
mod cache;
mod connection;
mod error;
mod local;
mod rigs;

pub use agent::{Agent, Facts, Log};
pub use error::RigError;
pub use rigs::{Claim, Gauge, Lease, Rigs, Setup};

pub use crate::agent::protocol::{
    Capture, Counters, Env, Fault, FileFacts, InstructionCounter, Machine, Outcome, Phase, Task,
    Usage,
};
