//! Searches through a history whose timings are known.

use super::*;
use crate::model::Scenario;

const COMMITS: usize = 64;

fn sha(commit: usize) -> Sha {
    format!("{commit:040}").parse().unwrap()
}

fn number(sha: &Sha) -> usize {
    sha.as_str().parse().unwrap()
}

/// A row that is `change` give or take `margin`.
fn row(name: &str, change: f64, margin: f64) -> Row {
    let verdict = match change.abs() > margin && change.abs() >= 0.02 {
        true if change > 0.0 => Verdict::Regressed,
        true => Verdict::Improved,
        false if change.abs() + margin <= 0.02 => Verdict::Unchanged,
        false => Verdict::Inconclusive,
    };
    Row {
        verdict: Some(verdict),
        change: Some(change),
        interval: Some([change - margin, change + margin]),
        ..Row::new(RowKey::new("suite", name, "time", &Scenario::new()), "ns")
    }
}

/// `measure` gets the base, the head and the number of comparisons so far. The search is stored
/// and restored at every step, as a server would.
fn search(measure: impl Fn(usize, usize, usize) -> Vec<Row>) -> (Finding, usize) {
    let mut search = Bisection::new((0..COMMITS).map(sha).collect(), None);
    loop {
        let (base, head) = match search.next() {
            Next::Compare { base, head } => (base, head),
            Next::Done(finding) => return (finding, search.comparisons()),
        };
        let rows = measure(number(&base), number(&head), search.comparisons());
        search.learn(&RunFile { rows, ..RunFile::new("default", base, head) });
        search = serde_json::from_str(&serde_json::to_string(&search).unwrap()).unwrap();
    }
}

/// The change from `base` to `head` where each of `steps` brings its own.
fn between(base: usize, head: usize, steps: &[(usize, f64)]) -> f64 {
    let crossed = steps.iter().filter(|(at, _)| (base + 1..=head).contains(at));
    crossed.map(|(_, change)| change).sum()
}

fn commit(at: usize) -> Finding {
    let (sha, parent) = (sha(at), sha(at - 1));
    Finding::Commit { sha, parent }
}

#[test]
fn every_commit_of_64_can_be_found_in_eight_comparisons() {
    for culprit in 1..COMMITS {
        for change in [0.05, -0.05] {
            let (found, comparisons) = search(|base, head, _| {
                vec![row("a", between(base, head, &[(culprit, change)]), 0.01)]
            });
            assert_eq!(found, commit(culprit));
            assert!(comparisons <= 8);
        }
    }
}

#[test]
fn the_worst_regression_is_followed_past_a_smaller_one_and_a_larger_win() {
    let (found, _) = search(|base, head, _| {
        let [slower, faster] =
            [&[(9, 0.03), (40, 0.3)][..], &[(20, -0.6)]].map(|steps| between(base, head, steps));
        vec![row("faster", faster, 0.01), row("slower", slower, 0.01)]
    });
    assert_eq!(found, commit(40));
}

#[test]
fn ends_that_do_not_differ_or_stay_unclear_are_not_reproduced() {
    assert_eq!(search(|_, _, _| vec![row("a", 0.0, 0.01)]), (Finding::NotReproduced, 1));
    assert_eq!(search(|_, _, _| vec![row("a", 0.0, 0.2)]), (Finding::NotReproduced, 3));
    assert_eq!(search(|_, _, _| Vec::new()), (Finding::NotReproduced, 1));
}

#[test]
fn commits_that_do_not_build_are_skipped_and_can_leave_a_range() {
    let with_broken = |broken: std::ops::Range<usize>| {
        search(|base, head, _| match broken.contains(&head) {
            true => Vec::new(),
            false => vec![row("a", between(base, head, &[(40, 0.1)]), 0.01)],
        })
    };
    assert_eq!(with_broken(20..38).0, commit(40));
    let (good, bad) = (sha(37), sha(42));
    assert_eq!(with_broken(38..42).0, Finding::Range { good, bad });
    let (all_broken, comparisons) = with_broken(1..63);
    assert!(matches!(all_broken, Finding::Range { .. }) && comparisons <= MAX_COMPARISONS);
}

#[test]
fn an_unclear_comparison_is_repeated() {
    let (found, comparisons) = search(|base, head, so_far| {
        let margin = if so_far == 1 { 0.2 } else { 0.01 };
        vec![row("a", between(base, head, &[(10, 0.05)]), margin)]
    });
    assert_eq!((found, comparisons), (commit(10), 9));
}

#[test]
fn one_wrong_answer_anywhere_blames_no_innocent_commit() {
    for wrong in 1..8 {
        let (found, _) = search(|base, head, so_far| {
            let change = between(base, head, &[(23, 0.05)]);
            vec![row("a", if so_far == wrong { 0.05 - change } else { change }, 0.01)]
        });
        assert_eq!(found, commit(23));
    }
}

#[test]
fn a_slow_creep_is_a_range_and_not_a_commit() {
    let (found, _) = search(|base, head, _| vec![row("a", 0.002 * (head - base) as f64, 0.001)]);
    assert!(matches!(found, Finding::Range { .. }));
}
