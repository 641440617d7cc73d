//! Recognising a Cargo package and its bench targets.

use semver::Version;

use super::cargo::{Declared, Manifest};
use super::packages::Links;
use super::template::{
    BENCHER, COMMAND, CRITERION, DIVAN, Draft, GUNGRAUN, LIBTEST, Target, Template,
};
use super::tree::{Tree, folder, is_plain};

/// Each harness's template, its packages, and words by which a bench target's source shows it.
const HARNESSES: [(&Template, &[&str], &[&str]); 5] = [
    (
        CRITERION,
        &["criterion", "codspeed-criterion-compat", "codspeed-criterion-compat-walltime"],
        &["criterion"],
    ),
    (DIVAN, &["divan", "codspeed-divan-compat", "codspeed-divan-compat-walltime"], &["divan"]),
    (GUNGRAUN, &["gungraun", "iai-callgrind"], &["gungraun", "iai_callgrind"]),
    (BENCHER, &["bencher", "codspeed-bencher-compat"], &["benchmark_main!"]),
    (LIBTEST, &[], &["#[bench]"]),
];
const ARGUMENT_PARSERS: [&str; 5] = ["clap", "argh", "structopt", "bpaf", "lexopt"];
/// The first Criterion that takes fractions of a second.
const QUICK_CRITERION: Version = Version::new(0, 4, 0);

pub fn links(tree: &Tree) -> Links {
    let Manifest { package, dependencies, .. } = Manifest::read(tree);
    let needs = dependencies.into_iter().map(|dependency| dependency.package);
    Links { name: package.name, needs: Some(needs.collect()) }
}

pub fn recognise(tree: &Tree) -> Vec<Draft> {
    let manifest = Manifest::read(tree);
    if !is_plain(&manifest.package.name) {
        return Vec::new();
    }
    // A source may only mention a harness, so those that the package depends on go first.
    let mut harnesses = HARNESSES;
    harnesses
        .sort_by_key(|(_, packages, _)| !packages.is_empty() && !manifest.depends_on(packages));
    let mut drafts = Vec::new();
    for (template, packages, signs) in harnesses {
        // The package may know its harness by a name of its own.
        let own = manifest.dependencies.iter().filter(|own| packages.contains(&&*own.package));
        let signs = own
            .map(|own| format!("{}::", own.crate_name))
            .chain(signs.iter().map(|sign| sign.to_string()));
        let targets = signs.flat_map(|sign| manifest.benches(tree, &sign));
        let Some(draft) = template.many("", targets) else { continue };
        match template.name == CRITERION.name {
            true => drafts.extend(for_each_criterion(draft, tree, &manifest)),
            false => drafts.push(draft),
        }
    }
    if drafts.is_empty()
        && tree.holding(&[".rs"], r"(?m)^\s*#\[bench\]").iter().any(|file| file.starts_with("src/"))
    {
        drafts.extend(
            ["--lib", "--lib --all-features"].map(|options| LIBTEST.one("", "lib", options)),
        );
    }
    if drafts.is_empty() {
        drafts.push(manifest.guess(tree));
    }
    drafts
}

/// The draft, and a copy for old Criterions, which take only whole seconds. The one that fits the package goes first.
fn for_each_criterion(new: Draft, tree: &Tree, manifest: &Manifest) -> [Draft; 2] {
    // Whole seconds would overrule shorter lengths in the code.
    let lengths =
        match tree.holding(&[".rs"], r"Criterion::default\(\)[^;]*measurement_time").is_empty() {
            true => "--warm-up-time 1 --measurement-time 1 --sample-size 10",
            false => "--sample-size 20",
        };
    let old = new.replace("--warm-up-time 0.02 --measurement-time 0.1 --sample-size 10", lengths);
    if manifest.has_before(tree, "criterion", &QUICK_CRITERION) { [old, new] } else { [new, old] }
}

impl Manifest {
    /// The bench targets whose source holds `sign`.
    fn benches(&self, tree: &Tree, sign: &str) -> Vec<Target> {
        // Only libtest's targets work without being declared.
        let undeclared =
            tree.ending(&[".rs"]).filter(|path| sign == "#[bench]" && folder(path) == "benches/");
        let undeclared = undeclared.map(|path| Declared {
            name: path["benches/".len()..path.len() - ".rs".len()].to_owned(),
            ..Declared::default()
        });
        let holds_sign = |Declared { name, path, .. }: &Declared| {
            let usual = [format!("benches/{name}.rs"), format!("benches/{name}/main.rs")];
            path.iter().chain(&usual).any(|path| tree.read(path).contains(sign))
        };
        let all = self.bench.iter().cloned().chain(undeclared);
        all.filter(holds_sign).filter_map(|bench| bench.target("--bench")).collect()
    }

    fn guess(&self, tree: &Tree) -> Draft {
        let program = self.bin.first().or(tree.has("src/main.rs").then_some(&self.package));
        if let Some(Target { name, argument }) = self.benches(tree, "fn main(").first() {
            Draft::script(
                &format!("cargo bench --no-run {argument}"),
                name,
                &format!("cargo bench --offline {argument}"),
            )
        } else if let Some(Target { name, argument }) =
            program.and_then(|found| found.target("--bin"))
        {
            let folder = if tree.up.is_empty() { "" } else { " --target-dir target" };
            // Without arguments, a program that parses them usually ends in an error.
            let parses = self.depends_on(&ARGUMENT_PARSERS);
            let run = format!("target/release/{name}{}", if parses { " --help" } else { "" });
            COMMAND.one(&format!("cargo build --release {argument}{folder}"), &name, &run)
        } else {
            let tests = "cargo test --release --workspace --tests";
            COMMAND.one(&format!("{tests} --no-run"), "tests", &format!("{tests} --offline"))
        }
    }
}

impl Declared {
    fn target(&self, kind: &str) -> Option<Target> {
        let (name, features) = (&self.name, &self.required_features);
        let mut argument = format!("{kind} {name}");
        if !features.is_empty() {
            argument += &format!(" --features {}", features.join(","));
        }
        (is_plain(name) && features.iter().all(|feature| is_plain(feature)))
            .then(|| Target::new(name, &argument))
    }
}
