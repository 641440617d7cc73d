//! What `run`, `calibrate` and `explore` share: from the checkout at hand to a report on stdout.

mod other_repos;
mod progress;
mod rig;

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail};
use tokio::signal::unix::{SignalKind, signal};

use self::progress::ProgressLine;
use self::rig::HeldRig;
use crate::config::{MAX_ROUNDS, NameGlob, Project, Suite};
use crate::files::Scratch;
use crate::git::worktree::Worktree;
use crate::measure::{Plan, Progress};
use crate::model::{Exploration, JobKind, LAST_RELEASE, Request, RunFile, Sha, Sides, Verdict};
use crate::text::{plain, suggestion};
use crate::web::pages;
use crate::{measure, report};

/// Git sets these for a hook. Left in place, they would turn our checkouts on the user's own repository.
const HOOK_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

const NO_RELEASE: &str =
    "the last release is the highest version tag, such as `v1.2.0`, and there is no tag like that";

#[derive(clap::Args)]
pub struct Options {
    /// A suite in .benchbot/suites/ of the working tree [default: the repository's default]
    suite: Option<String>,
    /// The commit to measure [default: the working tree, with uncommitted and untracked files]
    #[arg(long, value_name = "REF")]
    head: Option<String>,
    /// Measure only the benchmarks that match
    #[arg(long, value_name = "GLOB")]
    filter: Option<NameGlob>,
    /// Take exactly this many rounds, instead of stopping when the answer is clear
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_ROUNDS.into()))]
    rounds: Option<u32>,
    /// Pick a value of the suite's matrix; may be given for several axes
    #[arg(long, value_name = "AXIS=VALUE", value_parser = axis_and_value)]
    axis: Vec<(String, String)>,
    /// For the coin that orders each round [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Take one short round, to see that the suite runs
    #[arg(long, conflicts_with = "rounds")]
    smoke: bool,
    /// Write the suite's artifacts and its loaders' output to this folder
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
    /// Print the run file instead of a table
    #[arg(long)]
    json: bool,
    /// Also write the report, with charts, as one HTML file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Measure on a rig from this operator's file, instead of here without a sandbox
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The rig to use [default: the suite's]
    #[arg(long, value_name = "NAME", requires = "config")]
    rig: Option<String>,
}

fn axis_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (axis, value) = text.split_once('=').ok_or("write it as AXIS=VALUE")?;
    Ok((axis.to_owned(), value.to_owned()))
}

pub fn exit_code(run: &RunFile, fail_on_regression: bool) -> ExitCode {
    ExitCode::from(match run.shortfall().filter(|_| fail_on_regression) {
        _ if run.verdict == Verdict::Failed => 2,
        Some(shortfall) => {
            eprintln!("The run does not pass: it {shortfall}.");
            1
        }
        None => 0,
    })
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

pub fn measure(kind: JobKind, base: Option<String>, options: Options) -> Result<RunFile> {
    for name in HOOK_VARIABLES {
        // SAFETY: the runtime has not started, so there is no other thread.
        unsafe { std::env::remove_var(name) };
    }
    let request = Request {
        kind,
        base,
        filter: options.filter.clone().map(String::from),
        rounds: options.rounds,
        smoke: options.smoke,
        axes: options.axis.iter().cloned().collect(),
        rig: options.rig.clone(),
        ..Request::default()
    };
    let run = super::block_on(until_interrupted(request, &options))?;
    if options.json && run.verdict == Verdict::Failed {
        eprintln!("error: {}", report::headline(&run));
        for failure in &run.failures {
            eprintln!("  {}", plain(&failure.reason));
        }
    }

    let page = options.html.as_ref().map(|file| (file, pages::standalone(&run)));
    let text = match options.json {
        true => json(run.clone())?,
        false => report::terminal(&run),
    };
    let printed = writeln!(std::io::stdout(), "{}", text.trim_end());
    // After the report, so that a path that cannot be written does not lose the run.
    if let Some((file, page)) = page {
        std::fs::write(file, page).with_context(|| format!("cannot write {}", file.display()))?;
    }
    match printed {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(run),
    }
}

/// However the work ends, its processes, folders and instance are gone before this returns.
async fn until_interrupted(request: Request, options: &Options) -> Result<RunFile> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let mut bench = HeldRig::default();
    let run = tokio::select! {
        run = compare(request, options, &mut bench) => Some(run),
        _ = interrupt.recv() => None,
        _ = terminate.recv() => None,
        _ = hangup.recv() => None,
    };
    let cost = bench.release().await;
    let run = run.ok_or(anyhow!("interrupted"))??;
    Ok(RunFile { cost, ..run })
}

async fn compare(request: Request, options: &Options, bench: &mut HeldRig) -> Result<RunFile> {
    let tree = Worktree::around(Path::new(".")).await?;
    options.artifacts.iter().try_for_each(std::fs::create_dir_all)?;
    let (name, suite) = pick_suite(&tree.git.dir, options.suite.as_deref())?;
    let head_name = options.head.as_deref().unwrap_or("HEAD");
    let committed = tree.commit(head_name).await?;
    let (base, base_label) = find_base(&tree, &request, &committed).await?;
    let snapshot = match options.head {
        None => tree.snapshot(&committed).await?,
        Some(_) => None,
    };
    let is_guess = request.kind == JobKind::Compare && request.base.is_none();
    if is_guess && snapshot.is_none() && base == committed && tree.is_shallow().await? {
        bail!(
            "this shallow clone has no commit to compare with; fetch more history, or name a base with --base"
        );
    }
    let (head, head_label) = match &snapshot {
        Some(snapshot) => (snapshot.source.clone(), "working tree"),
        None => (tree.source(committed), head_name),
    };
    let (sources, scratch) = (Sides { base: tree.source(base), head }, Scratch::new()?);
    let fetch = |repo, commit| other_repos::fetch(scratch.path(), repo, commit);
    let request = Request { suite: name.clone(), ..request };
    let mut plan = Plan::with_other_repos(request, suite, sources, fetch).await?;
    plan.seed = options.seed.unwrap_or(plan.seed);
    let base_label = match plan.request.kind {
        JobKind::Explore { .. } if plan.suite.matrix.is_empty() => {
            bail!("the suite `{name}` has no [matrix] to explore")
        }
        JobKind::Explore { .. } if plan.suite.compares_with_release() => {
            Some(base_label.context(NO_RELEASE)?)
        }
        JobKind::Explore { .. } => None,
        _ => base_label,
    };
    let agent = match &options.config {
        Some(file) => bench.on_rig(file, &plan.suite).await?,
        None => bench.here().await?,
    };
    let mut progress_line = ProgressLine::new();
    let mut artifacts = Vec::new();
    let mut observe = |progress| match progress {
        Progress::Artifact { name, bytes } => artifacts.push((name, bytes)),
        progress => progress_line.show(progress),
    };
    let mut run = measure::compare(agent, &plan, &mut observe).await?;
    match &options.artifacts {
        Some(folder) => artifacts
            .into_iter()
            .try_for_each(|(name, bytes)| std::fs::write(folder.join(name), bytes))?,
        None => run.artifacts.clear(),
    }

    run.head.label = Some(head_label.to_owned());
    run.base.label = base_label.or(run.head.label.clone());
    if snapshot.is_some() {
        run.repeat = plan.repeat(None);
    }
    if run.base.sha == run.head.sha && plan.request.kind == JobKind::Compare {
        let note = "Base and head are the same commit; pick others with --base and --head.";
        run.notes.push(note.to_owned());
    }
    Ok(run)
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

fn pick_suite(root: &Path, asked: Option<&str>) -> Result<(String, Suite)> {
    let project = Project::read(root)?;
    let known: Vec<&str> = project.suites.keys().map(String::as_str).collect();
    if known.is_empty() {
        match project.mistakes().first() {
            Some(mistake) => bail!("{mistake}"),
            None => bail!("no suites in {}/suites/; `benchbot init` writes one", Project::FOLDER),
        }
    }
    let wanted = match (asked, &project.config, &project.default_suites()[..]) {
        (Some(name), ..) => name.to_owned(),
        (None, Err(mistake), _) => bail!("{mistake}"),
        (None, _, [name]) => name.clone(),
        (None, ..) => bail!("name one of the suites: {}", known.join(", ")),
    };
    let mut suites = project.suites.iter();
    match suites.find(|(name, _)| name.eq_ignore_ascii_case(&wanted)) {
        Some((name, suite)) => Ok((name.clone(), suite.clone()?)),
        None => bail!("no suite `{wanted}`; {}", suggestion(&wanted, &known)),
    }
}
