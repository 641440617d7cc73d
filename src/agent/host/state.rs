//! An open session: its folder, and a runner for each side.

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use nix::sched::{CpuSet, sched_getaffinity};
use nix::sys::stat::{Mode, umask};
use nix::unistd::Pid;

use super::handle::Handle;
use crate::agent::frame::{Frame, Kind};
use crate::agent::link::Link;
use crate::agent::machine;
use crate::agent::protocol::load::Cue;
use crate::agent::protocol::{
    CLEANUP_TIME, Env, Fault, FileFacts, History, Machine, Outcome, Phase, Session, Task,
};
use crate::agent::runner::{Briefing, Job, Order, Report};
use crate::agent::sandbox::{
    Jail, {self},
};
use crate::agent::workspace::Workspace;
use crate::model::{Side, Sides};

/// How long after a task's timeout the runner itself is ended.
const GRACE: Duration = CLEANUP_TIME.saturating_add(Duration::from_secs(15));
const INSPECTION: Duration = Duration::from_secs(60);

/// Inherited, these would send both sides' builds, or git's commands, to one place.
const SHARED_PLACES: [&str; 8] = [
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_TARGET_DIR",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
];

pub struct Host {
    // Dropped in this order: the processes end before their folder goes.
    runners: Sides<Option<Handle>>,
    pub workspace: Workspace,
    pub machine: Machine,
    jail: Option<Jail>,
    briefing: Briefing,
    max_log: u64,
}

impl Host {
    pub fn open(session: Session) -> Result<Host> {
        if session.sandbox.is_some() {
            // The sandbox's account must read what the agent makes. The folder itself is private.
            umask(Mode::S_IWGRP | Mode::S_IWOTH);
        }
        which::which("git").ok().context("the rig needs the package `git`")?;
        let owner = session.sandbox.as_ref().and(sandbox::stranger());
        let workspace = Workspace::create(&session.work_dir, owner)?;
        let machine = machine::describe();
        let jail = session.sandbox.map(|settings| Jail::new(settings, &workspace, &machine));
        let jail = jail.transpose()?;
        let mut env = match &jail {
            Some(jail) => jail.env(),
            None => Env::from([(
                "BENCHBOT_AGENT".into(),
                std::env::current_exe()?.display().to_string(),
            )]),
        };
        env.extend(session.env);
        let caps = jail.as_ref().map(|jail| jail.caps);
        let mut host = Host {
            runners: Sides::default(),
            briefing: Briefing { env, caps, counter: machine.instruction_counter },
            max_log: session.max_log.0,
            workspace,
            machine,
            jail,
        };
        // A sandbox that cannot start is the rig's fault, and should show before any job's code.
        host.runner(Side::Base)?;
        Ok(host)
    }

    pub fn receive(&mut self, side: Side, history: &History, link: &mut Link) -> Result<()> {
        self.runners[side] = None;
        if history.beside.is_none() {
            self.workspace.empty(side)?;
        }
        let objects = |side| match self.jail {
            Some(_) => Jail::objects(side),
            None => self.workspace.objects(side),
        };
        let alternates: Vec<PathBuf> = match &history.objects {
            Some(folder) => vec![folder.clone()],
            None if history.beside.is_some() => Vec::new(),
            None => Side::BOTH.into_iter().filter(|other| *other <= side).map(objects).collect(),
        };
        self.workspace.receive(side, history, &alternates, link)
    }

    pub fn run(
        &mut self,
        side: Side,
        phase: Phase,
        task: Task,
        link: &mut Link,
    ) -> Result<Outcome> {
        if phase == Phase::Build {
            match self.connect(side) {
                // A job that needs no network should not fail for the lack of one.
                Err(error) if File::options().write(true).open("/dev/net/tun").is_err() => {
                    Frame::new(Kind::Log, format!("{error:#}\n")).write(link)?;
                }
                connected => connected?,
            }
        }
        let deadline = Instant::now() + task.timeout + GRACE;
        let job = Job {
            checkout: self.checkout(side, Some(side))?,
            // Each side has half, so that one cannot crowd out the other.
            log_allowance: if phase == Phase::Measure { 0 } else { self.max_log / 2 },
            duet: None,
            task,
        };
        self.runner(side)?.send(&Order::Run(job.into()));
        let outcome = self.outcome(side, link, deadline);
        if phase == Phase::Build {
            // Its network goes with it.
            self.runners[side] = None;
        }
        outcome
    }

    pub fn duet(
        &mut self,
        tasks: &Sides<Task>,
        first: Side,
        link: &mut Link,
    ) -> Result<Sides<Outcome>> {
        let order = [first, first.other()];
        let deadline = Instant::now() + tasks.base.timeout + tasks.head.timeout + GRACE;
        for side in order {
            let job = Job {
                task: tasks[side].clone(),
                checkout: self.checkout(side, None)?,
                log_allowance: 0,
                duet: Some(last_core()?),
            };
            self.runner(side)?.send(&Order::Run(job.into()));
        }
        // They meet before `run` and after it, so neither's `before` or `after` disturbs it.
        let mut faults = Sides::<Option<Fault>>::default();
        for _meeting in 0..2 {
            for side in order {
                if faults[side].is_none() {
                    faults[side] = self.report(side, link, deadline)?.err();
                }
            }
            for side in order {
                self.runners[side].iter_mut().for_each(|runner| runner.send(&Order::Go));
            }
        }
        let mut outcomes = Sides::<Outcome>::default();
        for side in Side::BOTH {
            outcomes[side] = self.outcome(side, link, deadline)?;
            outcomes[side].fault = faults[side].take().or(outcomes[side].fault.take());
        }
        Ok(outcomes)
    }

    /// A load test gets a runner of its own, so that neither its network nor its memory is left over.
    pub fn cue(
        &mut self,
        side: Side,
        cue: Cue,
        timeout: Duration,
        link: &mut Link,
    ) -> Result<Outcome> {
        let checkout = self.checkout(side, Some(side))?;
        let closes = matches!(cue, Cue::Close { .. });
        if let Cue::Open(opening) = &cue {
            self.runners[side] = None;
            self.runners[side] = Some(self.start_runner(side, opening.spread)?);
        }
        if let Some(runner) = &mut self.runners[side] {
            runner.send(&Order::Cue { cue, checkout, timeout });
        }
        let outcome = self.outcome(side, link, Instant::now() + timeout + GRACE);
        self.runners[side].take_if(|_| closes);
        outcome
    }

    /// Done by the runner, where a link leads only to what the side can see anyway.
    pub fn inspect(
        &mut self,
        side: Side,
        path: &str,
        link: &mut Link,
    ) -> Result<Option<FileFacts>> {
        let path = self.checkout(side, Some(side))?.join(path);
        self.runner(side)?.send(&Order::Inspect(path));
        match self.report(side, link, Instant::now() + INSPECTION)? {
            Ok(Report::File(facts)) => Ok(facts),
            _ => Ok(None),
        }
    }

    pub fn image(&self, with_times: bool) -> String {
        let settings = self.jail.as_ref().map(|jail| &jail.settings);
        let (mounts, hidden) = settings.map(|s| (&s.mounts[..], &s.hidden[..])).unwrap_or_default();
        machine::image(mounts, hidden, with_times)
    }

    pub fn check_network(&mut self) -> Result<()> {
        let connected = self.connect(Side::Base);
        self.runners.base = None;
        connected
    }

    fn connect(&mut self, side: Side) -> Result<()> {
        let allowed = self.jail.as_ref().map(|jail| jail.settings.allow_networks.clone());
        self.runner(side)?
            .connect(&allowed.unwrap_or_default())
            .context("builds have no network. The rig's user must be able to open /dev/net/tun")
    }

    /// The side's checkout as its commands see it, after giving `live` the one build path.
    fn checkout(&mut self, side: Side, live: Option<Side>) -> Result<PathBuf> {
        if self.jail.is_some() {
            return Ok(sandbox::CHECKOUT.into());
        }
        self.workspace.make_live(live)?;
        Ok(self.workspace.side(side).join("src"))
    }

    fn runner(&mut self, side: Side) -> Result<&mut Handle> {
        let runner = match self.runners[side].take() {
            Some(runner) => runner,
            None => self.start_runner(side, false)?,
        };
        Ok(self.runners[side].insert(runner))
    }

    fn start_runner(&self, side: Side, rigs_network: bool) -> Result<Handle> {
        let command = match &self.jail {
            Some(jail) => jail.command(&self.workspace, side, rigs_network)?,
            None => unconfined_runner()?,
        };
        Handle::start(command, &self.briefing)
    }

    fn report(
        &mut self,
        side: Side,
        link: &mut Link,
        deadline: Instant,
    ) -> Result<Result<Report, Fault>> {
        let Some(runner) = &mut self.runners[side] else {
            return Ok(Err(Fault::Lost));
        };
        let report = runner.report(link, deadline)?;
        if report.is_err() {
            self.runners[side] = None;
        }
        Ok(report)
    }

    fn outcome(&mut self, side: Side, link: &mut Link, deadline: Instant) -> Result<Outcome> {
        let outcome = match self.report(side, link, deadline)? {
            Ok(Report::Ran(outcome)) => outcome,
            Ok(_) => bail!("a runner answered out of turn"),
            Err(fault) => Outcome { fault: Some(fault), ..Outcome::default() },
        };
        Frame::new(Kind::Data, []).write(link)?;
        Ok(outcome)
    }
}

fn unconfined_runner() -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["agent", "runner"]);
    for name in SHARED_PLACES {
        command.env_remove(name);
    }
    Ok(command)
}

/// The first core takes most of a machine's interrupts.
fn last_core() -> Result<usize> {
    let allowed = sched_getaffinity(Pid::from_raw(0))?;
    let last = (0..CpuSet::count()).rfind(|core| allowed.is_set(*core) == Ok(true));
    last.context("no core to run on")
}
