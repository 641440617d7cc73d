//! Getting both sides ready to be measured: checked out, then built, downloaded or restored.

mod history;
mod steps;

use std::time::{Duration, Instant};

use self::steps::{BuildCommand, OnFailure};
use super::Progress;
use super::compare::Observer;
use super::older::BEHIND;
use crate::config::{Checkout, Measure, Suite};
use crate::git::Source;
use crate::model::{Failure, FailureStage, Side, Sides};
use crate::rig::{Agent, Capture, Hooks, Outcome, Phase, RigError, Task};

#[derive(Debug, Default)]
pub struct Prepared {
    /// Sentences for the report.
    pub notes: Vec<String>,
    /// The first side that could not be made ready.
    pub failure: Option<Failure>,
    /// The base's build, unless it came from the cache.
    pub base_took: Duration,
    /// All that has gone into the builds so far. The head's starts from the base's.
    recipe: String,
    /// That a side had to be built with its own commands.
    older_note: Option<String>,
}

/// What the sides are made from.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub suite: &'a Suite,
    pub sources: &'a Sides<Source>,
    /// The suite's `[[checkout]]`s.
    pub siblings: &'a [(String, Source)],
}

/// The base goes first, so that it is in the cache before any of the head's code has run.
pub async fn prepare_base(
    agent: &mut Agent,
    inputs: Inputs<'_>,
    progress: Observer<'_>,
) -> Result<Prepared, RigError> {
    let Inputs { suite, siblings, .. } = inputs;
    let is_missing = |wanted: &&Checkout| siblings.iter().all(|(path, _)| *path != wanted.path);
    if let Some(Checkout { repo, .. }) = suite.checkouts.iter().find(is_missing) {
        return Err(RigError::Refused(format!("the suite's checkout of {repo} is not available")));
    }
    let mut prepared = Prepared::default();
    if suite.build.is_none() {
        agent.cache = None;
    } else if agent.cache.is_some() {
        prepared.recipe = agent.image().await?;
    }
    prepare_side(agent, inputs, Side::Base, prepared, progress).await
}

/// The head, and then both sides on a load test's other machines, which usually find them in the cache.
pub async fn prepare_rest(
    agent: &mut Agent,
    inputs: Inputs<'_>,
    base: Prepared,
    progress: Observer<'_>,
) -> Result<Prepared, RigError> {
    let mut prepared = prepare_side(agent, inputs, Side::Head, base, progress).await?;
    prepared.notes.extend(
        prepared.older_note.take().into_iter().chain(steps::made_differently(inputs.suite)),
    );
    if prepared.failure.is_none() {
        let peers = agent.peers.all().map(async |peer| {
            let base = prepare_base(peer, inputs, &mut |_| ()).await?;
            prepare_side(peer, inputs, Side::Head, base, &mut |_| ()).await
        });
        let peers = futures::future::try_join_all(peers.collect::<Vec<_>>()).await?;
        prepared.failure = peers.into_iter().find_map(|peer| peer.failure);
    }
    Ok(prepared)
}

async fn prepare_side(
    agent: &mut Agent,
    inputs: Inputs<'_>,
    side: Side,
    prepared: Prepared,
    progress: Observer<'_>,
) -> Result<Prepared, RigError> {
    if prepared.failure.is_some() {
        return Ok(prepared);
    }
    let Inputs { suite, sources, siblings } = inputs;
    let older = suite.older_builds[side]
        .clone()
        .filter(|_| side == Side::Base || prepared.older_note.is_some());
    let older = older.map(|build| Suite { build: Some(build), ..suite.clone() });
    let mut work = Preparation {
        started: Instant::now(),
        prepared,
        agent,
        suite,
        sources,
        siblings,
        progress,
    };
    work.side(side).await?;
    if let Some(older) = &older
        && work.prepared.failure.take().is_some()
    {
        work.suite = older;
        work.side(side).await?;
        work.prepared.older_note = Some(match side {
            Side::Base => {
                "The base fails with the suite's `build`, so it was built with its own.".to_owned()
            }
            Side::Head => format!(
                "{BEHIND}, so both sides were built as that branch had it when they parted."
            ),
        });
    }
    if side == Side::Head && work.prepared.failure.is_none() {
        work.level().await?;
    }
    Ok(work.prepared)
}

struct Preparation<'a> {
    agent: &'a mut Agent,
    suite: &'a Suite,
    sources: &'a Sides<Source>,
    siblings: &'a [(String, Source)],
    progress: Observer<'a>,
    started: Instant,
    prepared: Prepared,
}

impl Preparation<'_> {
    async fn side(&mut self, side: Side) -> Result<(), RigError> {
        (self.progress)(Progress::Building(side));
        let source = &self.sources[side];
        self.log(format!("== {side}: {}\n", source.sha));
        let (base, at_home) = (&self.sources.base, self.agent.at_home);
        let known = (side == Side::Head && base.git.dir == source.git.dir).then_some(&base.sha);
        let contents = history::send(self.agent, side, source, None, known).await?;
        let mut steps = steps::fill(side, source, &contents, at_home);
        for (path, sibling) in self.siblings {
            let has = history::send(self.agent, side, sibling, Some(path), None).await?;
            let filling = steps::fill(side, sibling, &has, at_home).into_iter();
            steps.extend(filling.map(|step| step.beside(path)));
        }
        steps.extend(steps::make(self.suite, side, source));
        let commands: Vec<&str> = steps.iter().map(|step| step.command.as_str()).collect();
        self.prepared.recipe += &format!(
            "{:?}",
            (commands, &contents.tags, self.hooks(), self.suite.wants_debug_info())
        );
        let entry =
            self.agent.cache.as_ref().map(|cache| cache.entry(side.into(), &self.prepared.recipe));
        if let Some(entry) = &entry
            && entry.restore(self.agent).await?
        {
            self.log(format!("The {side}'s build comes from the cache.\n"));
            return Ok(());
        }
        if side == Side::Head && !self.agent.at_home {
            self.agent.share_downloads(side.into()).await?;
        }
        if side == Side::Head && self.compile_alike().await {
            self.agent.share_dependencies(side.into()).await?;
        }
        let took = self.follow(side, steps).await?;
        if side == Side::Base {
            self.prepared.base_took = took.unwrap_or_default();
        }
        if let Some((took, entry)) = took.zip(entry) {
            entry.save(self.agent, took).await?;
        }
        Ok(())
    }

    /// Cargo does not see every variable that a dependency's build script reads.
    async fn compile_alike(&mut self) -> bool {
        let Sides { base, head } = self.sources;
        let Sides { base: base_env, head: head_env } = &self.agent.side_env;
        let is_plain = self.suite.build.is_some()
            && self.suite.prebuilt.head.is_none()
            && self.prepared.older_note.is_none();
        let is_setting = |path: &String| path.contains(".cargo/");
        is_plain
            && base_env == head_env
            && head
                .git
                .changed_files(&base.sha, &head.sha)
                .await
                .is_ok_and(|it| !it.iter().any(is_setting))
    }

    /// Puts the sides on an equal footing, however each was made. It is no matter if this fails.
    async fn level(&mut self) -> Result<(), RigError> {
        let command = steps::forget_cached_pages(self.agent.at_home);
        for side in Side::BOTH {
            self.agent.sample(side, &Task::new(&command, self.time_left())).await?;
        }
        Ok(())
    }

    fn hooks(&self) -> Hooks {
        let Measure { layouts, profile, .. } = self.suite.measure;
        if layouts || profile { Hooks::Links } else { Hooks::None }
    }

    fn time_left(&self) -> Duration {
        self.suite.timeout.saturating_sub(self.started.elapsed())
    }

    /// How long the work after the checkout took, if every step of it worked.
    async fn follow(
        &mut self,
        side: Side,
        steps: Vec<BuildCommand>,
    ) -> Result<Option<Duration>, RigError> {
        let (mut flawless, mut took) = (true, Duration::ZERO);
        for step in steps {
            let Outcome { fault, log, usage, .. } = self.run(side, &step).await?;
            if step.phase == Phase::Build {
                took += usage.wall;
            }
            let Some(fault) = fault else { continue };
            flawless = false;
            let reason = match step.on_failure {
                OnFailure::Note(note) => {
                    self.log(format!("{note}\n"));
                    self.prepared.notes.push(note);
                    continue;
                }
                OnFailure::Failure(what) => format!("{what}{fault}"),
            };
            let (side, stage, group) = (Some(side), FailureStage::Build, None);
            self.prepared.failure = Some(Failure { side, stage, group, reason, log });
            break;
        }
        Ok(flawless.then_some(took))
    }

    async fn run(&mut self, side: Side, step: &BuildCommand) -> Result<Outcome, RigError> {
        let hooks = if step.phase == Phase::Build { self.hooks() } else { Hooks::None };
        let task = Task {
            capture: Capture::Log,
            hooks,
            debug_info: self.suite.wants_debug_info(),
            ..Task::new(&step.command, self.time_left())
        };
        let progress = &mut *self.progress;
        let log = &mut |text| progress(Progress::Log(text));
        self.agent.run(side.into(), step.phase, &task, log).await
    }

    fn log(&mut self, text: String) {
        (self.progress)(Progress::Log(text));
    }
}
