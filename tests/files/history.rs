//! A branch's history, and the steps found in it.

use std::collections::BTreeSet;

use benchbot::internals::bot::ids::{JobId, RepoId};
use benchbot::internals::history;
use benchbot::internals::history::{CommitInfo, CommitStatus, Evidence, Search, Timeline};
use benchbot::internals::model::Verdict::{Improved, Inconclusive, Regressed, Unchanged};
use benchbot::internals::model::{Failure, FailureStage, RunFile, Sha, Side, Summary, Verdict};
use benchbot::internals::store::{Store, tables};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tempfile::TempDir;

use crate::report::{row, run};

fn sha(commit: u64) -> Sha {
    format!("{commit:040}").parse().unwrap()
}

/// Commit number `commit`, where `parse` took about `ns`.
fn measured(commit: u64, ns: f64, verdict: Verdict) -> (CommitInfo, RunFile) {
    let jitter = 1.0 + (commit * 7 % 5) as f64 / 1000.0;
    let mut run = run(verdict, vec![row("parse", verdict, ns * jitter, 0.0)]);
    (run.base.sha, run.head.sha) = (sha(commit.saturating_sub(1)), sha(commit));
    match verdict {
        Inconclusive => run.rows[0].interval = Some([-0.2, 0.25]),
        Regressed => (run.rows[0].change, run.rows[0].interval) = (Some(0.2), Some([0.19, 0.21])),
        _ => {}
    }
    let entry = CommitInfo {
        depth: commit,
        setups: [("micro".to_owned(), "a".to_owned())].into(),
        ..Default::default()
    };
    (entry, run)
}

/// Forty commits, of which those from number 20 are a fifth slower.
fn slower_from_20(verdict: impl Fn(u64) -> Verdict) -> Vec<(CommitInfo, RunFile)> {
    (0..40)
        .map(|commit| measured(commit, if commit < 20 { 100.0 } else { 120.0 }, verdict(commit)))
        .collect()
}

fn called_at_20(commit: u64) -> Verdict {
    if commit == 20 { Regressed } else { Unchanged }
}

fn nearly_called_at_20() -> Vec<(CommitInfo, RunFile)> {
    let mut runs = slower_from_20(|_| Inconclusive);
    runs[20].1.rows[0].change = Some(0.18);
    runs
}

struct Branch {
    store: Store,
    timeline: Timeline,
    _folder: TempDir,
}

impl Branch {
    async fn with(runs: Vec<(CommitInfo, RunFile)>) -> Branch {
        let folder = TempDir::new().unwrap();
        let timeline = Timeline {
            repo: RepoId(1),
            branch: "release/1".to_owned(),
            suite: "default".to_owned(),
        };
        let store = Store::open(folder.path()).unwrap();
        history::record(&store, &timeline, runs).await.unwrap();
        Branch { store, timeline, _folder: folder }
    }

    async fn record(&self, run: (CommitInfo, RunFile)) {
        history::record(&self.store, &self.timeline, vec![run]).await.unwrap();
    }

    fn medians(&self) -> Vec<Option<u32>> {
        let series = &history::series(&self.store, &self.timeline).unwrap()[0];
        let commits = history::commits(&self.store, &self.timeline).unwrap();
        let points = history::points(&self.store, &self.timeline, series, &commits).unwrap();
        points.into_iter().map(|point| Some(point?.median as u32)).collect()
    }

    /// Also checks the index of steps against it.
    fn series(&self) -> history::Series {
        let series = history::series(&self.store, &self.timeline).unwrap().remove(0);
        let steps = series.steps.iter().filter(|step| step.evidence != Evidence::Machine);
        let keys =
            steps.map(|step| tables::step_key(self.timeline.repo, step.position, &series.id));
        let indexed = self.store.scan(&tables::STEP_INDEX, "").map(|entry| entry.unwrap().0);
        assert_eq!(BTreeSet::from_iter(indexed), keys.collect());
        series
    }

    /// In percent of the first.
    fn levels(&self) -> Vec<i64> {
        let commits = history::commits(&self.store, &self.timeline).unwrap();
        let points =
            history::points(&self.store, &self.timeline, &self.series(), &commits).unwrap();
        let levels = history::levels(&self.series(), &history::track(&commits, &points));
        levels.iter().map(|level| (100.0 * level.value / levels[0].value).round() as i64).collect()
    }

    /// Of each step, in percent.
    fn remaining(&self) -> Vec<Option<i64>> {
        let steps = self.series().steps.into_iter();
        steps.map(|step| step.remaining().map(|left| (100.0 * left).round() as i64)).collect()
    }

    fn suspects(&self) -> Vec<(Sha, Sha)> {
        let series = history::series(&self.store, &self.timeline).unwrap();
        history::suspects(&series).map(|(_, step)| (step.good.clone(), step.bad.clone())).collect()
    }
}

#[tokio::test]
async fn commits_keep_their_order_however_they_arrive_and_a_repeat_replaces_its_point() {
    let branch = Branch::with(vec![measured(3, 30.0, Unchanged)]).await;
    for (commit, ns) in [(1, 10.0), (2, 99.0), (2, 20.0), (2, 20.0)] {
        branch.record(measured(commit, ns, Unchanged)).await;
    }
    assert_eq!(branch.medians(), [Some(10), Some(20), Some(30)]);
    assert_eq!(history::timelines(&branch.store, RepoId(1)).unwrap().len(), 1);
    assert_eq!(history::timelines(&branch.store, RepoId(11)).unwrap(), []);
}

#[tokio::test]
async fn a_row_that_is_missing_for_hundreds_of_commits_keeps_its_points_in_place() {
    let mut runs: Vec<_> = (0..300).map(|commit| measured(commit, 50.0, Unchanged)).collect();
    runs[1..299].iter_mut().for_each(|(_, run)| run.rows.clear());
    let medians = Branch::with(runs).await.medians();
    assert_eq!(
        (medians[0], medians[299], medians.iter().flatten().count()),
        (Some(50), Some(50), 2)
    );
}

#[tokio::test]
async fn a_paired_call_is_a_suspect_at_once_and_only_once() {
    let mut runs = slower_from_20(called_at_20);
    let later = runs.split_off(21);
    let branch = Branch::with(runs).await;
    assert_eq!(branch.suspects(), [(sha(19), sha(20))]);
    history::record(&branch.store, &branch.timeline, later).await.unwrap();
    assert_eq!(branch.suspects(), [(sha(19), sha(20))]);
}

#[tokio::test]
async fn filling_in_skipped_commits_moves_the_blame_to_the_right_one() {
    let branch = Branch::with(vec![paired(0, 1, 0.0, 100.0), paired(1, 5, 0.2, 120.0)]).await;
    assert_eq!(branch.suspects(), [(sha(1), sha(5))]);
    for run in [paired(1, 4, 0.2, 120.0), paired(1, 3, 0.2, 120.0), paired(1, 2, 0.0, 100.0)] {
        branch.record(run).await;
    }
    assert_eq!(branch.suspects(), [(sha(2), sha(3))]);
}

#[tokio::test]
async fn a_step_that_a_paired_run_could_not_quite_call_is_suspected_with_the_commits_around_it() {
    assert_eq!(Branch::with(nearly_called_at_20()).await.suspects(), [(sha(17), sha(22))]);
}

#[tokio::test]
async fn a_step_that_paired_runs_rule_out_is_the_machines() {
    let branch = Branch::with(slower_from_20(|_| Unchanged)).await;
    let steps = &history::series(&branch.store, &branch.timeline).unwrap()[0].steps;
    assert_eq!((steps.len(), &steps[0].at, steps[0].evidence), (1, &sha(20), Evidence::Machine));
    assert_eq!(branch.suspects(), []);
}

#[tokio::test]
async fn a_gain_or_a_change_of_setup_or_unit_raises_no_alarm() {
    let changes: [fn(&mut (CommitInfo, RunFile)); 3] = [
        |(entry, _)| _ = entry.setups.insert("micro".to_owned(), "b".to_owned()),
        |(_, run)| run.rows[0].unit = "cycles".to_owned(),
        |(_, run)| (run.rows[0].verdict, run.rows[0].change) = (Some(Improved), Some(-0.1)),
    ];
    for change in changes {
        let mut runs = nearly_called_at_20();
        runs[20..].iter_mut().for_each(change);
        assert_eq!(Branch::with(runs).await.suspects(), []);
    }
}

#[tokio::test]
async fn a_force_push_takes_its_steps_away_and_a_deleted_branch_leaves_nothing() {
    let branch = Branch::with(slower_from_20(called_at_20)).await;
    let (store, timeline) = (&branch.store, &branch.timeline);
    let all: Vec<Sha> = (0..40).map(sha).collect();
    history::drop_commits(store, timeline, &all[20..]).await.unwrap();
    assert_eq!((branch.medians().len(), branch.suspects()), (20, vec![]));

    history::drop_commits(store, timeline, &all).await.unwrap();
    assert_eq!(history::timelines(store, timeline.repo).unwrap(), []);
    assert_eq!(history::series(store, timeline).unwrap(), []);
    assert_eq!(store.scan(&tables::STEP_INDEX, "").count(), 0);
    branch.record(measured(50, 7.0, Unchanged)).await;
    assert_eq!(branch.medians(), [Some(7)]);
}

/// With so many rows that their series are written in several batches.
fn wide(commit: u64, ns: f64, verdict: Verdict) -> (CommitInfo, RunFile) {
    let (info, mut run) = measured(commit, ns, verdict);
    run.rows = vec![run.rows[0].clone(); 1000];
    run.rows.iter_mut().zip(0..).for_each(|(row, number)| row.key.benchmark = format!("{number}"));
    (info, run)
}

impl Branch {
    fn all_series(&self) -> Vec<history::Series> {
        history::series(&self.store, &self.timeline).unwrap()
    }

    /// Makes `change` fail at its last series, which leaves the store as a crash there would.
    async fn cut_short(&self, change: impl Future<Output = anyhow::Result<()>>) {
        let before = self.all_series();
        let last = before.iter().map(|series| &series.id).max().unwrap();
        let unreadable = tables::series_key(self.timeline.repo, last) + "x";
        self.store.put(&tables::POINTS, &unreadable, &Vec::new()).await.unwrap();
        change.await.unwrap_err();
        self.store.remove(&tables::POINTS, &unreadable).await.unwrap();
        let written = self.all_series().iter().zip(&before).filter(|(new, old)| new != old).count();
        assert!((1..before.len()).contains(&written), "{written}");
    }
}

#[tokio::test]
async fn a_record_that_is_cut_short_can_be_made_again_or_taken_back_by_a_force_push() {
    let branch = Branch::with(vec![wide(1, 100.0, Unchanged), wide(2, 100.0, Unchanged)]).await;
    let (store, timeline, slow) = (&branch.store, &branch.timeline, [sha(3)]);
    let record = || history::record(store, timeline, vec![wide(3, 120.0, Regressed)]);
    let force_push = || history::drop_commits(store, timeline, &slow);
    let without = branch.all_series();
    record().await.unwrap();
    let with = branch.all_series();

    branch.cut_short(force_push()).await;
    force_push().await.unwrap();
    assert!(branch.all_series() == without);

    branch.cut_short(record()).await;
    force_push().await.unwrap();
    assert!(branch.all_series() == without);
    assert_eq!(store.scan(&tables::STEP_INDEX, "").count(), 0);

    branch.cut_short(record()).await;
    record().await.unwrap();
    assert!(branch.all_series() == with);
    assert_eq!(store.scan(&tables::STEP_INDEX, "").count(), with.len());
}

#[tokio::test]
async fn a_commit_is_marked_only_with_its_own_failures() {
    let failing = |commit, side, stage, group: Option<&str>| {
        let (entry, mut run) = measured(commit, 1.0, Unchanged);
        let (side, group) = (Some(side), group.map(str::to_owned));
        run.failures.push(Failure {
            side,
            stage,
            group,
            reason: String::new(),
            log: String::new(),
        });
        run.rows.retain(|_| stage == FailureStage::Run);
        (entry, run)
    };
    let runs = vec![
        failing(1, Side::Head, FailureStage::Run, Some("soak")),
        failing(2, Side::Head, FailureStage::Build, None),
        failing(3, Side::Base, FailureStage::Run, Some("soak")),
    ];
    let branch = Branch::with(runs).await;
    let micro = CommitStatus { passed: vec!["micro".to_owned()], ..CommitStatus::default() };
    let expected = [
        Some(CommitStatus { failed: vec!["soak".to_owned()], ..micro.clone() }),
        Some(CommitStatus { build_failed: true, ..CommitStatus::default() }),
        Some(micro),
        None,
    ];
    assert_eq!(
        history::outcomes(&branch.store, &branch.timeline, &[1, 2, 3, 4].map(sha)).unwrap(),
        expected
    );
}

#[tokio::test]
async fn a_pull_requests_table_notes_a_row_that_is_noisy_on_its_own_rig() {
    let branch =
        Branch::with((0..6).map(|commit| measured(commit, 100.0, Inconclusive)).collect()).await;
    let notes = |rig: Option<&str>| {
        let (_, mut run) = measured(99, 110.0, Regressed);
        run.rig.name = rig.map(str::to_owned);
        history::note_noise(&branch.store, branch.timeline.repo, &mut run).unwrap();
        run.notes
    };
    let note = "The time of `parse` is known to be noisy on this rig: 6 of its last 6 runs on `release/1` were inconclusive.";
    assert_eq!(notes(None), [note]);
    assert_eq!(notes(Some("quiet")), [""; 0]);
}

/// The commits take turns on two hosts, of which the second is three times as slow.
fn on_two_hosts(mut runs: Vec<(CommitInfo, RunFile)>) -> Vec<(CommitInfo, RunFile)> {
    for (entry, run) in runs.iter_mut().skip(1).step_by(2) {
        entry.setups.insert("micro".to_owned(), "b".to_owned());
        run.rows[0].head.as_mut().unwrap().median *= 3.0;
    }
    runs
}

#[tokio::test]
async fn a_paired_call_stands_whatever_else_changed_and_a_pool_shows_its_steps() {
    let mut runs = slower_from_20(called_at_20);
    assert_eq!(Branch::with(on_two_hosts(runs.clone())).await.suspects(), [(sha(19), sha(20))]);
    assert_eq!(Branch::with(runs.split_off(20)).await.suspects(), [(sha(19), sha(20))]);
    let unclear = on_two_hosts(nearly_called_at_20());
    assert_eq!(Branch::with(unclear).await.suspects(), [(sha(14), sha(24))]);
}

#[tokio::test]
async fn a_run_that_was_paired_with_itself_does_not_blame_the_machine() {
    let mut runs = slower_from_20(|_| Unchanged);
    runs[20].1.base.sha = sha(20);
    assert_eq!(Branch::with(runs).await.suspects(), [(sha(17), sha(22))]);
}

#[test]
fn only_what_bears_on_a_row_changes_its_setup() {
    let setup = |top: &str, own: &str| {
        let suite = format!("{top}\n[[benchmark]]\nname = 'micro'\nrun = 'a'\n{own}");
        history::setups("default", &suite.parse().unwrap(), &measured(1, 1.0, Unchanged).1)
    };
    let others = "[[benchmark]]\nname = 'other'\nrun = 'b'\n[[rule]]\nignore = true\n[measure]\nbudget = '1m'";
    assert_eq!(setup("", ""), setup("timeout = '2h' # longer", others));
    assert_ne!(setup("", ""), setup("build = 'make'", ""));
    assert_ne!(setup("", ""), setup("", "before = 'c'"));
}

#[tokio::test]
async fn a_long_history_that_grows_a_commit_at_a_time_has_the_steps_of_one_recorded_whole() {
    let commit = |number: u64| {
        let level = [100, 255, 280, 510].iter().filter(|from| number >= **from).count();
        let verdict = if number == 280 { Regressed } else { Inconclusive };
        measured(number, 100.0 + 20.0 * level as f64, verdict)
    };
    let whole = Branch::with((0..820).map(commit).collect()).await;
    let grown = Branch::with((0..495).map(commit).collect()).await;
    for number in 495..820 {
        grown.record(commit(number)).await;
    }
    let [whole, grown] =
        [whole, grown].map(|it| history::series(&it.store, &it.timeline).unwrap().remove(0));
    let places = |series: &history::Series| {
        Vec::from_iter(series.steps.iter().map(|step| (step.at.clone(), step.evidence)))
    };
    assert_eq!((places(&grown), &grown.recent), (places(&whole), &whole.recent));
    assert_eq!(whole.steps.len(), 4);
}

/// Commit number `commit` beside `base`, on a machine that takes `ns` whatever the code.
fn paired(base: u64, commit: u64, change: f64, ns: f64) -> (CommitInfo, RunFile) {
    let verdict = match change {
        0.02.. => Regressed,
        ..-0.02 => Improved,
        _ => Unchanged,
    };
    let (info, mut run) = measured(commit, ns, verdict);
    (run.base.sha, run.rows[0].change) = (sha(base), Some(change));
    run.rows[0].interval = Some([change - 0.01, change + 0.01]);
    (info, run)
}

fn chain(changes: impl IntoIterator<Item = f64>) -> Vec<(CommitInfo, RunFile)> {
    changes
        .into_iter()
        .zip(1..)
        .map(|(change, commit)| paired(commit - 1, commit, change, 100.0))
        .collect()
}

#[tokio::test]
async fn a_regression_stands_until_the_level_is_back_and_a_later_one_does_not_revive_it() {
    let branch = Branch::with(chain([0.0, 1.0, 0.004, -0.09, 0.5, -1.0 / 3.0, -0.45, 0.3])).await;
    assert_eq!(branch.levels(), [100, 200, 200, 182, 273, 182, 100, 130]);
    assert_eq!(branch.remaining(), [0, 0, 0, -33, -28, 30].map(Some));
}

#[tokio::test]
async fn commits_that_are_filled_in_against_one_base_show_a_step_once_and_its_repair() {
    let branch = Branch::with(vec![paired(0, 1, 0.0, 100.0)]).await;
    for (commit, change) in [(6, 0.001), (5, 0.002), (4, 0.205), (3, 0.2), (2, 0.0)] {
        branch.record(paired(1, commit, change, 100.0)).await;
    }
    assert_eq!(
        (branch.levels(), branch.remaining()),
        (vec![100, 100, 120, 120, 100, 100], vec![Some(0), Some(-17)])
    );
}

#[tokio::test]
async fn an_old_regression_is_known_to_be_fixed_without_its_points() {
    let changes = |commit| match commit {
        10 | 900 => 0.5,
        700 => -0.2,
        800 => -1.0 / 6.0,
        _ => 0.0,
    };
    let mut runs = chain((0..950).map(changes)).into_iter();
    let branch = Branch::with(runs.by_ref().take(600).collect()).await;
    for (count, left) in [(99, 50), (2, 20), (98, 20), (2, 0), (149, 0)] {
        history::record(&branch.store, &branch.timeline, runs.by_ref().take(count).collect())
            .await
            .unwrap();
        assert_eq!(branch.remaining()[0], Some(left));
    }
}

#[tokio::test]
async fn a_step_of_the_medians_moves_the_level_only_if_the_unclear_runs_agree() {
    let doubtful = Branch::with(slower_from_20(|_| Inconclusive)).await;
    assert_eq!(doubtful.suspects(), []);
    assert_eq!((doubtful.levels()[39], doubtful.remaining()), (100, vec![None]));
    let agreed = Branch::with(nearly_called_at_20()).await;
    assert_eq!((agreed.levels()[39], agreed.remaining()), (120, vec![Some(20)]));

    let mut runs = slower_from_20(|_| Inconclusive);
    runs.iter_mut().for_each(|(_, run)| run.rows[0].interval = Some([-0.1, 0.1]));
    assert_eq!(Branch::with(runs).await.series().steps[0].evidence, Evidence::Machine);
}

/// An exact metric with these values, each paired with the one before.
fn counts(values: &[f64]) -> Vec<(CommitInfo, RunFile)> {
    let runs = values.iter().zip(0..).map(|(value, commit): (_, u64)| {
        let before = values[commit.saturating_sub(1) as usize];
        let (info, mut run) = paired(commit, commit + 1, value - before, 1.0);
        let change = Some(value / before - 1.0).filter(|change| change.is_finite());
        let row = &mut run.rows[0];
        (row.head, row.change, row.interval) = (Summary::of(vec![*value]), change, None);
        (info, run)
    });
    runs.collect()
}

#[tokio::test]
async fn values_at_and_below_zero_are_drawn_as_they_are_and_judged_by_where_they_went() {
    for (values, worse_and_standing) in [
        (&[0.0, 3.0, 3.0][..], &[(true, true)][..]),
        (&[0.0, 1.0, 5.0, 0.0], &[(true, false), (true, false), (false, true)]),
        (&[100.0, 0.0, 10.0], &[(false, true), (true, true)]),
        (&[10.0, -10.0, -10.0, 10.0], &[(false, false), (true, true)]),
        (&[-10.0, -12.0, -11.0], &[(false, true), (true, true)]),
    ] {
        let series = Branch::with(counts(values)).await.series();
        assert_eq!(Vec::from_iter(series.recent.iter().map(|it| f64::from(it.round()))), values);
        assert_eq!(
            Vec::from_iter(series.steps.iter().map(|it| (it.is_worse, it.stands()))),
            worse_and_standing
        );
    }
}

/// Whatever the order of measuring and the bases, the steps are those of the code.
#[tokio::test]
async fn every_way_of_pairing_a_history_gives_the_same_steps() {
    let mut rng = StdRng::seed_from_u64(17);
    for _ in 0..30 {
        let changes =
            Vec::from_iter((0..12).map(|_| [1.0, 1.0, 1.0, 0.5, 1.2, 3.0][rng.random_range(0..6)]));
        let level = |commit: u64| changes[1..=commit as usize].iter().product::<f64>();
        let mut runs = Vec::from_iter((1..12).map(|commit| {
            let base = rng.random_range(0..commit);
            paired(base, commit, level(commit) / level(base) - 1.0, 100.0 * level(commit))
        }));
        runs.shuffle(&mut rng);
        let steps = Branch::with(runs).await.series().steps;
        let found =
            steps.iter().map(|step| (step.at.clone(), (100.0 * step.change.unwrap()).round()));
        let real = (1..12)
            .map(|at| (sha(at), (100.0 * changes[at as usize] - 100.0).round()))
            .filter(|it| it.1 != 0.0);
        assert_eq!(Vec::from_iter(found), Vec::from_iter(real));
    }
}

#[tokio::test]
async fn a_creep_is_one_regression_and_is_not_bisected() {
    let level = |commit: u64| 100.0 * 1.01f64.powi(commit.clamp(20, 50) as i32 - 20);
    let runs = (1..100).map(|at| paired(at - 1, at, level(at) / level(at - 1) - 1.0, level(at)));
    let branch = Branch::with(runs.collect()).await;
    let steps = Vec::from_iter(branch.series().steps.into_iter().filter(|step| step.stands()));
    let [step] = &steps[..] else { panic!("{steps:?}") };
    assert_eq!((step.evidence, step.is_worse, branch.suspects()), (Evidence::Drift, true, vec![]));
    assert!((0.28..0.36).contains(&step.change.unwrap()), "{step:?}");
}

#[tokio::test]
async fn a_bisection_confirms_a_step_of_the_medians_or_withdraws_a_call() {
    for (runs, is_real, expected) in [
        (slower_from_20(|_| Inconclusive), true, (120, Some(20))),
        (slower_from_20(called_at_20), false, (100, None)),
    ] {
        let branch = Branch::with(runs).await;
        let search =
            Search { job: JobId(1), after_depth: 17, up_to_depth: 20, is_real: Some(is_real) };
        let rows = [(branch.series().key, search)].into();
        history::record_search(&branch.store, &branch.timeline, (sha(20), None), rows)
            .await
            .unwrap();
        assert_eq!((branch.levels()[39], branch.remaining()[0]), expected);
        branch.record(measured(40, 120.0, Unchanged)).await;
        assert_eq!((branch.levels()[40], branch.remaining()[0]), expected);
    }
}

#[tokio::test]
async fn a_later_release_of_an_old_branch_does_not_fix_a_newer_ones_regression() {
    let branch = Branch::with(Vec::new()).await;
    for (tag, base, commit, change) in
        [("v1.8", 0, 100, 0.0), ("v2.0", 100, 200, 0.5), ("v1.9", 100, 205, -0.2)]
    {
        let (info, run) = paired(base, commit, change, 100.0);
        branch.record((CommitInfo { label: Some(tag.to_owned()), ..info }, run)).await;
    }
    assert_eq!(
        (branch.levels(), branch.remaining()),
        (vec![100, 80, 150], vec![Some(0), Some(50)])
    );
    assert_eq!(branch.suspects(), [(sha(100), sha(200))]);
}

#[tokio::test]
async fn a_row_that_is_only_shown_has_a_level_but_no_steps() {
    let mut runs = chain((0..40).map(|at| if at == 30 { 0.5 } else { 0.0 }));
    runs.iter_mut().for_each(|(_, run)| run.rows[0].verdict = None);
    let branch = Branch::with(runs).await;
    assert_eq!((&branch.levels()[29..31], branch.series().steps), (&[100, 150][..], vec![]));
}

#[tokio::test]
async fn a_revert_fixes_the_commit_that_it_mirrors_and_not_a_later_one() {
    let changes = |commit| match commit {
        10 => 1.0,
        400 => 0.2,
        600 => -0.5,
        _ => 0.0,
    };
    let mut runs = chain((0..1000).map(changes)).into_iter();
    let branch = Branch::with(runs.by_ref().take(590).collect()).await;
    for _ in 0..5 {
        history::record(&branch.store, &branch.timeline, runs.by_ref().take(80).collect())
            .await
            .unwrap();
        assert_eq!(branch.remaining(), [0, 20, -50].map(Some));
    }
}

#[tokio::test]
async fn a_creep_that_fills_half_of_a_short_history_is_seen_at_once_and_counted_once() {
    let level = |commit: u64| 100.0 * 1.013f64.powi(commit.clamp(12, 22) as i32 - 12);
    let run = |at: u64| {
        paired(
            at - 1,
            at,
            level(at) / level(at - 1) - 1.0 + (at % 3) as f64 / 500.0 - 0.002,
            level(at),
        )
    };
    let branch = Branch::with((1..22).map(run).collect()).await;
    for at in 22..40 {
        branch.record(run(at)).await;
        assert_eq!(
            Vec::from_iter(branch.series().steps.iter().map(|it| it.evidence)),
            [Evidence::Drift]
        );
        assert!((113..=115).contains(branch.levels().last().unwrap()));
    }
}

#[tokio::test]
async fn a_search_over_two_steps_is_noted_on_the_one_that_has_its_commit() {
    let branch = Branch::with(vec![
        paired(0, 10, 0.2, 100.0),
        paired(10, 20, 0.5, 100.0),
        paired(20, 30, 0.0, 100.0),
    ])
    .await;
    let search = Search { job: JobId(1), after_depth: 0, up_to_depth: 30, is_real: Some(true) };
    let rows = [(branch.series().key, search)].into();
    history::record_search(&branch.store, &branch.timeline, (sha(30), Some(14)), rows)
        .await
        .unwrap();
    let series = branch.series();
    assert_eq!(
        Vec::from_iter(series.steps.iter().map(|it| series.search_of(it).is_some())),
        [false, true]
    );
}

#[tokio::test]
async fn a_step_of_the_medians_keeps_its_standing_as_it_passes_out_of_the_commits_that_are_read() {
    let run = |commit| measured(commit, if commit < 20 { 100.0 } else { 120.0 }, Unchanged);
    let mut runs = Vec::from_iter((0..510).map(run));
    runs[20].1.base.sha = sha(20);
    let branch = Branch::with(runs).await;
    for commit in 510..525 {
        branch.record(run(commit)).await;
        assert_eq!(branch.remaining(), [Some(20)], "{commit}");
    }
}

#[tokio::test]
async fn a_fall_to_zero_that_is_measured_as_nearly_all_fixes_a_step_from_zero() {
    let mut runs = counts(&[0.0, 471.0, 0.0]);
    runs[2].1.rows[0].change = Some(-0.998);
    assert_eq!(Branch::with(runs).await.remaining()[0], Some(0));
}
