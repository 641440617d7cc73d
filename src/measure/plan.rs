//! What to compare.

use std::path::PathBuf;
use std::time::Duration;

use super::note::Note;
use crate::config::{MAX_FILE_BYTES, NameGlob, Suite};
use crate::git::Source;
use crate::model::{JobKind, Mode, Request, RowKey, RunFile, Scenario, Sha, Side, Sides};
use crate::rig::RigError;
use crate::text::quote;

/// A request with all that it refers to at hand.
#[derive(Clone, Debug)]
pub struct Plan {
    pub request: Request,
    pub suite: Suite,
    pub sources: Sides<Source>,
    /// A folder of the user's own repository, whose files no side may use in place of its own.
    pub repository: PathBuf,
    /// The suite's `[[checkout]]`s, each with its `path`.
    pub siblings: Vec<(String, Source)>,
    /// Each side's value of the axes that were picked as `A..B`.
    pub contrast: Sides<Scenario>,
    /// For the coin that orders each round. It starts out random.
    pub seed: u64,
    pub stages: OptionalStages,
    /// The suite's `budget` was replaced for this run.
    pub has_own_budget: bool,
    /// The result enters a branch's history, and so is measured more sharply than its verdict needs.
    pub is_for_history: bool,
}

/// Which of its optional stages a comparison calls.
#[derive(Clone, Copy, Debug)]
pub struct OptionalStages {
    /// Ends early if both sides built identical outputs. The run then has no rows.
    pub skip_identical: bool,
    /// Profiles the rows that changed most.
    pub explain: bool,
}

impl Plan {
    /// For a suite that names no other repository. A bisection's plan is one of its comparisons.
    pub fn new(
        mut request: Request,
        mut suite: Suite,
        mut sources: Sides<Source>,
    ) -> Result<Plan, RigError> {
        if let Some(extends) = &suite.extends {
            return Err(RigError::Refused(format!("the suite needs a commit of {}", extends.repo)));
        }
        let repository = sources.base.git.dir.clone();
        let contrast = suite.contrast(&request.axes).map_err(RigError::Refused)?;
        let is_contrast = !contrast.head.is_empty();
        if is_contrast && request.kind != JobKind::Compare {
            return Err(RigError::Refused("only a comparison takes `AXIS=A..B`".to_owned()));
        } else if is_contrast && request.base.is_none() {
            sources.base = sources.head.clone();
        }
        let wants_verdict = request.kind == JobKind::Compare && !request.smoke;
        let skip_identical = wants_verdict && request.rounds.is_none() && !is_contrast;
        if let JobKind::Bisect { row } = request.kind.clone() {
            request.kind = JobKind::Compare;
            row.iter().for_each(|row| narrow_to(row, &suite, &mut request));
        }
        let rigs = suite.rigs(&request.axes).map_err(RigError::Refused)?;
        let usual_rig = rigs.into_iter().min_by_key(|rig| *rig != suite.rig);
        suite.rig = request.rig.clone().or(usual_rig).unwrap_or(suite.rig);
        if request.smoke {
            suite = suite.smoke();
        }
        // Small enough for every JSON reader to keep exactly.
        let seed = rand::random::<u32>().into();
        let explain = suite.measure.profile && request.kind == JobKind::Compare && !request.smoke;
        let (siblings, stages) = (Vec::new(), OptionalStages { skip_identical, explain });
        Ok(Plan {
            request,
            suite,
            sources,
            repository,
            siblings,
            contrast,
            seed,
            stages,
            has_own_budget: false,
            is_for_history: false,
        })
    }

    /// For any suite. `fetch` gets a commit of `OWNER/NAME`, for `extends` and each `[[checkout]]`.
    pub async fn with_other_repos<F: Future<Output = Result<Source, RigError>>>(
        request: Request,
        mut suite: Suite,
        sources: Sides<Source>,
        fetch: impl Fn(String, Sha) -> F,
    ) -> Result<Plan, RigError> {
        if let Some(extends) = &suite.extends {
            let Source { git, sha, .. } =
                fetch(extends.repo.clone(), extends.commit.clone()).await?;
            let file = git.file(&sha, &extends.file(), MAX_FILE_BYTES + 1).await?;
            let extended = extends.resolve(file.as_deref());
            suite = extended.map_err(|mistake| RigError::Refused(mistake.to_string()))?;
        }
        let mut plan = Plan::new(request, suite, sources)?;
        for checkout in &plan.suite.checkouts {
            let source = fetch(checkout.repo.clone(), checkout.commit.clone()).await?;
            plan.siblings.push((checkout.path.clone(), source));
        }
        Ok(plan)
    }

    /// The `timeout` grows with it, so that the builds keep their time.
    pub fn set_budget(&mut self, budget: Duration) -> Result<(), RigError> {
        if matches!(self.request.kind, JobKind::Explore { .. }) {
            return Err(RigError::Refused(
                "an exploration takes --samples, not a budget".to_owned(),
            ));
        }
        let more = budget.saturating_sub(self.suite.measure.budget);
        self.suite.timeout = self.suite.timeout.saturating_add(more);
        (self.suite.measure.budget, self.has_own_budget) = (budget, true);
        Ok(())
    }

    /// The suite's scenarios for one rig: that in `suite.rig`, or else the first that has any.
    pub(super) fn scenarios(&self) -> Result<Vec<Scenario>, String> {
        let mut scenarios = self.suite.scenarios(&self.request.axes)?;
        let rigs = self.suite.rigs(&self.request.axes)?;
        let rig = rigs.iter().find(|rig| **rig == self.suite.rig).or(rigs.first());
        scenarios.retain(|scenario| scenario.get("rig").is_none_or(|own| Some(own) == rig));
        Ok(scenarios)
    }

    /// An exploration stays on one rig too.
    pub(super) fn explored_axes(&self) -> Scenario {
        let rigs = self.suite.matrix.get("rig");
        let rig =
            rigs.and_then(|rigs| rigs.iter().find(|rig| **rig == self.suite.rig).or(rigs.first()));
        let rig = rig.map(|rig| ("rig".to_owned(), rig.clone()));
        rig.into_iter().chain(self.request.axes.clone()).collect()
    }

    pub(super) fn has_release(&self) -> bool {
        self.suite.compares_with_release() && self.sources.base.sha != self.sources.head.sha
    }

    pub(super) fn has_base(&self) -> bool {
        match self.request.kind {
            JobKind::Calibrate => false,
            JobKind::Explore { .. } => self.has_release(),
            JobKind::Compare | JobKind::Bisect { .. } => true,
        }
    }

    pub(super) fn measured_sources(&self) -> Sides<Source> {
        Sides::from_fn(|side| self.sources[if self.has_base() { side } else { Side::Head }].clone())
    }

    pub(super) fn blank_run_file(&self) -> RunFile {
        let Sides { base, head } = self.measured_sources();
        RunFile {
            seed: self.seed,
            mode: match self.request.kind {
                JobKind::Calibrate => Mode::Paired,
                _ => self.suite.measure.mode.unwrap_or_default(),
            },
            filter: self.request.filter.clone(),
            smoke: self.request.smoke,
            is_a_guess: self.suite.benchmarks.iter().any(|benchmark| benchmark.guess.is_some()),
            repeat: self.repeat(Some(head.sha.as_str())),
            ..RunFile::new(&self.request.suite, base.sha, head.sha)
        }
    }

    pub(super) fn notes(&self) -> impl Iterator<Item = Note> {
        let guesses = self.suite.benchmarks.iter().filter(|benchmark| benchmark.guess.is_some());
        let Sides { base, head } = &self.contrast;
        let contrasts = head.iter().map(|(axis, value)| Note::Contrast {
            axis: axis.clone(),
            values: Sides { base: base[axis].clone(), head: value.clone() },
        });
        guesses.map(|benchmark| Note::Guess(benchmark.name.clone())).chain(contrasts)
    }

    /// The command that repeats the run locally. Without a `head` it measures the working tree.
    pub fn repeat(&self, head: Option<&str>) -> String {
        let (command, base, samples) = match self.request.kind {
            JobKind::Calibrate => ("calibrate", None, None),
            JobKind::Explore { samples } => ("explore", None, Some(samples.to_string())),
            // The base is the head again, which may be a working tree.
            _ if !self.contrast.head.is_empty()
                && self.sources.base.sha == self.sources.head.sha =>
            {
                ("run", None, None)
            }
            _ => ("run", Some(self.sources.base.sha.to_string()), None),
        };
        let budget = humantime::format_duration(self.suite.measure.budget);
        let options = [
            ("base", base),
            ("head", head.map(str::to_owned)),
            ("rounds", self.request.rounds.map(|rounds| rounds.to_string())),
            ("budget", self.has_own_budget.then(|| budget.to_string())),
            ("samples", samples),
            ("seed", Some(self.seed.to_string())),
        ];

        let axes =
            self.request.axes.iter().map(|(axis, value)| ("axis", Some(format!("{axis}={value}"))));
        let filters = self.request.filter.iter().flat_map(|filter| filter.split('\n'));
        let filters = filters.map(|pattern| ("filter", Some(pattern.to_owned())));
        let [base, head, rest @ ..] = options;
        let options = [base, head].into_iter().chain(filters).chain(rest).chain(axes).filter_map(
            |(name, value)| {
                let value = value?;
                // After a space, a value that starts with a dash would be read as an option.
                let joint = if value.starts_with('-') { '=' } else { ' ' };
                Some(format!(" --{name}{joint}{}", quote(&value)))
            },
        );
        let options: String = options.collect();
        let smoke = if self.request.smoke { " --smoke" } else { "" };
        format!("benchbot {command} {}{options}{smoke}", quote(&self.request.suite))
    }
}

/// Narrows the request to the row's benchmark and scenario, as far as the suite allows.
fn narrow_to(row: &RowKey, suite: &Suite, request: &mut Request) {
    let is_whole = suite.benchmarks.iter().any(|benchmark| {
        benchmark.name == row.group && benchmark.format.is_none() && benchmark.list.is_none()
    });
    let glob = globset::escape(if is_whole { &row.group } else { row.harness_name() });
    // Such a filter would pick that other `[[benchmark]]` alone.
    let names_another = suite.benchmarks.iter().any(|it| it.name == glob && it.name != row.group);
    if glob.parse::<NameGlob>().is_ok() && !names_another {
        request.filter = Some(glob);
    }
    if !row.scenario.is_empty() && suite.scenarios(&row.scenario).is_ok() {
        request.axes.clone_from(&row.scenario);
    }
}
