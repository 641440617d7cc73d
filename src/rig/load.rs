//! Conducting one sample of a load test, on one machine or across several.

use std::time::{Duration, Instant, SystemTime};

use futures::future::join_all;

use super::{Agent, Env, Fault, Outcome, RigError, Task, Vary};
use crate::agent::protocol::load::{LoadRequest, RunLoaders, StageResult, StartServices};
use crate::config::{LoadStage, Service};
use crate::model::Build;

/// From the word to start until the start, besides the time that the word takes to arrive.
const LEAD: Duration = Duration::from_millis(20);
/// A loader is late after this, or after a twentieth of its stage if that is longer.
const TOLERANCE: Duration = Duration::from_millis(250);
const CLOCK_READINGS: usize = 3;

/// Makes a task a load test, in which its `run` is the loader.
#[derive(Clone, Debug)]
pub struct Load {
    pub service: Service,
    pub stages: Vec<LoadStage>,
    /// The statuses with which a loader may end although its output is whole.
    pub accepted_exits: Vec<i32>,
}

/// A job's further machines. Its own agent is the first server.
#[derive(Default)]
pub struct Peers {
    pub servers: Vec<Agent>,
    pub loaders: Vec<Agent>,
}

impl Peers {
    pub fn all(&mut self) -> impl Iterator<Item = &mut Agent> {
        self.servers.iter_mut().chain(&mut self.loaders)
    }
}

/// A machine, and which of the services and loaders it runs.
struct LoadMachine<'a> {
    agent: &'a mut Agent,
    services: std::ops::Range<usize>,
    loaders: std::ops::Range<usize>,
    clock: RemoteClock,
    address: String,
}

/// What a machine's clock read at a moment of ours, give or take `error`.
#[derive(Clone, Copy)]
struct RemoteClock {
    ours: Instant,
    theirs: SystemTime,
    error: Duration,
}

impl<'a> LoadMachine<'a> {
    async fn new(
        agent: &'a mut Agent,
        services: std::ops::Range<usize>,
        loaders: std::ops::Range<usize>,
    ) -> Result<LoadMachine<'a>, RigError> {
        let mut readings = Vec::new();
        for _ in 0..CLOCK_READINGS {
            let asked = Instant::now();
            let found = agent.locate().await?;
            let error = asked.elapsed() / 2;
            readings.push((
                RemoteClock { ours: asked + error, theirs: found.now, error },
                found.address,
            ));
        }
        readings.sort_by_key(|(clock, _)| clock.error);
        let (clock, address) = readings[0];
        let address = address.map(|address| address.to_string()).unwrap_or_default();
        Ok(LoadMachine { agent, services, loaders, clock, address })
    }
}

struct LoadDriver<'a> {
    machines: Vec<LoadMachine<'a>>,
    build: Build,
    task: &'a Task,
    load: &'a Load,
    servers: Vec<String>,
    loaders: Vec<String>,
    started: Instant,
}

pub async fn sample(
    first: &mut Agent,
    peers: &mut Peers,
    build: Build,
    task: &Task,
    load: &Load,
) -> Result<Outcome, RigError> {
    let Service { servers, loaders, .. } = load.service;
    let mut driver = LoadDriver {
        machines: Vec::new(),
        // All of 127.0.0.0/8 is loopback, so each service on one machine has its own address too.
        servers: (1..=servers).map(|n| format!("127.0.0.{n}")).collect(),
        loaders: vec!["127.0.0.1".to_owned(); loaders],
        started: Instant::now(),
        build,
        task,
        load,
    };
    if peers.loaders.is_empty() {
        driver.machines.push(LoadMachine::new(first, 0..servers, 0..loaders).await?);
    } else {
        for (n, agent) in [first].into_iter().chain(&mut peers.servers).enumerate().take(servers) {
            let machine = LoadMachine::new(agent, n..n + 1, 0..0).await?;
            driver.servers[n].clone_from(&machine.address);
            driver.machines.push(machine);
        }
        for (n, agent) in peers.loaders.iter_mut().enumerate().take(loaders) {
            let machine = LoadMachine::new(agent, 0..0, n..n + 1).await?;
            driver.loaders[n].clone_from(&machine.address);
            driver.machines.push(machine);
        }
    }
    let played = driver.play().await;
    let after = |machine: &LoadMachine| task.after.clone().filter(|_| !machine.services.is_empty());
    let requests = driver
        .machines
        .iter()
        .map(|machine| LoadRequest::Close { after: after(machine) })
        .collect();
    let (played, closed) = (played?, driver.request(requests).await?);
    // A loader fails when its service dies, and it is the service that should be named.
    let explains = matches!(closed.fault, Some(Fault::Service(_) | Fault::Logged));
    Ok(match (&played.fault, &closed.fault) {
        (None, Some(_)) => closed,
        (Some(Fault::Loader(_)), _) if explains => closed,
        _ => Outcome { programs: closed.programs, ..played },
    })
}

impl LoadDriver<'_> {
    async fn play(&mut self) -> Result<Outcome, RigError> {
        let requests = self
            .machines
            .iter()
            .map(|machine| LoadRequest::Open(self.opening(machine).into()))
            .collect();
        let mut outcome = self.request(requests).await?;
        let mut stages = Vec::new();
        for stage in &self.load.stages {
            for (duration, counts) in [(stage.warmup, false), (stage.duration, true)] {
                if outcome.fault.is_none() && !duration.is_zero() {
                    outcome = self.drive(stage, duration, counts).await?;
                    stages.extend(outcome.stages.drain(..).filter(|_| counts));
                }
            }
        }
        Ok(Outcome { stages, ..outcome })
    }

    fn opening(&self, machine: &LoadMachine) -> StartServices {
        let service = &self.load.service;
        StartServices {
            before: self.task.before.clone().filter(|_| !machine.services.is_empty()),
            run: service.run.clone(),
            ready: service.ready.clone(),
            ready_timeout: service.ready_timeout,
            fail_on: service.fail_on.clone(),
            env: self.env(machine.services.start),
            vary: if machine.services.is_empty() { Vary::Nothing } else { self.task.vary.clone() },
            profile: self.task.profile.clone(),
            services: machine.services.clone().map(|n| self.env(n)).collect(),
            spread: self.machines.len() > 1,
        }
    }

    async fn drive(
        &mut self,
        stage: &LoadStage,
        duration: Duration,
        counts: bool,
    ) -> Result<Outcome, RigError> {
        let error =
            self.machines.iter().map(|machine| machine.clock.error).max().unwrap_or_default();
        let start = Instant::now() + LEAD + 4 * error;
        let requests = self.machines.iter().map(|machine| {
            LoadRequest::Drive(RunLoaders {
                run: stage.run.clone().unwrap_or_else(|| self.task.run.clone()),
                loaders: machine
                    .loaders
                    .clone()
                    .map(|n| self.loader_env(n, stage, duration))
                    .collect(),
                start: machine.clock.theirs + (start - machine.clock.ours),
                duration,
                accepted_exits: self.load.accepted_exits.clone(),
            })
        });
        let mut outcome = self.request(requests.collect()).await?;
        let whole = outcome.stages.drain(..).fold(StageResult::default(), |mut whole, part| {
            whole.loaders.extend(part.loaders);
            whole.service_cpu += part.service_cpu;
            whole.service_rss += part.service_rss;
            whole
        });
        // A clock that could not be read closely may hide as much lateness as its error.
        let latest = whole.loaders.iter().map(|loader| loader.late_by + error).max();
        let late = latest.filter(|late| counts && *late > TOLERANCE.max(duration / 20));
        Ok(Outcome {
            fault: outcome.fault.or(late.map(Fault::Late)),
            stages: vec![whole],
            ..outcome
        })
    }

    /// For service or loader number `n`. Loaders take the servers in turn.
    fn env(&self, n: usize) -> Env {
        let ours = [
            ("LOAD_INDEX", n.to_string()),
            ("LOAD_HOST", self.servers[n % self.servers.len()].clone()),
            ("LOAD_SERVERS", self.servers.join(" ")),
            ("LOAD_LOADERS", self.loaders.join(" ")),
        ];
        let mut env = self.task.env.clone();
        env.extend(ours.map(|(name, value)| (name.to_owned(), value)));
        env
    }

    fn loader_env(&self, n: usize, stage: &LoadStage, duration: Duration) -> Env {
        let mut env = self.env(n);
        env.insert("LOAD_SECONDS".to_owned(), duration.as_secs().to_string());
        // These shares differ by one at most, and add up to the rate.
        let share = |rate: std::num::NonZeroU64| {
            rate.get().saturating_add(n as u64) / self.loaders.len() as u64
        };
        env.extend(stage.rate.map(|rate| ("LOAD_RATE".to_owned(), share(rate).to_string())));
        env
    }

    /// Gives each machine its request at once. The first fault stands, and servers come first.
    async fn request(&mut self, requests: Vec<LoadRequest>) -> Result<Outcome, RigError> {
        let (build, left) = (self.build, self.task.timeout.saturating_sub(self.started.elapsed()));
        let machines = self.machines.iter_mut().zip(requests);
        let outcomes = join_all(
            machines.map(|(machine, request)| machine.agent.request(build, request, left)),
        )
        .await;
        let mut outcomes: Vec<Outcome> = outcomes.into_iter().collect::<Result<_, _>>()?;
        let stages = outcomes.iter_mut().flat_map(|outcome| outcome.stages.drain(..)).collect();
        let worst = outcomes.iter().position(|outcome| outcome.fault.is_some());
        Ok(Outcome { stages, ..outcomes.swap_remove(worst.unwrap_or_default()) })
    }
}
