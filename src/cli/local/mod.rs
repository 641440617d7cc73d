//! What `run`, `calibrate` and `explore` share: from the checkout at hand to a report on stdout.

pub mod other_repos;
mod progress;
mod rig;
mod suites;

use std::collections::HashSet;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anstream::eprintln;
use anyhow::{Context, Result, anyhow, bail};
use bytesize::ByteSize;
use tokio::signal::unix::SignalKind;

pub use self::rig::{CACHE_SIZE, HeldRig, Place};
pub use self::suites::pick_suites;
use crate::config::values::duration;
use crate::config::{MAX_ROUNDS, NameGlob, Project};
use crate::files::Scratch;
use crate::git::worktree::Worktree;
use crate::measure::Plan;
use crate::model::{Exploration, JobKind, LAST_RELEASE, Request, RunFile, Sha, Sides, Verdict};
use crate::report;
use crate::sync::any_signal;
use crate::text::plain;

/// Git sets these for a hook. Left in place, they would point our Git commands at the user's own repository.
const HOOK_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

const NO_RELEASE: &str = "`last-release` needs a version tag, such as `v1.2.0`, and this repository has none; run `git fetch --tags`, or name another base";

#[derive(clap::Args)]
pub struct Options {
    /// A suite in .benchbot/suites/ of the working tree [default: the repository's default, or those whose files changed]
    suite: Option<String>,
    /// The commit to measure [default: the working tree, with uncommitted and untracked files]
    #[arg(long, value_name = "REF")]
    head: Option<String>,
    /// Measure only the benchmarks that match this name, glob or part of a name. Repeat the option for more
    #[arg(long, value_name = "GLOB")]
    filter: Vec<NameGlob>,
    /// Take exactly this many rounds, instead of stopping when the answer is clear
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_ROUNDS.into()))]
    rounds: Option<u32>,
    /// Measure for at most this long, such as 30s or 5m, not counting the builds [default: the suite's]
    #[arg(long, value_name = "TIME", value_parser = some_time, conflicts_with_all = ["rounds", "smoke"])]
    budget: Option<Duration>,
    /// Use this value of an axis of the suite's [matrix]. AXIS=A..B compares A with B. Repeat the option for more axes
    #[arg(long, value_name = "AXIS=VALUE", value_parser = axis_and_value)]
    axis: Vec<(String, String)>,
    /// The seed that decides which side runs first in each round [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Take one short round, to see that the suite runs
    #[arg(long, conflicts_with = "rounds")]
    smoke: bool,
    /// Write the suite's artifacts and its loaders' output to this folder
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
    /// Print the whole result (the run file) as JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Print the text of a pull request's comment instead of a table
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Also write the report, with charts, as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Measure on a rig that this server config file defines, instead of here without a sandbox
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The rig to use [default: the suite's]
    #[arg(long, value_name = "NAME", requires = "config")]
    rig: Option<String>,
    /// The most disk space for cached builds; 0 turns the cache off
    #[arg(long, value_name = "SIZE", default_value_t = CACHE_SIZE, conflicts_with = "config")]
    cache_size: ByteSize,
}

fn axis_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (axis, value) = text.split_once('=').ok_or("write it as AXIS=VALUE")?;
    Ok((axis.to_owned(), value.to_owned()))
}

fn some_time(text: &str) -> Result<Duration, &'static str> {
    let time = duration::parse(text).filter(|time| !time.is_zero());
    time.ok_or("write a time of more than zero and up to 30 days, such as 30s or 5m")
}

pub fn exit_code(runs: &[RunFile], fail_on_regression: bool) -> ExitCode {
    let code = |run: &RunFile| match run.shortfall().filter(|_| fail_on_regression) {
        _ if run.verdict == Verdict::Failed => 2,
        Some(shortfall) => {
            eprintln!("The run does not pass: it {shortfall}.");
            1
        }
        None => 0,
    };
    ExitCode::from(runs.iter().map(code).max().unwrap_or_default())
}

/// An exploration's own fields are at the top, beside the run file's.
fn json(mut run: RunFile) -> serde_json::Result<String> {
    #[derive(serde::Serialize)]
    struct Flat {
        #[serde(flatten)]
        run: RunFile,
        #[serde(flatten)]
        exploration: Option<Exploration>,
    }
    let exploration = run.exploration.take();
    serde_json::to_string(&Flat { run, exploration })
}

/// One run for each suite, printed as it ends.
pub fn measure(kind: JobKind, base: Option<String>, options: Options) -> Result<Vec<RunFile>> {
    let mut axes = HashSet::new();
    if let Some((axis, _)) = options.axis.iter().find(|(axis, _)| !axes.insert(axis)) {
        bail!("--axis gives `{axis}` twice; give one value, or write {axis}=A..B to compare two");
    }
    let request = Request {
        kind,
        base,
        filter: options
            .filter
            .iter()
            .cloned()
            .map(String::from)
            .reduce(|all, one| all + "\n" + &one),
        rounds: options.rounds,
        smoke: options.smoke,
        axes: options.axis.iter().cloned().collect(),
        rig: options.rig.clone(),
        ..Request::default()
    };
    until_interrupted(async |rig| compare(request, &options, rig).await)
}

/// A document is printed once, when it is whole. Says whether the report was printed.
fn print_verdict(run: &RunFile, options: &Options) -> bool {
    if options.json || options.markdown {
        writeln!(std::io::stderr(), "{}", plain(&report::headline(run))).ok();
        return false;
    }
    writeln!(std::io::stdout(), "{}\n", report::terminal(run).trim_end()).is_ok()
}

fn print(run: &RunFile, options: &Options, has_verdict: bool) -> Result<()> {
    if options.json && run.verdict == Verdict::Failed {
        eprintln!("error: {}", report::headline(run));
        for failure in &run.failures {
            eprintln!("  {}", plain(&failure.reason));
        }
    }
    let text = match (options.json, options.markdown) {
        (true, _) => json(run.clone())?,
        (_, true) => report::markdown(run, report::COMMENT_BYTES),
        _ if has_verdict => report::causes(run),
        _ => report::terminal(run),
    };
    // Markdown needs a blank line before the next suite's report.
    let end = if options.markdown { "\n" } else { "" };
    let printed = writeln!(std::io::stdout(), "{}{end}", text.trim_end());
    // After the report, so that a path that cannot be written does not lose the run.
    if let Some(file) = &options.html {
        std::fs::write(file, report::html::run::standalone(run))
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    match printed {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// However the work ends, its processes, folders and instance are gone before this returns.
pub fn until_interrupted<T>(work: impl AsyncFnOnce(&mut HeldRig) -> Result<T>) -> Result<T> {
    for name in HOOK_VARIABLES {
        // SAFETY: the runtime has not started, so there is no other thread.
        unsafe { std::env::remove_var(name) };
    }
    super::block_on(async {
        let interrupted =
            any_signal([SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()])?;
        let mut rig = HeldRig::default();
        let done = tokio::select! {
            done = work(&mut rig) => Some(done),
            () = interrupted => None,
        };
        rig.release().await;
        done.ok_or(anyhow!("interrupted"))?
    })
}

async fn compare(request: Request, options: &Options, rig: &mut HeldRig) -> Result<Vec<RunFile>> {
    let tree = Worktree::around(Path::new(".")).await?;
    options.artifacts.iter().try_for_each(std::fs::create_dir_all)?;
    let project = Project::read(&tree.git.dir)?;
    // Before anything else, as a mistake in a suite is the likeliest and the quickest to find.
    let mut suites = pick_suites(&project, options.suite.as_deref(), &[])?;
    let head_name = options.head.as_deref().unwrap_or("HEAD");
    let committed = tree.commit(head_name).await?;
    let is_guess = request.kind == JobKind::Compare && request.base.is_none();
    let is_contrast = suites.iter().any(|(_, suite)| {
        suite.contrast(&request.axes).is_ok_and(|values| !values.head.is_empty())
    });
    let (base, base_label) = match is_guess && is_contrast {
        true => (committed.clone(), None),
        false => find_base(&tree, &request, &committed).await?,
    };
    let snapshot = match options.head {
        None => tree.snapshot(&committed).await?,
        Some(_) => None,
    };
    if is_guess
        && !is_contrast
        && snapshot.is_none()
        && base == committed
        && tree.is_shallow().await?
    {
        bail!(
            "this shallow clone has no commit to compare with; fetch more history, or name a base with --base"
        );
    }
    let (head, head_label) = match &snapshot {
        Some(snapshot) => (snapshot.source.clone(), "working tree"),
        None => (tree.source(committed), head_name),
    };
    if suites.len() > 1 {
        suites = pick_suites(&project, None, &head.git.changed_files(&base, &head.sha).await?)?;
    }
    if suites.len() > 1
        && (request.kind != JobKind::Compare
            || options.html.is_some()
            || options.artifacts.is_some())
    {
        bail!(
            "these options work with one suite at a time; name one of the suites: {}",
            Vec::from_iter(suites.into_iter().map(|(name, _)| name)).join(", ")
        );
    }
    let place = options
        .config
        .clone()
        .map_or_else(|| Place::cached(&tree.git.dir, options.cache_size), Place::Rig);
    let (sources, scratch, mut runs) =
        (Sides { base: tree.source(base), head }, Scratch::new()?, Vec::new());
    for (name, suite) in suites {
        let fetch = |repo, commit| other_repos::fetch(scratch.path(), repo, commit);
        let request = Request { suite: name.clone(), ..request.clone() };
        let mut plan = Plan::with_other_repos(request, suite, sources.clone(), fetch).await?;
        plan.seed = options.seed.unwrap_or(plan.seed);
        options.budget.into_iter().try_for_each(|budget| plan.set_budget(budget))?;
        let base_label = match plan.request.kind {
            JobKind::Explore { .. } if plan.suite.matrix.is_empty() => {
                bail!(
                    "the suite `{name}` has no [matrix] to explore; add one, or use `benchbot run`"
                )
            }
            JobKind::Explore { .. } if plan.suite.compares_with_release() => {
                Some(base_label.clone().context(NO_RELEASE)?)
            }
            JobKind::Explore { .. } => None,
            _ => base_label.clone(),
        };
        let labelled = |mut run: RunFile| {
            run.head.label = Some(head_label.to_owned());
            run.base.label = base_label.clone().or(run.head.label.clone());
            if snapshot.is_some() {
                run.repeat = plan.repeat(None);
            }
            let is_same = run.base.sha == run.head.sha;
            if is_same && plan.request.kind == JobKind::Compare && !is_contrast {
                let note = "Base and head are the same commit; pick others with --base and --head.";
                run.notes.push(note.to_owned());
            }
            run
        };
        let mut has_verdict = false;
        let mut early = |run| has_verdict = print_verdict(&labelled(run), options);
        let run = rig.measure(&plan, &place, options.artifacts.as_deref(), &mut early).await?;
        let run = labelled(run);
        print(&run, options, has_verdict)?;
        runs.push(run);
    }
    Ok(runs)
}

/// The base, and what to call it. An exploration gets the last release, in case its suite needs that.
async fn find_base(
    tree: &Worktree,
    request: &Request,
    head: &Sha,
) -> Result<(Sha, Option<String>)> {
    let found = match (&request.kind, &request.base) {
        (JobKind::Calibrate, _) => None,
        (JobKind::Explore { .. }, _) => tree.last_release(head).await?,
        (_, Some(name)) if name.eq_ignore_ascii_case(LAST_RELEASE) => {
            Some(tree.last_release(head).await?.context(NO_RELEASE)?)
        }
        (_, Some(name)) => Some((tree.commit(name).await?, name.clone())),
        (_, None) => {
            let (fork, branch) = tree.fork_point(head).await?;
            Some((fork, format!("merge base with {branch}")))
        }
    };
    Ok(found.map_or((head.clone(), None), |(base, label)| (base, Some(label))))
}
