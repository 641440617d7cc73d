//! Where jobs run: the local sandbox, a pool of SSH hosts, or EC2 instances made for the job.

mod cache;
mod client;
mod connection;
#[cfg(feature = "ec2")]
pub mod ec2;
mod error;
mod lease;
mod load;
mod local;

mod pool;
mod rigs;
mod ssh;

pub(crate) use self::cache::Cache;
pub use self::client::Agent;
pub use self::error::RigError;
pub use self::lease::{Claim, Lease};
pub use self::load::Load;
pub use self::local::check_sandbox;
pub use self::rigs::{Gauge, Rigs, Setup};
pub use crate::agent::protocol::load::StageResult;
pub use crate::agent::protocol::profile::{
    Gap, MAX_RECORDED_FRAMES, MAX_RECORDINGS_BYTES, ProfileOrder, Profiler, RECORDINGS_FILE,
    Recording, StackFrame,
};
pub use crate::agent::protocol::separation::{
    BuildFacts, MAX_STRAYS, Separation, Stray, StrayKind,
};
pub use crate::agent::protocol::vary::{Hooks, LAUNCHES_FILE, Program, Relink, Vary};
pub use crate::agent::protocol::{
    Capture, Counters, Env, Fault, FileFacts, InstructionCounter, Outcome, Phase, Task, Usage,
};

#[cfg(not(feature = "ec2"))]
pub const NO_EC2: &str = "this benchbot was built without the feature `ec2`; build it with its default features to use an EC2 rig";
