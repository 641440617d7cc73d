//! What benchbot and the agent on a rig say to each other.

pub mod load;
pub mod profile;
pub mod separation;
pub mod vary;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use self::load::{LoadHost, LoadRequest, MAX_LOADER_OUTPUT, StageResult};
use self::profile::ProfileOrder;
use self::separation::{BuildFacts, Separation, Stray};
use self::vary::{Hooks, Program, Vary};
use crate::model::{Build, Plugin, Sha, Side, Sides};

/// The agent's first line. An agent of any other version is refused.
pub const GREETING: &str = concat!("benchbot agent ", env!("CARGO_PKG_VERSION"));

/// The most that one sample may print, or write to its output file.
pub const MAX_OUTPUT: ByteSize = ByteSize::mib(64);

/// The least time that `after` gets, even once a task's own has run out.
pub const CLEANUP_TIME: Duration = Duration::from_secs(20);

pub type Env = BTreeMap<String, String>;

/// Each request gets one [`AgentReply`]. Data frames follow a request that brings a stream, and come
/// before a reply that returns one.
#[derive(Debug, Serialize, Deserialize)]
pub enum AgentRequest {
    Open(Session),
    /// Empties the build's folders. A Git pack follows, unless `objects` names a folder that has them.
    Receive(Build, History),
    Run(Build, Phase, Task),
    /// One step of a load test, with the time that is left for its sample.
    Load(Build, LoadRequest, Duration),
    Locate,
    /// Returns the base's output, then the head's.
    Duet {
        builds: Sides<Build>,
        tasks: Box<Sides<Task>>,
        first: Side,
    },
    /// Links the layouts that these tasks ask for, both sides at once, and runs none of their commands.
    Relink(Box<Sides<Task>>),
    /// Copies the dependencies that the base's first build downloaded into this build's home.
    ShareDownloads(Build),
    /// Copies the dependencies that the base's first build compiled into this build's checkout.
    ShareDependencies(Build),
    /// A digest of what `ShareDependencies` would copy now.
    Dependencies,
    /// Keeps the sides apart in later commands. A sandbox needs neither this nor a trace.
    Separate(Separation),
    /// Notes each file that the commands open, until `EndTrace` asks which were not their own.
    BeginTrace,
    EndTrace(BuildFacts),
    /// Returns the build's checkout and home as an archive, unless they are over this size.
    Save(Build, u64),
    /// The archive that `Save` returned follows.
    Restore(Build),
    Inspect(Build, String),
    Counters,
    /// Whether a build would get its network.
    CheckNetwork,
    /// A digest of the installed software. File times count only on a machine that lasts.
    Image {
        with_times: bool,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub enum AgentReply {
    Opened(Machine),
    Done,
    Ran(Outcome),
    Duet(Box<Sides<Outcome>>),
    File(Option<FileFacts>),
    Counters(Counters),
    Located(LoadHost),
    Digest(String),
    /// The error says why this machine cannot trace files.
    Strays(Result<Vec<Stray>, String>),
    /// A failure of the rig itself, and never of the measured code.
    Broken(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Session {
    /// Gets one folder for each session, removed at its end.
    pub work_dir: PathBuf,
    /// The name for the session's folder, unless another session is using it.
    pub name: Option<String>,
    pub env: Env,
    /// Without one, commands run as the agent's user and inherit its environment.
    pub sandbox: Option<Sandbox>,
    pub max_log: ByteSize,
    /// The agent ends everything when it has heard nothing for this long.
    pub patience: Option<Duration>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sandbox {
    pub mounts: Vec<PathBuf>,
    /// These stay hidden even inside a mount or a system folder.
    pub hidden: Vec<PathBuf>,
    pub allow_networks: Vec<Ipv4Net>,
    /// By default, three quarters of the machine's.
    pub max_memory: Option<ByteSize>,
    pub max_processes: u64,
}

/// What a checkout needs besides the objects.
#[derive(Debug, Serialize, Deserialize)]
pub struct History {
    pub sha: Sha,
    /// For a second repository, its folder beside the side's checkout.
    pub beside: Option<String>,
    pub objects: Option<PathBuf>,
    /// Lines of `ID refs/tags/NAME`.
    pub tags: String,
    /// The commits where a shallow clone's history stops.
    pub shallow: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// Like `Measure`, but the log is passed on.
    Checkout,
    /// With the outbound network.
    Build,
    /// With its own loopback and nothing else.
    Measure,
}

/// One sample. Every process that it started has ended by the time its outcome is known.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub before: Option<String>,
    pub run: String,
    /// A lifecycle's commands, which take the place of `run`. Each is timed.
    pub steps: Vec<String>,
    /// Runs whatever went wrong before it.
    pub after: Option<String>,
    pub env: Env,
    pub capture: Capture,
    pub count_instructions: bool,
    pub hooks: Hooks,
    /// Whether the hooks have compilers add what a profile needs.
    pub debug_info: bool,
    pub plugin: Option<Plugin>,
    pub vary: Vary,
    pub profile: Option<ProfileOrder>,
    /// For all the commands together, though `after` always gets some time.
    pub timeout: Duration,
}

impl Task {
    pub fn new(run: impl Into<String>, timeout: Duration) -> Task {
        Task {
            before: None,
            run: run.into(),
            steps: Vec::new(),
            after: None,
            env: Env::new(),
            capture: Capture::Nothing,
            count_instructions: false,
            hooks: Hooks::None,
            debug_info: false,
            plugin: None,
            vary: Vary::Nothing,
            profile: None,
            timeout,
        }
    }
}

/// What to return of `run`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Capture {
    /// Its stdout goes to `/dev/null`, so that reading it costs the timing nothing.
    Nothing,
    /// Its stdout joins the log.
    Log,
    Stdout,
    /// The files in the checkout that match this, one after the other. They are removed first.
    File(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub usage: Usage,
    /// What each step of a lifecycle used.
    pub steps: Vec<Usage>,
    /// What each stage of a load test gave.
    pub stages: Vec<StageResult>,
    /// What [`Vary::Watch`] found.
    pub programs: Vec<Program>,
    /// What [`Vary::Trace`] found, unless it lost track.
    pub digest: Option<String>,
    pub fault: Option<Fault>,
    /// The end of what the commands printed. Untrusted.
    pub log: String,
    /// What `capture` asked for, also when `run` exited with an error. Untrusted.
    #[serde(skip)]
    pub output: Vec<u8>,
}

/// What `run` used, with the processes that it waited for. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Usage {
    pub wall: Duration,
    pub cpu: Duration,
    /// The part of `cpu` that the command's first thread used.
    pub main_cpu: Duration,
    /// How long that thread was ready to run, but had no core.
    pub waited: Duration,
    pub max_rss: u64,
    /// Bytes passed to read and write calls, so the state of the page cache does not matter.
    pub io_read: u64,
    pub io_write: u64,
    pub instructions: Option<u64>,
}

/// Why a side's task failed. It reads as the end of a sentence such as "The build ...".
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    Exit(i32),
    Signal(i32),
    Timeout,
    /// It was stopped after this long, which is several times what the other side or an earlier round took.
    TooSlow(Duration),
    /// It was stopped, as the budget could not hold enough samples of this length.
    OverBudget,
    Memory(ByteSize),
    Processes(u64),
    Disk,
    TooMuchOutput,
    NoOutputFile,
    NoCounter,
    Relink,
    /// The sandbox ended while the command was running.
    Lost,
    Before(Box<Fault>),
    After(Box<Fault>),
    /// Counted from 1.
    Step(usize, Box<Fault>),
    NotReady,
    Service(Box<Fault>),
    Logged,
    Loader(Box<Fault>),
    Late(Duration),
}

impl Fault {
    /// The underlying fault, whichever command had it.
    pub fn cause(&self) -> &Fault {
        match self {
            Fault::Before(fault)
            | Fault::After(fault)
            | Fault::Step(_, fault)
            | Fault::Service(fault)
            | Fault::Loader(fault) => fault.cause(),
            fault => fault,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Fault::Exit(status) => write!(f, "exited with status {status}"),
            Fault::Signal(number) => match nix::sys::signal::Signal::try_from(*number) {
                Ok(name) => write!(f, "was ended by {name}"),
                Err(_) => write!(f, "was ended by signal {number}"),
            },
            Fault::Timeout => f.write_str("timed out"),
            Fault::TooSlow(limit) => write!(
                f,
                "hangs or has become far slower, and was stopped after {:.1} s",
                limit.as_secs_f64()
            ),
            Fault::OverBudget => f.write_str("took longer than the `budget` allows"),
            Fault::Memory(cap) => write!(f, "went over the rig's memory limit of {cap}"),
            Fault::Processes(cap) => write!(f, "reached the rig's limit of {cap} processes"),
            Fault::Disk => f.write_str("was stopped because it was filling the rig's disk"),
            Fault::TooMuchOutput => write!(
                f,
                "gave more output than the limit of {MAX_OUTPUT}, or of {} for a loader",
                ByteSize(MAX_LOADER_OUTPUT)
            ),
            Fault::NoOutputFile => f.write_str("did not write its output file"),
            Fault::NoCounter => f.write_str(
                "could not be counted: the rig has no hardware counters, so it needs valgrind",
            ),
            Fault::Step(number, fault) => write!(f, "stopped at step {number}, which {fault}"),
            Fault::Relink => f.write_str("could not be linked in another layout"),
            Fault::NotReady => f.write_str("had a service that never became ready"),
            Fault::Service(fault) => write!(f, "lost its service, which {fault}"),
            Fault::Logged => f.write_str("had a service that logged the pattern in `fail_on`"),
            Fault::Loader(fault) => write!(f, "had a loader that {fault}"),
            Fault::Late(by) => write!(f, "had a loader that started {} ms late", by.as_millis()),
            Fault::Lost => f.write_str("was lost, because its sandbox ended unexpectedly"),
            Fault::Before(fault) => write!(f, "did not start, as its `before` command {fault}"),
            Fault::After(fault) => write!(f, "ran, but its `after` command {fault}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileFacts {
    pub size: u64,
    pub sha256: String,
}

/// A field is `None` if the machine does not report it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Machine {
    pub cpu: Option<String>,
    pub cores: usize,
    pub memory: u64,
    pub arch: String,
    pub os: Option<String>,
    pub kernel: Option<String>,
    pub governor: Option<String>,
    pub turbo: Option<bool>,
    pub smt: Option<bool>,
    /// The one-minute load average before the job began.
    pub load: f64,
    pub instruction_counter: Option<InstructionCounter>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum InstructionCounter {
    Hardware,
    Cachegrind,
}

/// Totals since boot, except for `load`: take the difference of two readings.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counters {
    /// Clock ticks in which a core had work, including the stolen ones.
    pub busy: u64,
    /// Clock ticks that the hypervisor gave to someone else.
    pub steal: u64,
    /// The part of `busy` that went to the agent and all that it started.
    pub ours: u64,
    /// Clock ticks of all cores, busy or idle.
    pub ticks: u64,
    /// Times that heat or a CPU quota held the machine back.
    pub throttled: u64,
    pub load: f64,
}

impl Counters {
    /// The share of the wanted CPU time that was stolen since `earlier`.
    pub fn steal_since(&self, earlier: &Counters) -> f64 {
        let busy = self.busy.saturating_sub(earlier.busy).max(1);
        self.steal.saturating_sub(earlier.steal) as f64 / busy as f64
    }
}
