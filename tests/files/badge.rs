//! What the badge says of whole histories, paired and inserted. Many are random, from fixed seeds.

use benchbot::internals::bot::ids::{RepoId, User};
use benchbot::internals::history::{
    self, ChangePoint, CommitInfo, Evidence, Series, Tally, Timeline, inserted,
};
use benchbot::internals::model::{Better, Row, RowKey, RunFile, Scenario, Sha, Summary, Verdict};
use benchbot::internals::stats;
use benchbot::internals::store::Store;
use benchbot::internals::store::results::{Inserted, Measurement, Value};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

const HISTORIES: usize = 200;
const THRESHOLD: f64 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Paired,
    Inserted,
}

/// One commit's result. The change and its margin are logs, and an inserted result has neither.
#[derive(Clone, Copy, Debug)]
struct Run {
    median: f64,
    change: f64,
    margin: f64,
}

impl Run {
    fn worse_by(self, log: f64) -> Run {
        Run { median: self.median * log.exp(), change: self.change + log, ..self }
    }

    fn row(self, name: &str) -> Row {
        let Run { median, change, margin } = self;
        let verdict = match change.abs() >= THRESHOLD.max(margin + THRESHOLD / 4.0) {
            true if change > 0.0 => Verdict::Regressed,
            true => Verdict::Improved,
            false if change.abs() + margin <= THRESHOLD => Verdict::Unchanged,
            false => Verdict::Inconclusive,
        };
        Row {
            verdict: Some(verdict),
            change: Some(change.exp_m1()),
            interval: Some([change - margin, change + margin].map(f64::exp_m1)),
            threshold: THRESHOLD,
            head: Summary::of(vec![median]),
            ..Row::new(RowKey::new("micro", name, "time", &Scenario::new()), "ms")
        }
    }
}

/// Records each history as a row of one timeline.
async fn record(kind: Kind, histories: &[Vec<Run>]) -> Vec<Series> {
    let folder = tempfile::tempdir().unwrap();
    let (store, repo) = (Store::open(folder.path()).unwrap(), RepoId(1));
    let sha = |commit: usize| format!("{commit:040}").parse::<Sha>().unwrap();
    let commits = (0..histories.iter().map(Vec::len).max().unwrap()).map(|at| {
        let rows = histories.iter().enumerate();
        let rows = rows.filter_map(|(row, runs)| Some(runs.get(at)?.row(&format!("{row:05}"))));
        let run = RunFile { rows: rows.collect(), ..RunFile::new("default", sha(at), sha(at + 1)) };
        (CommitInfo { depth: at as u64, ..Default::default() }, run)
    });
    if kind == Kind::Paired {
        let timeline = Timeline { repo, branch: "main".into(), suite: "default".into() };
        history::record(&store, &timeline, commits.collect()).await.unwrap();
    } else {
        let results = commits.map(|(info, run)| (info, as_inserted(run))).collect();
        inserted::record(&store, repo, &Default::default(), results).await.unwrap();
    }
    history::series(&store, &history::timelines(&store, repo).unwrap()[0]).unwrap()
}

fn as_inserted(run: RunFile) -> Inserted {
    let measurement = |row: Row| Measurement {
        scenario: row.key.benchmark,
        metric: row.key.metric,
        unit: row.unit,
        better: Better::Lower,
        value: Value::Number(row.head.unwrap().median),
    };
    Inserted {
        id: 1,
        inserted_by: User::benchbot(),
        measured_at: Default::default(),
        commit: run.head.sha,
        branch: None,
        metadata: Default::default(),
        measurements: run.rows.into_iter().map(measurement).collect(),
    }
}

fn badge(series: &Series) -> Tally {
    let mut tally = Tally::default();
    tally.add(&series.steps);
    tally
}

async fn badges(kind: Kind, histories: &[Vec<Run>]) -> Vec<Tally> {
    record(kind, histories).await.iter().map(badge).collect()
}

fn percent(badge: &Tally) -> f64 {
    100.0 * badge.change.unwrap_or(0.0)
}

/// Runs without noise, of these values.
fn exact(values: impl IntoIterator<Item = f64>) -> Vec<Run> {
    let runs = values.into_iter().scan(None, |before, median: f64| {
        let change = (median / before.replace(median).unwrap_or(median)).ln();
        Some(Run { median, change, margin: 0.0 })
    });
    runs.collect()
}

fn levels(levels: &[(f64, usize)]) -> Vec<Run> {
    exact(levels.iter().flat_map(|(level, commits)| vec![*level; *commits]))
}

fn normal(rng: &mut StdRng) -> f64 {
    (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0
}

fn with_noise(mut runs: Vec<Run>, noise: f64, rng: &mut StdRng) -> Vec<Run> {
    for run in &mut runs {
        run.median *= (noise * normal(rng)).exp();
        (run.change, run.margin) = (run.change + noise * normal(rng), 3.5 * noise);
    }
    runs
}

/// Steps of any size at any distance, creeps, reverts, outliers and noise.
fn wild(rng: &mut StdRng) -> Vec<Run> {
    let (mut level, mut slope, mut last_step) = (100.0, 0.0, 1.0);
    let values = (0..rng.random_range(5..90)).map(|_| {
        match rng.random_range(0..100) {
            0..5 => (last_step, level) = [rng.random_range(0.6..1.7)].map(|by| (by, level * by))[0],
            5..7 => level /= std::mem::replace(&mut last_step, 1.0),
            7..9 => slope = rng.random_range(-0.015..0.015),
            9..13 => slope = 0.0,
            13..15 => return level * rng.random_range(0.3..3.0),
            _ => {}
        }
        level *= 1.0 + slope;
        level
    });
    let runs = exact(values);
    with_noise(runs, [0.0, 0.003, 0.01, 0.05][rng.random_range(0..4)], rng)
}

/// Its colour holds exactly. Its size leaves out rests under the threshold, so it holds to within that.
#[track_caller]
fn assert_no_better(after: &Tally, before: &Tally, runs: &[Run]) {
    let holds = after.count.min(1) >= before.count.min(1)
        && after.is_clear >= before.is_clear
        && 100.0 + percent(after) >= (100.0 + percent(before)) / (1.0 + THRESHOLD);
    assert!(holds, "{before:?} became {after:?} with {runs:?}");
}

#[tokio::test]
async fn a_worse_result_never_makes_the_badge_better() {
    for kind in [Kind::Paired, Kind::Inserted] {
        let mut rng = StdRng::seed_from_u64(24);
        let mut histories = Vec::from_iter((0..HISTORIES).map(|_| wild(&mut rng)));
        let mut before = record(kind, &histories).await;
        assert!(before.iter().filter(|series| badge(series).count > 0).count() > HISTORIES / 3);
        // Enough in a row to make a level of their own.
        for _ in 0..6 {
            for (runs, series) in histories.iter_mut().zip(&before) {
                // Worse than the level that the medians are at, the paired level, and its own base.
                let medians = Vec::from_iter(runs.iter().map(|run| run.median));
                let since = stats::shifts(&medians).last().map_or(0, |shift| shift.index);
                let newest = stats::refine(&medians, stats::shifts(&medians)).pop();
                let level = newest.map_or(stats::median(&medians), |shift| shift.levels[1]);
                let drawn = series.recent.last().filter(|_| kind == Kind::Paired).copied();
                let median =
                    level.max(stats::median(&medians[since..])).max(drawn.unwrap_or(0.0).into());
                let same = Run { median, change: 0.0, ..runs[0] };
                runs.push(same.worse_by([0.001, 0.015, 0.1, 1.0][rng.random_range(0..4)]));
            }
            let after = record(kind, &histories).await;
            for ((after, before), runs) in after.iter().zip(&before).zip(&histories) {
                // The other property wins where the two newest results show a call to be an outlier.
                let is_outlier = |step: &ChangePoint| {
                    let place = (step.evidence, step.position.depth + 3);
                    step.standing.is_none() && place == (Evidence::Paired, runs.len() as u64)
                };
                if !after.steps.iter().any(is_outlier) {
                    assert_no_better(&badge(after), &badge(before), runs);
                }
            }
            before = after;
        }
    }
}

/// Two or three levels that are well apart, each of at least ten commits.
fn clear(rng: &mut StdRng) -> Vec<Run> {
    let mut values = vec![100.0, 125.0, 170.0, 260.0];
    let count = rng.random_range(1..=3);
    let mut level =
        || (values.swap_remove(rng.random_range(0..values.len())), rng.random_range(12..40));
    let runs = levels(&Vec::from_iter((0..count).map(|_| level())));
    with_noise(runs, [0.0, 0.001, 0.003][rng.random_range(0..3)], rng)
}

#[tokio::test]
async fn one_outlier_changes_nothing() {
    type Spoil = fn(&mut [Run], f64);
    let spoilers: [(Kind, Spoil); 5] = [
        (Kind::Inserted, |runs, by| runs[0].median *= by.exp()),
        // The machine was off for both sides.
        (Kind::Paired, |runs, by| runs[0].median *= by.exp()),
        // The run was too noisy to tell.
        (Kind::Paired, |runs, by| runs[0] = Run { margin: 2.0 * by.abs(), ..runs[0].worse_by(by) }),
        // Only its head was off, which the next run does not see.
        (Kind::Paired, |runs, by| runs[0] = runs[0].worse_by(by)),
        // The commit itself was, and the next puts it right.
        (Kind::Paired, |runs, by| {
            runs[0] = runs[0].worse_by(by);
            runs[1].change -= by;
        }),
    ];
    for (number, (kind, spoil)) in spoilers.into_iter().enumerate() {
        let mut rng = StdRng::seed_from_u64(number as u64);
        let clean = Vec::from_iter((0..HISTORIES).map(|_| clear(&mut rng)));
        let spoilt = clean.iter().cloned().map(|mut runs| {
            // A paired run is believed until its neighbours contradict it, so it needs plain ones.
            let is_plain = |at: &usize| {
                let around = at.checked_sub(2).and_then(|first| runs.get(first..at + 3));
                around.is_some_and(|around| around.iter().all(|run| run.change.abs() < THRESHOLD))
            };
            let places = Vec::from_iter((0..runs.len()).filter(|at| number < 2 || is_plain(at)));
            let by = rng.random_range(0.15..2.0) * if rng.random() { 1.0 } else { -1.0 };
            spoil(&mut runs[places[rng.random_range(0..places.len())]..], by);
            runs
        });
        let spoilt = Vec::from_iter(spoilt);
        let (expected, found) = (badges(kind, &clean).await, badges(kind, &spoilt).await);
        for ((expected, found), runs) in expected.iter().zip(&found).zip(&spoilt) {
            let is_same = (found.count, found.is_clear) == (expected.count, expected.is_clear)
                && ((100.0 + percent(found)) / (100.0 + percent(expected)) - 1.0).abs() < THRESHOLD;
            assert!(is_same, "outlier {number}: {expected:?} became {found:?} with {runs:?}");
        }
    }
}

#[tokio::test]
async fn a_still_slower_inserted_result_leaves_the_regression_and_then_adds_to_it() {
    let histories = [0, 1, 3, 4].map(|more| levels(&[(100.0, 60), (150.0, 4), (300.0, more)]));
    let badges = badges(Kind::Inserted, &histories).await;
    assert_eq!(
        Vec::from_iter(badges.iter().map(|badge| (badge.count, percent(badge).round()))),
        [(1, 50.0), (1, 50.0), (1, 50.0), (2, 200.0)]
    );
}

#[tokio::test]
async fn an_inserted_outlier_just_before_a_step_neither_splits_it_nor_hides_a_later_one() {
    let split = levels(&[(100.0, 26), (136.0, 1), (100.0, 2), (170.0, 30)]);
    let hidden = levels(&[(260.0, 23), (193.0, 1), (260.0, 2), (100.0, 18), (125.0, 13)]);
    let badges = badges(Kind::Inserted, &[split, hidden]).await;
    assert_eq!(
        Vec::from_iter(badges.iter().map(|badge| (badge.count, percent(badge).round()))),
        [(1, 70.0), (1, 25.0)]
    );
}

#[tokio::test]
async fn one_low_result_does_not_erase_a_regression() {
    for kind in [Kind::Paired, Kind::Inserted] {
        let history = |after| levels(&[(100.0, 60), (120.0, 5), (50.0, 1), (120.0, after)]);
        for series in record(kind, &[1, 2, 5, 40].map(history)).await {
            assert_eq!((badge(&series).count, percent(&badge(&series)).round()), (1, 20.0));
            assert!(series.steps[0].stands());
        }
    }
}

#[tokio::test]
async fn a_steady_creep_only_ever_adds_to_the_badge_and_it_keeps_up_with_the_chart() {
    for (kind, noise) in
        [Kind::Paired, Kind::Inserted].into_iter().flat_map(|kind| [(kind, 0.0), (kind, 0.003)])
    {
        let value = |commit: i32| 100.0 * 1.01f64.powi((commit - 59).max(0));
        let runs = with_noise(exact((0..130).map(value)), noise, &mut StdRng::seed_from_u64(1));
        let histories = Vec::from_iter((60..=130).map(|commits| runs[..commits].to_vec()));
        let badges = badges(kind, &histories).await;
        for (commit, pair) in (60..).zip(badges.windows(2)) {
            assert_no_better(&pair[1], &pair[0], &[]);
            assert!(
                100.0 + percent(&pair[1]) > value(commit - 10) - 1e-3,
                "{kind:?} {commit} {pair:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_partial_repair_under_noise_says_what_remains_and_whether_that_is_clear() {
    let history = |margin| {
        let runs = exact([1000.0, 4000.0, 1260.0]).into_iter();
        Vec::from_iter(runs.map(|run| Run { margin, ..run }))
    };
    let badges = badges(Kind::Paired, &[0.35, 0.05].map(history)).await;
    assert_eq!(
        Vec::from_iter(badges.iter().map(|badge| (badge.is_clear, percent(badge).round()))),
        [(false, 26.0), (true, 26.0)]
    );
}

#[tokio::test]
async fn repairs_that_each_fall_a_little_short_do_not_hide_a_rising_level() {
    let values = (0..20).flat_map(|round| [1.0, 1.1].map(|by| 100.0 * by * 1.01f64.powi(round)));
    let runs = exact(values.chain([100.0 * 1.01f64.powi(20)]));
    let badge = badges(Kind::Paired, &[runs]).await[0];
    assert!((19.5..22.5).contains(&percent(&badge)), "{badge:?}");
}

#[tokio::test]
async fn unchanged_histories_on_a_machine_that_shifts_seldom_start_a_bisection() {
    let mut rng = StdRng::seed_from_u64(5);
    for noise in [0.005, 0.05] {
        let history = |_| {
            let (mut runs, mut speed) = (with_noise(levels(&[(100.0, 200)]), noise, &mut rng), 1.0);
            for run in &mut runs {
                if rng.random_bool(0.04) {
                    speed = rng.random_range(0.8..1.3);
                }
                // As in a report of ten rows.
                (run.median, run.margin) = (run.median * speed, 4.0 * noise);
            }
            runs
        };
        let all = record(Kind::Paired, &Vec::from_iter((0..200).map(history))).await;
        assert!(all.iter().filter(|series| series.steps.len() > 1).count() > 150);
        let bisected = all.chunks(1).filter(|series| history::suspects(series).next().is_some());
        let bisected = bisected.count();
        assert!(bisected <= 10, "{bisected} of 200 with noise of {noise}");
    }
}
