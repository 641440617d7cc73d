//! Causes in real programs. Each reports its amount of work as its time, so that verdicts are exact.

use std::os::unix::process::CommandExt;
use std::process::Command;

use benchbot::internals::model::{Cause, Edit, RunFile, Verdict};

use crate::repo::{Repo, row, run_file};

/// In each program, `steady` does a fixed amount of work and `guilty` does `LOAD` times as much.
const C: &str = r#"#include <stdio.h>
#include <stdlib.h>
static void steady(void) {
    for (volatile int i = 0; i < 9000000; i++);
}
static void guilty(void) {
    for (int i = 0; i < LOAD * 700000; i++) { void *volatile p = malloc(5000); free(p); }
}
int main(void) {
    steady();
    guilty();
    printf("BenchmarkWork 1 %d ns/op\n", 100 + LOAD * 100);
}
"#;

const RUST: &str = r#"use std::hint::black_box;
fn steady() {
    (0..20_000_000).for_each(|i| _ = black_box(i));
}
#[inline(always)]
fn guilty() {
    (0..LOAD * 20_000_000).for_each(|i| _ = black_box(i));
}
fn main() {
    steady();
    guilty();
    println!("BenchmarkWork 1 {} ns/op", 100 + LOAD * 100);
}
"#;

const GO: &str = r#"package main
var sum int
func steady() {
	for i := 0; i < 9000000; i++ { sum = sum*3 + i }
}
func guilty() {
	for i := 0; i < LOAD*9000000; i++ { sum = sum*3 + i }
}
func main() {
	steady()
	guilty()
	println("BenchmarkWork 1", 100+LOAD*100, "ns/op")
}
"#;

const PYTHON: &str = r#"def steady():
    for _ in range(2_000_000): pass
def guilty():
    for _ in range(LOAD * 2_000_000): pass
steady()
guilty()
print("BenchmarkWork 1", 100 + LOAD * 100, "ns/op")
"#;

const JAVASCRIPT: &str = r#"let sum = 0;
function steady() {
  for (let i = 0; i < 2e7; i++) sum = (sum * 3 + i) | 0;
}
function guilty() {
  for (let i = 0; i < LOAD * 2e7; i++) sum = (sum * 3 + i) | 0;
}
steady();
guilty();
console.log(`BenchmarkWork 1 ${100 + LOAD * 100} ns/op`);
"#;

const JAVA: &str = r#"package shop;
public class App {
    static volatile int sum;
    static void steady() {
        for (long i = 0; i < 30_000_000; i++) sum = sum * 3 + 1;
    }
    static void guilty() {
        for (long i = 0; i < LOAD * 30_000_000; i++) sum = sum * 3 + 1;
    }
    public static void main(String[] words) {
        steady();
        guilty();
        System.out.println("BenchmarkWork 1 " + (100 + LOAD * 100) + " ns/op");
    }
}
"#;

const CC: &str = "cc -O2 -s app.c -o app";

fn suite(build: &str, run: &str, rest: &str) -> String {
    format!(
        "build = '''{build}'''\n{rest}\n[[benchmark]]\nname = 'app'\nrun = '''{run}'''\nformat = 'go'\n"
    )
}

/// The last commit makes `guilty` do five times the work.
fn slowed(suite: &str, file: &str, program: &str) -> Repo {
    let repo = Repo::with_suite(suite);
    let manifest = "[package]\nname = 'app'\nedition = '2021'\n[profile.release]\nstrip = true";
    repo.write("Cargo.toml", manifest);
    repo.write("go.mod", "module example.org/app\n");
    ["1", "5"].iter().for_each(|load| _ = repo.commit(file, &program.replace("LOAD", load)));
    repo
}

fn compare(repo: &Repo) -> Command {
    repo.with_toolchains("run --base HEAD~ --head HEAD --rounds 3")
}

/// It must be the first cause, at its own lines.
fn guilty<'a>(run: &'a RunFile, file: &str, program: &str) -> &'a Cause {
    let row = run.rows.iter().find(|row| row.is_called()).unwrap_or_else(|| panic!("{run:#?}"));
    let notes: Vec<_> = run.profiles.iter().map(|it| &it.notes).collect();
    let first = row.causes.first().unwrap_or_else(|| panic!("no cause in {file}: {notes:?}"));
    assert!(first.function.ends_with("guilty"), "{:#?}", row.causes);
    assert_eq!((first.file.as_deref(), first.edit), (Some(file), Some(Edit::Touched)));
    let starts = program.lines().position(|line| line.contains("guilty")).unwrap() as u32 + 1;
    assert!((starts..=starts + 1).contains(&first.line.unwrap()), "{first:?}");
    first
}

#[test]
fn an_inlined_function_of_a_stripped_build_is_named_for_the_time_in_its_library() {
    let repo = slowed(&suite(CC, "./app", ""), "app.c", C);
    let mut command = compare(&repo);
    command.arg("--artifacts").arg(repo.outside("kept"));
    let run = run_file(command);
    let cause = guilty(&run, "app.c", C);
    assert!(cause.head > cause.base && cause.interval[0] > 0.0 && cause.share > 0.5, "{cause:?}");

    let file = std::fs::read(repo.outside("kept/head.speedscope.json")).unwrap();
    let file: serde_json::Value = serde_json::from_slice(&file).unwrap();
    assert!(file["shared"]["frames"].as_array().unwrap().iter().any(|it| it["name"] == "guilty"));
    assert!((file["profiles"][0]["endValue"].as_f64().unwrap() - 600.0).abs() < 6.0, "{file}");
}

#[test]
fn rust_and_cpp_names_are_demangled_with_or_without_layouts() {
    let cargo = suite("cargo build --offline --release", "target/release/app", "");
    let run = run_file(compare(&slowed(&cargo, "src/main.rs", RUST)));
    assert_eq!(guilty(&run, "src/main.rs", RUST).function, "app::guilty");

    let cpp = C.replace("static void guilty", "namespace shop { inline void guilty");
    let cpp = cpp.replace("}\nint main", "} }\nusing namespace shop;\nint main");
    let as_linked =
        suite("c++ -O2 app.cc -o app && strip app", "./app", "[measure]\nlayouts = false");
    let run = run_file(compare(&slowed(&as_linked, "app.cc", &cpp)));
    assert_eq!(guilty(&run, "app.cc", &cpp).function, "shop::guilty");
}

#[test]
fn runtimes_of_go_python_javascript_and_java_name_their_functions() {
    for (build, run, file, program) in [
        ("go build -trimpath -ldflags='-s -w' -o app", "./app 2>&1", "app.go", GO),
        ("true", "/usr/bin/python3 app.py", "app.py", PYTHON),
        ("true", "node app.js", "app.js", JAVASCRIPT),
        ("javac -d out src/shop/App.java", "java -cp out shop.App", "src/shop/App.java", JAVA),
    ] {
        guilty(&run_file(compare(&slowed(&suite(build, run, ""), file, program))), file, program);
    }
}

/// As in a container, or where `perf_event_paranoid` is above 2.
fn forbid_sampling(command: &mut Command) {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_perf_event_open as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EACCES as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    // SAFETY: both calls are safe between fork and exec, and the filter outlives them.
    unsafe {
        command.pre_exec(move || {
            let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
            libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const filter);
            Ok(())
        });
    }
}

#[test]
fn where_sampling_is_forbidden_callgrind_names_native_code_and_python_names_its_own() {
    let small = C.replace("00000", "000");
    for (suite, file, program, note) in [
        (suite(CC, "./app", ""), "app.c", &small[..], "Callgrind"),
        (suite("true", "/usr/bin/python3 app.py", ""), "app.py", PYTHON, ""),
    ] {
        let repo = slowed(&suite, file, program);
        let mut command = compare(&repo);
        forbid_sampling(&mut command);
        let run = run_file(command);
        guilty(&run, file, program);
        assert!(run.profiles[0].notes.concat().contains(note));
    }
}

#[test]
fn a_count_of_instructions_is_explained_in_instructions() {
    let small = C.replace("00000", "000");
    let counted =
        suite(CC, "./app", "[measure]\nmode = 'instructions'").replace("format = 'go'", "");
    let run = run_file(compare(&slowed(&counted, "app.c", &small)));
    assert!((0.9..1.1).contains(&guilty(&run, "app.c", &small).share));
    assert_eq!(run.profiles[0].unit, "count");
}

#[test]
fn each_build_of_a_matrix_is_profiled_before_the_next_takes_its_place() {
    let matrix = suite("cc -O$BENCH_LEVEL app.c -o app", "./app", "[matrix]\nlevel = [1, 2]");
    let run = run_file(compare(&slowed(&matrix, "app.c", C)));
    let named = run.rows.iter().map(|row| (&row.key.benchmark[..], &row.causes[0].function[..]));
    assert_eq!(Vec::from_iter(named), [("Work/level=1", "guilty"), ("Work/level=2", "guilty")]);
}

#[test]
fn a_service_is_profiled_under_load_and_not_while_it_starts() {
    let service = "import os, sys\ndef start():\n    for _ in range(LOAD * 3_000_000): pass\n\
                   def guilty():\n    for _ in range(LOAD * 5000): pass\n\
                   if len(sys.argv) == 1: os.execv(sys.executable, [sys.executable, 'app.py', 'again'])\n\
                   start()\nopen('ready', 'w')\nwhile True:\n    guilty()\n    for _ in range(10000): pass\n";
    let run = "sleep 1; echo BenchmarkWork 1 $(grep -o '[15] . 5000' app.py | cut -c1)00 ns/op";
    let load = "before = 'rm -f ready'\n[benchmark.service]\nrun = '/usr/bin/python3 app.py'\nready = 'test -e ready'\n\
                [[benchmark.stage]]\nname = 'full'\nduration = '1s'";

    let repo = slowed(&(suite("true", run, "[measure]\nwarmup = 0") + load), "app.py", service);
    let run = run_file(compare(&repo));
    let time = |name: &str| {
        let calls = run.profiles[0].calls.iter().filter(|call| call.function.ends_with(name));
        calls.map(|call| call.time.head).sum::<f64>()
    };
    assert!(time("guilty") > 4.0 * time("start"), "{:?}", run.profiles);
}

#[test]
fn a_benchmark_that_shares_its_process_gets_no_cause_even_under_a_filter() {
    let repo = slowed(&suite(CC, "./app; echo BenchmarkOther 1 5 ns/op", ""), "app.c", C);
    let mut command = compare(&repo);
    command.arg("--filter=Work");
    let run = run_file(command);
    assert!(run.profiles[0].notes[0].contains("runs other benchmarks too"), "{:?}", run.profiles);
}

#[test]
fn a_program_that_cannot_be_linked_again_is_profiled_as_it_is() {
    let build = "cc -g -O2 -c app.c && ar rcs lib.a app.o && cc lib.a -o app && rm lib.a";
    let repo = slowed(&suite(build, "./app", "[measure]\nlayouts = false"), "app.c", C);
    guilty(&run_file(compare(&repo)), "app.c", C);
}

#[test]
fn a_change_that_lies_in_waiting_names_no_function() {
    let sleeps = "#include <unistd.h>\n".to_owned()
        + &C.replace("LOAD * 700000; i++)", "1; i++, usleep((LOAD - 1) * 200000))");
    let run = run_file(compare(&slowed(&suite(CC, "./app", ""), "app.c", &sleeps)));
    assert_eq!(row(&run, "time").causes, []);
    assert!(run.profiles[0].notes[0].contains("lies in waiting"), "{:?}", run.profiles[0].notes);
}

#[test]
fn computation_is_not_taken_for_waiting_while_other_programs_hog_its_core() {
    let repo = slowed(&suite(CC, "./app", "").replace("format = 'go'", ""), "app.c", C);
    let mut command = repo.with_toolchains("run --base HEAD~ --head HEAD --rounds 12");
    let core = nix::sched::sched_getcpu().unwrap();
    let pin = move || {
        let mut cores = nix::sched::CpuSet::new();
        cores.set(core)?;
        Ok(nix::sched::sched_setaffinity(nix::unistd::Pid::from_raw(0), &cores)?)
    };
    // SAFETY: it makes one system call.
    unsafe { command.pre_exec(pin) };
    let run = std::thread::scope(|scope| {
        let run = scope.spawn(|| run_file(command));
        pin().unwrap();
        while !run.is_finished() {
            std::hint::spin_loop();
        }
        run.join().unwrap()
    });
    guilty(&run, "app.c", C);
    assert!(!run.profiles[0].notes.concat().contains("wait"), "{:?}", run.profiles[0].notes);
}

#[test]
fn work_on_a_python_thread_is_named_while_the_main_one_waits_for_it() {
    let start = "import threading\nthread = threading.Thread(target=guilty)\nthread.start()\nthread.join()\n";
    let program = PYTHON.replace("\nguilty()\n", &format!("\n{start}"));
    let repo = slowed(&suite("true", "/usr/bin/python3 app.py", ""), "app.py", &program);
    guilty(&run_file(compare(&repo)), "app.py", &program);
}

#[test]
fn a_python_that_collects_thread_locals_as_garbage_does_not_hang_under_the_profiler() {
    let litter = "import gc, threading\ngc.set_threshold(1)\nfor _ in range(20_000):\n    \
                  cycle = [threading.local()]\n    cycle.append(cycle)\nassert gc.isenabled()\nguilty()\n";
    let program = PYTHON.replace("\nguilty()\n", &format!("\n{litter}"));
    let repo = slowed(&suite("true", "/usr/bin/python3 app.py", ""), "app.py", &program);
    guilty(&run_file(compare(&repo)), "app.py", &program);
}

#[test]
fn native_code_is_named_below_its_python_caller_though_most_time_is_pythons() {
    let library = "void guilty(void) {\n    for (volatile int i = 0; i < LOAD * 9000000; i++);\n}\n\
                   int load(void) { return LOAD; }\n";
    let script = "import ctypes\nnative = ctypes.PyDLL('./native.so')\ndef call():\n    native.guilty()\n\
                  for _ in range(5_000_000): pass\ncall()\nprint('BenchmarkWork 1', 800 + 100 * native.load(), 'ns/op')\n";
    let suite = suite("cc -O2 -shared -fPIC native.c -o native.so", "/usr/bin/python3 app.py", "");
    let repo = Repo::with_suite(&suite);
    repo.write("app.py", script);
    for load in ["1", "9"] {
        repo.commit("native.c", &library.replace("LOAD", load));
    }
    let run = run_file(compare(&repo));
    guilty(&run, "native.c", library);
    let calls = Vec::from_iter(run.profiles[0].calls.iter().map(|call| call.function.as_str()));
    assert!(calls.windows(2).any(|pair| pair == ["__main__.call", "guilty"]), "{calls:?}");
}

#[test]
fn runtimes_of_javascript_give_the_lines_of_the_source_that_was_compiled() {
    // The compiler drops three lines of types, and its map says so.
    let source = format!("type A = 1;\ntype B = 2;\ntype C = 3;\n{JAVASCRIPT}");
    let mappings = "AAGA".to_owned() + &";AACA".repeat(JAVASCRIPT.lines().count() - 1);
    let map = format!(r#"{{"version":3,"sources":["../src/app.ts"],"mappings":"{mappings}"}}"#);
    for address in ["app.js.map", "data:application/json;base64,$(base64 -w0 dist/app.js.map)"] {
        let build = format!(
            "mkdir dist && echo '{map}' >dist/app.js.map && tail -n +4 src/app.ts >dist/app.js \
             && echo \"//# sourceMappingURL={address}\" >>dist/app.js && true"
        );
        let repo = slowed(&suite(&build, "node dist/app.js", ""), "src/app.ts", &source);
        guilty(&run_file(compare(&repo)), "src/app.ts", &source);
    }
}

#[test]
fn runtimes_of_go_wait_in_set_up_without_blame_and_in_timed_code_with_it() {
    let benchmark = |set_up: &str, timed: &str| {
        let source = format!(
            "package app\nimport (\"testing\"; \"time\")\nvar sum int\n\
             func guilty() {{\n\tfor i := 0; i < LOAD*200000; i++ {{ sum = sum*3 + i }}\n}}\n\
             func BenchmarkWork(b *testing.B) {{\n\t{set_up}\n\tb.ResetTimer()\n\
             \tfor i := 0; i < b.N; i++ {{ {timed} }}\n\tb.ReportMetric(LOAD*200000, \"ns/op\")\n}}\n"
        );
        let suite = suite("go test -run '^$'", "go test -run '^$' -bench .", "");
        let repo = slowed(&suite, "app_test.go", &source);
        (run_file(repo.with_toolchains("run --base HEAD~ --head HEAD --rounds 12")), source)
    };
    let (run, source) = benchmark("time.Sleep(60 * time.Millisecond)", "guilty()");
    guilty(&run, "app_test.go", &source);
    assert!(!run.profiles[0].notes.concat().contains("wait"), "{:?}", run.profiles[0].notes);

    let (run, _) = benchmark("", "time.Sleep(LOAD * 2 * time.Millisecond)");
    assert_eq!(row(&run, "time").causes, []);
    assert!(run.profiles[0].notes[0].contains("lies in waiting"), "{:?}", run.profiles[0].notes);
}

#[test]
fn runtimes_of_benchmark_js_and_pyperf_have_one_of_a_scripts_benchmarks_picked_out() {
    // These stand-ins have the names by which the profiler knows the real harnesses.
    let benchmark_js = "function clock(bench) { return bench.fn(); }\n\
        exports.Suite = class extends Array {\n\
          run() { for (const bench of this) console.log(`${bench.name} x ${clock(bench)} ops/sec`); }\n};";
    let pyperf = "class Task:\n  def __init__(self, name): self.name = name\n  def _compute_values(self, work):\n    \
        print(f'{self.name}: Mean +- std dev: {work():.3f} ms +- 0 ms')\n";
    let before = |program: &'static str, end: &str| program.split(end).next().unwrap().to_owned();
    let javascript = before(JAVASCRIPT, "steady();")
        + "const suite = new (require('benchmark').Suite)();\n\
           suite.push({ name: 'other', fn: () => (steady(), 7) }, { name: 'work', fn: () => (guilty(), 50 / LOAD) });\n\
           suite.run();\n";
    let python = before(PYTHON, "\nsteady()")
        + "\nfrom pyperf._worker import Task\nTask('other')._compute_values(lambda: steady() or 7)\n\
           Task('work')._compute_values(lambda: guilty() or LOAD)\n";
    for (format, run, file, program, harness) in [
        (
            "benchmarkjs",
            "node app.js",
            "app.js",
            javascript,
            ("node_modules/benchmark/index.js", benchmark_js),
        ),
        (
            "pyperf",
            "PYTHONPATH=$PYTHONPATH:vendor /usr/bin/python3 app.py",
            "app.py",
            python,
            ("vendor/pyperf/_worker.py", pyperf),
        ),
    ] {
        let repo =
            Repo::with_suite(&suite("true", run, "").replace("'go'", &format!("'{format}'")));
        repo.write(harness.0, harness.1);
        for load in ["1", "5"] {
            repo.commit(file, &program.replace("LOAD", load));
        }
        let run = run_file(repo.with_toolchains("run --base HEAD~ --head HEAD --rounds 12"));
        guilty(&run, file, &program);
        let calls = &run.profiles[0].calls;
        assert!(!calls.iter().any(|call| call.function.ends_with("steady")), "{calls:?}");
    }
}

#[test]
fn the_report_gives_the_time_that_a_function_lost() {
    let output = compare(&slowed(&suite(CC, "./app", ""), "app.c", C)).arg("--markdown").output();
    let report = String::from_utf8(output.unwrap().stdout).unwrap();
    let line = regex::Regex::new(r"`guilty` .* \*\*\+\d+ ns\*\* +\| +\+[\d.]+ ns to \+\d+ ns \|");
    assert!(line.unwrap().is_match(&report), "{report}");
}

#[test]
fn a_profile_that_fails_says_why_and_leaves_the_verdict() {
    let picky = suite(CC, "[ -z \"$NODE_OPTIONS\" ] && ./app || exit 7", "");
    let run = run_file(compare(&slowed(&picky, "app.c", C)));
    assert_eq!((run.verdict, &run.failures[..]), (Verdict::Regressed, &[][..]));
    assert!(
        run.profiles[0].notes[0].ends_with("command exited with status 7."),
        "{:?}",
        run.profiles
    );
}

#[test]
fn profiling_costs_no_run_without_a_change_and_leaves_the_builds_outputs_as_they_were() {
    let runs = |build: &str, keys: &str, base: &str| {
        let keys = format!("outputs = ['app']\n[measure]\n{keys}");
        let repo = slowed(&suite(build, "echo >>$RAN; ./app", &keys), "app.c", C);
        let run =
            run_file(repo.with_toolchains(&format!("run --base {base} --head HEAD --rounds 3")));
        (
            std::fs::read(repo.outside("ran")).unwrap().len(),
            run.outputs[0].head_size,
            run.profiles.len(),
        )
    };
    for build in [
        "cc -O2 app.c -o app",
        "cc -O2 -g -gno-record-gcc-switches -fdebug-prefix-map=$(pwd -P)=. app.c -o app",
    ] {
        assert_eq!(runs(build, "", "HEAD"), runs(build, "profile = false", "HEAD~"), "{build}");
    }
}
