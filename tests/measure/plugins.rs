//! benchbot's plugins, in the real harnesses that `tests/run` installs.

use std::fs;

use benchbot::internals::model::Verdict;

use crate::repo::{Repo, costs, run_file};

const HARNESSES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/harnesses");

/// Its clock moves in steps of 100 ns. A share of the calls, which `cost` gives, take a second step.
const PYTEST: &str = r#"
import itertools, pytest
now, calls = 0, itertools.count()
def work():
    global now
    now += 1 + (next(calls) % 100 < SHARE)
SHARE = int(open("cost").read()) - 100
@pytest.mark.benchmark(timer=lambda: now * 1e-7)
def test_work(benchmark):
    benchmark.pedantic(work, rounds=100)
"#;

#[test]
fn pytest_shows_a_slowdown_of_less_than_one_step_of_its_timer() {
    let repo = Repo::with_suite(&format!(
        "[[benchmark]]\nname = 'py'\nformat = 'pytest-benchmark'\noutput = 'o.json'\n\
         run = '{HARNESSES}/bin/python -m pytest --benchmark-json=o.json'"
    ));
    let conftest = "import os\ndef pytest_benchmark_update_machine_info(machine_info):\n    \
                    print(len(machine_info['cpu']) > 0, file=open(os.environ['RAN'], 'a'))";
    repo.write("conftest.py", conftest);
    repo.commit("test_work.py", PYTEST);
    repo.write("cost", "110");
    let run = run_file(repo.with_toolchains("run --rounds 3"));
    assert_eq!(costs(&run).map(f64::round), [100.0, 110.0], "{:?}", run.notes);
    assert_eq!(run.verdict, Verdict::Regressed);
    // Only the suite's own command, once on each side, describes the processor.
    assert_eq!(fs::read_to_string(repo.outside("ran")).unwrap().matches("True").count(), 2);
}

/// Its clock moves 1 ms in each call, and it writes down the least number of calls that it is to make.
const VITEST: &str = r#"
import { appendFileSync } from "node:fs";
import { bench, describe } from "vitest";
let clock = 0;
const setup = (task, stage) => stage == "run" && appendFileSync(process.env.RAN, `${task.name} ${task.bench.iterations}\n`);
describe("cart", () => {
  bench("usual", () => void clock++, { setup, now: () => clock });
  bench("own", () => void clock++, { setup, now: () => clock, time: 20 });
});
"#;

#[test]
fn vitest_takes_short_samples_unless_a_benchmark_has_a_length_of_its_own() {
    let repo = Repo::with_suite(&format!(
        "build = 'ln -s {HARNESSES}/node_modules .'\n[[benchmark]]\nname = 'js'\nformat = 'vitest'\n\
         run = 'node_modules/.bin/vitest bench --run --outputJson=o.json'\noutput = 'o.json'"
    ));
    repo.commit("cart.bench.mjs", VITEST);
    let mut command = repo.with_toolchains("run --rounds 3");
    command.env("NODE_OPTIONS", "--no-warnings");
    let run = run_file(command);
    assert_eq!((costs(&run), run.rows.len()), ([1e6; 2], 2), "{:?}", run.notes);
    let ran = fs::read_to_string(repo.outside("ran")).unwrap();
    let count = |line| ran.lines().filter(|own| *own == line).count();
    assert_eq!([count("usual 10"), count("own 3")], [2, 0], "{ran}");
    assert!(count("usual 3") >= 6, "{ran}");
}
