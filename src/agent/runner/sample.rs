//! One task, from `before` to the end of every process that it started.

use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io};

use nix::poll::PollFlags;

use super::instructions::Count;
use super::launch::{Launch, Running, Work};
use super::programs::Varied;
use super::spawn::CANNOT_START;
use super::streams::Streams;
use super::{RunOrder, Runner, RunnerReply, open_file, plugin};
use crate::agent::frame::Frame;
use crate::agent::helper::Helper;
use crate::agent::protocol::vary::{Hooks, Program};
use crate::agent::protocol::{CLEANUP_TIME, Capture, Env, Fault, Outcome, Usage};
use crate::agent::sys;
use crate::toolchain::layouts::hooks::Installer;
use crate::toolchain::layouts::layout_file;

/// How often the caps are checked. A shorter command is never disturbed.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

type Finished = (Usage, Option<Fault>);

pub struct Sample<'a> {
    runner: &'a mut Runner,
    job: &'a RunOrder,
    streams: Streams,
    /// The task's variables, and those of its hooks.
    env: Env,
    programs: Vec<Program>,
    digest: Option<String>,
    deadline: Instant,
    /// What a lifecycle's steps have used so far.
    steps: Vec<Usage>,
    /// The agent has gone, and only the clean-up is left to do.
    abandoned: bool,
}

impl Sample<'_> {
    pub fn take(runner: &mut Runner, job: &RunOrder) -> io::Result<Outcome> {
        Sample::with(runner, job, |sample| sample.perform())
    }

    /// Links the task's layout, and runs none of its commands.
    pub fn relink_only(runner: &mut Runner, job: &RunOrder) -> io::Result<Outcome> {
        Sample::with(runner, job, |sample| Ok((Usage::default(), sample.relink()?)))
    }

    fn with(
        runner: &mut Runner,
        job: &RunOrder,
        perform: fn(&mut Sample<'_>) -> io::Result<Finished>,
    ) -> io::Result<Outcome> {
        let RunOrder { task, checkout, .. } = job;
        let mut env = task.env.clone();
        let var =
            |name: &str| task.env.get(name).cloned().or_else(|| runner.launcher.variable(name));
        if let Some(plugin) = &task.plugin {
            // The harness works without it, only more slowly.
            let value = plugin::install(plugin, checkout, var(&plugin.variable)).ok();
            env.extend(value.map(|value| (plugin.variable.clone(), value)));
        }
        if task.hooks != Hooks::None {
            let installer = Installer {
                checkout,
                agent: &runner.launcher.agent(),
                var: &var,
                debug_info: task.debug_info,
                notes_launches: task.hooks == Hooks::Launches,
                env: env.clone(),
            };
            // If the hooks cannot be written, the report says that the side has no layouts.
            env = installer.install().unwrap_or(env);
        }
        let mut sample = Sample {
            env,
            programs: Vec::new(),
            digest: None,
            streams: Streams::new(job.log_allowance)?,
            deadline: Instant::now() + job.task.timeout,
            steps: Vec::new(),
            abandoned: false,
            runner,
            job,
        };
        let (usage, fault) = perform(&mut sample).inspect_err(|_| sample.abandon())?;
        let Sample { runner, mut streams, steps, programs, digest, .. } = sample;
        runner.processes.end();
        while streams.pump(&mut runner.host)? {}
        let fault = fault.or(streams.overflowed().then_some(Fault::TooMuchOutput));
        let log = streams.finish(&mut runner.host)?;
        Ok(Outcome { usage, fault, log, steps, programs, digest, ..Outcome::default() })
    }

    /// Outside a sandbox a lifecycle may leave things such as containers behind, so `after` still runs.
    fn abandon(&mut self) {
        self.runner.processes.end();
        if !self.job.task.steps.is_empty() && !self.runner.processes.is_sandboxed() {
            self.abandoned = true;
            self.clean_up().ok();
        }
    }

    fn clean_up(&mut self) -> io::Result<Option<Fault>> {
        self.deadline = self.deadline.max(Instant::now() + CLEANUP_TIME);
        let fault = self.untimed(self.job.task.after.as_deref())?;
        Ok(fault.map(|fault| Fault::After(fault.into())))
    }

    fn perform(&mut self) -> io::Result<Finished> {
        let task = &self.job.task;
        if let Capture::File(path) = &task.capture {
            files_like(&self.job.checkout, path).iter().for_each(|old| _ = fs::remove_file(old));
        }
        let ready = match self.untimed(task.before.as_deref())? {
            Some(fault) => Err(Fault::Before(fault.into())),
            None => self.vary()?,
        };
        self.wait_for_partner()?;
        let (usage, fault) = match &ready {
            Err(fault) => (Usage::default(), Some(fault.clone())),
            Ok(_) => self.timed()?,
        };
        self.wait_for_partner()?;
        if let Ok(mut varied) = ready {
            self.programs = varied.used();
            self.digest = varied.trace.take().and_then(|trace| trace.digest());
        }
        let missing = self.read_output_files()?;
        let untidy = self.clean_up()?;
        Ok((usage, fault.or(missing).or(untidy)))
    }

    fn relink(&mut self) -> io::Result<Option<Fault>> {
        let Some(order) = self.job.task.vary.layout_order() else { return Ok(None) };
        // The helper would find the same, but takes as long to start as a sample does to run.
        let is_linked =
            |link: &String| layout_file(&self.job.checkout, link, order.layout.seed).exists();
        if order.links.iter().all(is_linked) {
            return Ok(None);
        }
        Ok(self.execute(Work::Helper(Helper::Relink(order)), &[], &Capture::Log, None)?.1)
    }

    fn vary(&mut self) -> io::Result<Result<Varied, Fault>> {
        let RunOrder { task, checkout, .. } = self.job;
        match self.relink()? {
            None => {}
            Some(Fault::Timeout) => return Ok(Err(Fault::Timeout)),
            Some(_) => return Ok(Err(Fault::Relink)),
        }
        match self.runner.vary(&task.vary, checkout) {
            Ok(varied) => Ok(Ok(varied)),
            Err(error) => {
                self.streams.note(format!("{error}\n").as_bytes(), &mut self.runner.host)?;
                Ok(Err(Fault::Relink))
            }
        }
    }

    fn untimed(&mut self, command: Option<&str>) -> io::Result<Option<Fault>> {
        match command {
            Some(command) => Ok(self.execute(Work::Script(command), &[], &Capture::Log, None)?.1),
            None => Ok(None),
        }
    }

    fn timed(&mut self) -> io::Result<Finished> {
        let RunOrder { task, duet, .. } = self.job;
        let profile = |step| task.profile.as_ref().filter(|order| order.step == step);
        for (index, command) in task.steps.iter().enumerate() {
            match self.execute(Work::of(command, profile(Some(index))), &[], &Capture::Log, None)? {
                (usage, None) => self.steps.push(usage),
                (usage, Some(fault)) => {
                    return Ok((usage, Some(Fault::Step(index + 1, fault.into()))));
                }
            }
        }
        let run = Work::of(&task.run, profile(None));
        if !task.steps.is_empty() {
            return Ok(Finished::default());
        } else if !task.count_instructions {
            return self.execute(run, &[], &task.capture, *duet);
        }
        let Some(Ok(count)) = self.runner.counter.map(Count::begin) else {
            return Ok((Usage::default(), Some(Fault::NoCounter)));
        };
        let (usage, fault) = self.execute(run, &count.wrapper(), &task.capture, *duet)?;
        let instructions = count.total();
        let uncounted = instructions.is_none().then_some(Fault::NoCounter);
        Ok((Usage { instructions, ..usage }, fault.or(uncounted)))
    }

    /// Read before `after`, which may well remove them.
    fn read_output_files(&mut self) -> io::Result<Option<Fault>> {
        let Capture::File(path) = &self.job.task.capture else {
            return Ok(None);
        };
        let mut paths = files_like(&self.job.checkout, path);
        paths.sort();
        let mut fault = Some(Fault::NoOutputFile);
        for file in paths.iter().flat_map(|path| open_file(path)) {
            self.streams.append(file)?;
            fault = None;
        }
        Ok(fault)
    }

    fn wait_for_partner(&mut self) -> io::Result<()> {
        if self.job.duet.is_some() {
            let arrived = Instant::now();
            Frame::message(&RunnerReply::Waiting)?.write(&mut self.runner.host)?;
            Frame::read(&mut self.runner.host)?;
            // The other side's slowness must not become this side's timeout.
            self.deadline += arrived.elapsed();
        }
        Ok(())
    }

    fn execute(
        &mut self,
        work: Work<'_>,
        wrapper: &[String],
        capture: &Capture,
        core: Option<usize>,
    ) -> io::Result<Finished> {
        let log = self.streams.log.writer.as_fd();
        let started = self.runner.launcher.start(&Launch {
            work,
            wrapper,
            env: &self.env,
            checkout: &self.job.checkout,
            stdout: match capture {
                Capture::Nothing => None,
                Capture::Stdout => Some(self.streams.stdout.writer.as_fd()),
                Capture::Log | Capture::File(_) => Some(log),
            },
            stderr: log,
            cores: core.as_slice(),
        });
        let (usage, fault) = match started {
            Ok(running) => match self.watch(&running)? {
                Some(fault) => (running.usage_so_far(), fault),
                None => {
                    let (usage, fault) = self.runner.launcher.finish(&running)?;
                    return Ok((usage, self.runner.processes.judge_ended(usage.max_rss).or(fault)));
                }
            },
            Err(error) => {
                let message = format!("cannot start the command: {error}\n");
                self.streams.note(message.as_bytes(), &mut self.runner.host)?;
                (Usage::default(), Fault::Exit(CANNOT_START))
            }
        };
        self.runner.processes.end();
        Ok((usage, Some(fault)))
    }

    /// Returns the moment that the command ends, or with the reason to end it.
    fn watch(&mut self, running: &Running) -> io::Result<Option<Fault>> {
        let Runner { host, processes, .. } = &mut *self.runner;
        let mut next_look = Instant::now() + WATCH_INTERVAL;
        loop {
            let Streams { log, stdout, .. } = &self.streams;
            let agent = if self.abandoned { running.end.as_fd() } else { host.as_fd() };
            let fds = [running.end.as_fd(), agent, log.reader.as_fd(), stdout.reader.as_fd()];
            let pause = next_look.min(self.deadline).saturating_duration_since(Instant::now());
            match sys::ready(fds.map(|fd| (fd, PollFlags::POLLIN)), Some(pause))? {
                [true, ..] => return Ok(None),
                [_, true, ..] => return Err(io::Error::other("the agent is gone")),
                _ => self.streams.pump(host)?,
            };
            let now = Instant::now();
            if self.streams.overflowed() {
                return Ok(Some(Fault::TooMuchOutput));
            } else if now >= self.deadline {
                return Ok(Some(Fault::Timeout));
            } else if now >= next_look {
                processes.reap_all_but(&[running.pid]);
                if let Some(fault) = processes.offence() {
                    return Ok(Some(fault));
                }
                next_look = Instant::now() + WATCH_INTERVAL;
            }
        }
    }
}

/// Some harnesses choose a part of the name themselves, so a name in `path` that has a `*` is a glob.
fn files_like(checkout: &Path, path: &str) -> Vec<PathBuf> {
    let inside = |folder: PathBuf, name: &str| match globset::Glob::new(name)
        .ok()
        .filter(|_| name.contains('*'))
    {
        None => vec![folder.join(name)],
        Some(glob) => {
            let (glob, entries) =
                (glob.compile_matcher(), folder.read_dir().into_iter().flatten().flatten());
            entries.filter(|file| glob.is_match(file.file_name())).map(|file| file.path()).collect()
        }
    };
    path.split('/').fold(vec![checkout.to_owned()], |found, name| {
        found.into_iter().flat_map(|folder| inside(folder, name)).collect()
    })
}
