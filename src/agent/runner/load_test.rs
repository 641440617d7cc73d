//! One machine's part in a sample of a load test, from starting its services to ending them.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::launch::{Launch, Running, Work};
use super::load_usage::LoadUsage;
use super::programs::Varied;
use super::streams::Streams;
use super::{Runner, RunnerReply, RunnerRequest};
use crate::agent::frame::Frame;
use crate::agent::helper::Helper;
use crate::agent::protocol::load::{
    LoadRequest, LoaderResult, MAX_LOADER_OUTPUT, RunLoaders, StageResult, StartServices,
};
use crate::agent::protocol::{CLEANUP_TIME, Env, Fault, Outcome, Usage};
use crate::agent::sys;

const LOOK_INTERVAL: Duration = Duration::from_millis(100);
const READY_INTERVAL: Duration = Duration::from_millis(20);
/// The time from SIGTERM to SIGKILL, in which a service can write its profile.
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
    service_cores: &'a [usize],
    /// Every command but the services runs on these.
    loader_cores: &'a [usize],
}

impl LoadTest<'_> {
    /// Answers `opening` and each later request but the last, whose outcome it gives.
    pub fn play(
        runner: &mut Runner,
        opening: &StartServices,
        checkout: &Path,
        timeout: Duration,
    ) -> io::Result<Outcome> {
        let cores = sys::allowed_cores()?;
        // Where loaders and services share a machine, each get half of its cores.
        let (loader_cores, service_cores) = match !opening.spread && cores.len() > 1 {
            true => cores.split_at(cores.len() / 2),
            false => (&cores[..], &cores[..]),
        };
        let mut load_test = LoadTest {
            service_cores,
            loader_cores,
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
            && let Err(fault) =
                self.run_command(Work::Script(before), &opening.env, self.deadline)?
        {
            return Ok(Err(Fault::Before(fault.into())));
        }
        if let Some(relink) = opening.vary.layout_order().map(Helper::Relink)
            && self.run_command(Work::Helper(relink), &opening.env, self.deadline)?.is_err()
        {
            return Ok(Err(Fault::Relink));
        }
        match self.runner.vary(&opening.vary, self.checkout) {
            Ok(varied) => self.varied = varied,
            Err(_) => return Ok(Err(Fault::Relink)),
        }
        for env in &opening.services {
            let log = self.log.log.writer.as_fd();
            let work = Work::of(&opening.run, opening.profile.as_ref());
            let service = self.start(work, env, [log, log], self.service_cores)?;
            self.services.push(service);
        }
        let limit = Instant::now() + opening.ready_timeout;
        for env in &opening.services {
            while self.run_command(Work::Script(&opening.ready), env, limit)?.is_err() {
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
        for env in &drive.loaders {
            self.start_command(Work::Script(&drive.run), env, drive.start)?;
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
            Ok(()) => self.collect(&drive.accepted_exits),
        }
    }

    fn collect(&mut self, accepted_exits: &[i32]) -> SideResult<StageResult> {
        self.load_usage.take(&self.runner.processes, &[]);
        let mut loaders = Vec::new();
        for mut command in std::mem::take(&mut self.commands) {
            let (usage, fault, took) = command.ended.take().unwrap_or_default();
            let fault = fault.filter(
                |fault| !matches!(fault, Fault::Exit(code) if accepted_exits.contains(code)),
            );
            let output = command.streams.output_text(MAX_LOADER_OUTPUT)?;
            let Some(output) = output.filter(|_| fault.is_none()) else {
                self.complaint = command.streams.tail();
                return Ok(Err(Fault::Loader(fault.unwrap_or(Fault::TooMuchOutput).into())));
            };
            // Reading /proc misses short-lived threads, which the process's total includes.
            let of_its_cores = usage.cpu.div_duration_f64(took) / self.loader_cores.len() as f64;
            let busy = self.load_usage.busy(command.running.pid).max(of_its_cores).min(1.0);
            loaders.push(LoaderResult { output, late_by: command.late_by, busy });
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
        // `fail_on` does not apply to what a service logs while it stops.
        (self.trouble, self.log.alarm) = (None, None);
        self.deadline = self.deadline.max(Instant::now() + CLEANUP_TIME);
        let tidied = match after {
            Some(after) => {
                self.run_command(Work::Script(after), &self.opening.env, self.deadline)?
            }
            None => Ok(()),
        };
        self.runner.processes.end();
        Ok(trouble.map_or(tidied.map_err(|fault| Fault::After(fault.into())), Err))
    }

    /// Watches the services until the agent's next request.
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
    fn run_command(&mut self, work: Work<'_>, env: &Env, limit: Instant) -> SideResult<()> {
        self.commands.clear();
        self.start_command(work, env, SystemTime::now())?;
        let watched = self.watch(|load_test| load_test.commands[0].ended.is_some(), limit)?;
        let mut command = self.commands.remove(0);
        let went = watched.and(command.ended.and_then(|(_, fault, _)| fault).map_or(Ok(()), Err));
        self.complaint = if went.is_err() { command.streams.tail() } else { String::new() };
        Ok(went)
    }

    fn start_command(&mut self, work: Work<'_>, env: &Env, due: SystemTime) -> io::Result<()> {
        let streams = Streams::new(0)?;
        let pipes = [streams.stdout.writer.as_fd(), streams.log.writer.as_fd()];
        let running = self.start(work, env, pipes, self.loader_cores)?;
        let (late_by, started) = (due.elapsed().unwrap_or_default(), Instant::now());
        self.commands.push(ShortCommand { running, streams, late_by, ended: None, started });
        Ok(())
    }

    fn start(
        &self,
        work: Work<'_>,
        env: &Env,
        [stdout, stderr]: [BorrowedFd<'_>; 2],
        cores: &[usize],
    ) -> io::Result<Running> {
        let (checkout, stdout, launcher) = (self.checkout, Some(stdout), &self.runner.launcher);
        launcher.start(&Launch { work, wrapper: &[], env, checkout, stdout, stderr, cores })
    }

    /// Watches all processes until `done` holds, something fails or `limit` has passed.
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
                self.commands.iter().filter(|command| command.ended.is_none())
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
        for command in self.commands.iter_mut().filter(|command| command.ended.is_none()) {
            if has_ended(&command.running) {
                let (usage, fault) = launcher.finish(&command.running)?;
                command.ended = Some((usage, fault, command.started.elapsed()));
                command.streams.drain(host)?;
            }
            command.streams.pump(host)?;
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
            let commands: Vec<Pid> =
                self.commands.iter().map(|command| command.running.pid).collect();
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
