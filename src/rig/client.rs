//! The server's handle on an agent. Every rig is driven through it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use jiff::Timestamp;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::process::Command;

use super::cache::Cache;
use super::connection::Connection;
use super::load::Peers;
use super::{Load, RigError, load};
use crate::agent::frame::{Frame, Kind};
use crate::agent::protocol::load::{LoadHost, LoadRequest};
use crate::agent::protocol::separation::{BuildFacts, Separation, Stray};
use crate::agent::protocol::{
    AgentReply, AgentRequest, Counters, Env, FileFacts, History, MAX_OUTPUT, Machine, Outcome,
    Phase, Sandbox, Session, Task,
};
use crate::clock::Clock;
use crate::config::Rig;
use crate::model::{Build, Side, Sides};

/// Takes a build's output as it comes.
pub type Log<'a> = &'a mut (dyn FnMut(String) + Send);

/// How long after a task's timeout a silent agent is given up.
const GRACE: Duration = Duration::from_secs(60);

/// How long the agent waits without a heartbeat before it ends everything.
const PATIENCE: Duration = Duration::from_secs(60);

/// What a reply holds, if it is of the kind that the request calls for.
macro_rules! expect {
    ($kind:ident, $reply:expr) => {
        if let AgentReply::$kind(content) = $reply { Ok(content) } else { Err(confused()) }
    };
}

/// What a rig's table asks of its agent.
pub(super) fn session(rig: &Rig, work_dir: PathBuf, hidden: Vec<PathBuf>) -> Session {
    Session {
        work_dir,
        name: None,
        env: rig.env.clone(),
        sandbox: Some(Sandbox {
            mounts: rig.mounts.clone(),
            hidden,
            allow_networks: rig.allow_networks.clone(),
            max_memory: rig.max_memory,
            max_processes: rig.max_processes.get(),
        }),
        max_log: rig.max_log,
        patience: Some(PATIENCE),
    }
}

/// What the run file records of the rig.
#[derive(Clone, Debug, Default, Serialize)]
pub struct RigInfo {
    pub name: Option<String>,
    /// `local`, `ssh` or `ec2`.
    pub kind: &'static str,
    pub sandboxed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ami: Option<String>,
    /// Where a load test has more than the one described here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machines: Option<usize>,
    #[serde(flatten)]
    pub machine: Machine,
}

/// Dropping it ends every process on the rig. After a call has been dropped half way, the agent
/// can only be closed.
pub struct Agent {
    connection: Connection,
    interrupted: bool,
    /// The rig itself has had an error in this job.
    pub(super) troubled: bool,
    /// The host's name, which errors must leave out.
    pub(super) private_name: Option<String>,
    /// When the machine will be taken away.
    pub(super) expiry: Option<(Timestamp, Arc<dyn Clock>)>,
    pub(super) facts: RigInfo,
    /// The commands are the user's own and run on the user's machine, beside their repository.
    pub(crate) at_home: bool,
    pub(crate) cache: Option<Cache>,
    /// When the session began. A cached build from after that counts as new.
    pub(crate) opened: SystemTime,
    /// For every command, unless its task has the variable too.
    env: Env,
    /// For a side's commands. These override a task's own variables.
    pub(crate) side_env: Sides<Env>,
    pub(crate) peers: Peers,
}

impl Agent {
    /// For the user's own code: no sandbox and no caps, and the environment is inherited.
    pub async fn unsandboxed(exe: &Path) -> Result<Agent, RigError> {
        Agent::at_home(exe, None).await
    }

    /// The same with a cache. Builds hold their own paths, so each repository keeps to one folder.
    pub(crate) async fn at_home(exe: &Path, cache: Option<Cache>) -> Result<Agent, RigError> {
        let session = Session {
            name: cache.as_ref().map(|cache| format!("{:016x}", cache.repo)),
            // `/tmp` is often kept in memory.
            work_dir: std::env::var_os("TMPDIR").unwrap_or("/var/tmp".into()).into(),
            env: Env::new(),
            sandbox: None,
            max_log: ByteSize::mib(64),
            patience: None,
        };
        let mut command = Command::new(exe);
        command.arg("agent");
        let mut agent = Agent::open(command, session).await?;
        (agent.at_home, agent.cache) = (true, cache);
        Ok(agent)
    }

    /// `command` must lead to `benchbot agent`.
    pub async fn open(command: Command, session: Session) -> Result<Agent, RigError> {
        let mut agent = Agent {
            connection: Connection::start(command).await?,
            interrupted: false,
            troubled: false,
            private_name: None,
            expiry: None,
            facts: RigInfo {
                kind: "local",
                sandboxed: session.sandbox.is_some(),
                ..RigInfo::default()
            },
            at_home: false,
            cache: None,
            opened: SystemTime::now(),
            env: Env::new(),
            side_env: Sides::default(),
            peers: Peers::default(),
        };
        agent.facts.machine = expect!(Opened, agent.ask(AgentRequest::Open(session)).await?)?;
        Ok(agent)
    }

    /// Sets the variables on all of the job's machines.
    pub(crate) fn set_env(&mut self, env: &Env, side_env: &Sides<Env>) {
        (self.env, self.side_env) = (env.clone(), side_env.clone());
        self.peers.all().for_each(|peer| peer.set_env(env, side_env));
    }

    /// Keeps the base's build out of the shared cache, because it has some of the head's files.
    pub(crate) fn distrust_base(&mut self) {
        self.cache.iter_mut().for_each(|cache| cache.shares_base = false);
        self.peers.all().for_each(Agent::distrust_base);
    }

    fn add_env(&self, build: Build, own: &mut Env) {
        *own = [self.env.clone(), std::mem::take(own), self.side_env[build.side].clone()]
            .into_iter()
            .flatten()
            .collect();
    }

    pub fn facts(&self) -> &RigInfo {
        &self.facts
    }

    /// Returns once every process has ended and the work folder is gone.
    pub async fn close(&mut self) {
        let peers = self.peers.all().map(|peer| &mut peer.connection);
        futures::future::join_all(peers.chain([&mut self.connection]).map(Connection::close)).await;
    }

    /// One measured sample, while nothing of the other side runs.
    pub async fn sample(
        &mut self,
        build: impl Into<Build>,
        task: &Task,
    ) -> Result<Outcome, RigError> {
        self.run(build.into(), Phase::Measure, task, &mut |_| ()).await
    }

    /// One sample of a load test, whose loader is the task's `run`.
    pub(crate) async fn load_test(
        &mut self,
        build: Build,
        task: &Task,
        load: &Load,
    ) -> Result<Outcome, RigError> {
        let mut peers = std::mem::take(&mut self.peers);
        let outcome = load::sample(self, &mut peers, build, task, load).await;
        self.peers = peers;
        outcome
    }

    pub(super) async fn request(
        &mut self,
        build: Build,
        mut request: LoadRequest,
        timeout: Duration,
    ) -> Result<Outcome, RigError> {
        let envs = match &mut request {
            LoadRequest::Open(start) => start.services.iter_mut().chain([&mut start.env]).collect(),
            LoadRequest::Drive(drive) => drive.loaders.iter_mut().collect(),
            LoadRequest::Close { .. } => Vec::new(),
        };
        envs.into_iter().for_each(|env| self.add_env(build, env));
        let request = AgentRequest::Load(build, request, timeout);
        expect!(Ran, self.perform(request, timeout, &mut |_| ()).await?.0)
    }

    pub(super) async fn locate(&mut self) -> Result<LoadHost, RigError> {
        expect!(Located, self.ask(AgentRequest::Locate).await?)
    }

    /// Makes one agent of a job's machines, of which the first `servers` are servers.
    pub(super) fn lead(machines: Vec<Agent>, servers: usize) -> Result<Agent, RigError> {
        let (count, mut machines) = (machines.len(), machines.into_iter());
        let mut first = machines.next().ok_or(RigError::Failed("the job got no machine".into()))?;
        first.facts.machines = (count > 1).then_some(count);
        first.peers.servers.extend(machines.by_ref().take(servers.saturating_sub(1)));
        first.peers.loaders.extend(machines);
        Ok(first)
    }

    pub async fn run(
        &mut self,
        build: Build,
        phase: Phase,
        task: &Task,
        log: Log<'_>,
    ) -> Result<Outcome, RigError> {
        let mut sent = task.clone();
        self.add_env(build, &mut sent.env);
        let request = AgentRequest::Run(build, phase, sent);
        match self.perform(request, task.timeout, log).await? {
            (AgentReply::Ran(outcome), [output, _]) => Ok(Outcome { output, ..outcome }),
            _ => Err(confused()),
        }
    }

    /// Links the layouts for both tasks at once, so that no link comes between their samples.
    pub(crate) async fn relink(&mut self, tasks: Sides<&Task>) -> Result<(), RigError> {
        if tasks.base.vary.layout_order().is_none() {
            return Ok(());
        }
        let links = Sides::from_fn(|side| {
            let mut task =
                Task { vary: tasks[side].vary.clone(), ..Task::new("", tasks[side].timeout) };
            self.add_env(side.into(), &mut task.env);
            task
        });
        let timeout = tasks.base.timeout.max(tasks.head.timeout);
        self.perform(AgentRequest::Relink(links.into()), timeout, &mut |_| ()).await.map(drop)
    }

    /// Both sides' `run` at once on one core. `first` is released a moment before the other.
    pub async fn duet(
        &mut self,
        builds: Sides<Build>,
        tasks: &Sides<Task>,
        first: Side,
    ) -> Result<Sides<Outcome>, RigError> {
        let timeout = tasks.base.timeout.max(tasks.head.timeout);
        let mut tasks = tasks.clone();
        Side::BOTH.into_iter().for_each(|side| self.add_env(builds[side], &mut tasks[side].env));
        let request = AgentRequest::Duet { builds, tasks: tasks.into(), first };
        match self.perform(request, timeout, &mut |_| ()).await? {
            (AgentReply::Duet(mut outcomes), [base, head]) => {
                (outcomes.base.output, outcomes.head.output) = (base, head);
                Ok(*outcomes)
            }
            _ => Err(confused()),
        }
    }

    /// None unless `path`, from the checkout's root, is a file.
    pub async fn inspect(
        &mut self,
        build: impl Into<Build>,
        path: &str,
    ) -> Result<Option<FileFacts>, RigError> {
        expect!(File, self.ask(AgentRequest::Inspect(build.into(), path.to_owned())).await?)
    }

    pub async fn counters(&mut self) -> Result<Counters, RigError> {
        expect!(Counters, self.ask(AgentRequest::Counters).await?)
    }

    /// Gives a line about the machine, or why builds would have no network, and closes.
    pub(super) async fn check(mut self) -> Result<String, RigError> {
        let network = self.ask(AgentRequest::CheckNetwork).await;
        self.close().await;
        let Machine { cpu, arch, cores, .. } = self.facts.machine;
        network.map(|_| format!("{}, {cores} cores", cpu.unwrap_or(arch)))
    }

    /// Changes when the rig's software or the commands' environment does.
    pub(crate) async fn image(&mut self) -> Result<String, RigError> {
        let with_times = self.facts.ami.is_none();
        let digest = expect!(Digest, self.ask(AgentRequest::Image { with_times }).await?)?;
        Ok(format!("{digest}{:?}", (&self.env, &self.side_env)))
    }

    pub(crate) async fn share_downloads(&mut self, to: Build) -> Result<(), RigError> {
        self.ask(AgentRequest::ShareDownloads(to)).await.map(drop)
    }

    pub(crate) async fn share_dependencies(&mut self, to: Build) -> Result<(), RigError> {
        self.ask(AgentRequest::ShareDependencies(to)).await.map(drop)
    }

    /// A digest of what `share_dependencies` would copy now.
    pub(crate) async fn dependencies(&mut self) -> Result<String, RigError> {
        expect!(Digest, self.ask(AgentRequest::Dependencies).await?)
    }

    pub(crate) async fn separate(&mut self, separation: &Separation) -> Result<(), RigError> {
        self.ask(AgentRequest::Separate(separation.clone())).await.map(drop)
    }

    pub(crate) async fn begin_trace(&mut self) -> Result<(), RigError> {
        self.ask(AgentRequest::BeginTrace).await.map(drop)
    }

    /// The files that the commands since `begin_trace` should not have used, or why that is unknown.
    pub(crate) async fn end_trace(
        &mut self,
        builds: BuildFacts,
    ) -> Result<Result<Vec<Stray>, String>, RigError> {
        expect!(Strays, self.ask(AgentRequest::EndTrace(builds)).await?)
    }

    pub(crate) async fn receive(
        &mut self,
        build: Build,
        history: History,
        pack: impl AsyncRead + Unpin,
    ) -> Result<(), RigError> {
        self.upload(AgentRequest::Receive(build, history), pack).await
    }

    pub(crate) async fn restore(
        &mut self,
        build: Build,
        archive: impl AsyncRead + Unpin,
    ) -> Result<(), RigError> {
        self.upload(AgentRequest::Restore(build), archive).await
    }

    /// Whether all of it was written: the archive may be over `limit`, or the disk full.
    pub(crate) async fn save(
        &mut self,
        build: Build,
        archive: &mut (impl AsyncWrite + Unpin),
        limit: u64,
    ) -> Result<bool, RigError> {
        self.begin(&AgentRequest::Save(build, limit)).await?;
        let (mut size, mut whole) = (0, true);
        loop {
            let frame = self.next_frame().await?;
            if frame.kind == Kind::Message {
                let saved = self.end(&frame).is_ok();
                self.troubled = false;
                return Ok(saved && whole && archive.flush().await.is_ok());
            }
            size += frame.payload.len() as u64;
            whole = whole && size <= limit && archive.write_all(&frame.payload).await.is_ok();
        }
    }

    async fn ask(&mut self, request: AgentRequest) -> Result<AgentReply, RigError> {
        self.begin(&request).await?;
        let frame = self.next_frame().await?;
        self.end(&frame)
    }

    async fn upload(
        &mut self,
        request: AgentRequest,
        stream: impl AsyncRead + Unpin,
    ) -> Result<(), RigError> {
        self.begin(&request).await?;
        if let Err(error) = self.connection.send_stream(stream).await {
            return Err(self.lost(error).await);
        }
        let frame = self.next_frame().await?;
        self.end(&frame).map(drop)
    }

    /// The reply to a request that runs tasks, and the outputs of up to two of them.
    async fn perform(
        &mut self,
        request: AgentRequest,
        timeout: Duration,
        log: Log<'_>,
    ) -> Result<(AgentReply, [Vec<u8>; 2]), RigError> {
        let exchange = async {
            self.begin(&request).await?;
            let (mut outputs, mut ended) = ([Vec::new(), Vec::new()], 0);
            loop {
                let frame = self.next_frame().await?;
                match (frame.kind, outputs.get_mut(ended)) {
                    (Kind::Message, _) => return Ok((self.end(&frame)?, outputs)),
                    (Kind::Log, _) => log(String::from_utf8_lossy(&frame.payload).into_owned()),
                    (Kind::Data, _) if frame.payload.is_empty() => ended += 1,
                    (Kind::Data, Some(output)) if output.len() as u64 <= MAX_OUTPUT.0 => {
                        output.extend(frame.payload);
                    }
                    _ => return Err(confused()),
                }
            }
        };
        let answer = tokio::time::timeout(timeout.saturating_add(GRACE), exchange).await;
        match answer {
            Ok(answer) => answer,
            Err(late) => Err(self.lost(late.into()).await),
        }
    }

    async fn begin(&mut self, request: &AgentRequest) -> Result<(), RigError> {
        if std::mem::replace(&mut self.interrupted, true) {
            return Err(RigError::Failed("the rig's agent was interrupted".into()));
        }
        match self.connection.send(&Frame::message(request)?).await {
            Ok(()) => Ok(()),
            Err(error) => Err(self.lost(error).await),
        }
    }

    async fn next_frame(&mut self) -> Result<Frame, RigError> {
        match self.connection.receive().await {
            Ok(frame) => Ok(frame),
            Err(error) => Err(self.lost(error).await),
        }
    }

    async fn lost(&mut self, error: std::io::Error) -> RigError {
        self.troubled = true;
        let error = self.connection.explain(error).await;
        match (&self.expiry, &self.private_name) {
            // Another instance would only run out of time again, at the same cost.
            (Some((deadline, clock)), _) if clock.now() >= *deadline => RigError::Refused(
                "the job outlasted its instance. Shorten the suite, or raise the rig's `max_ttl`"
                    .into(),
            ),
            (_, Some(name)) => error.reworded(|text| text.replace(name, "HOST")),
            _ => error,
        }
    }

    fn end(&mut self, frame: &Frame) -> Result<AgentReply, RigError> {
        let reply = frame.parse()?;
        self.interrupted = false;
        self.troubled |= matches!(reply, AgentReply::Broken(_));
        match reply {
            AgentReply::Broken(reason) => Err(RigError::Failed(reason)),
            reply => Ok(reply),
        }
    }
}

fn confused() -> RigError {
    RigError::Failed("the rig's agent sent a reply that does not fit the request".into())
}
