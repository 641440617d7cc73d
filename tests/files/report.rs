//! What a maintainer reads after a run.

use benchbot::internals::model::{
    Basis, Better, Caveat, Failure, FailureStage, Mode, ModeSensitivity, Output, Row, RowKey,
    RunFile, Scenario, Sensitivity, Shape, Side, Summary, Verdict,
};
use benchbot::internals::report::{headline, markdown, terminal, units};
use insta::assert_snapshot;

pub const COMMENT_LIMIT: usize = 65_536;

pub fn run(verdict: Verdict, rows: Vec<Row>) -> RunFile {
    let sha = |digits: &str| digits.repeat(20).parse().unwrap();
    let repeat = "benchbot run default --base b0b0b0b --head c1c1c1c".to_owned();
    RunFile {
        verdict,
        rows,
        repeat,
        seconds: 252.0,
        ..RunFile::new("default", sha("b0"), sha("c1"))
    }
}

/// A time that moved by `change`, give or take one point.
pub fn row(name: &str, verdict: Verdict, median: f64, change: f64) -> Row {
    let around = |median: f64| Summary::of([0.98, 1.0, 1.05].map(|share| share * median).to_vec());
    Row {
        verdict: Some(verdict),
        change: Some(change),
        interval: Some([change - 0.01, change + 0.01]),
        threshold: 0.02,
        rounds: 3,
        basis: Some(Basis::Ranks),
        base: around(median),
        head: around(median * (1.0 + change)),
        ..Row::new(RowKey::new("micro", name, "time", &Scenario::new()), "ns")
    }
}

pub fn in_unit(row: Row, metric: &str, unit: &str) -> Row {
    Row { key: RowKey { metric: metric.to_owned(), ..row.key }, unit: unit.to_owned(), ..row }
}

fn eventful_run() -> RunFile {
    use Verdict::{Added, Failed, Improved, Inconclusive, Regressed, Unchanged};
    let (base, head) = (Summary::of(vec![0.0; 3]), Summary::of(vec![1.0; 3]));
    let from_zero = Row {
        change: None,
        difference: Some(1.0),
        basis: Some(Basis::Exact),
        base,
        head,
        ..row("parse", Regressed, 0.0, 0.0)
    };
    let rows = vec![
        Row { shape: Some(Shape::Tail { change: 0.4 }), ..row("startup", Unchanged, 4.2e6, 0.002) },
        Row { was: Some("draw".to_owned()), ..row("render", Improved, 1.31e6, -0.12) },
        row("parse", Regressed, 222.0, 0.081),
        in_unit(from_zero, "allocs", "count"),
        in_unit(
            Row {
                better: Better::Higher,
                basis: Some(Basis::Normal),
                ..row("scan", Regressed, 52_000.0, -0.2)
            },
            "rows_per_s",
            "rows/s",
        ),
        Row {
            detectable: Some(0.064),
            interval: Some([-0.02, 0.07]),
            key: RowKey::new("macro", "scan", "time", &Scenario::new()),
            ..row("scan", Inconclusive, 2.5e9, 0.025)
        },
        Row { base: None, change: None, interval: None, ..row("lex", Added, 48.0, 0.0) },
        Row {
            verdict: Some(Failed),
            error: Some("disk full".to_owned()),
            ..Row::new(RowKey::new("micro", "save", "time", &Scenario::new()), "ns")
        },
        in_unit(Row { verdict: None, ..row("startup", Unchanged, 3e6, 0.0) }, "io_read", "B"),
    ];
    let mut run =
        RunFile { geometric_mean: Some(0.034), cost: Some(0.033), ..run(Regressed, rows) };
    run.base.label = Some("main".to_owned());
    run.rig.name = Some("cloud".to_owned());
    run.rig.facts.insert("cores".to_owned(), 8.into());
    run.outputs.push(Output {
        path: "target/release/app".to_owned(),
        base_size: Some(2_000_000),
        head_size: Some(2_004_096),
        identical: false,
    });
    run.caveats.push(Caveat {
        kind: "steal".to_owned(),
        groups: vec!["macro".to_owned()],
        cause: "The host took 4.5% of the CPU time.".to_owned(),
        next_step: "Try `mode = \"duet\"`, or a quieter rig.".to_owned(),
    });
    run.notes.push("The submodule vendor/zlib could not be fetched.".to_owned());
    run
}

#[test]
fn a_comment_leads_with_the_worst_change_and_folds_the_rest() {
    assert_snapshot!("comment", markdown(&eventful_run(), COMMENT_LIMIT));
}

#[test]
fn a_terminal_gets_the_same_report_without_markup() {
    assert_snapshot!("terminal", terminal(&eventful_run()));
}

#[test]
fn a_side_that_fails_is_named_with_the_end_of_its_log_and_no_table() {
    let mut run = run(Verdict::Failed, Vec::new());
    let log = "early\n".repeat(500) + "10%\r100%\n\x1b[31merror\x1b[0m: expected `;`\n";
    let reason = "exited with status 101".to_owned();
    run.failures.push(Failure {
        side: Some(Side::Head),
        stage: FailureStage::Build,
        group: None,
        reason,
        log,
    });
    let comment = markdown(&run, COMMENT_LIMIT);
    assert_eq!(comment.matches("early\n").count(), 38);
    assert_snapshot!(comment.replace("early\n", "").split("\n<details>").next().unwrap(), @r#"
    ❌ **Head failed to build** · suite `default` at c1c1c1c

    ❌ **The head failed to build**: exited with status 101. The end of its log:

    ```text
    100%
    error: expected `;`
    ```
    "#);

    run.failures.push(Failure { side: Some(Side::Base), ..run.failures[0].clone() });
    assert_eq!(headline(&run), "Both base and head failed to build");
}

#[test]
fn too_noisy_to_tell_is_never_worded_as_no_change() {
    let one = |verdict| RunFile {
        geometric_mean: Some(0.004),
        ..run(verdict, vec![row("parse", verdict, 222.0, 0.004)])
    };
    let lines = [Verdict::Unchanged, Verdict::Inconclusive].map(|verdict| headline(&one(verdict)));
    assert_snapshot!(lines.join("\n"), @r#"
    No change: 1 unchanged; geometric mean +0.4%
    Nothing slower by more than 2.0%: 1 inconclusive
    "#);
    assert!(markdown(&one(Verdict::Inconclusive), COMMENT_LIMIT).contains("<details open>"));
}

#[test]
fn identical_outputs_are_said_to_be() {
    let mut run = run(Verdict::Unchanged, Vec::new());
    run.outputs.push(Output {
        path: "app".to_owned(),
        base_size: Some(9),
        head_size: Some(9),
        identical: true,
    });
    assert!(markdown(&run, COMMENT_LIMIT).contains("Both sides built identical outputs"));
}

#[test]
fn a_calibration_gives_each_rows_smallest_visible_change_and_best_mode() {
    let sees = |benchmark: &str, modes: &[(Mode, f64)]| Sensitivity {
        key: RowKey::new("micro", benchmark, "time", &Scenario::new()),
        modes: modes
            .iter()
            .map(|&(mode, detectable)| ModeSensitivity { mode, detectable })
            .collect(),
    };
    let rows = vec![
        sees("parse", &[(Mode::Duet, 0.006), (Mode::Paired, 0.03)]),
        sees("serve", &[(Mode::Paired, 0.045)]),
    ];
    let counted = vec![sees("parse", &[(Mode::Instructions, 0.0), (Mode::Paired, 0.03)])];
    let counted = RunFile { calibration: Some(counted), ..run(Verdict::Unchanged, Vec::new()) };
    assert!(markdown(&counted, COMMENT_LIMIT).contains("can see a change of 3.0%"));
    let run = RunFile { calibration: Some(rows), ..run(Verdict::Unchanged, Vec::new()) };
    assert_snapshot!(markdown(&run, COMMENT_LIMIT).split("\n<details>").next().unwrap(), @r#"
    📏 **Calibration: the smallest change that this rig can see is 0.6% to 4.5%, depending on the benchmark** · suite `default` at c1c1c1c

    | Benchmark | Metric | paired | duet | Sees best  |
    |:----------|:-------|-------:|-----:|:-----------|
    | `parse`   | time   |   3.0% | 0.6% | **duet**   |
    | `serve`   | time   |   4.5% |    – | **paired** |

    <sub>One commit ran against itself. Each figure is the smallest change that a mode would probably detect within the suite's budget.</sub>
    "#);
}

#[test]
fn numbers_have_three_digits_in_a_unit_that_suits_them() {
    let quantities = [
        (222.0, "ns", "222 ns"),
        (1_310_000.0, "ns", "1.31 ms"),
        (999.6, "ns", "1.00 µs"),
        (9.996, "ns", "10.0 ns"),
        (0.3733, "ns", "0.373 ns"),
        (0.0, "ns", "0 ns"),
        (7.2e12, "ns", "7200 s"),
        (1023.0, "B", "1023 B"),
        (1536.0, "B/s", "1.50 KiB/s"),
        (44_884_828.0, "ops/s", "44.9M ops/s"),
        (26_214.0, "count", "26,214"),
        (-0.5, "", "-0.500"),
    ];
    for (value, unit, expected) in quantities {
        assert_eq!(units::quantity(value, unit), expected);
    }
    let changes = [0.051, -0.0004, 0.0, 1e-7, 12.5].map(units::change);
    assert_eq!(changes, ["+5.1%", "-0.04%", "0%", "+0.00%", "+1250%"]);
}

#[test]
fn base_head_and_change_agree_although_the_medians_lie_far_apart() {
    let mut bimodal = row("parse", Verdict::Unchanged, 792.0, 0.0);
    bimodal.head = Summary::of(vec![1220.0; 3]);
    let comment = markdown(&run(Verdict::Unchanged, vec![bimodal]), COMMENT_LIMIT);
    assert!(comment.replace(' ', "").contains("|792ns|792ns|0%|"), "{comment}");
}

#[test]
fn a_terminal_drops_what_all_names_share_and_a_smoke_run_says_that_it_is_one() {
    let rows = ["example.org/shop.Parse", "example.org/shop.Print"];
    let run =
        run(Verdict::Unchanged, rows.map(|name| row(name, Verdict::Unchanged, 9.0, 0.0)).into());
    let report = terminal(&run);
    assert!(report.contains("│ Parse ") && report.matches("example.org").count() == 1, "{report}");
    assert!(headline(&RunFile { smoke: true, ..run }).starts_with("Smoke run: everything ran"));
}
