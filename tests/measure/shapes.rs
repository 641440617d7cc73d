//! Builds as real projects have them, each with a slowdown that must be found.
//!
//! The user has built the slower code in the working tree, and their environment points there. Each
//! library reports the steps that it took as its time, so that verdicts are exact.

use std::process::Command;

use benchbot::internals::model::{RunFile, Verdict};

use crate::hooks::{shell, write_script};
use crate::repo::{Repo, costs, row, run_file};

struct Shape<'a> {
    /// `PASSES` in them is 1 on the base and 3 on the head.
    files: &'a [(&'a str, &'a str)],
    build: &'a str,
    run: &'a str,
    format: &'a str,
    /// Lists of folders, each with the one in the working tree that the user has put first.
    paths: &'a [(&'a str, &'a str)],
}

impl Shape<'_> {
    /// With the head as an edit that is not committed.
    fn repo(&self) -> Repo {
        let Shape { build, run, format, .. } = self;
        let repo = Repo::with_suite(&format!(
            "build = '''{build}'''\n[[benchmark]]\nname = 'scan'\nrun = '''{run}'''\nformat = '{format}'"
        ));
        let write = |passes| {
            for (name, text) in self.files {
                repo.write(name, &text.replace("PASSES", passes));
            }
        };
        write("1");
        repo.commit(".gitignore", "build\ndist\nnode_modules\n*.so\n*lock*\n__pycache__\n");
        write("3");
        repo
    }

    fn command(&self, repo: &Repo) -> Command {
        let mut command = repo.with_toolchains("run");
        for (name, folder) in self.paths {
            let rest =
                command.get_envs().find(|(known, _)| known == name).and_then(|found| found.1);
            let rest = rest.map(|rest| format!(":{}", rest.display())).unwrap_or_default();
            command.env(name, format!("{}{rest}", repo.path(folder).display()));
        }
        command
    }

    fn compare(&self, command: Command) -> RunFile {
        shell(&command, self.build);
        let run = run_file(command);
        assert_eq!((run.verdict, costs(&run)), (Verdict::Regressed, [1e6, 3e6]), "{run:#?}");
        run
    }

    fn find_slowdown(&self) -> RunFile {
        self.compare(self.command(&self.repo()))
    }
}

fn assert_relinked(run: &RunFile) {
    assert!(row(run, "time").relinked, "{:?} {:?}", run.caveats, run.notes);
}

const STEP_C: &str = "long take_step(long taken) { return taken + 1; }";
const SCAN_C: &str = "long take_step(long);
long scan(void) {
    long taken = 0;
    for (long i = 0; i < PASSES * 1000000; i++) taken = take_step(taken);
    return taken;
}";
const BENCH_C: &str = r#"#include <stdio.h>
long scan(void);
int main(void) { printf("BenchmarkScan 1 %ld ns/op\n", scan()); }"#;

#[test]
fn cmake_with_shared_libraries() {
    let top = "cmake_minimum_required(VERSION 3.16)\nproject(shop C)\nadd_subdirectory(lib)\n\
               add_executable(bench bench.c)\ntarget_link_libraries(bench scan)";
    let libraries = "add_library(step SHARED step.c)\nadd_library(scan SHARED scan.c)\n\
                     set_target_properties(scan PROPERTIES VERSION 1.2 SOVERSION 1)\n\
                     target_link_libraries(scan PRIVATE step)";
    let shape = Shape {
        files: &[
            ("CMakeLists.txt", top),
            ("lib/CMakeLists.txt", libraries),
            ("lib/step.c", STEP_C),
            ("lib/scan.c", SCAN_C),
            ("bench.c", BENCH_C),
        ],
        build: "cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build",
        run: "build/bench",
        format: "go",
        paths: &[("LD_LIBRARY_PATH", "build/lib"), ("PATH", "build")],
    };
    let run = shape.find_slowdown();
    assert_relinked(&run);
    let notes = run.profiles[0].notes.concat();
    assert!(!notes.contains("could not be profiled"), "{notes}");
}

#[test]
fn meson_with_a_static_library_in_a_shared_one() {
    let top =
        "project('shop', 'c')\nsubdir('lib')\nexecutable('bench', 'bench.c', link_with: scan)";
    let libraries = "step = static_library('step', 'step.c')\n\
                     scan = shared_library('scan', 'scan.c', link_with: step, version: '1.2.0')";
    let shape = Shape {
        files: &[
            ("meson.build", top),
            ("lib/meson.build", libraries),
            ("lib/step.c", STEP_C),
            ("lib/scan.c", SCAN_C),
            ("bench.c", BENCH_C),
        ],
        build: "meson setup build --buildtype=release && meson compile -C build",
        run: "bench",
        format: "go",
        paths: &[("LD_LIBRARY_PATH", "build/lib"), ("PATH", "build")],
    };
    assert_relinked(&shape.find_slowdown());
}

#[test]
fn cargo_workspace_with_the_users_own_settings() {
    let library = "pub fn scan(size: u64) -> u64 {
        let passes = if cfg!(tuned) { PASSES } else { 1 };
        (0..passes * size).map(std::hint::black_box).count() as u64
    }";
    let bench = r#"fn main() {
        if std::env::args().any(|word| word == "--list") {
            return println!("scan: benchmark");
        }
        let size = std::env::var("SIZE").map_or(1, |size| size.parse().unwrap());
        println!("test scan ... bench: {} ns/iter (+/- 0)", scan::scan(size));
    }"#;
    let manifest = "[package]\nname = 'shop'\nedition = '2021'\n[dependencies]\nscan.path = '../scan'\n\
                    [[bench]]\nname = 'scan'\nharness = false";
    let shape = Shape {
        files: &[
            ("Cargo.toml", "[workspace]\nmembers = ['crates/*']\nresolver = '2'"),
            ("crates/scan/Cargo.toml", "[package]\nname = 'scan'\nedition = '2021'"),
            ("crates/scan/src/lib.rs", library),
            ("crates/shop/Cargo.toml", manifest),
            ("crates/shop/benches/scan.rs", bench),
        ],
        build: "cargo bench --offline --bench scan --no-run",
        run: "cargo bench --offline --bench scan",
        format: "libtest",
        paths: &[],
    };
    let repo = shape.repo();
    let settings = format!(
        "[build]\ntarget-dir = '{}'\nrustflags = ['--cfg', 'tuned']\n[target.'cfg(tuned)']\nrunner = 'bin/large'",
        repo.outside("shared-target").display()
    );
    repo.write("../cargo/config.toml", &settings);
    write_script(&repo.outside("bin/large"), "SIZE=1000000 exec \"$@\"");
    let mut command = shape.command(&repo);
    command.env("CARGO_HOME", repo.outside("cargo"));
    assert_relinked(&shape.compare(command));
}

#[test]
fn go_with_cgo_and_a_shared_library() {
    let binding = "package scan\n\
                   // #cgo LDFLAGS: -L${SRCDIR}/../build -lscan -Wl,-rpath,${SRCDIR}/../build\n\
                   // long scan(void);\nimport \"C\"\nfunc Scan() int { return int(C.scan()) }";
    let test = "package scan\nimport \"testing\"\nfunc BenchmarkScan(b *testing.B) {\n\
                steps := 0\nfor i := 0; i < b.N; i++ { steps = Scan() }\nb.ReportMetric(float64(steps), \"ns/op\")\n}";
    let shape = Shape {
        files: &[
            ("go.mod", "module example.org/shop\ngo 1.19\n"),
            ("lib/step.c", STEP_C),
            ("lib/scan.c", SCAN_C),
            ("scan/scan.go", binding),
            ("scan/scan_test.go", test),
        ],
        build: "mkdir -p build && cc -O2 -shared -fPIC lib/*.c -o build/libscan.so && go test -run '^$' ./...",
        run: "go test -run '^$' -bench . -benchtime 100ms ./...",
        format: "go",
        paths: &[("LD_LIBRARY_PATH", "build")],
    };
    let repo = shape.repo();
    let mut command = shape.command(&repo);
    command.env("CGO_ENABLED", "1").env("CC", "cc");
    let run = shape.compare(command);
    // Go can shuffle from version 1.23.
    let usage = Command::new("go").args(["tool", "link", "-h"]).output().unwrap();
    let can_shuffle = String::from_utf8_lossy(&usage.stderr).contains("-randlayout");
    assert_eq!(row(&run, "time").relinked, can_shuffle, "{:?}", run.caveats);
}

#[test]
fn python_with_a_c_extension() {
    let module = r#"#include <Python.h>
long scan(void);
static PyObject *call(PyObject *self, PyObject *none) { return PyLong_FromLong(scan()); }
static PyMethodDef methods[] = {{"scan", call, METH_NOARGS, NULL}, {NULL}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_native", NULL, -1, methods};
PyMODINIT_FUNC PyInit__native(void) { return PyModule_Create(&module); }"#;
    let setup = "from setuptools import Extension, setup\n\
                 native = Extension('shop._native', ['lib/module.c', 'lib/scan.c', 'lib/step.c'])\n\
                 setup(name='shop', packages=['shop'], package_dir={'': 'src'}, ext_modules=[native])";
    let shape = Shape {
        files: &[
            ("setup.py", setup),
            ("lib/module.c", module),
            ("lib/step.c", STEP_C),
            ("lib/scan.c", SCAN_C),
            ("src/shop/__init__.py", "from ._native import scan"),
            ("benches/scan.py", "import shop\nprint('BenchmarkScan 1', shop.scan(), 'ns/op')"),
        ],
        build: "/usr/bin/python3 setup.py build_ext --inplace",
        run: "/usr/bin/python3 benches/scan.py",
        format: "go",
        paths: &[("PYTHONPATH", "src")],
    };
    assert_relinked(&shape.find_slowdown());
}

#[test]
fn node_workspace_with_a_build_step() {
    let library = r#"{"name": "@shop/scan", "version": "1.0.0", "main": "dist/index.js",
        "scripts": {"build": "mkdir -p dist && cp src/index.js dist"}}"#;
    let scan = "exports.scan = () => { let taken = 0; while (taken < PASSES * 1e6) taken++; return taken; };";
    let tool = r#"{"name": "@shop/bench", "version": "1.0.0", "bin": {"shop-bench": "main.js"},
        "dependencies": {"@shop/scan": "1.0.0"}}"#;
    let bench = "#!/usr/bin/env node\nconsole.log(`BenchmarkScan 1 ${require('@shop/scan').scan()} ns/op`);";
    let shape = Shape {
        files: &[
            (".npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false"),
            (
                "package.json",
                r#"{"workspaces": ["packages/*"], "scripts": {"bench": "shop-bench"}}"#,
            ),
            ("packages/scan/package.json", library),
            ("packages/scan/src/index.js", scan),
            ("packages/bench/package.json", tool),
            ("packages/bench/main.js", bench),
        ],
        build: "npm install && npm run build --workspace @shop/scan",
        run: "npm run --silent bench",
        format: "go",
        paths: &[("NODE_PATH", "node_modules"), ("PATH", "node_modules/.bin")],
    };
    shape.find_slowdown();
}
