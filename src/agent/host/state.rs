//! An open session: its folder, and a runner for each build.

use std::collections::HashMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::stat::{Mode, umask};

use super::handle::Handle;
use super::unconfined::Unconfined;
use crate::agent::frame::{Frame, Kind};
use crate::agent::link::Link;
use crate::agent::protocol::load::LoadRequest;
use crate::agent::protocol::separation::{BuildFacts, Separation, Stray};
use crate::agent::protocol::vary::LayoutOrder;
use crate::agent::protocol::{
    CLEANUP_TIME, Env, Fault, FileFacts, History, Machine, Outcome, Phase, Session, Task,
};
use crate::agent::runner::{RunOrder, RunnerReply, RunnerRequest, RunnerSetup};
use crate::agent::sandbox::SandboxBuilder;
use crate::agent::workspace::Workspace;
use crate::agent::{machine, sandbox};
use crate::model::{Build, Side, Sides};

/// How long after a task's timeout the runner itself is ended.
const GRACE: Duration = CLEANUP_TIME.saturating_add(Duration::from_secs(15));
const INSPECTION: Duration = Duration::from_secs(60);

pub struct Host {
    // Dropped in this order: the processes end before their folder goes.
    runners: HashMap<Build, Handle>,
    unconfined: Unconfined,
    pub workspace: Workspace,
    pub machine: Machine,
    sandbox_builder: Option<SandboxBuilder>,
    setup: RunnerSetup,
    max_log: u64,
    /// What the latest `relink` made.
    linked: Sides<Option<LayoutOrder>>,
}

impl Host {
    pub fn open(session: Session) -> Result<Host> {
        if session.sandbox.is_some() {
            // The sandbox's account must read what the agent makes. The folder itself is private.
            umask(Mode::S_IWGRP | Mode::S_IWOTH);
        }
        which::which("git").ok().context("the rig needs the package `git`")?;
        let owner = session.sandbox.as_ref().and(sandbox::stranger());
        let workspace = Workspace::create(&session.work_dir, session.name.as_deref(), owner)?;
        let machine = machine::describe(owner.is_some());
        let sandbox_builder =
            session.sandbox.map(|settings| SandboxBuilder::new(settings, &workspace, &machine));
        let sandbox_builder = sandbox_builder.transpose()?;
        let mut env = match &sandbox_builder {
            Some(sandbox_builder) => sandbox_builder.env(),
            None => Env::from([(
                "BENCHBOT_AGENT".into(),
                std::env::current_exe()?.display().to_string(),
            )]),
        };
        env.extend(session.env);
        let caps = sandbox_builder.as_ref().map(|sandbox_builder| sandbox_builder.caps);
        let mut host = Host {
            runners: HashMap::new(),
            unconfined: Unconfined::default(),
            setup: RunnerSetup { env, caps, counter: machine.instruction_counter },
            max_log: session.max_log.0,
            linked: Sides::default(),
            workspace,
            machine,
            sandbox_builder,
        };
        // A sandbox that cannot start is the rig's fault, and should show before any job's code.
        host.runner(Side::Base.into())?;
        Ok(host)
    }

    pub fn receive(&mut self, build: Build, history: &History, link: &mut Link) -> Result<()> {
        self.runners.remove(&build);
        self.linked = Sides::default();
        if history.beside.is_none() {
            self.workspace.empty(build)?;
        }
        let objects = |side| match self.sandbox_builder {
            Some(_) => SandboxBuilder::objects(side),
            None => self.workspace.objects(side),
        };
        let alternates: Vec<PathBuf> = match &history.objects {
            Some(folder) => vec![folder.clone()],
            None if history.beside.is_some() => Vec::new(),
            None => {
                Side::BOTH.into_iter().filter(|other| *other <= build.side).map(objects).collect()
            }
        };
        self.workspace.receive(build, history, &alternates, link)
    }

    pub fn run(
        &mut self,
        build: Build,
        phase: Phase,
        task: Task,
        link: &mut Link,
    ) -> Result<Outcome> {
        if phase == Phase::Build {
            match self.connect(build) {
                // A job that needs no network should not fail for the lack of one.
                Err(error) if File::options().write(true).open("/dev/net/tun").is_err() => {
                    Frame::new(Kind::Log, format!("{error:#}\n")).write(link)?;
                }
                connected => connected?,
            }
        }
        let deadline = Instant::now() + task.timeout + GRACE;
        let job = RunOrder {
            checkout: self.checkout(build)?,
            // Each side gets half of the log, so that one cannot crowd out the other.
            log_allowance: if phase == Phase::Measure { 0 } else { self.max_log / 2 },
            duet: None,
            task,
        };
        self.runner(build)?.send(&RunnerRequest::Run(job.into()));
        let outcome = self.outcome(build, link, deadline);
        // A build's network goes with its runner. Outside a sandbox, the next runner's environment
        // depends on the files that are there now.
        if phase == Phase::Build || phase == Phase::Checkout && self.sandbox_builder.is_none() {
            self.runners.remove(&build);
        }
        outcome
    }

    /// Links both sides' layouts at once, so that no link comes between the two samples of a round.
    /// Failures are not reported here: a sample whose layout is missing links it again, and reports them.
    pub fn relink(&mut self, tasks: &Sides<Task>, link: &mut Link) -> Result<()> {
        let layouts = Sides::from_fn(|side| tasks[side].vary.layout_order());
        if layouts != self.linked {
            let builds = Sides::from_fn(Build::from);
            let deadline =
                self.start_both(builds, tasks, Side::BOTH, None, RunnerRequest::Relink)?;
            for side in Side::BOTH {
                self.outcome(builds[side], link, deadline)?;
            }
            self.linked = layouts;
        }
        Ok(())
    }

    /// Gives each side's runner its task, and returns the time by which both must have answered.
    fn start_both(
        &mut self,
        builds: Sides<Build>,
        tasks: &Sides<Task>,
        order: [Side; 2],
        duet: Option<usize>,
        request: fn(Box<RunOrder>) -> RunnerRequest,
    ) -> Result<Instant> {
        let deadline = Instant::now() + tasks.base.timeout + tasks.head.timeout + GRACE;
        // Starting a runner can move a side's folder, so both are started first.
        for side in order {
            self.runner(builds[side])?;
        }
        self.workspace.make_live(None)?;
        for side in order {
            let checkout = match self.sandbox_builder {
                Some(_) => sandbox::CHECKOUT.into(),
                None => self.workspace.folder(builds[side]).join("src"),
            };
            let job = RunOrder { task: tasks[side].clone(), checkout, log_allowance: 0, duet };
            self.runner(builds[side])?.send(&request(job.into()));
        }
        Ok(deadline)
    }

    pub fn duet(
        &mut self,
        builds: Sides<Build>,
        tasks: &Sides<Task>,
        first: Side,
        link: &mut Link,
    ) -> Result<Sides<Outcome>> {
        let order = [first, first.other()];
        let deadline =
            self.start_both(builds, tasks, order, Some(last_core()?), RunnerRequest::Run)?;
        // The sides wait for each other before and after `run`, so that no `before` or `after` disturbs it.
        let mut faults = Sides::<Option<Fault>>::default();
        for _meeting in 0..2 {
            for side in order {
                if faults[side].is_none() {
                    faults[side] = self.report(builds[side], link, deadline)?.err();
                }
            }
            for side in order {
                if let Some(runner) = self.runners.get_mut(&builds[side]) {
                    runner.send(&RunnerRequest::Go);
                }
            }
        }
        let mut outcomes = Sides::<Outcome>::default();
        for side in Side::BOTH {
            outcomes[side] = self.outcome(builds[side], link, deadline)?;
            outcomes[side].fault = faults[side].take().or(outcomes[side].fault.take());
        }
        Ok(outcomes)
    }

    /// A load test gets a runner of its own, so that neither its network nor its memory is left over.
    pub fn request(
        &mut self,
        build: Build,
        request: LoadRequest,
        timeout: Duration,
        link: &mut Link,
    ) -> Result<Outcome> {
        let checkout = self.checkout(build)?;
        let closes = matches!(request, LoadRequest::Close { .. });
        if let LoadRequest::Open(opening) = &request {
            self.runners.remove(&build);
            let runner = self.start_runner(build, opening.spread)?;
            self.runners.insert(build, runner);
        }
        if let Some(runner) = self.runners.get_mut(&build) {
            runner.send(&RunnerRequest::Load { request: request.into(), checkout, timeout });
        }
        let outcome = self.outcome(build, link, Instant::now() + timeout + GRACE);
        if closes {
            self.runners.remove(&build);
        }
        outcome
    }

    /// The runner opens the file, so that a symbolic link can lead only to what the side sees anyway.
    pub fn inspect(
        &mut self,
        build: Build,
        path: &str,
        link: &mut Link,
    ) -> Result<Option<FileFacts>> {
        let path = self.checkout(build)?.join(path);
        self.runner(build)?.send(&RunnerRequest::Inspect(path));
        match self.report(build, link, Instant::now() + INSPECTION)? {
            Ok(RunnerReply::File(facts)) => Ok(facts),
            _ => Ok(None),
        }
    }

    pub fn image(&self, with_times: bool) -> String {
        match &self.sandbox_builder {
            Some(SandboxBuilder { settings, .. }) => {
                machine::image(&settings.mounts, &settings.hidden, with_times)
            }
            None => {
                let Separation { own_paths, own_installs, .. } = self.unconfined.separation;
                let places = (&self.workspace.root, own_paths, own_installs);
                format!("{places:?}{}", machine::users_image())
            }
        }
    }

    pub fn separate(&mut self, separation: Separation) {
        self.runners.clear();
        self.unconfined.separate(separation);
    }

    pub fn begin_trace(&mut self) {
        self.runners.clear();
        self.unconfined.begin_trace();
    }

    pub fn end_trace(&mut self, builds: &BuildFacts) -> Result<Result<Vec<Stray>, String>> {
        self.runners.clear();
        self.unconfined.end_trace(&mut self.workspace, builds)
    }

    pub fn check_network(&mut self) -> Result<()> {
        let connected = self.connect(Side::Base.into());
        self.runners.remove(&Side::Base.into());
        connected
    }

    fn connect(&mut self, build: Build) -> Result<()> {
        let allowed =
            self.sandbox_builder.as_ref().map(|builder| builder.settings.allow_networks.clone());
        self.runner(build)?
            .connect(&allowed.unwrap_or_default())
            .context("builds have no network. The rig's user must be able to open /dev/net/tun")
    }

    /// The build's checkout as its commands see it when only this side is running.
    fn checkout(&mut self, build: Build) -> Result<PathBuf> {
        match self.sandbox_builder {
            Some(_) => Ok(sandbox::CHECKOUT.into()),
            None => self.unconfined.enter(&mut self.workspace, build),
        }
    }

    fn runner(&mut self, build: Build) -> Result<&mut Handle> {
        let runner = match self.runners.remove(&build) {
            Some(runner) => runner,
            None => self.start_runner(build, false)?,
        };
        Ok(self.runners.entry(build).or_insert(runner))
    }

    fn start_runner(&mut self, build: Build, rigs_network: bool) -> Result<Handle> {
        match &self.sandbox_builder {
            Some(builder) => {
                Handle::start(builder.command(&self.workspace, build, rigs_network)?, &self.setup)
            }
            None => self.unconfined.start_runner(&mut self.workspace, build, &self.setup),
        }
    }

    fn report(
        &mut self,
        build: Build,
        link: &mut Link,
        deadline: Instant,
    ) -> Result<Result<RunnerReply, Fault>> {
        let Some(runner) = self.runners.get_mut(&build) else {
            return Ok(Err(Fault::Lost));
        };
        let report = runner.report(link, deadline)?;
        if report.is_err() {
            self.runners.remove(&build);
        }
        Ok(report)
    }

    fn outcome(&mut self, build: Build, link: &mut Link, deadline: Instant) -> Result<Outcome> {
        let outcome = match self.report(build, link, deadline)? {
            Ok(RunnerReply::Ran(outcome)) => *outcome,
            Ok(_) => bail!("a runner sent a reply that does not fit the request"),
            Err(fault) => Outcome { fault: Some(fault), ..Outcome::default() },
        };
        Frame::new(Kind::Data, []).write(link)?;
        if outcome.fault.as_ref().is_some_and(|fault| *fault.cause() == Fault::Disk) {
            ensure!(
                self.workspace.has_filled_disk()?,
                "something other than this job is filling the rig's disk"
            );
        }
        Ok(outcome)
    }
}

/// A duet runs on the last core, because the first takes most of a machine's interrupts.
fn last_core() -> Result<usize> {
    crate::agent::sys::allowed_cores()?.pop().context("no core to run on")
}
