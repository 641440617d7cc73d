//! Recognising a Python project.

use serde::Deserialize;
use toml::{Table, Value};

use super::packages::Links;
use super::template::{ASV, COMMAND, Draft, PYPERF, PYTEST_BENCHMARK, PYTEST_CODSPEED, Target};
use super::tree::{Tree, folder, is_plain, regex};

const PIP: &str = ".venv/bin/python -m pip install --quiet";
/// Names for what benchmarks need, the likeliest first.
const GROUPS: [&str; 8] =
    ["benchmark", "benchmarks", "bench", "codspeed", "test", "tests", "testing", "dev"];

/// `asv.conf.json`, which may have comments and trailing commas.
#[derive(Default, Deserialize)]
#[serde(default)]
struct AsvConfig {
    results_dir: Option<String>,
    branches: Vec<Option<String>>,
}

fn manifest(tree: &Tree) -> Table {
    toml::from_str(&tree.read_whole("pyproject.toml")).unwrap_or_default()
}

pub fn links(tree: &Tree) -> Links {
    let manifest = Value::from(manifest(tree));
    let name =
        ["project.name", "tool.poetry.name"].iter().find_map(|key| at(&manifest, key)?.as_str());
    let needs = (!tree.has("setup.py")).then(|| requirements(&manifest));
    Links { name: package_name(name.unwrap_or_default()), needs }
}

fn at<'a>(table: &'a Value, dotted_key: &str) -> Option<&'a Value> {
    dotted_key.split('.').try_fold(table, |table, key| table.get(key))
}

/// The packages that `pyproject.toml` asks for, for any purpose.
fn requirements(manifest: &Value) -> Vec<String> {
    let find = |key| at(manifest, key);
    let groups = |key| find(key).and_then(Value::as_table).into_iter().flat_map(Table::values);
    let lists = ["project.dependencies", "build-system.requires", "tool.uv.dev-dependencies"];
    let lists = (lists.into_iter().filter_map(find))
        .chain(groups("project.optional-dependencies"))
        .chain(groups("dependency-groups"));
    let listed = lists.filter_map(Value::as_array).flatten().filter_map(Value::as_str);
    let poetry = ["tool.poetry.dependencies", "tool.poetry.dev-dependencies"];
    let poetry = (poetry.into_iter().filter_map(find))
        .chain(groups("tool.poetry.group").filter_map(|group| group.get("dependencies")));
    let keys = poetry.filter_map(Value::as_table).flat_map(Table::keys).map(String::as_str);
    listed.chain(keys).map(package_name).collect()
}

/// The name at the start of a requirement, spelt as pip compares it.
fn package_name(requirement: &str) -> String {
    let mut parts = requirement.trim().split(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
    parts.next().unwrap_or_default().to_lowercase().replace(['_', '.'], "-")
}

/// Looks in `pyproject.toml`, in lists of requirements and in Python code.
fn uses_codspeed(tree: &Tree) -> bool {
    let lists = tree.ending(&[".txt", ".cfg", ".ini"]).map(|path| tree.read(path));
    let listed = lists.flat_map(|text| Vec::from_iter(text.lines().map(package_name)));
    let mut all = requirements(&manifest(tree).into()).into_iter().chain(listed);
    all.any(|name| name == "pytest-codspeed")
        || !tree.holding(&[".py"], "pytest[-_]codspeed").is_empty()
}

pub fn recognise(tree: &Tree) -> Vec<Draft> {
    let manifest = manifest(tree);
    let is_package = tree.has("setup.py")
        || ["build-system", "project"].iter().any(|key| manifest.contains_key(*key));
    let requirements = tree.first(&["requirements.txt"]).map(|file| format!(" -r {file}"));
    let plain = requirements.unwrap_or_default() + if is_package { " -e ." } else { "" };
    let installs: Vec<_> = for_benchmarks(tree, &manifest)
        .map(|more| format!("{plain}{more}"))
        .into_iter()
        .chain([plain.clone()])
        .collect();
    let harnesses = harnesses(tree);
    if !harnesses.is_empty() {
        return harnesses
            .iter()
            .flat_map(|draft| installs.iter().map(|install| draft.replace("{{install}}", install)))
            .collect();
    }
    let (build, python) = match plain.as_str() {
        "" => (String::new(), "python3"),
        install => (format!("python3 -m venv .venv && {PIP}{install}"), ".venv/bin/python"),
    };
    if let Some(script) = tree.first(&["bench.py", "benchmark.py", "main.py"]) {
        let draft = COMMAND.one(&build, script, &format!("{python} {script}"));
        return vec![Draft { is_script: script != "main.py", ..draft }];
    }
    let import = |(path, module): (&str, String)| {
        COMMAND.one(&build, "import", &format!("{path}{python} -c 'import {module}'"))
    };
    Vec::from_iter(main_module(tree, &manifest).map(import))
}

/// The drafts have `{{install}}` in place of what pip installs.
fn harnesses(tree: &Tree) -> Vec<Draft> {
    let (gap, mut drafts) = ("{{install}}", Vec::new());
    if let Some(config) = tree.ending(&["asv.conf.json", "asv.conf.jsonc"]).next() {
        let AsvConfig { results_dir, branches } =
            json5::from_str(&tree.read_whole(config)).unwrap_or_default();
        let results = results_dir.as_deref().filter(|path| is_plain(path)).unwrap_or("results");
        let results = results.trim_end_matches('/');
        let draft = ASV.one(gap, "asv", config).map_key("output", |usual| {
            usual.replacen("results", &format!("{}{results}", folder(config)), 1)
        });
        let branches = (branches.iter().flatten())
            .filter(|name| is_plain(name) && !["HEAD", "main", "master"].contains(&name.as_str()));
        let more: String = branches.map(|name| format!(" && git branch --force {name}")).collect();
        drafts.push(draft.replace("--force master", &format!("--force master{more}")));
    }
    let tests = tree.holding(&[".py"], r"def test\w*\([^)]*\bbenchmark\b|pytest\.mark\.benchmark");
    if !tests.is_empty() {
        let plugins =
            uses_codspeed(tree).then_some(PYTEST_CODSPEED).into_iter().chain([PYTEST_BENCHMARK]);
        drafts.extend(plugins.map(|plugin| plugin.one(gap, "pytest", &tests.join(" "))));
    }
    let scripts = tree.holding(&[".py"], r#"pyperf\.Runner\(|["']pyperf["'],\s*["']timeit"#);
    drafts.extend(PYPERF.many(gap, scripts.iter().map(|path| Target::new(path, path))));
    drafts
}

/// The project's own list of what its benchmarks or tests need.
fn for_benchmarks(tree: &Tree, manifest: &Table) -> Option<String> {
    let extras = manifest.get("project").and_then(|project| project.get("optional-dependencies"));
    GROUPS.iter().find_map(|name| {
        let files = [
            format!("requirements/{name}.txt"),
            format!("requirements-{name}.txt"),
            format!("{name}/requirements.txt"),
            format!("{name}-requirements.txt"),
        ];
        if manifest.get("dependency-groups").and_then(|groups| groups.get(name)).is_some() {
            Some(format!(" 'pip>=25.1' && {PIP} --group {name}"))
        } else if extras.and_then(|groups| groups.get(name)).is_some() {
            Some(format!(" && {PIP} -e '.[{name}]'"))
        } else {
            files.iter().find(|file| tree.has(file)).map(|file| format!(" && {PIP} -r {file}"))
        }
    })
}

/// The setting that lets Python find the main module, and that module: the one with the project's name, or the first.
fn main_module(tree: &Tree, manifest: &Table) -> Option<(&'static str, String)> {
    tree.first(&["pyproject.toml", "setup.py", "requirements.txt"])?;
    let name = manifest
        .get("project")
        .and_then(|project| project.get("name")?.as_str())
        .filter(|name| is_plain(name));
    let name = name.unwrap_or_default().replace('-', "_").to_lowercase();
    let module = regex(r"^(src/)?([A-Za-z_]\w*)(?:/__init__)?\.py$");
    let is_product =
        |name: &str| !["setup", "conftest", "noxfile"].contains(&name) && !name.starts_with("test");
    let modules = tree
        .ending(&[".py"])
        .filter_map(|path| module.captures(path))
        .filter(|found| is_product(&found[2]));
    let found = modules.min_by_key(|found| found[2].to_lowercase() != name)?;
    Some((found.get(1).map_or("", |_| "PYTHONPATH=src "), found[2].to_owned()))
}
