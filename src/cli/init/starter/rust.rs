//! Recognising a Cargo package and its bench targets.

use serde::Deserialize;

use super::template::{
    BENCHER, COMMAND, CRITERION, DIVAN, Draft, GUNGRAUN, LIBTEST, Target, Template,
};
use super::tree::{Tree, folder, is_plain, regex};

/// Words by which a bench target's source shows its harness.
const HARNESSES: [(&str, &Template); 6] = [
    ("criterion", CRITERION),
    ("divan", DIVAN),
    ("gungraun", GUNGRAUN),
    ("iai_callgrind", GUNGRAUN),
    ("benchmark_main!", BENCHER),
    ("#[bench]", LIBTEST),
];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Manifest {
    package: Declared,
    bin: Vec<Declared>,
    bench: Vec<Declared>,
}

/// A package, or one of its targets.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Declared {
    name: String,
    path: Option<String>,
    required_features: Vec<String>,
}

pub fn recognise(tree: &Tree) -> Vec<Draft> {
    let text = tree.read("Cargo.toml");
    let manifest: Manifest = toml::from_str(&text).unwrap_or_default();
    if !is_plain(&manifest.package.name) {
        return Vec::new();
    }
    let found = HARNESSES
        .iter()
        .filter_map(|(sign, template)| template.many("", manifest.benches(tree, sign)));
    let mut drafts: Vec<Draft> = found.collect();
    if let Some(new) = drafts.first().filter(|it| it.template == CRITERION.name) {
        // Before 0.4 it takes only whole seconds, which would overrule shorter lengths in the code.
        let lengths =
            match tree.holding(&[".rs"], r"Criterion::default\(\)[^;]*measurement_time").is_empty()
            {
                true => "--warm-up-time 1 --measurement-time 1 --sample-size 10",
                false => "--sample-size 20",
            };
        let old =
            new.replace("--warm-up-time 0.1 --measurement-time 0.2 --sample-size 10", lengths);
        let is_old =
            regex(r#"criterion\]?\s*(?:=\s*)?(?:\{[^}]*)?(?:version\s*=\s*)?"\D*0\.[1-3]\b"#);
        let manifests = text.clone() + &tree.read(&format!("{}Cargo.toml", tree.up));
        drafts.insert(usize::from(!is_old.is_match(&manifests)), old);
    }
    if drafts.is_empty()
        && tree.holding(&[".rs"], r"(?m)^\s*#\[bench\]").iter().any(|it| it.starts_with("src/"))
    {
        drafts.extend(["--lib", "--lib --all-features"].map(|it| LIBTEST.one("", "lib", it)));
    }
    if drafts.is_empty() {
        drafts.push(manifest.guess(tree, &text));
    }
    drafts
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

    fn guess(&self, tree: &Tree, text: &str) -> Draft {
        let program = self.bin.first().or(tree.has("src/main.rs").then_some(&self.package));
        if let Some(Target { name, argument }) = self.benches(tree, "fn main(").first() {
            Draft::script(
                &format!("cargo bench --no-run {argument}"),
                name,
                &format!("cargo bench --offline {argument}"),
            )
        } else if let Some(Target { name, argument }) = program.and_then(|it| it.target("--bin")) {
            let folder = if tree.up.is_empty() { "" } else { " --target-dir target" };
            // Without arguments, a program that parses them usually ends in an error.
            let parses =
                ["clap", "argh", "structopt", "bpaf", "lexopt"].iter().any(|it| text.contains(it));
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
        (is_plain(name) && features.iter().all(|it| is_plain(it)))
            .then(|| Target::new(name, &argument))
    }
}
