//! What a package's `Cargo.toml` says, with what it inherits from its workspace.

use std::collections::BTreeMap;

use semver::{Comparator, Op, Version, VersionReq};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::tree::Tree;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub package: Declared,
    pub bin: Vec<Declared>,
    pub bench: Vec<Declared>,
    #[serde(flatten)]
    lists: Lists,
    /// By platform.
    target: BTreeMap<String, Lists>,
    workspace: Option<Lists>,
    /// The way up to the workspace's folder.
    #[serde(skip)]
    up: String,
    #[serde(skip)]
    pub dependencies: Vec<Dependency>,
}

/// A package, or one of its targets.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Declared {
    pub name: String,
    pub path: Option<String>,
    pub required_features: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Lists {
    dependencies: toml::Table,
    #[serde(alias = "dev_dependencies")]
    dev_dependencies: toml::Table,
    #[serde(alias = "build_dependencies")]
    build_dependencies: toml::Table,
}

pub struct Dependency {
    /// As the package's code spells it.
    pub crate_name: String,
    pub package: String,
    /// Any version, where it has only a path or a Git address.
    requirement: VersionReq,
}

#[derive(Default, Deserialize)]
struct Lock {
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    version: String,
}

fn parse<T: DeserializeOwned + Default>(tree: &Tree, path: &str) -> T {
    toml::from_str(&tree.read_whole(path)).unwrap_or_default()
}

impl Manifest {
    pub fn read(tree: &Tree) -> Manifest {
        let own: Manifest = parse(tree, "Cargo.toml");
        let mut ways_up = (0..=tree.up.matches('/').count()).map(|levels| "../".repeat(levels));
        let workspace = ways_up.find_map(|up| {
            Some((parse::<Manifest>(tree, &format!("{up}Cargo.toml")).workspace?, up))
        });
        let (shared, up) = workspace.unwrap_or_default();
        let lists = own.target.values().chain([&own.lists]);
        let entries = lists
            .flat_map(|lists| {
                [&lists.dependencies, &lists.dev_dependencies, &lists.build_dependencies]
            })
            .flatten();
        let dependencies = entries.map(|(name, entry)| {
            let inherited = entry.get("workspace").and(shared.dependencies.get(name));
            Dependency::of(name, inherited.unwrap_or(entry))
        });
        Manifest { dependencies: dependencies.collect(), up, ..own }
    }

    pub fn depends_on(&self, packages: &[&str]) -> bool {
        self.dependencies.iter().any(|dependency| packages.contains(&dependency.package.as_str()))
    }

    /// Whether Cargo will build it with a version of `package` that is older than `limit`.
    pub fn has_before(&self, tree: &Tree, package: &str, limit: &Version) -> bool {
        let lock: Lock = parse(tree, &format!("{}Cargo.lock", self.up));
        let locked = lock.package.iter().filter(|locked| locked.name == package);
        let locked: Vec<Version> =
            locked.filter_map(|locked| locked.version.parse().ok()).collect();
        let mut wanted = self.dependencies.iter().filter(|wanted| wanted.package == package);
        wanted.any(|Dependency { requirement, .. }| {
            match locked.iter().filter(|version| requirement.matches(version)).max() {
                Some(version) => version < limit,
                None => requirement.comparators.iter().any(|bound| stays_below(bound, limit)),
            }
        })
    }
}

impl Dependency {
    fn of(name: &str, entry: &toml::Value) -> Dependency {
        let key = |key: &str| entry.get(key)?.as_str();
        let requirement = entry.as_str().or(key("version")).and_then(|text| text.parse().ok());
        Dependency {
            crate_name: name.replace('-', "_"),
            package: key("package").unwrap_or(name).to_owned(),
            requirement: requirement.unwrap_or(VersionReq::STAR),
        }
    }
}

/// Without a lock file, Cargo takes the newest version that a requirement allows.
fn stays_below(bound: &Comparator, limit: &Version) -> bool {
    let start = Version::new(bound.major, bound.minor.unwrap_or(0), bound.patch.unwrap_or(0));
    !matches!(bound.op, Op::Greater | Op::GreaterEq) && start <= *limit && !bound.matches(limit)
}
