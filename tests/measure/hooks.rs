//! A build under benchbot's hooks does what it does without them.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use benchbot::internals::model::{RunFile, Verdict};

use crate::repo::{Repo, costs, row, run_file, stderr};

const ITSELF: &str = "run --base HEAD --head HEAD --rounds 3";

/// `script`, in the working tree and with the environment of `benchbot`.
pub fn shell(benchbot: &Command, script: &str) {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(benchbot.get_current_dir().unwrap()).env_clear();
    shell.envs(benchbot.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let done = shell.output().unwrap();
    assert!(done.status.success(), "{script}: {}", stderr(&done));
}

pub fn write_script(file: &Path, body: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Its program prints a time of 100 ns.
fn c_project(build: &str, run: &str) -> Repo {
    let repo = Repo::with_suite(&format!(
        "build = '''{build}'''\n[[benchmark]]\nname = 'app'\nrun = '''{run}'''\nformat = 'go'"
    ));
    repo.write("cost.c", "struct cost { int ns; } all = {100};\nint cost(void) { return all.ns; }");
    let main = "#include <stdio.h>\nint cost(void);\n\
                int main(void) { printf(\"BenchmarkWork 1 %d ns/op\\n\", cost()); }";
    repo.commit("app.c", main);
    repo
}

fn is_relinked(run: &RunFile) -> bool {
    row(run, "time").relinked
}

#[test]
fn a_program_has_the_size_and_the_debug_information_that_the_build_gives_it() {
    let apart = |cc: &str, flags: &str| {
        format!(
            "{cc} $MAP {flags} -c app.c cost.c && ar rc libcost.a cost.o && {cc} app.o -L. -lcost"
        )
    };
    for build in [
        apart("gcc", "-O2"),
        apart("gcc", "-gdwarf-4 -g1"),
        apart("clang", "-O2"),
        apart("clang", "-g"),
        apart("clang", "-O2 -g -gline-tables-only"),
        "clang -O2 -flto -fuse-ld=lld app.c cost.c".to_owned(),
        "clang $MAP -g -O2 -flto -c app.c cost.c && clang -flto -fuse-ld=lld app.o cost.o"
            .to_owned(),
    ] {
        let build = format!(
            "MAP=-fdebug-prefix-map=$PWD=.; {} -o app && wc -c <app >size",
            build.replace("$MAP", "\"$MAP\"")
        );
        let repo = c_project(&build, "echo BenchmarkSize 1 $(cat size) ns/op");
        let command = repo.benchbot(ITSELF);
        let run = run_file(repo.benchbot(ITSELF));
        shell(&command, &build);
        let size = repo.path("app").metadata().unwrap().len() as f64;
        assert_eq!(costs(&run), [size; 2], "{build}");
    }
}

#[test]
fn a_build_that_the_hooks_break_is_made_without_them() {
    // With `-Werror`, Clang refuses for assembly the words that stand for the build's own `-g1`.
    let build = "for file in *.[cs]; do clang -Werror -g1 -c $file || exit; done; clang *.o -o app";
    let repo = c_project(build, "./app");
    repo.write("empty.s", "");
    repo.commit("cost.c", "int cost(void) { return 200; }");
    for (base, head, cost) in [("HEAD~", "HEAD", [100.0, 200.0]), ("HEAD", "HEAD~", [200.0, 100.0])]
    {
        let run = repo.run(&format!("run --base {base} --head {head} --rounds 3"));
        assert_eq!((costs(&run), is_relinked(&run)), (cost, false));
        assert!(run.notes.iter().any(|note| note.contains("worked without")), "{:?}", run.notes);
    }
}

#[test]
fn a_compiler_finds_the_linkers_that_it_has_and_no_other() {
    let build = r#"for asked in "gcc ld" "gcc ld.lld" "gcc ld.mold" "clang ld.mold"; do
            set -- $asked
            test "$($1 -print-prog-name=$2)" = $2 || exit
        done
        clang -fuse-ld=lld app.c cost.c -o app"#;
    let repo = c_project(build, "./app");
    // As where only Debian's `lld-N` is installed.
    let path = repo.outside("bin");
    fs::create_dir(&path).unwrap();
    for tool in fs::read_dir("/usr/bin").unwrap().flatten() {
        if tool.file_name() != "ld.lld" && tool.file_name() != "ld.mold" {
            symlink(tool.path(), path.join(tool.file_name())).unwrap();
        }
    }
    let mut command = repo.benchbot(ITSELF);
    command.env("PATH", path);
    assert!(is_relinked(&run_file(command)));
}

#[test]
fn ccache_serves_a_build_from_what_the_user_has_compiled() {
    for (cc, path) in [("ccache gcc", ""), ("ccache clang", ""), ("gcc", "/usr/lib/ccache:")] {
        let build = format!("{cc} -c app.c && {cc} -c cost.c && {cc} app.o cost.o -o app");
        let repo = c_project(&build, "./app");
        let mut command = repo.benchbot(ITSELF);
        command.env("PATH", format!("{path}{}", std::env::var("PATH").unwrap()));
        shell(&command, &build);
        command.env("CCACHE_STATSLOG", repo.outside("log"));
        assert!(is_relinked(&run_file(command)), "{cc}");
        let log = fs::read_to_string(repo.outside("log")).unwrap();
        let count = |event| log.lines().filter(|line| *line == event).count();
        assert!(count("cache_miss") == 0 && count("direct_cache_hit") >= 2, "{cc}: {log}");
    }
}

/// Answers as libtest does, with a time that its runner can multiply.
const BENCH: &str = r#"fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let scale: u32 = std::env::var("SCALE").map_or(1, |scale| scale.parse().unwrap());
    let cost: u32 = include_str!("../cost").parse().unwrap();
    for name in ["parse", "render"] {
        if words.contains(&"--list".to_owned()) {
            println!("{name}: benchmark");
        } else if !words.contains(&"--exact".to_owned()) || words.contains(&name.to_owned()) {
            println!("test {name} ... bench: {} ns/iter (+/- 0)", cost * scale);
        }
    }
}"#;

/// The package is in the folder `rust`.
fn cargo_project(options: &str, rest: &str) -> Repo {
    let cargo = format!("cd rust && cargo bench --offline --bench b {options}");
    let repo = Repo::with_suite(&format!(
        "build = '''{cargo} --no-run'''\n[[benchmark]]\nname = 'b'\nrun = '''{cargo}'''\nformat = 'libtest'\n{rest}"
    ));
    let manifest =
        "[package]\nname = 'p'\nedition = '2021'\n[[bench]]\nname = 'b'\nharness = false";
    repo.write("rust/Cargo.toml", manifest);
    repo.write("rust/benches/b.rs", BENCH);
    repo.write("rust/cost", "100");
    repo
}

fn is_split(run: &RunFile) -> bool {
    !run.notes.concat().contains("all together")
}

#[test]
fn cargos_runner_starts_each_benchmark_wherever_it_is_set() {
    let triple = format!("{}-unknown-linux-gnu", std::env::consts::ARCH);
    let variable = format!("CARGO_TARGET_{}_RUNNER", triple.to_uppercase().replace('-', "_"));
    let by_name = format!("target.{triple}.runner = 'tools/run --exact 5'");
    let by_cfg = r#"target."cfg(unix)".runner = ["env", "SCALE=5"]"#;
    for place in ["project", "user", "variable", "option"] {
        let option = if place == "option" { format!("--config '{by_cfg}'") } else { String::new() };
        let repo = cargo_project(&option, "");
        let mut command = repo.with_toolchains(ITSELF);
        match place {
            "project" => repo.write("rust/.cargo/config.toml", &by_name),
            "user" => repo.write("../.cargo/config.toml", by_cfg),
            "variable" => _ = command.env(&variable, "env SCALE=5"),
            _ => {}
        }
        write_script(&repo.path("rust/tools/run"), "export SCALE=$2; shift 2; exec \"$@\"");
        repo.commit("README", "words");
        let run = run_file(command);
        assert_eq!(costs(&run), [500.0; 2], "{place}");
        assert!(is_split(&run) && is_relinked(&run), "{place}: {:?}", run.notes);
    }
}

#[test]
fn a_build_script_that_watches_the_hooks_variables_costs_no_layouts() {
    let repo = cargo_project("", "");
    let watches = r#"fn main() { println!("cargo:rerun-if-env-changed=COMPILER_PATH"); }"#;
    repo.commit("rust/build.rs", watches);
    let run = run_file(repo.with_toolchains(ITSELF));
    assert!(is_split(&run) && is_relinked(&run), "{:?}", run.caveats);
}

#[test]
fn cargos_own_wrapper_compiles_wherever_it_is_set() {
    for option in ["", r#"--config 'build.rustc-wrapper="tools/wrap"'"#] {
        let repo = cargo_project(option, "");
        if option.is_empty() {
            repo.write("rust/.cargo/config", "build = { rustc-wrapper = 'tools/wrap' }");
        }
        write_script(&repo.path("rust/tools/wrap"), "COST=700 exec \"$@\"");
        repo.commit(
            "rust/benches/b.rs",
            &BENCH.replace("include_str!(\"../cost\")", "env!(\"COST\")"),
        );
        assert_eq!(costs(&run_file(repo.with_toolchains(ITSELF))), [700.0; 2], "{option}");
    }
}

#[test]
fn no_inherited_value_is_written_down() {
    let search = "after = 'test -s .git/benchbot/launches && ls .git/benchbot/links/*/record.json && echo searched >>$RAN; \
                  grep -rl \"$GOOGLE_API_KEY\" .git/benchbot >>$RAN; true'";
    let repo = cargo_project("", search);
    repo.commit("README", "words");
    let mut command = repo.with_toolchains(ITSELF);
    for name in ["GOOGLE_API_KEY", "LD_SDK_KEY", "PATH_TOKEN", "CARGO_REGISTRY_TOKEN"] {
        command.env(name, "swordfish");
    }
    let run = run_file(command);
    assert!(is_split(&run) && !serde_json::to_string(&run).unwrap().contains("swordfish"));
    let found = fs::read_to_string(repo.outside("ran")).unwrap();
    assert!(
        found.starts_with("searched") && found.lines().all(|line| line == "searched"),
        "{found}"
    );
}

#[test]
fn go_keeps_the_users_own_exec_and_toolexec() {
    let suite = include_str!("../../suites/go.toml");
    let repo = Repo::with_suite(&suite.replace("{{target}}", "./...").replace("{{name}}", "go"));
    repo.write("go.mod", "module example.org/shop\ngo 1.19\n");
    let test = r#"package shop
import ("os"; "testing")
var linked string
func BenchmarkSum(b *testing.B) { b.ReportMetric(float64(1+len(linked)+10*len(os.Getenv("STARTED"))), "ns/op") }"#;
    repo.commit("a_test.go", test);
    let link = "tool=$1; shift; case $tool$1 in */link-V*) ;; */link*) set -- -X example.org/shop.linked=yes \"$@\";; esac";
    write_script(&repo.outside("wrap"), &format!("{link}\nexec \"$tool\" \"$@\""));
    write_script(&repo.outside("start"), "STARTED=yes exec \"$@\"");
    let mut command = repo.with_toolchains(ITSELF);
    let home = repo.outside("");
    command.env("GOFLAGS", format!("-toolexec={0}wrap -exec={0}start", home.display()));
    let run = run_file(command);
    assert_eq!((run.verdict, costs(&run)), (Verdict::Unchanged, [34.0; 2]));
    assert!(is_split(&run), "{:?}", run.notes);
}
