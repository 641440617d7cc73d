//! The steps of a workflow that install a project's toolchains.

use std::path::Path;

use indexmap::IndexMap;

use super::starter::Starter;

const CHECKOUT: &str = "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1";

/// One of GitHub's `setup-` actions.
struct Setup {
    action: &'static str,
    /// The tool's name in the action's inputs, as in `go-version`.
    tool: &'static str,
    /// Where a project may name its version.
    files: &'static [&'static str],
    usual_version: &'static str,
    /// Caches are off, as a fork's code runs in the job.
    inputs: &'static [&'static str],
}

/// `go.mod` is not used, since it names only the oldest Go that works.
const GO: Setup = Setup {
    action: "actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0",
    tool: "go",
    files: &[".go-version"],
    usual_version: "stable",
    inputs: &["cache: false"],
};
const JAVA: Setup = Setup {
    action: "actions/setup-java@b6effb05e454b25005698d916606bdc6ffcbf961 # v5.7.0",
    tool: "java",
    files: &[".java-version"],
    usual_version: "21",
    inputs: &["distribution: temurin"],
};
const NODE: Setup = Setup {
    action: "actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0",
    tool: "node",
    files: &[".nvmrc", ".node-version"],
    usual_version: "lts/*",
    inputs: &["package-manager-cache: false"],
};
const PYTHON: Setup = Setup {
    action: "actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0",
    tool: "python",
    files: &[".python-version", "pyproject.toml"],
    usual_version: "3.x",
    inputs: &[],
};

/// As lines of YAML, with no indentation of their own.
pub fn for_starters(root: &Path, starters: &[Starter]) -> Vec<String> {
    // A job has one version of each tool, so a language's first package decides.
    let mut folders = IndexMap::new();
    for starter in starters {
        folders.entry(starter.language).or_insert(starter.folder.as_str());
    }
    let (mut steps, mut version_files) = (Vec::new(), Vec::new());
    for (language, folder) in folders {
        let find = |names: &[&str]| nearest(root, folder, names);
        let setup = match language {
            Some("go") => GO,
            Some("jvm") => JAVA,
            Some("javascript") => NODE,
            Some("python") => PYTHON,
            Some("rust") => {
                let file = find(&["rust-toolchain.toml", "rust-toolchain"]);
                steps.extend(rustup(file.as_deref()));
                version_files.extend(file);
                continue;
            }
            // GitHub's runners have the compilers for C and C++, CMake and Make.
            _ => continue,
        };
        let file = find(setup.files);
        steps.extend(setup.step(file.as_deref()));
        version_files.extend(file);
        if setup.tool == NODE.tool && find(&["pnpm-lock.yaml", "yarn.lock"]).is_some() {
            steps.push("- run: npm install --global --force corepack && corepack enable".into());
        }
    }
    [checkout(&version_files), steps].concat()
}

/// The path of one of `names` in `folder`, or else in the closest folder above it.
fn nearest(root: &Path, folder: &str, names: &[&str]) -> Option<String> {
    let mut paths = (Path::new(folder).ancestors())
        .flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    Some(paths.find(|path| root.join(path).is_file())?.to_str()?.to_owned())
}

fn step(action: &str, inputs: impl IntoIterator<Item = String>) -> Vec<String> {
    let inputs = inputs.into_iter().map(|input| format!("    {input}"));
    [format!("- uses: {action}"), "  with:".to_owned()].into_iter().chain(inputs).collect()
}

impl Setup {
    fn step(&self, version_file: Option<&str>) -> Vec<String> {
        let version = match version_file {
            Some(file) => format!("{}-version-file: {file}", self.tool),
            None => format!("{}-version: \"{}\"", self.tool, self.usual_version),
        };
        step(self.action, [version].into_iter().chain(self.inputs.iter().map(ToString::to_string)))
    }
}

fn rustup(version_file: Option<&str>) -> Vec<String> {
    let Some(file) = version_file else {
        return vec!["- run: rustup toolchain install stable --no-self-update".to_owned()];
    };
    let folder =
        file.rsplit_once('/').map(|(folder, _)| format!("  working-directory: ./{folder}"));
    ["- run: rustup toolchain install --no-self-update".to_owned()]
        .into_iter()
        .chain(folder)
        .collect()
}

/// Checks out only these files, since benchbot fetches the commits that it measures by itself.
fn checkout(files: &[String]) -> Vec<String> {
    if files.is_empty() {
        return Vec::new();
    }
    let inputs =
        ["persist-credentials: false", "sparse-checkout-cone-mode: false", "sparse-checkout: |"];
    let files = files.iter().map(|file| format!("  /{file}"));
    step(CHECKOUT, inputs.map(String::from).into_iter().chain(files))
}
