//! Real processes, measured in each mode.

use std::fs;

use benchbot::internals::model::{FailureStage, Mode, Side, Verdict};

use crate::repo::{COST_SUITE, Repo, row, stderr};

/// Counts to a hundred times the number in `cost`.
const SPIN_SUITE: &str = r#"
[[benchmark]]
name = "spin"
run = 'read -r n < cost; i=0; while [ $i -lt ${n}00 ]; do i=$((i + 1)); done'
"#;

#[test]
fn a_regression_is_reported_and_fails_the_command_only_on_request() {
    let repo = Repo::with_suite(COST_SUITE);
    repo.write("cost", "125");
    let done = repo.output("run");
    let table = String::from_utf8_lossy(&done.stdout);
    assert!(table.contains("Work") && table.contains("+25"), "{table}");
    assert!(stderr(&done).contains("Building head"));
    assert_eq!(done.status.code(), Some(0));
    assert_eq!(repo.output("run --fail-on-regression").status.code(), Some(1));
    repo.write("cost", "80");
    assert_eq!(repo.output("run --fail-on-regression").status.code(), Some(0));
}

#[test]
fn the_json_has_the_documented_fields() {
    let repo = Repo::with_suite(COST_SUITE);
    repo.write("cost", "125");
    let printed = repo.output("run --json --rounds 3 --seed 7").stdout;
    let run: serde_json::Value = serde_json::from_slice(&printed).unwrap();
    let fields = [
        "/schema",
        "/suite",
        "/verdict",
        "/seed",
        "/rows/0/group",
        "/rows/0/benchmark",
        "/rows/0/unit",
        "/rows/0/better",
        "/rows/0/change",
        "/rows/0/interval",
        "/rows/0/rounds",
        "/rows/0/head/p99",
        "/rows/0/base/samples",
    ];
    assert_eq!(
        fields.map(|field| run.pointer(field).unwrap().to_string()).join(" "),
        r#""benchbot-run/1" "default" "regressed" 7 "micro" "Work" "ns" "lower" 0.25 [0.25,0.25] 3 125.0 [100.0,100.0,100.0]"#
    );
}

#[test]
fn rounds_are_pairs_in_an_order_that_the_seed_decides() {
    let repo = Repo::with_suite("[[benchmark]]\nname = 'a'\nrun = 'cat cost >> ~/order'");
    repo.commit("cost", "b");
    repo.write("cost", "h");
    let order = |seed: u32| {
        fs::write(repo.outside("order"), "").unwrap();
        repo.run(&format!("run --rounds 20 --seed {seed}"));
        fs::read_to_string(repo.outside("order")).unwrap()
    };
    let first = order(1);
    assert_eq!(first.len(), 2 * 21);
    assert!(first.as_bytes().chunks(2).all(|pair| pair[0] != pair[1]));
    assert_eq!(order(1), first);
    assert_ne!(order(2), first);
}

#[test]
fn a_side_that_fails_is_named_with_the_end_of_its_log() {
    let check = "grep -q 100 cost || { echo wrong cost >&2; exit 9; }";
    let plain = format!("[[benchmark]]\nname = 'a'\nrun = '{check}'");
    for (suite, stage) in [
        (format!("build = '{check}'\n{COST_SUITE}"), FailureStage::Build),
        (plain, FailureStage::Run),
    ] {
        let repo = Repo::with_suite(&suite);
        repo.write("cost", "7");
        let run = repo.run("run");
        let failure = &run.failures[0];
        assert_eq!((failure.side, failure.stage), (Some(Side::Head), stage));
        assert!(failure.reason.contains("status 9") && failure.log.contains("wrong cost"));
        assert!(run.rows.iter().all(|row| row.change.is_none()));
        assert_eq!(repo.output("run").status.code(), Some(2));
    }
}

#[test]
fn a_hang_ends_at_the_suites_timeout() {
    let repo = Repo::with_suite("timeout = '2s'\n[[benchmark]]\nname = 'a'\nrun = 'sleep 60'");
    let run = repo.run("run");
    assert_eq!((run.verdict, run.failures.len()), (Verdict::Failed, 1));
    assert!(run.failures[0].reason.contains("time"), "{:?}", run.failures);
}

#[test]
fn results_can_come_from_a_file_with_commands_around_each_sample() {
    let repo = Repo::with_suite(
        r#"[[benchmark]]
        name = "own"
        before = "cp cost ready"
        run = 'echo "work took $(cat ready) ms" > result.txt'
        after = "rm ready"
        format = 'regex:(?<name>\w+) took (?<value>\d+) (?<unit>\w+)'
        output = "result.txt""#,
    );
    repo.write("cost", "50");
    let run = repo.run("run");
    assert_eq!((run.verdict, run.rows[0].change), (Verdict::Improved, Some(-0.5)));
}

#[test]
fn build_outputs_get_their_sizes_and_are_known_when_identical() {
    let build = "build = 'cp cost app; echo same > lib'\noutputs = ['app', 'lib', 'none']";
    let repo = Repo::with_suite(&format!("{build}\n{COST_SUITE}"));
    repo.write("cost", "10000");
    let outputs = repo.run("run --rounds 1").outputs;
    let outputs = outputs.iter().map(|it| (it.base_size, it.head_size, it.identical));
    assert_eq!(
        outputs.collect::<Vec<_>>(),
        [(Some(3), Some(5), false), (Some(5), Some(5), true), (None, None, false)]
    );
}

#[test]
fn twenty_times_the_work_is_a_regression_in_every_mode() {
    for (mode, metric) in [("paired", "time"), ("duet", "cpu"), ("instructions", "instructions")] {
        let repo = Repo::with_suite(&format!("{SPIN_SUITE}[measure]\nmode = '{mode}'"));
        let (base, head, rounds) = match mode {
            "instructions" => ("2", "40", "--rounds 3"),
            _ => ("10", "200", "--rounds 40"),
        };
        repo.commit("cost", base);
        repo.write("cost", head);
        let run = repo.run(&format!("run {rounds}"));
        assert_eq!(row(&run, metric).verdict, Some(Verdict::Regressed), "{run:#?}");
    }
}

#[test]
fn a_duet_says_that_sleeping_is_not_cpu_bound() {
    let repo = Repo::with_suite(
        "[[benchmark]]\nname = 'nap'\nrun = 'sleep 0.1'\n[measure]\nmode = 'duet'",
    );
    let caveats = repo.run("run --rounds 1").caveats;
    assert!(caveats.iter().any(|it| it.kind == "not_cpu_bound"), "{caveats:?}");
}

#[test]
fn calibration_measures_one_commit_on_both_sides() {
    let repo = Repo::with_suite(&format!("{SPIN_SUITE}{COST_SUITE}"));
    repo.commit("cost", "3");
    let run = repo.run("calibrate --rounds 3");
    assert_eq!(run.base.sha, run.head.sha);
    let rows = run.calibration.unwrap();
    let names: Vec<_> = rows.iter().map(|it| (&*it.key.benchmark, &*it.key.metric)).collect();
    assert_eq!(names, [("spin", "time"), ("spin", "max_rss"), ("Work", "time")]);
    assert!(rows[0].modes.iter().any(|it| it.mode == Mode::Paired && it.detectable > 0.0));
    assert_eq!(rows[2].modes[0].detectable, 0.0);
}

#[test]
fn an_operators_rig_measures_the_working_tree_in_its_sandbox() {
    let repo =
        Repo::with_suite(&format!("build = 'test ! -e \"$(cat secret-path)\"'\n{COST_SUITE}"));
    let config = "data_dir = 'data'\npublic_url = 'http://127.0.0.1'\n[github]\napp_id = 1\n\
        private_key_file = 'app.pem'\nwebhook_secret_file = 'secret'\naccounts = ['acme']\n\
        [rigs.box]\nkind = 'local'";
    fs::write(repo.outside("bot.toml"), config).unwrap();
    repo.commit("secret-path", repo.outside("bot.toml").to_str().unwrap());
    repo.write("cost", "125");
    let run = repo.run("run --config ../bot.toml --rig box --rounds 3");
    assert_eq!(
        (run.verdict, run.rig.name.as_deref()),
        (Verdict::Regressed, Some("box")),
        "{run:#?}"
    );
    assert_eq!(repo.temporary_files(), 0);
    let unknown = repo.output("run --config ../bot.toml --rig bxo");
    assert!(stderr(&unknown).contains("did you mean `box`?"));
}

#[test]
fn changes_prints_the_steps_of_a_series_or_says_what_is_wrong_with_the_file() {
    let repo = Repo::with_suite(COST_SUITE);
    repo.write("series.json", &format!("\u{feff}{:?}\r\n", [[8; 20], [10; 20]].concat()));
    assert_eq!(repo.output("changes series.json").stdout, b"index 20: +25.0%\n");
    assert_eq!(
        repo.output("changes series.json --json").stdout,
        b"[{\"index\":20,\"change\":0.25}]\n"
    );
    assert!(stderr(&repo.output("changes cost")).contains("cost is not a JSON array of numbers"));
}

#[test]
fn a_rule_that_matches_no_row_is_pointed_out() {
    let rules = "[[rule]]\nmatch = 'Work'\nthreshold = '9%'\n[[rule]]\nmatch = 'BenchmarkWork'\nignore = true";
    let repo = Repo::with_suite(&format!("{COST_SUITE}\n{rules}"));
    repo.write("cost", "125");
    let notes = repo.run("run").notes;
    assert!(matches!(&notes[..], [note] if note.starts_with("Rule 2 ")), "{notes:?}");
}
