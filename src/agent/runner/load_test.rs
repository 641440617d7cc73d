//! One machine's part in a sample of a load test, from starting its services to ending them.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use nix::sched::{CpuSet, sched_getaffinity};
use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::launch::{Launch, Running};
use super::load_usage::LoadUsage;
use super::programs::Varied;
use super::streams::Streams;
use super::{Runner, RunnerReply, RunnerRequest};
use crate::agent::frame::Frame;
use crate::agent::protocol::load::{
    LoadRequest, LoaderResult, MAX_LOADER_OUTPUT, RunLoaders, StageResult, StartServices,
};
use crate::agent::protocol::{CLEANUP_TIME, Env, Fault, Outcome, Usage};
use crate::agent::sys;

const LOOK_INTERVAL: Duration = Duration::from_millis(100);
const READY_INTERVAL: Duration = Duration::from_millis(20);
/// From SIGTERM to SIGKILL, in which a service can write its profile.
const STOPPING_TIME: Duration = Duration::from_secs(5);
/// Added to twice a stage's duration, for a loader to start and to print.
const LOADER_ALLOWANCE: Duration = Duration::from_secs(60);

/// The outer error is the runner's own, and the inner one the side's.
type SideResult<T> = io::Result<Result<T, Fault>>;

/// A command that is expected to end.
struct ShortCommand {
    running: Running,
    streams: Streams,
    late_by: Duration,
    ended: Option<(Usage, Option<Fault>, Duration)>,
    started: Instant,
}

pub struct LoadTest<'a> {
    runner: &'a mut Runner,
    opening: &'a StartServices,
    checkout: &'a Path,
    deadline: Instant,
    services: Vec<Running>,
    log: Streams,
    commands: Vec<ShortCommand>,
    load_usage: LoadUsage,
    next_look: Instant,
    /// The first thing that went wrong with the services. Each later request reports it.
    trouble: Option<Fault>,
    /// What the last command other than a service printed, if it failed.
    complaint: String,
    varied: Varied,
}

impl LoadTest<'_> {
    /// Answers `opening` and each later request but the last, whose outcome it gives.
    pub fn play(
        runner: &mut Runner,
        opening: &StartServices,
        checkout: &Path,
        timeout: Duration,
    ) -> io::Result<Outcome> {
        let mut load_test = LoadTest {
            log: Streams::watching(opening.fail_on.as_deref())?,
            deadline: Instant::now() + timeout,
            services: Vec::new(),
            commands: Vec::new(),
            load_usage: LoadUsage::default(),
            next_look: Instant::now(),
            trouble: None,
            complaint: String::new(),
            varied: Varied::default(),
            runner,
            opening,
            checkout,
        };
        let mut went = load_test.open()?.map(|()| Vec::new());
        loop {
            Frame::message(&RunnerReply::Ran(load_test.outcome(went).into()))?
                .write(&mut load_test.runner.host)?;
            went = match load_test.next_request()? {
                LoadRequest::Drive(drive) => load_test.drive(&drive)?.map(|driven| vec![driven]),
                LoadRequest::Close { after } => {
                    let closed = load_test.close(after.as_deref())?;
                    let programs = load_test.varied.used();
                    return Ok(Outcome {
                        programs,
                        ..load_test.outcome(closed.map(|()| Vec::new()))
                    });
                }
                LoadRequest::Open(_) => {
                    return Err(io::Error::other("a load test is already open"));
                }
            };
        }
    }

    fn outcome(&mut self, went: Result<Vec<StageResult>, Fault>) -> Outcome {
        let log = self.log.tail() + &self.complaint;
        match went {
            Ok(stages) => Outcome { stages, log, ..Outcome::default() },
            Err(fault) => Outcome { fault: Some(fault), log, ..Outcome::default() },
        }
    }

    fn open(&mut self) -> SideResult<()> {
        let opening = self.opening;
        if let Some(before) = &opening.before
            && let Err(fault) = self.run_command(before, &opening.env, self.deadline)?
        {
            return Ok(Err(Fault::Before(fault.into())));
        }
        if let Some(relink) = opening.vary.relink_command()
            && self.run_command(&relink, &opening.env, self.deadline)?.is_err()
        {
            return Ok(Err(Fault::Relink));
        }
        match self.runner.vary(&opening.vary, self.checkout) {
            Ok(varied) => self.varied = varied,
            Err(_) => return Ok(Err(Fault::Relink)),
        }
        for env in &opening.services {
            let log = self.log.log.writer.as_fd();
            let service = self.start(&opening.run, env, [log, log], self.cores()?.0)?;
            self.services.push(service);
        }
        let limit = Instant::now() + opening.ready_timeout;
        for env in &opening.services {
            while self.run_command(&opening.ready, env, limit)?.is_err() {
                let pause = Instant::now() + READY_INTERVAL;
                match self.watch(|_| Instant::now() >= pause, limit)? {
                    Ok(()) => {}
                    Err(Fault::Timeout) if limit < self.deadline => {
                        return Ok(Err(Fault::NotReady));
                    }
                    Err(fault) => return Ok(Err(fault)),
                }
            }
        }
        Ok(Ok(()))
    }

    fn drive(&mut self, drive: &RunLoaders) -> SideResult<StageResult> {
        let start =
            Instant::now() + drive.start.duration_since(SystemTime::now()).unwrap_or_default();
        if let Err(fault) =
            self.watch(|_| Instant::now() + LOOK_INTERVAL >= start, self.deadline)?
        {
            return Ok(Err(fault));
        }
        self.commands.clear();
        self.load_usage = LoadUsage::begin(&self.runner.processes);
        std::thread::sleep(start.saturating_duration_since(Instant::now()));
        let cores = self.cores()?.1;
        for env in &drive.loaders {
            self.start_command(&drive.run, env, cores, drive.start)?;
        }
        let end = start + drive.duration;
        let over = |load_test: &Self| match &load_test.commands[..] {
            [] => Instant::now() >= end,
            loaders => loaders.iter().all(|loader| loader.ended.is_some()),
        };
        match self.watch(over, end + drive.duration + LOADER_ALLOWANCE)? {
            Err(Fault::Timeout) if Instant::now() < self.deadline => {
                Ok(Err(Fault::Loader(Fault::Timeout.into())))
            }
            Err(fault) => Ok(Err(fault)),
            Ok(()) => self.collect(cores, &drive.accepted_exits),
        }
    }

    fn collect(&mut self, cores: CpuSet, accepted_exits: &[i32]) -> SideResult<StageResult> {
        self.load_usage.take(&self.runner.processes, &[]);
        let cores = (0..CpuSet::count()).filter(|core| cores.is_set(*core) == Ok(true)).count();
        let mut loaders = Vec::new();
        for mut visitor in std::mem::take(&mut self.commands) {
            let (usage, fault, took) = visitor.ended.take().unwrap_or_default();
            let fault = fault.filter(
                |fault| !matches!(fault, Fault::Exit(code) if accepted_exits.contains(code)),
            );
            let output = visitor.streams.output_text(MAX_LOADER_OUTPUT)?;
            let Some(output) = output.filter(|_| fault.is_none()) else {
                self.complaint = visitor.streams.tail();
                return Ok(Err(Fault::Loader(fault.unwrap_or(Fault::TooMuchOutput).into())));
            };
            // Reading /proc misses threads that come and go, and this counts them.
            let of_its_cores = usage.cpu.div_duration_f64(took) / cores as f64;
            let busy = self.load_usage.busy(visitor.running.pid).max(of_its_cores).min(1.0);
            loaders.push(LoaderResult { output, late_by: visitor.late_by, busy });
        }
        let (service_cpu, service_rss) = self.load_usage.services();
        Ok(Ok(StageResult { loaders, service_cpu, service_rss }))
    }

    fn close(&mut self, after: Option<&str>) -> SideResult<()> {
        let trouble = self.watch(|_| true, self.deadline)?.err();
        self.services.clear();
        self.commands.clear();
        self.runner.processes.signal(Signal::SIGTERM);
        let limit = Instant::now() + STOPPING_TIME;
        while self.runner.processes.has_members() && Instant::now() < limit {
            sys::any_ready(&[self.log.log.reader.as_fd()], READY_INTERVAL)?;
            self.log.pump(&mut self.runner.host)?;
        }
        self.runner.processes.end();
        // What a service logs while it stops is no matter.
        (self.trouble, self.log.alarm) = (None, None);
        self.deadline = self.deadline.max(Instant::now() + CLEANUP_TIME);
        let tidied = match after {
            Some(after) => self.run_command(after, &self.opening.env, self.deadline)?,
            None => Ok(()),
        };
        self.runner.processes.end();
        Ok(trouble.map_or(tidied.map_err(|fault| Fault::After(fault.into())), Err))
    }

    /// Keeps watch until the agent speaks.
    fn next_request(&mut self) -> io::Result<LoadRequest> {
        self.commands.clear();
        loop {
            let fds = [self.runner.host.as_fd(), self.log.log.reader.as_fd()];
            sys::any_ready(&fds, LOOK_INTERVAL)?;
            if sys::any_ready(&fds[..1], Duration::ZERO)? {
                return match Frame::read(&mut self.runner.host)?.parse()? {
                    RunnerRequest::Load { request, .. } => Ok(*request),
                    _ => Err(io::Error::other("a load test is still open")),
                };
            }
            self.look()?;
        }
    }

    /// Runs a command to its end.
    fn run_command(&mut self, command: &str, env: &Env, limit: Instant) -> SideResult<()> {
        self.commands.clear();
        self.start_command(command, env, self.cores()?.1, SystemTime::now())?;
        let watched = self.watch(|load_test| load_test.commands[0].ended.is_some(), limit)?;
        let mut visitor = self.commands.remove(0);
        let went = watched.and(visitor.ended.and_then(|(_, fault, _)| fault).map_or(Ok(()), Err));
        self.complaint = if went.is_err() { visitor.streams.tail() } else { String::new() };
        Ok(went)
    }

    fn start_command(
        &mut self,
        command: &str,
        env: &Env,
        cores: CpuSet,
        due: SystemTime,
    ) -> io::Result<()> {
        let streams = Streams::new(0)?;
        let pipes = [streams.stdout.writer.as_fd(), streams.log.writer.as_fd()];
        let running = self.start(command, env, pipes, cores)?;
        let (late_by, started) = (due.elapsed().unwrap_or_default(), Instant::now());
        self.commands.push(ShortCommand { running, streams, late_by, ended: None, started });
        Ok(())
    }

    fn start(
        &self,
        command: &str,
        env: &Env,
        [stdout, stderr]: [BorrowedFd<'_>; 2],
        cores: CpuSet,
    ) -> io::Result<Running> {
        let (checkout, stdout, cores) = (self.checkout, Some(stdout), Some(cores));
        self.runner.launcher.start(&Launch {
            command,
            wrapper: &[],
            env,
            checkout,
            stdout,
            stderr,
            cores,
        })
    }

    /// For the services, and for the loaders. On one machine each gets half, if it has two.
    fn cores(&self) -> io::Result<(CpuSet, CpuSet)> {
        let all = sched_getaffinity(Pid::from_raw(0))?;
        let numbers = crate::agent::sys::allowed_cores()?;
        let (mut services, mut loaders) = (all, all);
        if !self.opening.spread && numbers.len() > 1 {
            let (lower, upper) = numbers.split_at(numbers.len() / 2);
            lower.iter().try_for_each(|core| services.unset(*core))?;
            upper.iter().try_for_each(|core| loaders.unset(*core))?;
        }
        Ok((services, loaders))
    }

    /// Until `done`, or trouble, or `limit`.
    fn watch(&mut self, done: impl Fn(&Self) -> bool, limit: Instant) -> SideResult<()> {
        loop {
            self.look()?;
            if let Some(fault) = &self.trouble {
                return Ok(Err(fault.clone()));
            } else if done(self) {
                return Ok(Ok(()));
            } else if Instant::now() >= limit.min(self.deadline) {
                return Ok(Err(Fault::Timeout));
            }
            let mut fds = vec![self.runner.host.as_fd(), self.log.log.reader.as_fd()];
            for ShortCommand { running, streams, .. } in
                self.commands.iter().filter(|one| one.ended.is_none())
            {
                fds.extend([
                    running.end.as_fd(),
                    streams.log.reader.as_fd(),
                    streams.stdout.reader.as_fd(),
                ]);
            }
            let pause = if self.commands.is_empty() { READY_INTERVAL } else { LOOK_INTERVAL };
            if sys::any_ready(&fds, pause)? && sys::any_ready(&fds[..1], Duration::ZERO)? {
                return Err(io::Error::other("the agent is gone"));
            }
        }
    }

    fn look(&mut self) -> io::Result<()> {
        let Runner { host, processes, launcher, .. } = &mut *self.runner;
        let has_ended = |running: &Running| {
            sys::any_ready(&[running.end.as_fd()], Duration::ZERO).unwrap_or(true)
        };
        for visitor in self.commands.iter_mut().filter(|one| one.ended.is_none()) {
            if has_ended(&visitor.running) {
                let (usage, fault) = launcher.finish(&visitor.running)?;
                visitor.ended = Some((usage, fault, visitor.started.elapsed()));
                visitor.streams.drain(host)?;
            }
            visitor.streams.pump(host)?;
        }
        let mut trouble = None;
        for service in self.services.extract_if(.., |service| has_ended(service)) {
            let fault = launcher.finish(&service)?.1.unwrap_or(Fault::Exit(0));
            trouble = Some(Fault::Service(fault.into()));
        }
        self.log.drain(host)?;
        trouble = self
            .log
            .alarmed
            .then_some(Fault::Logged)
            .filter(|_| self.log.alarm.is_some())
            .or(trouble);
        if Instant::now() >= self.next_look {
            let commands: Vec<Pid> = self.commands.iter().map(|one| one.running.pid).collect();
            let ours =
                self.services.iter().map(|service| service.pid).chain(commands.iter().copied());
            processes.reap_all_but(&ours.collect::<Vec<_>>());
            self.load_usage.take(processes, &commands);
            if let Some(offence) = processes.offence() {
                processes.signal(Signal::SIGKILL);
                trouble = Some(offence);
            }
            self.next_look = Instant::now() + LOOK_INTERVAL;
        }
        self.trouble = self.trouble.take().or(trouble);
        Ok(())
    }
}
