//! Recognising projects in Go, C and C++, the JVM's languages, Python and JavaScript.

use regex::Regex;
use serde_json::Value;

use super::tree::{Tree, folder, is_plain};
use super::{
    BENCHMARKJS, CATCH2, COMMAND, FilledTemplate, GO, GOOGLE_BENCHMARK, JMH, PYTEST_BENCHMARK,
    Target, VITEST,
};

fn regex(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

pub fn go(tree: &Tree<'_>) -> Option<FilledTemplate> {
    tree.first(&["go.mod"])?;
    if tree.ending(&["_test.go"]).any(|path| tree.read(path).contains("func Benchmark")) {
        return Some(FilledTemplate::one(GO, "", "go", GO.target));
    }
    Some(match tree.ending(&["main.go"]).next() {
        Some(main) => {
            let build = format!("go build -o benchbot-app ./{}", folder(main));
            FilledTemplate::one(COMMAND, &build, "app", "./benchbot-app")
        }
        None => FilledTemplate::one(
            COMMAND,
            "go test -run '^$' ./...",
            "tests",
            "go test -count 1 ./...",
        ),
    })
}

pub fn cmake(tree: &Tree<'_>) -> Option<FilledTemplate> {
    tree.first(&["CMakeLists.txt"])?;
    let programs = |declaration: &str| -> Vec<Target> {
        let declaration = regex(declaration);
        let in_file = |path: &str| -> Vec<Target> {
            let target = |name: &str| Target {
                name: name.to_owned(),
                argument: format!("benchbot-build/{}{name}", folder(path)),
            };
            declaration.captures_iter(&tree.read(path)).map(|found| target(&found[1])).collect()
        };
        tree.ending(&["CMakeLists.txt"]).flat_map(in_file).collect()
    };
    let linked_to = |library: &str| {
        programs(&format!(
            r"(?i-u:target_link_libraries\s*\(\s*(\w[\w.-]*))\s(?:[^)]*\s)?{library}"
        ))
    };
    let uses_catch2 = || {
        tree.ending(&[".cpp", ".cc", ".cxx"]).any(|path| tree.read(path).contains("BENCHMARK(\""))
    };
    let build = "cmake -S . -B benchbot-build -DCMAKE_BUILD_TYPE=Release && cmake --build benchbot-build --parallel $(nproc)";
    let program = || {
        let first = programs(r"(?i-u)add_executable\s*\(\s*(\w[\w.-]*)\s").into_iter().next()?;
        Some(FilledTemplate::one(COMMAND, build, &first.name, &first.argument))
    };
    let filling =
        FilledTemplate::many(GOOGLE_BENCHMARK, "", linked_to(r"benchmark(?:_main|::\w+)?[\s)]"))
            .or_else(|| {
                FilledTemplate::many(CATCH2, "", linked_to("Catch2")).filter(|_| uses_catch2())
            })
            .or_else(program);
    Some(filling.unwrap_or_else(|| {
        FilledTemplate::one(COMMAND, build, "tests", "ctest --test-dir benchbot-build")
    }))
}

pub fn jvm(tree: &Tree<'_>) -> Option<FilledTemplate> {
    let mentioning_jmh =
        |files| tree.ending(files).filter(|path| tree.read(path).contains("jmh")).last();
    if tree.has("pom.xml") {
        let maven = if tree.has("mvnw") { "./mvnw" } else { "mvn" };
        let maven = format!("{maven} --batch-mode --quiet");
        return Some(match mentioning_jmh(&["pom.xml"]) {
            Some(pom) => {
                let jar = format!("{}{}", folder(pom), JMH.target);
                FilledTemplate::one(JMH, &format!("{maven} -DskipTests package"), "jmh", &jar)
            }
            None => FilledTemplate::one(
                COMMAND,
                &format!("{maven} test"),
                "tests",
                &format!("{maven} --offline test"),
            ),
        });
    }
    tree.first(&["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"])?;
    let gradle = if tree.has("gradlew") { "./gradlew --no-daemon" } else { "gradle --no-daemon" };
    Some(match mentioning_jmh(&["build.gradle", "build.gradle.kts"]) {
        Some(script) => {
            let jar = format!("{}build/libs/*-jmh.jar", folder(script));
            FilledTemplate::one(JMH, &format!("{gradle} jmhJar"), "jmh", &jar)
        }
        None => FilledTemplate::one(
            COMMAND,
            &format!("{gradle} test"),
            "tests",
            &format!("{gradle} --offline cleanTest test"),
        ),
    })
}

pub fn python(tree: &Tree<'_>) -> Option<FilledTemplate> {
    let is_package = tree.has("setup.py") || tree.read("pyproject.toml").contains("[build-system]");
    let requirements = tree.first(&["requirements.txt"]).map(|file| format!(" -r {file}"));
    let install = requirements.unwrap_or_default() + if is_package { " -e ." } else { "" };
    let fixture = regex(r"def test\w*\([^)]*\bbenchmark\b");
    let files: Vec<&str> =
        tree.ending(&[".py"]).filter(|path| fixture.is_match(&tree.read(path))).collect();
    if !files.is_empty() {
        return Some(FilledTemplate::one(PYTEST_BENCHMARK, &install, "pytest", &files.join(" ")));
    }
    let (build, python) = match install.as_str() {
        "" => (String::new(), "python3"),
        install => (
            format!("python3 -m venv .venv && .venv/bin/python -m pip install --quiet{install}"),
            ".venv/bin/python",
        ),
    };
    if let Some(script) = tree.first(&["bench.py", "benchmark.py", "main.py"]) {
        return Some(FilledTemplate::one(COMMAND, &build, script, &format!("{python} {script}")));
    }
    tree.first(&["pyproject.toml", "setup.py", "requirements.txt"])?;
    let module = regex(r"^(src/)?([A-Za-z_]\w*)(?:/__init__)?\.py$");
    let is_product =
        |name: &str| !["setup", "conftest", "noxfile"].contains(&name) && !name.starts_with("test");
    let found = tree
        .ending(&[".py"])
        .filter_map(|path| module.captures(path))
        .find(|found| is_product(&found[2]))?;
    let path = found.get(1).map_or("", |_| "PYTHONPATH=src ");
    Some(FilledTemplate::one(
        COMMAND,
        &build,
        "import",
        &format!("{path}{python} -c 'import {}'", &found[2]),
    ))
}

pub fn javascript(tree: &Tree<'_>) -> Option<FilledTemplate> {
    let package: Value = serde_json::from_str(&tree.read("package.json")).ok()?;
    let version = |name: &str| {
        ["devDependencies", "dependencies"].iter().find_map(|list| package[list][name].as_str())
    };
    let mut setup = match tree.first(&["pnpm-lock.yaml", "yarn.lock", "package-lock.json"]) {
        Some("pnpm-lock.yaml") => "pnpm install --frozen-lockfile",
        Some("yarn.lock") => "yarn install --frozen-lockfile",
        Some(_) => "npm ci",
        None => "npm install",
    }
    .to_owned();
    if package["scripts"]["build"].is_string() {
        setup += " && npm run build";
    }
    let scripts = || tree.ending(&[".js", ".cjs", ".mjs", ".ts", ".mts", ".jsx", ".tsx"]);
    if let Some(version) =
        version("vitest").filter(|_| scripts().any(|path| path.contains(".bench")))
    {
        let is_old = regex(r"^\D*[0-4](?:\.|$)").is_match(version);
        let option = if is_old { VITEST.target } else { "--reporter=json --outputFile" };
        return Some(FilledTemplate::one(VITEST, &setup, "vitest", option));
    }
    let import = regex(r#"(?:require\(|from )['"]benchmark['"]"#);
    let suites = scripts().filter(|path| path.ends_with("js") && import.is_match(&tree.read(path)));
    let targets = suites.map(|path| Target { name: path.to_owned(), argument: path.to_owned() });
    FilledTemplate::many(BENCHMARKJS, &setup, targets.collect()).or_else(|| {
        let script =
            ["bench", "benchmark"].into_iter().find(|name| package["scripts"][name].is_string());
        let run = script.map(|name| format!("npm run --silent {name}")).or_else(|| {
            let main = package["main"].as_str().filter(|main| is_plain(main));
            Some(format!("node {}", main.or(tree.first(&["bench.js", "index.js", "main.js"]))?))
        })?;
        Some(FilledTemplate::one(COMMAND, &setup, script.unwrap_or("load"), &run))
    })
}

pub fn make(tree: &Tree<'_>) -> Option<FilledTemplate> {
    let Some(makefile) = tree.first(&["GNUmakefile", "makefile", "Makefile"]) else {
        let script = tree.first(&["bench.sh", "benchmark.sh", "run.sh"])?;
        let shell = if tree.read(script).lines().next()?.contains("bash") { "bash" } else { "sh" };
        return Some(FilledTemplate::one(COMMAND, "", script, &format!("{shell} {script}")));
    };
    let makefile = tree.read(makefile);
    let rules = regex(r"(?m-u)^(\w[\w-]*) *:(?: +(\w[\w./-]*)|\s)");
    let rules: Vec<_> = rules.captures_iter(&makefile).collect();
    let target = |names: [&'static str; 2]| {
        names.into_iter().find(|name| rules.iter().any(|rule| &rule[1] == *name))
    };
    let is_source =
        |path: &str| [".c", ".cc", ".cpp", ".o"].iter().any(|ending| path.ends_with(ending));
    let program =
        rules.iter().find(|rule| rule.get(2).is_some_and(|first| is_source(first.as_str())));
    let program = program.map(|rule| &rule[1]);
    let task =
        |name: &str| FilledTemplate::one(COMMAND, "make", name, &format!("make --silent {name}"));
    Some(match (target(["bench", "benchmark"]), program) {
        (Some(name), program) if program != Some(name) => task(name),
        (_, Some(name)) => {
            FilledTemplate::one(COMMAND, &format!("make {name}"), name, &format!("./{name}"))
        }
        _ => target(["check", "test"])
            .map_or_else(|| FilledTemplate::one(COMMAND, "", "build", "make --always-make"), task),
    })
}
