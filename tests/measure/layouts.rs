//! Fresh copies and layouts of real programs. They print facts about themselves in place of times.

use std::collections::HashSet;

use benchbot::internals::model::{RunFile, Verdict};

use crate::repo::{Repo, row, stderr};

/// `TIME` is a C expression. `as_linked` is whether the program's size is what the build gave, and
/// `offset` differs by a few percent with the place of `main`.
const PROGRAM: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
extern char __executable_start;
int main(void) {
    struct stat self, built;
    stat("/proc/self/exe", &self);
    stat("built", &built);
    long as_linked = self.st_size == built.st_size, offset = 1000000 + ((char *)main - &__executable_start) % 100000;
    printf("BenchmarkWork 1 %ld ns/op\n", (long)(TIME));
}
"#;

fn program(build: &str, measure: &str, time: &str) -> Repo {
    let repo = Repo::with_suite(&format!(
        "build = '{build} && cp app built'\n[measure]\n{measure}\n\
         [[benchmark]]\nname = 'app'\nrun = './app'\nafter = 'cmp app built'\nformat = 'go'"
    ));
    repo.commit("app.c", &PROGRAM.replace("TIME", time));
    repo
}

const CC: &str = "cc -O1 app.c -o app";
const ITSELF: &str = "run --base HEAD --head HEAD --rounds 8";

/// How many different values the head gave.
fn values(run: &RunFile) -> usize {
    let samples = &row(run, "time").head.as_ref().unwrap().samples;
    samples.iter().map(|value| *value as u64).collect::<HashSet<_>>().len()
}

fn caveats(run: &RunFile) -> Vec<&str> {
    let kinds = run.caveats.iter().map(|caveat| caveat.kind.as_str());
    kinds.filter(|kind| ["one_build", "relink_failed"].contains(kind)).collect()
}

#[test]
fn each_round_has_its_own_layout_however_the_program_was_linked() {
    let library =
        "cc -c app.c && ar rcs libapp.a app.o && cc -o first -L. -lapp && strip -o app first";
    for build in [CC, library, "cc -static -Wl,--gc-sections app.c -o app"] {
        let run = program(build, "", "offset").run(ITSELF);
        assert!(values(&run) >= 6 && row(&run, "time").relinked, "{build}: {run:?}");
        assert_eq!(caveats(&run), [""; 0]);
    }
}

#[test]
fn without_layouts_the_build_is_measured_as_it_is_but_from_new_copies_and_environments() {
    let off = "layouts = false";
    let run = program(CC, off, "offset").run(ITSELF);
    assert_eq!((values(&run), caveats(&run)), (1, vec![]));
    let is_a_copy = "self.st_ctime * 1000 + self.st_ctim.tv_nsec / 1000000 > built.st_mtime * 1000 + built.st_mtim.tv_nsec / 1000000";
    let run = program(CC, off, &format!("1 + (({is_a_copy}) && self.st_mtime <= built.st_mtime)"))
        .run(ITSELF);
    assert_eq!(row(&run, "time").head.as_ref().unwrap().samples, [2.0; 8]);
    assert!(values(&program(CC, off, "1 + strlen(getenv(\"BENCHBOT_PADDING\"))").run(ITSELF)) >= 6);
}

#[test]
fn a_difference_that_only_the_build_as_linked_shows_is_told_and_is_no_regression() {
    let repo = program(CC, "", "1000 + offset % 64 / 16");
    repo.commit("app.c", &PROGRAM.replace("TIME", "as_linked ? 1100 : 1000 + offset % 64 / 16"));
    let done = repo.output("run --base HEAD~ --head HEAD --fail-on-regression");
    let report = String::from_utf8_lossy(&done.stdout);
    assert!(done.status.success() && report.starts_with("No change"), "{report}{}", stderr(&done));
    assert!(report.contains("% slower as linked, but no change over "), "{report}");
}

#[test]
fn a_build_that_cannot_be_relinked_is_measured_as_it_is_and_the_report_says_so() {
    let changed_input = "cc -c app.c && ar rcs libapp.a app.o && cc -o app -L. -lapp && cc -O2 -c app.c && ar rcs libapp.a app.o";
    for (build, time, caveat) in [
        ("cc -O1 -flto app.c -o app", "offset", "one_build"),
        ("cc app.c -o app && echo payload >>app", "offset", "one_build"),
        ("cc app.c -o app && strip app && echo payload >>app", "offset", "one_build"),
        ("cc app.c -o app && objcopy -S --add-section data=cost app", "offset", "one_build"),
        (changed_input, "offset", "relink_failed"),
        (CC, "as_linked ? offset : (exit(3), 0)", "relink_failed"),
    ] {
        let run = program(build, "", time).run(ITSELF);
        assert_eq!(
            (run.verdict, values(&run), caveats(&run)),
            (Verdict::Unchanged, 1, vec![caveat]),
            "{build}"
        );
        assert_eq!((row(&run, "time").rounds, row(&run, "time").relinked), (8, false));
    }
}

#[test]
fn a_figure_that_is_no_time_comes_from_the_build_as_it_is() {
    let repo = program(CC, "", "1");
    let suite = format!(
        "build = '{CC}'\n[[benchmark]]\nname = 'size'\nrun = 'echo size $(wc -c <app) B'\n"
    );
    let format = r"format = 'regex:(?<metric>size) (?<value>\d+) (?<unit>B)'";
    repo.commit(".benchbot/suites/default.toml", &(suite + format));
    assert_eq!(row(&repo.run(ITSELF), "size").interval, Some([0.0, 0.0]));
}

#[test]
fn identical_outputs_need_no_rounds_unless_the_benchmark_reads_something_that_changed() {
    let repo = Repo::with_suite(
        "build = 'cp source app && cp cost installed'\noutputs = ['app']\n[[benchmark]]\nname = 'app'\nrun = 'sh app'\nformat = 'go'",
    );
    repo.commit("source", "echo BenchmarkWork 1 $(cat installed) ns/op | tee printed");
    repo.commit("README", "words");
    let run = repo.run("run --base HEAD~");
    assert_eq!((run.verdict, run.rows.len()), (Verdict::Unchanged, 0));
    assert_eq!(repo.run("run --base HEAD~ --rounds 3").rows[0].rounds, 3);
    repo.commit("flag", "");
    assert_eq!(repo.run("run --base HEAD~").rows.len(), 1);
    repo.commit("cost", "200");
    assert_eq!(repo.run("run --base HEAD~").verdict, Verdict::Regressed);
}

/// `TIME` is a million times what `figure` gives, and a little that depends on the layout.
fn with_figure(build: &str, files: &[(&str, &str)]) -> RunFile {
    let repo = program(build, "", "1");
    files.iter().for_each(|(name, text)| repo.write(name, text));
    let time = "figure() * 1000000 + offset % 100000";
    repo.commit("app.c", &format!("long figure(void);{}", PROGRAM.replace("TIME", time)));
    repo.run(ITSELF)
}

/// The head was relinked, and each layout gave the figure.
fn assert_figure(run: &RunFile, figure: u64, case: &str) {
    let samples = &row(run, "time").head.as_ref().unwrap().samples;
    assert!(samples.iter().all(|time| *time as u64 / 1_000_000 == figure), "{case}: {samples:?}");
    assert!(row(run, "time").relinked && values(run) >= 4, "{case}: {run:?}");
}

#[test]
fn a_layout_is_the_same_program_where_lld_would_link_another() {
    let registry = r#"static long entry __attribute__((used, section("table"))) = 7;
        extern long __start_table[] __attribute__((weak)), __stop_table[] __attribute__((weak));
        long figure(void) { return __stop_table - __start_table == 1 ? *__start_table : 2; }"#;
    let run = with_figure("cc -Wl,--gc-sections app.c a.c -o app", &[("a.c", registry)]);
    assert_figure(&run, 7, "a section that nothing refers to");

    // GNU ld does not go back to an archive that it has passed.
    let files = [
        ("a.c", "long cost(void) { return 2; }"),
        ("b.c", "long cost(void); long figure(void) { return cost(); }"),
        ("c.c", "long cost(void) { return 7; }"),
    ];
    let archives = "cc -c a.c b.c c.c && ar rc a.a a.o && ar rc b.a b.o && ar rc c.a c.o";
    let run = with_figure(&format!("{archives} && cc app.c a.a b.a c.a -o app"), &files);
    assert_figure(&run, 7, "the order of archives");

    // GNU ld takes `c.o` after `b.o`, which is before it in the archive, and lld as soon as `a.o` needs it.
    let sets = |value| {
        format!(
            "extern long last; __attribute__((constructor)) static void set(void) {{ last = {value}; }}"
        )
    };
    let (b, c) = (sets(2) + "void b(void) {}", sets(7) + "void c(void) {}");
    let a = "long last; void b(void), c(void); long figure(void) { c(); b(); return last; }";
    let build = "cc -c a.c b.c c.c && ar rc a.a b.o c.o a.o && cc app.c a.a -o app";
    let run = with_figure(build, &[("a.c", a), ("b.c", &b), ("c.c", &c)]);
    assert_figure(&run, 7, "the order of constructors");

    // Only GNU ld runs the constructors of old compilers.
    let old = r#"static long cost = 2; static void set(void) { cost = 7; }
        static void (*entry)(void) __attribute__((used, section(".ctors"))) = set;
        long figure(void) { return cost; }"#;
    assert_figure(&with_figure("cc app.c a.c -o app", &[("a.c", old)]), 7, ".ctors");
}

#[test]
fn functions_of_one_file_are_shuffled_where_lld_links_the_same_program() {
    let source = "#include <iostream>\n#include <unistd.h>\nstatic std::string name = environ[0];\n\
                  void a() { std::cerr << name; } void b() { a(); }\n\
                  extern \"C\" long figure() { return 100 + ((char *)a < (char *)b); }";
    let build =
        "cc -c app.c && c++ -ffunction-sections -c a.cc && ar rcT a.a a.o && c++ app.o a.a -o app";
    let repo = program(build, "", "1");
    repo.write("a.cc", source);
    repo.commit("app.c", &format!("long figure(void);{}", PROGRAM.replace("TIME", "figure()")));
    assert_eq!(values(&repo.run("run --base HEAD --head HEAD --rounds 11 --seed 1")), 2);
}

#[test]
fn a_layout_finds_the_builds_libraries_by_the_paths_that_the_build_gave_it() {
    let files = [
        ("a.c", "long cost(void); long figure(void) { return cost(); }"),
        ("b.c", "long cost(void) { return 7; }"),
    ];
    let by_folder = "cc -shared -fPIC b.c -o libb.so && cc -shared -fPIC a.c -L. -lb -Wl,-rpath=$PWD -o liba.so \
                     && cc app.c -L. -la -Wl,-rpath,$PWD -o app";
    let by_file = "cc -shared -fPIC a.c b.c -o liba.so && cc app.c $PWD/liba.so -o app";
    for build in [by_folder, by_file] {
        assert_figure(&with_figure(build, &files), 7, build);
    }
}

#[test]
fn a_folder_of_plug_ins_holds_nothing_else_during_a_sample() {
    let loader = r#"#include <dirent.h>
        #include <dlfcn.h>
        #include <stdio.h>
        long figure(void) {
            long loaded = 0;
            char path[300];
            DIR *folder = opendir("plug-ins");
            for (struct dirent *entry; (entry = readdir(folder));) {
                sprintf(path, "plug-ins/%s", entry->d_name);
                loaded += dlopen(path, RTLD_NOW) != NULL;
            }
            return loaded;
        }"#;
    let build =
        "mkdir plug-ins && cc -shared -fPIC b.c -o plug-ins/b.so && cc app.c a.c -ldl -o app";
    assert_figure(&with_figure(build, &[("a.c", loader), ("b.c", "int b;")]), 1, build);
}
