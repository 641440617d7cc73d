//! Recognising a JavaScript or TypeScript package.

use semver::{Op, Version, VersionReq};
use serde_json::Value;

use super::packages::Links;
use super::template::{BENCHMARKJS, COMMAND, Draft, MITATA, TINYBENCH, Target, VITEST};
use super::tree::{Tree, folder, is_plain};

pub const LOCKS: [&str; 3] = ["pnpm-lock.yaml", "yarn.lock", "package-lock.json"];
const SCRIPTS: [&str; 7] = [".js", ".cjs", ".mjs", ".ts", ".mts", ".jsx", ".tsx"];

const LISTS: [&str; 4] =
    ["devDependencies", "dependencies", "peerDependencies", "optionalDependencies"];

fn json(tree: &Tree, path: &str) -> Option<Value> {
    serde_json::from_str(&tree.read_whole(path)).ok()
}

pub fn links(tree: &Tree) -> Links {
    let package = json(tree, "package.json").unwrap_or_default();
    let needs =
        LISTS.iter().filter_map(|list| package[list].as_object()).flat_map(|list| list.keys());
    let name = package["name"].as_str().unwrap_or_default().to_owned();
    Links { name, needs: Some(needs.cloned().collect()) }
}

/// The major version of Vitest that `wanted` leads to, if something says so.
fn vitest_version(tree: &Tree, up: &str, wanted: &str) -> Option<u64> {
    let lock = json(tree, &format!("{up}package-lock.json")).unwrap_or_default();
    let workspace = tree.read_whole(&format!("{up}pnpm-workspace.yaml"));
    let workspace: Value = serde_norway::from_str(&workspace).unwrap_or_default();
    let wanted = match wanted.strip_prefix("catalog:") {
        Some("" | "default") => workspace["catalog"]["vitest"].as_str()?,
        Some(name) => workspace["catalogs"][name]["vitest"].as_str()?,
        None => wanted,
    };
    let range = wanted.parse::<VersionReq>().ok();
    let locked = lock["packages"]["node_modules/vitest"]["version"].as_str();
    let locked = locked.and_then(|version| version.parse::<Version>().ok());
    // Another member of the workspace may have put its version at the top.
    match locked.filter(|locked| range.as_ref().is_none_or(|range| range.matches(locked))) {
        Some(locked) => Some(locked.major),
        None => {
            let bound = range?.comparators.pop()?;
            (!matches!(bound.op, Op::Greater | Op::GreaterEq)).then_some(bound.major)
        }
    }
}

pub fn recognise(tree: &Tree) -> Vec<Draft> {
    let read = |folder: &str| json(tree, &format!("{folder}package.json"));
    let Some(package) = read("") else { return Vec::new() };
    let outer = read(&tree.up).unwrap_or_default();
    let is_member = !outer["workspaces"].is_null()
        || !tree.read(&format!("{}pnpm-workspace.yaml", tree.up)).is_empty();
    let (up, top) = if is_member { (tree.up.as_str(), &outer) } else { ("", &package) };

    let lock = LOCKS.into_iter().find(|file| !tree.read(&format!("{up}{file}")).is_empty());
    let own = match lock {
        Some("pnpm-lock.yaml") => Some("pnpm install --frozen-lockfile"),
        Some("yarn.lock") => Some("yarn install --frozen-lockfile"),
        Some(_) => Some("npm ci"),
        None => None,
    };
    let build = |package: &Value| {
        if package["scripts"]["build"].is_string() { " && npm run build" } else { "" }
    };
    // A folder of benchmarks may have dependencies of its own.
    let inner = tree
        .ending(&["/package.json"])
        .filter(|manifest| manifest.contains("bench") || manifest.contains("perf"));
    let inner: String =
        inner.map(|manifest| format!(" && (cd {} && npm install)", folder(manifest))).collect();
    let setup = |install: &str| match up {
        "" => format!("{install}{}{inner}", build(top)),
        _ if build(top).is_empty() => format!("(cd {up} && {install}){}{inner}", build(&package)),
        _ => format!("(cd {up} && {install}{}){inner}", build(top)),
    };
    let setups: Vec<_> = own
        .into_iter()
        .chain(["npm install", "npm install --legacy-peer-deps"])
        .map(setup)
        .collect();
    let drafts = drafts(tree, &package, top, up);
    setups
        .iter()
        .flat_map(|setup| drafts.iter().map(|draft| draft.replace("{{install}}", setup)))
        .collect()
}

/// The drafts have `{{install}}` in place of the build. `top` is the workspace's manifest, which is `up` from here.
fn drafts(tree: &Tree, package: &Value, top: &Value, up: &str) -> Vec<Draft> {
    let (gap, mut drafts) = ("{{install}}", Vec::new());
    let lists = [package, top].into_iter().flat_map(|manifest| LISTS.map(|list| &manifest[list]));
    if let Some(version) = lists.into_iter().find_map(|list| list["vitest"].as_str())
        && tree.ending(&SCRIPTS).any(|path| path.contains(".bench"))
    {
        let mut options = ["--outputJson", "--reporter=json --outputFile"];
        if vitest_version(tree, up, version).is_none_or(|major| major >= 5) {
            options.reverse();
        }
        let program = format!("PATH=node_modules/.bin:{up}node_modules/.bin:$PATH vitest");
        let found = |draft: Draft| {
            if up.is_empty() { draft } else { draft.replace("node_modules/.bin/vitest", &program) }
        };
        drafts.extend(options.map(|option| found(VITEST.one(gap, "vitest", option))));
    }
    let scripts = package["scripts"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| is_plain(&name.replace(':', "-")));
    let scripts: Vec<_> = scripts.filter_map(|(name, text)| Some((name, text.as_str()?))).collect();
    for (module, template) in
        [("tinybench", TINYBENCH), ("mitata", MITATA), ("benchmark", BENCHMARKJS)]
    {
        let files = tree.holding(&SCRIPTS, &format!(r#"(?:require\(|from )['"]{module}['"]"#));
        let each = |run: &dyn Fn(&str) -> Option<String>| {
            template.many(gap, files.iter().filter_map(|file| Some(Target::new(file, &run(file)?))))
        };
        if module == "benchmark" {
            // Its default is 5 s for each case.
            drafts.extend(each(&|path| {
                let library = format!(
                    "require(require.resolve(`benchmark`, {{ paths: [`./{}`] }}))",
                    folder(path)
                );
                Some(format!("node -e '{library}.options.maxTime = 0.2; import(`./{path}`)'"))
            }));
        }
        drafts.extend(each(&|path| Some(format!("node {path}"))));
        drafts.extend(each(&|path| {
            let (name, _) = scripts.iter().find(|(_, text)| text.contains(path))?;
            Some(format!("npm run --silent {name}"))
        }));
    }
    let script =
        ["bench", "benchmark"].into_iter().find(|name| package["scripts"][name].is_string());
    if drafts.is_empty() {
        let main = package["main"].as_str().filter(|main| is_plain(main));
        drafts.extend(match (script, tree.first(&["bench.js", "benchmark.js"])) {
            (Some(name), _) => Some(Draft::script(gap, name, &format!("npm run --silent {name}"))),
            (_, Some(file)) => Some(Draft::script(gap, file, &format!("node {file}"))),
            _ => main
                .or(tree.first(&["index.js", "main.js"]))
                .map(|file| COMMAND.one(gap, "load", &format!("node {file}"))),
        });
    }
    drafts
}
