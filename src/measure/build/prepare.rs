//! Getting both sides ready to be measured: checked out, then built, downloaded or restored.

use std::ops::Range;
use std::time::{Duration, Instant, SystemTime};

use super::history;
use super::steps::{self, BuildCommand, OnFailure};
use crate::config::{Checkout, Measure, Suite};
use crate::git::Source;
use crate::measure::failure::Failure;
use crate::measure::note::Note;
use crate::measure::progress::{Observer, Progress};
use crate::model::{FailureStage, Side, Sides};
use crate::rig::{Agent, Capture, Fault, Hooks, Outcome, Phase, RigError, Task};
use crate::text::last_line;
use crate::toolchain::{self, affects_builds};

/// Starts of the names of variables that differ from one terminal to the next.
const OF_THE_SHELL: [&str; 11] = [
    "_",
    "COLUMNS",
    "LINES",
    "OLDPWD",
    "PWD",
    "SHLVL",
    "SSH_",
    "TERM",
    "TMUX",
    "WINDOW",
    "XDG_SESSION",
];

/// When and how a side was made.
#[derive(Clone, Debug)]
pub struct Made {
    /// For a build from the cache, this lasts until it was restored.
    pub during: Range<SystemTime>,
    /// It is from the cache, and older than this job.
    pub is_reused: bool,
}

#[derive(Debug, Default)]
pub struct Prepared {
    pub notes: Vec<Note>,
    /// The first side that could not be made ready.
    pub failure: Option<Failure>,
    /// The base's build, unless it came from the cache.
    pub base_took: Duration,
    pub made: Sides<Option<Made>>,
    /// All that has gone into the builds so far. The head's starts from the base's.
    recipe: String,
    /// The last side that had to be built with the commands of the base's own suite.
    built_as_older: Option<Side>,
    /// A build has failed under the hooks and worked without, so those after it get none.
    hooks_break_it: bool,
}

/// What the sides are made from.
#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    pub suite: &'a Suite,
    pub sources: &'a Sides<Source>,
    /// The suite's `[[checkout]]`s.
    pub siblings: &'a [(String, Source)],
    /// No build is taken from the cache, and one that is there is dropped.
    pub afresh: bool,
    /// Each side is built at a path of its own.
    pub own_paths: bool,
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
        prepared
            .built_as_older
            .take()
            .map(Note::OlderBuild)
            .into_iter()
            .chain(steps::made_differently(inputs.suite)),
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
    let Inputs { suite, sources, siblings, afresh, own_paths } = inputs;
    let older = suite.older_builds[side]
        .clone()
        .filter(|_| side == Side::Base || prepared.built_as_older.is_some());
    let older = older.map(|build| Suite { build: Some(build), ..suite.clone() });
    let mut work = Preparation {
        started: Instant::now(),
        prepared,
        agent,
        suite,
        sources,
        siblings,
        afresh,
        own_paths,
        progress,
    };
    work.side(side).await?;
    if let Some(older) = &older
        && work.prepared.failure.take().is_some()
    {
        work.suite = older;
        work.side(side).await?;
        work.prepared.built_as_older = Some(side);
    }
    if side == Side::Head && work.prepared.failure.is_none() {
        let timeout = work.time_left();
        level(work.agent, timeout).await?;
    }
    Ok(work.prepared)
}

/// Drops both sides' programs from the page cache, so that how each was made does not show. It may fail.
pub async fn level(agent: &mut Agent, timeout: Duration) -> Result<(), RigError> {
    let command = steps::forget_cached_pages(agent.at_home);
    for side in Side::BOTH {
        agent.sample(side, &Task::new(&command, timeout)).await?;
    }
    Ok(())
}

/// The user's variables that a kept build must share with this run. Any can matter for the head: were
/// both sides reused, a slowdown that only a new variable brings out would not show.
fn users_variables(side: Side, build: &str) -> Vec<(String, std::ffi::OsString)> {
    let matters = |name: &str| match side {
        Side::Base => affects_builds(name) || name.len() > 1 && build.contains(name),
        Side::Head => !OF_THE_SHELL.iter().any(|start| name.starts_with(start)),
    };
    let all = std::env::vars_os().map(|(name, value)| (name.to_string_lossy().into_owned(), value));
    let mut variables: Vec<_> = all.filter(|(name, _)| matters(name)).collect();
    variables.sort();
    variables
}

struct Preparation<'a> {
    agent: &'a mut Agent,
    suite: &'a Suite,
    sources: &'a Sides<Source>,
    siblings: &'a [(String, Source)],
    afresh: bool,
    own_paths: bool,
    progress: Observer<'a>,
    started: Instant,
    prepared: Prepared,
}

impl Preparation<'_> {
    async fn side(&mut self, side: Side) -> Result<(), RigError> {
        let hooks = self.hooks();
        self.make(side).await?;
        if self.hooks() != hooks {
            // From a clean checkout, as the failure may have left half of its work.
            self.prepared.failure = None;
            self.make(side).await?;
            let note = self.prepared.failure.is_none().then_some(Note::BuiltWithoutHooks(side));
            self.prepared.notes.extend(note);
        }
        Ok(())
    }

    async fn make(&mut self, side: Side) -> Result<(), RigError> {
        (self.progress)(Progress::Building(side));
        let source = &self.sources[side];
        self.log(format!("== {side}: {}\n", source.sha));
        let (base, at_home) = (&self.sources.base, self.agent.at_home);
        let known = (side == Side::Head && base.git.dir == source.git.dir).then_some(&base.sha);
        let contents = history::send(self.agent, side, source, None, known).await?;
        let mut steps = steps::fill(source, &contents, at_home);
        for (path, sibling) in self.siblings {
            let has = history::send(self.agent, side, sibling, Some(path), None).await?;
            let filling = steps::fill(sibling, &has, at_home).into_iter();
            steps.extend(filling.map(|step| step.beside(path)));
        }
        steps.extend(steps::make(self.suite, side, source));
        let commands: Vec<&str> = steps.iter().map(|step| step.command.as_str()).collect();
        self.prepared.recipe += &format!(
            "{:?}",
            (commands, &contents.tags, self.hooks(), self.suite.wants_debug_info())
        );
        if at_home {
            let build = self.suite.build.as_deref().unwrap_or_default();
            self.prepared.recipe += &format!("{:?}", users_variables(side, build));
        }
        let mut entry =
            self.agent.cache.as_ref().map(|cache| cache.entry(side.into(), &self.prepared.recipe));
        if self.afresh {
            entry.iter().for_each(|entry| entry.forget());
            // The head's code has run on this rig, so others must not get what is built there now.
            entry.take_if(|_| !at_home);
        } else if let Some(entry) = &entry
            && let Some(began) = entry.restore(self.agent).await?
        {
            self.log(format!("The {side}'s build comes from the cache.\n"));
            let is_reused = began < self.agent.opened;
            self.prepared.made[side] = Some(Made { during: began..SystemTime::now(), is_reused });
            return Ok(());
        }
        if side == Side::Head && !self.agent.at_home {
            self.agent.share_downloads(side.into()).await?;
        }
        if side == Side::Head && self.compile_alike().await {
            self.agent.share_dependencies(side.into()).await?;
        }
        let began = SystemTime::now();
        let took = self.follow(side, steps).await?;
        self.prepared.made[side] =
            Some(Made { during: began..SystemTime::now(), is_reused: false });
        if side == Side::Base {
            self.prepared.base_took = took.unwrap_or_default();
        }
        if let Some((took, entry)) = took.zip(entry) {
            entry.save(self.agent, began, took).await?;
        }
        Ok(())
    }

    /// Whether the head can start from the base's compiled dependencies. A build tool does not see
    /// every variable that a dependency's build script reads, so the sides must have the same ones.
    async fn compile_alike(&mut self) -> bool {
        let Sides { base, head } = self.sources;
        let Sides { base: base_env, head: head_env } = &self.agent.side_env;
        let seeds = || toolchain::all(|toolchain| &toolchain.seed);
        let is_setting = |path: &String| seeds().any(|seed| path.contains(seed.settings));
        // The files of a submodule are not listed, and may include a manifest.
        let is_manifest = |path: &String| {
            path == ".gitmodules" || seeds().any(|seed| path.ends_with(seed.manifest))
        };
        // Compiled dependencies hold the base's path.
        !self.own_paths
            && self.suite.build.is_some()
            && self.suite.prebuilt.head.is_none()
            && self.prepared.built_as_older.is_none()
            && base_env == head_env
            && base.git.files(&base.sha).await.is_ok_and(|files| files.iter().any(is_manifest))
            && (head.git.changed_files(&base.sha, &head.sha).await)
                .is_ok_and(|changed| !changed.iter().any(is_setting))
    }

    fn hooks(&self) -> Hooks {
        let Measure { layouts, profile, .. } = self.suite.measure;
        if (layouts || profile) && !self.prepared.hooks_break_it {
            Hooks::Links
        } else {
            Hooks::None
        }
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
                    // Git names the cause first, and then what it gave up because of it.
                    let cause = log.lines().find(|line| line.starts_with("fatal: "));
                    let note = note(side, last_line(cause.unwrap_or(&log)));
                    self.log(format!("{note}\n"));
                    self.prepared.notes.push(note);
                    continue;
                }
                OnFailure::Failure(reason) => reason(fault.clone()),
            };
            let is_build = step.phase == Phase::Build && self.suite.prebuilt[side].is_none();
            if is_build && self.hooks() != Hooks::None && matches!(fault, Fault::Exit(_)) {
                // Tried again in the same folder, where a real error soon comes back.
                let task = Task::new(&step.command, self.time_left());
                let task = Task { capture: Capture::Log, ..task };
                let plain = self.agent.run(side.into(), step.phase, &task, &mut |_| ()).await?;
                self.prepared.hooks_break_it = plain.fault.is_none();
            }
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
