//! The packages of a repository, and which of them each depends on.

use indexmap::IndexSet;

use super::template::{
    COMMAND, CRITERION, Draft, GO, GOOGLE_BENCHMARK, JMH, PYTEST_BENCHMARK, Template, VITEST,
};
use super::tree::{Tree, folder};
use super::{c, go, javascript, jvm, python, rust};

/// A package in one of these is not the project.
const ASIDE: [&str; 7] = ["doc", "docs", "example", "examples", "fixtures", "samples", "templates"];
const OF_BENCHMARKS: [&str; 7] =
    ["bench", "benches", "benchmark", "benchmarks", "perf", "test", "tests"];

pub struct Language {
    pub name: &'static str,
    pub usual: &'static Template,
    /// Each marks a package's folder.
    manifests: &'static [&'static str],
    /// At the top of a workspace, these files affect all of its packages, as its manifest does.
    locks: &'static [&'static str],
    inner: Inner,
    recognise: fn(&Tree) -> Vec<Draft>,
    links: fn(&Tree) -> Links,
}

/// What a package is called, and the packages that its manifest names.
pub struct Links {
    pub name: String,
    /// None if a program such as `setup.py` decides, so that it may need any package.
    pub needs: Option<Vec<String>>,
}

fn no_links(_: &Tree) -> Links {
    Links { name: String::new(), needs: Some(Vec::new()) }
}

/// Whether a manifest below another marks a package of its own.
#[derive(PartialEq)]
enum Inner {
    Always,
    /// Not in a folder of benchmarks, where it only lists what they need.
    Usually,
    Never,
}

/// Make comes last, since it often only wraps one of the others.
#[rustfmt::skip]
pub const LANGUAGES: [Language; 7] = [
    Language { name: "rust", usual: CRITERION, manifests: &["Cargo.toml"],
        locks: &["Cargo.lock", ".cargo/config.toml", "rust-toolchain", "rust-toolchain.toml"],
        inner: Inner::Always, recognise: rust::recognise, links: rust::links },
    Language { name: "go", usual: GO, manifests: &["go.mod"], locks: &[],
        inner: Inner::Always, recognise: go::recognise, links: go::links },
    Language { name: "cmake", usual: GOOGLE_BENCHMARK, manifests: &["CMakeLists.txt"], locks: &[],
        inner: Inner::Never, recognise: c::cmake, links: no_links },
    Language { name: "jvm", usual: JMH, manifests: &jvm::MANIFESTS, locks: &[],
        inner: Inner::Never, recognise: jvm::recognise, links: no_links },
    Language { name: "python", usual: PYTEST_BENCHMARK, manifests: &["pyproject.toml", "setup.py"],
        locks: &[], inner: Inner::Usually, recognise: python::recognise, links: python::links },
    Language { name: "javascript", usual: VITEST, manifests: &["package.json"],
        locks: &javascript::LOCKS, inner: Inner::Usually, recognise: javascript::recognise, links: javascript::links },
    Language { name: "make", usual: COMMAND, manifests: &c::MAKEFILES, locks: &[],
        inner: Inner::Never, recognise: c::make, links: no_links },
];

pub struct Package {
    pub language: &'static str,
    /// With its slash, or nothing at the root.
    pub folder: String,
    /// Its own files, and those of the packages that it depends on.
    pub paths: Vec<String>,
    pub drafts: Vec<Draft>,
}

impl Package {
    /// Possible names for its suite, the plainest first.
    pub fn names(&self) -> impl Iterator<Item = String> {
        let folder = self.folder.trim_end_matches('/');
        let last = folder.rsplit('/').next().unwrap_or_default();
        let numbered = (2..).map(|number| format!("{}-{number}", self.language));
        [last, &folder.replace('/', "-"), self.language]
            .map(String::from)
            .into_iter()
            .chain(numbered)
    }
}

pub fn find(tree: &Tree) -> Vec<Package> {
    LANGUAGES.iter().flat_map(|language| language.packages(tree)).collect()
}

impl Language {
    fn packages(&self, tree: &Tree) -> Vec<Package> {
        let marked = self.folders(tree);
        let needs = self.needs(tree, &marked);
        // Scripts need no manifest.
        let bare = (!marked.contains(&"")).then_some("");
        let package = |(index, folder): (usize, &str)| {
            let mut needed = IndexSet::from([index]);
            for next in 0.. {
                let Some(package) = needed.get_index(next) else { break };
                needed.extend(needs.get(*package).into_iter().flatten());
            }
            let own = needed.iter().map(|name| format!("{}**", marked.get(*name).unwrap_or(&"")));
            let top = marked
                .iter()
                .find(|outer| folder.starts_with(**outer))
                .filter(|outer| **outer != folder);
            let shared = top.into_iter().flat_map(|top| {
                self.manifests.iter().chain(self.locks).map(move |file| format!("{top}{file}"))
            });
            Package {
                language: self.name,
                folder: folder.to_owned(),
                paths: own.chain(shared.filter(|file| !tree.read(file).is_empty())).collect(),
                drafts: (self.recognise)(&tree.package(folder, &marked)),
            }
        };
        marked.iter().copied().chain(bare).enumerate().map(package).collect()
    }

    /// Shallowest first.
    fn folders<'a>(&self, tree: &'a Tree) -> Vec<&'a str> {
        let mut found: Vec<&str> = Vec::new();
        for path in tree.ending(self.manifests) {
            let (folder, name) = path.split_at(folder(path).len());
            let is_in = |names: &[&str]| folder.split('/').any(|part| names.contains(&part));
            let is_part = match self.inner {
                Inner::Always => false,
                Inner::Usually => is_in(&OF_BENCHMARKS),
                Inner::Never => true,
            };
            let is_covered =
                found.iter().any(|outer| folder == *outer || is_part && folder.starts_with(outer));
            if self.manifests.contains(&name) && !is_in(&ASIDE) && !is_covered {
                found.push(folder);
            }
        }
        found
    }

    /// For each package, those that its manifest names. A false match is harmless: a suite runs needlessly.
    fn needs(&self, tree: &Tree, folders: &[&str]) -> Vec<Vec<usize>> {
        let all: Vec<Links> =
            folders.iter().map(|folder| (self.links)(&tree.package(folder, folders))).collect();
        let named = |Links { needs, .. }: &Links| {
            let is_needed = |name: &String| {
                !name.is_empty() && needs.as_ref().is_none_or(|needs| needs.contains(name))
            };
            (0..all.len()).filter(|at| is_needed(&all[*at].name)).collect()
        };
        all.iter().map(named).collect()
    }
}
