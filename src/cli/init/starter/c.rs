//! Recognising projects that CMake or Make builds, and those with only a script.

use super::template::{CATCH2, CMAKE_BUILD, COMMAND, Draft, GOOGLE_BENCHMARK, Target, Template};
use super::tree::{Tree, folder, regex};

pub const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

pub fn cmake(tree: &Tree) -> Vec<Draft> {
    if !tree.has("CMakeLists.txt") {
        return Vec::new();
    }
    // CMake's files are programs, so these patterns only guess at their targets. The trial build checks the guess.
    let comment = regex(r#"("(?:[^"\\]|\\.)*")|#\[=*\[(?s:.*?)\]=*\]|#.*"#);
    let code = |path| comment.replace_all(&tree.read(path), "$1").into_owned();
    let lists: Vec<_> =
        tree.ending(&["CMakeLists.txt"]).map(|path| (folder(path), code(path))).collect();
    let declared = |pattern: &str| -> Vec<Target> {
        let pattern = regex(pattern);
        let found = lists.iter().flat_map(|(folder, text)| {
            pattern.captures_iter(text).map(move |found| (folder, found))
        });
        found
            .map(|(folder, found)| {
                Target::new(&found[1], &format!("benchbot-build/{folder}{}", &found[1]))
            })
            .collect()
    };
    let linked_to = |library: &str| {
        declared(&format!(
            r"(?i-u:target_link_libraries\s*\(\s*(\w[\w.-]*))\s(?:[^)]*\s)?{library}"
        ))
    };
    let programs = declared(r"(?i-u)add_executable\s*\(\s*(\w[\w.-]*)\s");
    // Benchmarks are often built only on request.
    let options = declared(
        r"(?i-u)\boption\s*\(\s*(\w*(?:BUILD|ENABLE|WITH)_BENCH(?:MARK)?S?|\w*BENCH(?:MARK)?S?)\s",
    );
    let options: String = options.iter().map(|option| format!(" -D{}=ON", option.name)).collect();
    let build = |targets: &[Target]| {
        let names = Vec::from_iter(targets.iter().map(|target| target.name.as_str())).join(" ");
        CMAKE_BUILD.replace(" && ", &format!("{options} && ")) + " --target " + &names
    };
    let harness = |template: &Template, targets: Vec<Target>| -> Vec<Draft> {
        let in_bin = targets.iter().map(|target| {
            Target::new(&target.name, &format!("benchbot-build/bin/{}", target.name))
        });
        [targets.clone(), in_bin.collect()]
            .into_iter()
            .filter_map(|targets| template.many(&build(&targets), targets))
            .collect()
    };
    let mut drafts = harness(GOOGLE_BENCHMARK, linked_to(r"benchmark(?:_main|::\w+)?[\s)]"));
    if !tree.holding(&[".cpp", ".cc", ".cxx"], r#"BENCHMARK\(""#).is_empty() {
        drafts.extend(harness(CATCH2, linked_to("Catch2")));
    }
    if drafts.is_empty() {
        drafts.push(
            match (programs.iter().find(|program| program.name.contains("bench")), programs.first())
            {
                (Some(bench), _) => {
                    Draft::script(&build(std::slice::from_ref(bench)), &bench.name, &bench.argument)
                }
                (_, Some(first)) => COMMAND.one(CMAKE_BUILD, &first.name, &first.argument),
                _ => COMMAND.one(CMAKE_BUILD, "tests", "ctest --test-dir benchbot-build"),
            },
        );
    }
    drafts
}

pub fn make(tree: &Tree) -> Vec<Draft> {
    let makefile = tree.first(&MAKEFILES).map(|path| tree.read(path));
    let rule = regex(r"(?m-u)^(\w[\w-]*) *:(?: +(\w[\w./-]*)|\s)");
    let rules: Vec<_> = rule.captures_iter(makefile.as_deref().unwrap_or_default()).collect();
    let target = |names: [&'static str; 2]| {
        names.into_iter().find(|name| rules.iter().any(|rule| &rule[1] == *name))
    };
    let is_source =
        |path: &str| [".c", ".cc", ".cpp", ".o"].iter().any(|ending| path.ends_with(ending));
    let programs =
        rules.iter().filter(|rule| rule.get(2).is_some_and(|first| is_source(first.as_str())));
    let programs: Vec<&str> = programs.map(|rule| &rule[1]).collect();
    let program = |name: &str| COMMAND.one(&format!("make {name}"), name, &format!("./{name}"));
    let task = |name: &str| COMMAND.one("make", name, &format!("make --silent {name}"));

    let mut own: Vec<Draft> =
        programs.iter().filter(|name| name.contains("bench")).map(|name| program(name)).collect();
    if let Some(name) =
        target(["bench", "benchmark"]).filter(|task_name| !programs.contains(task_name))
    {
        // Its recipe may only build a program of that name, and `make` would then do nothing.
        let builds =
            regex(&format!(r"(?m)^{name} *:.*\r?\n(?:\t.*\n)*\t.* -o +(?:\$@|{name})(?:\s|$)"));
        own.push(if builds.is_match(makefile.as_deref().unwrap_or_default()) {
            program(name)
        } else {
            task(name)
        });
    }
    let script = |names: &[&'static str]| {
        let script = tree.first(names)?;
        let shell = if tree.read(script).lines().next()?.contains("bash") { "bash" } else { "sh" };
        Some(COMMAND.one("", script, &format!("{shell} {script}")))
    };
    own.extend(script(&["bench.sh", "benchmark.sh"]));
    if let Some(source) = tree.first(&["bench.c", "benchmark.c"]) {
        let mains = tree.holding(&[".c"], r"\bmain\s*\(");
        let library = tree
            .ending(&[".c"])
            .filter(|file| ["", "src/"].contains(&folder(file)) && !mains.contains(file));
        let build =
            format!("cc -O2 -o benchbot-app {source} {} -lm", Vec::from_iter(library).join(" "));
        own.push(COMMAND.one(&build, source, "./benchbot-app"));
    }
    if !own.is_empty() {
        return own.into_iter().map(|draft| Draft { is_script: true, ..draft }).collect();
    }
    let guess =
        programs.first().map(|first| program(first)).or(target(["check", "test"]).map(task));
    let guess = guess.or(makefile.as_ref().map(|_| COMMAND.one("", "build", "make --always-make")));
    Vec::from_iter(guess.or_else(|| script(&["run.sh"])))
}
