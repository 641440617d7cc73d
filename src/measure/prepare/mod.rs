//! Getting both sides ready to be measured: checked out, then built, downloaded or restored.

mod history;
mod steps;

use std::time::{Duration, Instant};

use self::steps::{BuildCommand, OnFailure};
use super::Progress;
use super::older::BEHIND;
use crate::config::{Measure, Suite};
use crate::git::Source;
use crate::model::{Failure, FailureStage, Side, Sides};
use crate::rig::{Agent, Capture, Hooks, Outcome, Phase, RigError, Task};

#[derive(Debug, Default)]
pub struct Prepared {
    /// Sentences for the report.
    pub notes: Vec<String>,
    /// The first side that could not be made ready.
    pub failure: Option<Failure>,
}

/// The two sides together get the suite's `timeout`. `siblings` are its `[[checkout]]`s.
pub async fn prepare(
    agent: &mut Agent,
    suite: &Suite,
    sources: &Sides<Source>,
    siblings: &[(String, Source)],
    progress: &mut (dyn FnMut(Progress) + Send),
) -> Result<Prepared, RigError> {
    if let Some(missing) =
        suite.checkouts.iter().find(|wanted| siblings.iter().all(|(path, _)| *path != wanted.path))
    {
        return Err(RigError::Refused(format!(
            "the suite's checkout of {} is not available",
            missing.repo
        )));
    }
    let mut prepared = prepare_machine(agent, suite, sources, siblings, progress).await?;
    if prepared.failure.is_none() {
        // A load test's other machines come second, and so usually find the builds in the cache.
        let peers = agent
            .peers
            .all()
            .map(async |peer| prepare_machine(peer, suite, sources, siblings, &mut |_| ()).await);
        let peers = futures::future::try_join_all(peers.collect::<Vec<_>>()).await?;
        prepared.failure = peers.into_iter().find_map(|peer| peer.failure);
    }
    Ok(prepared)
}

async fn prepare_machine(
    agent: &mut Agent,
    suite: &Suite,
    sources: &Sides<Source>,
    siblings: &[(String, Source)],
    progress: &mut (dyn FnMut(Progress) + Send),
) -> Result<Prepared, RigError> {
    let older = Sides::from_fn(|side| {
        Some(Suite { build: Some(suite.older_builds[side].clone()?), ..suite.clone() })
    });
    let mut work = Preparation {
        recipe: String::new(),
        started: Instant::now(),
        prepared: Prepared::default(),
        agent,
        suite,
        sources,
        siblings,
        progress,
    };
    if suite.build.is_none() {
        work.agent.cache = None;
    } else if work.agent.cache.is_some() {
        work.recipe = work.agent.image().await?;
    }
    // The base goes first, so that it is in the cache before any of the head's code has run.
    let mut note = None;
    for side in Side::BOTH {
        work.suite = suite;
        work.side(side).await?;
        if let Some(older) = older[side].as_ref().filter(|_| side == Side::Base || note.is_some())
            && work.prepared.failure.take().is_some()
        {
            work.suite = older;
            work.side(side).await?;
            note = Some(match side {
                Side::Base => {
                    "The base fails with the suite's `build`, so it was built with its own."
                        .to_owned()
                }
                Side::Head => format!(
                    "{BEHIND}, so both sides were built as that branch had it when they parted."
                ),
            });
        }
        if work.prepared.failure.is_some() {
            break;
        }
    }
    work.prepared.notes.extend(note);
    if work.prepared.failure.is_none() {
        work.level().await?;
    }
    work.prepared.notes.extend(steps::made_differently(suite));
    Ok(work.prepared)
}

struct Preparation<'a> {
    agent: &'a mut Agent,
    suite: &'a Suite,
    sources: &'a Sides<Source>,
    siblings: &'a [(String, Source)],
    progress: &'a mut (dyn FnMut(Progress) + Send),
    /// All that has gone into the builds so far. The head's starts from the base's downloads.
    recipe: String,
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
        self.recipe += &format!(
            "{:?}",
            (commands, &contents.tags, self.hooks(), self.suite.wants_debug_info())
        );
        let entry = self.agent.cache.as_ref().map(|cache| cache.entry(side.into(), &self.recipe));
        if let Some(entry) = &entry
            && entry.restore(self.agent).await?
        {
            self.log(format!("The {side}'s build comes from the cache.\n"));
            return Ok(());
        }
        if side == Side::Head && !self.agent.at_home {
            self.agent.share_downloads(side.into()).await?;
        }
        if let Some(took) = self.follow(side, steps).await?
            && let Some(entry) = entry
        {
            entry.save(self.agent, took).await?;
        }
        Ok(())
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
