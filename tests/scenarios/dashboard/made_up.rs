//! A history of 400 commits and 320 series, on a machine whose speed swings by a fifth.

use benchbot::internals::bot::ids::{JobId, RepoId};
use benchbot::internals::history;
use benchbot::internals::history::{About, CommitInfo, Timeline};
use benchbot::internals::model::Verdict::{Improved, Regressed, Unchanged};
use benchbot::internals::model::{
    Failure, FailureStage, Row, RowKey, RunFile, Scenario, Sha, Side, Summary,
};
use benchbot::internals::store::Store;
use jiff::Timestamp;

use crate::sample::tweak;
use crate::world::World;

pub const COMMITS: usize = 400;
pub const NEW_RIG: usize = 200;
pub const BROKEN: std::ops::Range<usize> = 150..160;
/// `Zip` is last in the alphabet, and `Old` is removed at commit 350.
const STEPS: [(&str, usize, f64); 8] = [
    ("Parse", 100, 1.0),
    ("Parse", 300, -0.09),
    ("Render", 120, 0.3),
    ("Render", 140, 1.0 / 1.3 - 1.0),
    ("Render", 380, -0.2),
    ("Zip", 380, 2.0),
    ("Old", 50, 4.0),
    ("Load", 250, 0.05),
];

/// One commit a day, from 2024-01-01.
pub fn date(index: usize) -> Timestamp {
    Timestamp::from_second(1_704_110_400 + 86_400 * index as i64).unwrap()
}

pub fn series_id(branch: &str, suite: &str, benchmark: &str) -> String {
    let timeline = Timeline { repo: RepoId(0), branch: branch.to_owned(), suite: suite.to_owned() };
    timeline.series_id(&key(benchmark))
}

fn key(benchmark: &str) -> RowKey {
    RowKey::new("micro", benchmark, "time", &Scenario::new())
}

fn row(name: &str, index: usize) -> Row {
    // Twelve of the cases get faster, one after another.
    let number = name.strip_prefix("Case/3").and_then(|number| number.parse::<usize>().ok());
    let faster = number.filter(|number| *number < 12).map(|number| (name, 10 + number, -0.1));
    let steps = || STEPS.into_iter().filter(|step| step.0 == name).chain(faster);
    let level: f64 = steps().filter(|step| step.1 <= index).map(|step| 1.0 + step.2).product();
    let machine = [1.0, 1.2, 0.9][index / 30 % 3] * if index < NEW_RIG { 1.0 } else { 0.6 };
    let noise = (index * index * 7 % 11) as f64 / 1000.0 - 0.005;
    let (verdict, change) = match steps().find(|step| step.1 == index) {
        Some(step) => (if step.2 > 0.0 { Regressed } else { Improved }, step.2),
        None => (Unchanged, noise),
    };
    let median = 1000.0 * level * machine * (1.0 + 4.0 * noise);
    Row {
        head: Summary::of([0.96, 1.0, 1.06].map(|share| share * median).to_vec()),
        verdict: Some(verdict),
        change: Some(change),
        interval: Some([0.985, 1.015].map(|share| share * (1.0 + change) - 1.0)),
        threshold: 0.02,
        ..Row::new(key(name), "ns")
    }
}

/// Its job is number `first_job + index`.
fn run(commits: &[Sha], index: usize, names: &[String], first_job: usize) -> (CommitInfo, RunFile) {
    let base = if index == BROKEN.end { BROKEN.start - 1 } else { index.saturating_sub(1) };
    let mut run = RunFile::new("", commits[base].clone(), commits[index].clone());
    if BROKEN.contains(&index) {
        let failure = Failure::of_run("exited with status 1".to_owned());
        run.failures.push(Failure {
            side: Some(Side::Head),
            stage: FailureStage::Build,
            ..failure
        });
    } else {
        let names = names.iter().filter(|name| *name != "Old" || index < 350);
        run.rows = names.map(|name| row(name, index)).collect();
    }
    let parent = index.checked_sub(1).map(|before| commits[before].clone());
    let info = CommitInfo {
        depth: index as u64 + 2,
        committed_at: date(index),
        about: About {
            title: format!("Step <b>{index}</b>"),
            pull: Some(index as u64 + 1),
            parent,
        },
        label: None,
        job: Some(JobId((first_job + index) as u64)),
        setups: [("micro".to_owned(), (index < NEW_RIG).to_string())].into(),
    };
    (info, run)
}

/// `default` measures every commit of `main`, and `load` too. `stable` has every tenth of the first 200.
/// The tags `v1.0.0` and `v2.0.0` are on commits 90 and 305.
pub async fn world() -> (World, Vec<Sha>) {
    let mut world = World::new().await;
    let mut commits = vec![world.tip().await];
    for index in 0..COMMITS {
        let edit = tweak(&index.to_string());
        commits.push(world.github.commit(world.repo, &commits[index], &edit).await.unwrap());
    }
    commits.remove(0);
    world.github.set_branch(world.repo, "main", &commits[COMMITS - 1]).await.unwrap();
    for (tag, index) in [("v1.0.0", 90), ("v2.0.0", 305), ("nightly", 10)] {
        world.github.tag(world.repo, tag, &commits[index]).await.unwrap();
    }
    world.ask("will", tweak("a")).await;
    world.stop_bot().await;

    let store = Store::open(&world.dir.path().join("data")).unwrap();
    let named = |names: &[&str]| Vec::from_iter(names.iter().map(|name| name.to_string()));
    let mut many = named(&["Parse", "Render", "Zip", "Old"]);
    many.extend((0..314).map(|number| format!("Case/{number:03}")));
    for (branch, suite, names, first_job, count) in [
        ("main", "default", many, 1000, COMMITS),
        ("main", "load", named(&["Load"]), 2000, COMMITS),
        ("stable", "default", named(&["Case/000"]), 3000, NEW_RIG),
    ] {
        let timeline =
            Timeline { repo: RepoId(world.repo.0), branch: branch.into(), suite: suite.into() };
        let indexes = (0..count).step_by(if branch == "stable" { 10 } else { 1 });
        let runs = indexes.map(|index| run(&commits, index, &names, first_job));
        history::record(&store, &timeline, runs.collect()).await.unwrap();
    }
    drop(store);
    world.start_bot().await;
    (world, commits)
}
