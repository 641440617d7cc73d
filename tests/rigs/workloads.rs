//! Load tests of a real server by wrk and h2load, lifecycles, artifacts and a second checkout.

use std::collections::BTreeMap;

use benchbot::internals::config::Suite;
use benchbot::internals::measure::{Plan, Progress, compare};
use benchbot::internals::model::{Row, RunFile, Side, Verdict};
use benchbot::internals::rig::{Agent, Task};

use crate::lab::{EXE, Lab, Sleeper, eventually, stdout, task};

const SATURATION: &str = "[[benchmark.stage]]\nname = 'full'\nduration = '1s'\n";

/// A load test by two of wrk. `keys` go in the service's table, and may be followed by stages.
pub fn load_suite(port: u16, keys: &str) -> String {
    format!(
        "[measure]\nwarmup = 0\n[[benchmark]]\nname = 'http'\nformat = 'wrk'\n\
         run = 'wrk -t1 -c2 -d$LOAD_SECONDS --latency http://$LOAD_HOST:{port}/'\n\
         [benchmark.service]\nrun = '/usr/bin/python3 server.py {port}'\nloaders = 2\n\
         ready = 'curl -sf http://$LOAD_HOST:{port}/'\n{keys}"
    )
}

impl Lab {
    /// Gives both sides the server, and the head this `behaviour`.
    pub fn serve(&mut self, behaviour: &str) {
        self.write("repo/server.py", include_str!("server.py"));
        self.push("echo well >behaviour");
        self.sources.base = self.sources.head.clone();
        self.push(&format!("echo {behaviour} >behaviour"));
    }

    /// The run file, and the artifacts.
    pub async fn measure(
        &self,
        agent: &mut Agent,
        plan: Plan,
    ) -> (RunFile, BTreeMap<&'static str, Vec<u8>>) {
        let mut artifacts = BTreeMap::new();
        let mut keep = |progress| {
            if let Progress::Artifact { name, bytes } = progress {
                artifacts.insert(name, bytes);
            }
        };
        (compare(agent, &plan, &mut keep).await.unwrap(), artifacts)
    }

    async fn run(&self, suite: &str, rounds: u32) -> RunFile {
        self.measure(self.lease().await.agent(), self.plan(suite, rounds)).await.0
    }
}

pub fn row<'a>(run: &'a RunFile, benchmark: &str, metric: &str) -> &'a Row {
    let found =
        run.rows.iter().find(|row| row.key.benchmark == benchmark && row.key.metric == metric);
    found.unwrap_or_else(|| panic!("no {benchmark} {metric}: {run:#?}"))
}

fn medians(row: &Row) -> [f64; 2] {
    [&row.base, &row.head].map(|side| side.as_ref().unwrap().median)
}

#[tokio::test]
async fn a_planted_slowdown_is_found_by_two_loaders() {
    let mut lab = Lab::new();
    lab.serve("slow");
    let run = lab.run(&load_suite(8080, SATURATION), 6).await;
    assert_eq!(run.verdict, Verdict::Regressed, "{run:#?}");
    let throughput = row(&run, "full", "throughput");
    assert_eq!(throughput.verdict, Some(Verdict::Regressed));
    // Each loader's two connections get 20 answers a second at most.
    assert!((21.0..=40.0).contains(&medians(throughput)[1]), "{throughput:?}");
    assert!(medians(row(&run, "full", "latency_p50"))[1] >= 100e6);
    assert!(medians(row(&run, "full", "service_rss"))[0] > 5e6);
    assert!(medians(row(&run, "full", "service_cpu"))[0] > 0.0);
}

#[tokio::test]
async fn a_fixed_rate_is_shared_out_and_a_slow_head_does_not_hold_it() {
    let mut lab = Lab::new();
    lab.serve("slow");
    let stage = "[[benchmark.stage]]\nname = 'steady'\nrate = 41\nwarmup = '1s'\nduration = '1s'\n\
        run = 'echo $LOAD_RATE >>asked; h2load --h1 -c1 --rps $LOAD_RATE -D $LOAD_SECONDS http://$LOAD_HOST:8080/'";
    let suite = load_suite(8080, stage).replace("format = 'wrk'", "format = 'h2load'");
    let mut lease = lab.lease().await;
    let (run, _) = lab.measure(lease.agent(), lab.plan(&suite, 1)).await;
    assert_eq!(medians(row(&run, "steady", "rate_held"))[1], 0.0);
    let [base, head] = medians(row(&run, "steady", "throughput"));
    assert!(head <= 20.0 && base > head && base <= 45.0, "{base} {head}");
    assert_eq!(stdout(lease.agent(), Side::Base, "sort -u asked | xargs").await, "20 21");
}

#[tokio::test]
async fn a_head_that_keeps_crashing_or_complaining_or_never_starts_is_a_failure() {
    let cases = [
        ("crash", "", "lost its service, which exited with status 3", "out of cheese"),
        ("complain", "fail_on = '^PANIC'", "logged the pattern in `fail_on`", "PANIC"),
    ];
    for (behaviour, keys, reason, log) in cases {
        let mut lab = Lab::new();
        lab.serve(behaviour);
        let run = lab.run(&load_suite(8080, &format!("{keys}\n{SATURATION}")), 5).await;
        let [failure] = &run.failures[..] else { panic!("{run:#?}") };
        assert_eq!((run.verdict, failure.side), (Verdict::Failed, Some(Side::Head)));
        assert!(failure.reason.ends_with(reason) && failure.log.contains(log), "{failure:?}");
    }
    let mut lab = Lab::new();
    lab.serve("well");
    let suite = load_suite(8080, &format!("ready_timeout = '100ms'\n{SATURATION}"));
    let run = lab.run(&suite.replace("server.py 8080", "server.py 8081"), 5).await;
    assert!(run.failures[0].reason.ends_with("never became ready"), "{run:#?}");
}

#[tokio::test]
async fn a_void_pair_is_measured_again_and_raw_output_and_artifacts_are_kept() {
    let mut lab = Lab::new();
    lab.serve("complain once");
    let suite = load_suite(8080, &format!("fail_on = 'PANIC'\n{SATURATION}"));
    let plan = lab.plan(&format!("artifacts = ['prof*.txt']\n{suite}"), 1);
    let (run, artifacts) = lab.measure(lab.lease().await.agent(), plan).await;
    assert_eq!((&run.failures[..], row(&run, "full", "throughput").rounds), (&[][..], 1));
    let note = "benchbot discarded 1 of the head's samples and measured again, because `http` had a service that logged the pattern in `fail_on`.";
    assert!(run.notes.iter().any(|it| it == note), "{:?}", run.notes);
    assert_eq!(run.artifacts, ["loaders.txt", "base.tar.gz", "head.tar.gz"]);
    assert!(
        String::from_utf8_lossy(&artifacts["loaders.txt"]).matches("Requests/sec").count() >= 4
    );
    std::fs::write(lab.path("head.tar.gz"), &artifacts["head.tar.gz"]).unwrap();
    // The server wrote down its cores as it stopped. The loaders had the others.
    let cores = lab.sh("tar xzOf head.tar.gz profile.txt").split(',').count();
    assert_eq!(cores, lab.sh("nproc").parse::<usize>().unwrap().div_ceil(2));
}

#[tokio::test]
async fn a_saturated_loader_is_flagged_and_one_that_waits_is_not() {
    let mut lab = Lab::new();
    lab.write("repo/heavy.lua", "function request() local t = os.clock() while os.clock() < t + 0.05 do end return wrk.format() end");
    lab.serve("slow");
    lab.sources.base = lab.sources.head.clone();
    let light = load_suite(8080, SATURATION);
    let heavy = light.replace("-c2", "-c8 -s heavy.lua").replace("'1s'", "'2s'");
    for (suite, flagged) in [(light, false), (heavy, true)] {
        let run = lab.run(&suite, 1).await;
        let kinds: Vec<&str> = run.caveats.iter().map(|caveat| caveat.kind.as_str()).collect();
        assert_eq!(
            kinds.contains(&"saturated_loader"),
            flagged,
            "{:?}",
            row(&run, "full", "loader_busy")
        );
    }
}

#[tokio::test]
async fn several_servers_on_one_machine_each_have_an_address_and_a_cancel_ends_them() {
    let (lab, sleeper) = (Lab::new(), Sleeper::new());
    let suite = format!(
        "[[benchmark]]\nname = 'a'\nformat = 'wrk'\nrun = '{0}'\n[benchmark.service]\nservers = 2\n\
         run = '{0}'\nready = 'test \"$LOAD_SERVERS\" = \"127.0.0.1 127.0.0.2\"'\n{SATURATION}",
        sleeper.and_wait()
    );
    let mut lease = lab.lease().await;
    tokio::select! {
        (run, _) = lab.measure(lease.agent(), lab.plan(&suite, 1)) => panic!("{run:#?}"),
        () = eventually("two servers and a loader run", || sleeper.count() == 6) => {}
    }
    lease.release().await;
    assert_eq!(sleeper.count(), 0);
}

const LIFECYCLE: &str = "[measure]\nwarmup = 0\nmode = 'duet'\n\
    [[benchmark]]\nname = 'box'\nafter = 'rm box; echo >>cleaned'\n\
    [[benchmark.step]]\nname = 'create'\nrun = 'sleep 100 & echo $! >box'\n\
    [[benchmark.step]]\nname = 'exec'\nrun = 'sleep 0.05; kill -0 $(cat box) && test ! -e broken'\n\
    [[benchmark.step]]\nname = 'stop'\nrun = 'kill $(cat box)'\n";

#[tokio::test]
async fn each_step_of_a_lifecycle_is_a_row_and_a_failed_one_is_cleaned_up_after() {
    let mut lab = Lab::new();
    let run = lab.run(LIFECYCLE, 2).await;
    let rows: Vec<_> =
        run.rows.iter().map(|row| (&*row.key.benchmark, &*row.key.metric, row.rounds)).collect();
    assert_eq!(rows, [("create", "time", 2), ("exec", "time", 2), ("stop", "time", 2)]);
    assert!(medians(row(&run, "exec", "time"))[0] >= 50e6);

    lab.push("touch broken");
    let mut lease = lab.lease().await;
    let (run, _) = lab.measure(lease.agent(), lab.plan(LIFECYCLE, 2)).await;
    assert_eq!(run.failures[0].reason, "stopped at step 2, which exited with status 1");
    assert_eq!(stdout(lease.agent(), Side::Head, "ls box cleaned | xargs").await, "cleaned");
}

#[tokio::test]
async fn clean_up_runs_after_a_timeout_and_without_a_sandbox_after_a_cancel() {
    let (lab, sleeper) = (Lab::new(), Sleeper::new());
    let mut agent = Agent::unsandboxed(EXE.as_ref()).await.unwrap();
    let endless = Task {
        steps: vec![sleeper.and_wait()],
        after: Some(format!("echo cleaned >>{}", lab.path("record").display())),
        ..task("")
    };
    let brief = Task { timeout: std::time::Duration::from_millis(50), ..endless.clone() };
    assert!(agent.sample(Side::Head, &brief).await.unwrap().fault.is_some());
    tokio::select! {
        outcome = agent.sample(Side::Head, &endless) => panic!("{outcome:?}"),
        () = eventually("the step runs", || sleeper.count() == 2) => {}
    }
    agent.close().await;
    assert_eq!((lab.sh("xargs <record").as_str(), sleeper.count()), ("cleaned cleaned", 0));
}

#[tokio::test]
async fn a_second_repository_lies_beside_each_checkout_and_its_commit_is_part_of_the_build() {
    let (lab, other) = (Lab::new(), Lab::new());
    let rigs = lab.rigs().await;
    for side in [Side::Base, Side::Head, Side::Head] {
        let runtime = other.sources[side].clone();
        let suite = format!(
            "build = 'git -C ../runtime show HEAD:side >../runtime/built'\n\
             [[checkout]]\nrepo = 'acme/runtime'\ncommit = '{}'\npath = 'runtime'\n\
             [[benchmark]]\nname = 'a'\nrun = 'grep {side} ../runtime/built'",
            runtime.sha
        );
        let plan = Plan { siblings: vec![("runtime".to_owned(), runtime)], ..lab.plan(&suite, 1) };
        let mut lease = rigs.acquire("default", &crate::lab::claim(1)).await.unwrap();
        assert_eq!(lab.measure(lease.agent(), plan.clone()).await.0.failures, []);
        let mut here = Agent::unsandboxed(EXE.as_ref()).await.unwrap();
        assert_eq!(lab.measure(&mut here, plan).await.0.failures, []);
        here.close().await;
    }
}

#[test]
fn a_mistake_in_a_workload_is_named() {
    let load = |keys: &str| load_suite(1, keys);
    let checkout = |path| {
        format!("[[checkout]]\nrepo = 'a/b'\ncommit = '{}'\npath = '{path}'", "0".repeat(40))
    };
    let cases = [
        (load(""), "needs a [[benchmark.stage]]"),
        (load(&SATURATION.repeat(2)), "the same name"),
        (load(&SATURATION.replace("1s", "1500ms")), "whole seconds"),
        (load(&format!("servers = 0\n{SATURATION}")), "from 1 to 16"),
        (load(&format!("fail_on = '('\n{SATURATION}")), "`fail_on`"),
        (load(&format!("{SATURATION}rate = 1")), "each loader"),
        (load(SATURATION).replace("format = 'wrk'", ""), "`format`"),
        (LIFECYCLE.replace("after =", "run ="), "can have no `run`"),
        ("[[benchmark]]\nname = 'a'".to_owned(), "needs `run`"),
        (checkout(".."), "one folder's name"),
        (checkout("src"), "one folder's name"),
    ];
    for (text, words) in cases {
        let mistake = Suite::parse("suite.toml", text.as_bytes()).unwrap_err().to_string();
        assert!(mistake.contains(words), "{text}: {mistake}");
    }
}

#[tokio::test]
async fn a_load_tests_service_is_relinked_too() {
    let mut lab = Lab::new();
    lab.write("repo/service.c", r#"#include <stdio.h>
        #include <unistd.h>
        extern char __executable_start;
        int main(void) { printf("BenchmarkPlace 1 %ld ns/op\n", 1000000 + (char *)main - &__executable_start); fflush(stdout); pause(); }"#);
    lab.push("true");
    lab.sources.base = lab.sources.head.clone();
    let suite = format!(
        "build = 'cc service.c -o service'\n[[benchmark]]\nname = 'it'\nformat = 'go'\nrun = 'cat place'\nafter = 'rm place'\n\
         [benchmark.service]\nrun = './service >place'\nready = 'test -s place'\n{SATURATION}"
    );
    let run = lab.run(&suite, 4).await;
    let places = run.rows[0].head.as_ref().unwrap_or_else(|| panic!("{run:?}"));
    assert!(run.rows[0].relinked && places.min < places.max, "{run:?}");
}
