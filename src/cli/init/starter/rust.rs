//! Recognising a Cargo project and its bench targets.

use serde::Deserialize;

use super::tree::{Tree, folder, is_plain};
use super::{COMMAND, CRITERION, DIVAN, FilledTemplate, GUNGRAUN, LIBTEST, Target, Template};

/// Words by which a bench target's source shows its harness.
const HARNESSES: [(&str, &Template); 5] = [
    ("criterion", CRITERION),
    ("divan", DIVAN),
    ("gungraun", GUNGRAUN),
    ("iai_callgrind", GUNGRAUN),
    ("#[bench]", LIBTEST),
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    package: Declared,
    workspace: Option<Workspace>,
    bin: Vec<Declared>,
    bench: Vec<Declared>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Workspace {
    exclude: Vec<String>,
}

/// A package, or one of its targets.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Declared {
    name: String,
    path: Option<String>,
    required_features: Vec<String>,
}

struct Package<'a> {
    folder: &'a str,
    manifest: Manifest,
}

pub fn recognise(tree: &Tree<'_>) -> Option<FilledTemplate> {
    let packages = tree.has("Cargo.toml").then(|| packages(tree))?;
    let with_harness = HARNESSES.into_iter().find_map(|(sign, template)| {
        let targets = packages.iter().flat_map(|package| package.benches(tree, sign));
        FilledTemplate::many(template, "", targets.collect())
    });
    let program = || packages.iter().find_map(|package| package.program(tree));
    let tests = || {
        let build = "cargo test --release --workspace --tests --no-run";
        FilledTemplate::one(
            COMMAND,
            build,
            "tests",
            "cargo test --release --workspace --tests --offline",
        )
    };
    Some(with_harness.or_else(program).unwrap_or_else(tests))
}

/// The root package and the members of its workspace.
fn packages<'a>(tree: &'a Tree<'_>) -> Vec<Package<'a>> {
    let manifest = |path| toml::from_str::<Manifest>(&tree.read(path)).unwrap_or_default();
    let workspace = manifest("Cargo.toml").workspace;
    let is_member = |package: &Package<'_>| {
        let includes = |workspace: &Workspace| {
            !workspace.exclude.iter().any(|left| package.folder.starts_with(left))
        };
        package.folder.is_empty()
            || package.manifest.workspace.is_none() && workspace.as_ref().is_some_and(includes)
    };
    (tree.ending(&["Cargo.toml"]))
        .map(|path| Package { folder: folder(path), manifest: manifest(path) })
        .filter(|package| is_plain(&package.manifest.package.name) && is_member(package))
        .collect()
}

impl Package<'_> {
    /// The bench targets whose source holds `sign`.
    fn benches(&self, tree: &Tree<'_>, sign: &str) -> Vec<Target> {
        let benches = format!("{}benches/", self.folder);
        // Only libtest's targets work without being declared.
        let undeclared = (tree.ending(&[".rs"]))
            .filter(|path| sign == "#[bench]" && folder(path) == benches)
            .map(|path| Declared {
                name: path[benches.len()..path.len() - ".rs".len()].to_owned(),
                ..Declared::default()
            });
        let holds_sign = |bench: &Declared| {
            let usual =
                [format!("{benches}{}.rs", bench.name), format!("{benches}{}/main.rs", bench.name)];
            let declared = bench.path.iter().map(|path| format!("{}{path}", self.folder));
            declared.chain(usual).any(|path| tree.read(&path).contains(sign))
        };
        let all = self.manifest.bench.iter().cloned().chain(undeclared);
        all.filter(holds_sign).filter_map(|bench| self.target("--bench", &bench)).collect()
    }

    fn program(&self, tree: &Tree<'_>) -> Option<FilledTemplate> {
        let main =
            tree.has(&format!("{}src/main.rs", self.folder)).then_some(&self.manifest.package);
        let program = self.manifest.bin.first().or(main)?;
        let build = format!("cargo build --release {}", self.target("--bin", program)?.argument);
        // Without arguments, a program that parses them usually ends in an error.
        let manifest = tree.read(&format!("{}Cargo.toml", self.folder));
        let parses = ["clap", "argh", "structopt", "bpaf", "lexopt"]
            .iter()
            .any(|parser| manifest.contains(parser));
        let run = format!("target/release/{}{}", program.name, if parses { " --help" } else { "" });
        Some(FilledTemplate::one(COMMAND, &build, &program.name, &run))
    }

    fn target(&self, kind: &str, declared: &Declared) -> Option<Target> {
        let (package, features) = (&self.manifest.package.name, &declared.required_features);
        let (mut name, mut argument) = (declared.name.clone(), format!("{kind} {}", declared.name));
        if !self.folder.is_empty() {
            (name, argument) = (format!("{package}/{name}"), format!("-p {package} {argument}"));
        }
        if !features.is_empty() {
            argument += &format!(" --features {}", features.join(","));
        }
        let plain = is_plain(&declared.name) && features.iter().all(|feature| is_plain(feature));
        plain.then_some(Target { name, argument })
    }
}
