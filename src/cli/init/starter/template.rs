//! The templates in `suites/`, and filling them in.

use toml_edit::visit_mut::VisitMut;
use toml_edit::{ArrayOfTables, DocumentMut, Formatted, Item, RawString, Value, value};

/// A template, with the default values for its gaps.
pub struct Template {
    pub name: &'static str,
    text: &'static str,
    setup: &'static str,
    target: &'static str,
}

macro_rules! templates {
    ($($constant:ident $name:literal $setup:tt $target:literal,)*) => {
        $(pub const $constant: &Template = &Template {
            name: $name,
            text: include_str!(concat!("../../../../suites/", $name, ".toml")),
            setup: $setup,
            target: $target,
        };)*
        pub const TEMPLATES: &[&Template] = &[$($constant,)*];
    };
}

pub const CMAKE_BUILD: &str = "cmake -S . -B benchbot-build -DCMAKE_BUILD_TYPE=Release && cmake --build benchbot-build --parallel $(nproc)";

templates! {
    ASV "asv" " -e ." "asv.conf.json",
    BENCHER "bencher" "" "--bench '*'",
    BENCHMARKJS "benchmarkjs" "npm install" "node bench.js",
    CATCH2 "catch2" CMAKE_BUILD "benchbot-build/bench",
    COMMAND "command" "" "git ls-files -z | tar --null -T - -czf - | cksum",
    CONTAINERS "containers" "" "",
    CRITERION "criterion" "" "--bench '*'",
    DACAPO "dacapo" "bash configure && make images" "build/*/images/jdk/bin/java",
    DIVAN "divan" "" "--bench '*'",
    GO "go" "" "./...",
    GOOGLE_BENCHMARK "google-benchmark" CMAKE_BUILD "benchbot-build/bench",
    GRPC_SERVER "grpc-server" "" "",
    GUNGRAUN "gungraun" "" "--bench '*'",
    HTTP_SERVER "http-server" "" "",
    JMH "jmh" "mvn --batch-mode --quiet -DskipTests package" "target/benchmarks.jar",
    LIBTEST "libtest" "" "--benches",
    MITATA "mitata" "npm install" "node bench.mjs",
    NETWORK_FUNCTION "network-function" "make" "./bench/forward",
    OPENSEARCH "opensearch" "" "",
    PYPERF "pyperf" "" "bench.py",
    PYTEST_BENCHMARK "pytest-benchmark" "" ".",
    PYTEST_CODSPEED "pytest-codspeed" "" ".",
    TINYBENCH "tinybench" "npm install" "node bench.mjs",
    VITEST "vitest" "npm install" "--outputJson",
}

/// Each becomes a `[[benchmark]]`.
#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub argument: String,
}

impl Target {
    pub fn new(name: &str, argument: &str) -> Target {
        Target { name: name.to_owned(), argument: argument.to_owned() }
    }
}

/// A suite that may work.
#[derive(Clone)]
pub struct Draft {
    pub template: &'static str,
    pub text: String,
    /// It times the project's own benchmark script as a whole. A trial may find that it prints results.
    pub is_script: bool,
}

impl Template {
    pub fn as_usual(&self) -> Draft {
        self.one(self.setup, self.name, self.target)
    }

    pub fn one(&self, setup: &str, name: &str, argument: &str) -> Draft {
        self.fill(setup, &[Target::new(name, argument)])
    }

    /// None without any targets.
    pub fn many(&self, setup: &str, targets: impl IntoIterator<Item = Target>) -> Option<Draft> {
        let mut names = std::collections::HashSet::new();
        let targets: Vec<_> =
            targets.into_iter().filter(|target| names.insert(target.name.clone())).collect();
        (!targets.is_empty()).then(|| self.fill(setup, &targets))
    }

    /// The `[[benchmark]]` is written once for each target, and so is a build that names one.
    fn fill(&self, setup: &str, targets: &[Target]) -> Draft {
        let filled = |text: &str, target: &Target| {
            text.replace("{{name}}", &target.name).replace("{{target}}", &target.argument)
        };
        let blank = Draft { template: self.name, text: self.text.to_owned(), is_script: false };
        blank.replace("{{setup}}", setup).edit(|suite| {
            match suite.get("build").and_then(Item::as_str) {
                // It stays as a comment, to show where a build would go.
                Some("") => {
                    suite["build"] = value("make");
                    suite.key_mut("build").iter_mut().for_each(|key| {
                        let above = key.leaf_decor().prefix().and_then(RawString::as_str);
                        let prefix = format!("{}# ", above.unwrap_or_default());
                        key.leaf_decor_mut().set_prefix(prefix);
                    });
                }
                Some(build) if build.contains("{{target}}") => {
                    let builds = targets.iter().map(|target| filled(build, target));
                    suite["build"] = value(Vec::from_iter(builds).join(" && "));
                }
                _ => {}
            }
            let pattern = benchmarks(suite).get(0).cloned().unwrap_or_default();
            Strings(&|text| filled(text, &targets[0])).visit_document_mut(suite);
            for target in &targets[1..] {
                let mut benchmark = pattern.clone();
                benchmark.decor_mut().clear();
                Strings(&|text| filled(text, target)).visit_table_mut(&mut benchmark);
                benchmarks(suite).push(benchmark);
            }
        })
    }
}

impl Draft {
    pub fn script(setup: &str, name: &str, run: &str) -> Draft {
        Draft { is_script: true, ..COMMAND.one(setup, name, run) }
    }

    fn document(&self) -> DocumentMut {
        self.text.parse().expect("templates and their edits are valid TOML")
    }

    fn edit(&self, change: impl FnOnce(&mut DocumentMut)) -> Draft {
        let mut suite = self.document();
        change(&mut suite);
        Draft { text: suite.to_string(), ..self.clone() }
    }

    pub fn is_a_guess(&self) -> bool {
        benchmarks(&mut self.document()).iter().any(|benchmark| benchmark.contains_key("guess"))
    }

    pub fn benchmarks_text(&self) -> String {
        benchmarks(&mut self.document()).to_string()
    }

    /// Replaces `old` in every string of the suite.
    pub fn replace(&self, old: &str, new: &str) -> Draft {
        self.edit(|suite| Strings(&|text| text.replace(old, new)).visit_document_mut(suite))
    }

    /// Adds a key above all others.
    pub fn with_first(&self, key: &str, setting: impl Into<Value>) -> Draft {
        self.edit(|suite| {
            suite[key] = value(setting);
            suite.sort_values_by(|one, _, other, _| (one != key).cmp(&(other != key)));
        })
    }

    /// Changes the string `key` of each benchmark.
    pub fn map_key(&self, key: &str, change: impl Fn(&str) -> String) -> Draft {
        self.edit(|suite| {
            let items = benchmarks(suite).iter_mut().filter_map(|benchmark| benchmark.get_mut(key));
            items.for_each(|item| Strings(&change).visit_item_mut(item));
        })
    }

    /// Reads the output in `format`, and drops the template's comments, which were about another.
    pub fn read_as(&self, format: &str) -> Draft {
        let draft = self.edit(|suite| {
            suite.fmt();
            for benchmark in benchmarks(suite).iter_mut() {
                benchmark.decor_mut().clear();
                benchmark.remove("guess");
                benchmark["format"] = value(format);
            }
        });
        Draft { is_script: false, ..draft }
    }

    /// Drops the benchmarks of these names. None if that would drop all or none of them.
    pub fn without(&self, names: &indexmap::IndexSet<&str>) -> Option<Draft> {
        let mut suite = self.document();
        let all = benchmarks(&mut suite);
        let (count, comments) = (all.len(), all.get(0)?.decor().clone());
        all.retain(|benchmark| {
            !benchmark["name"].as_str().is_some_and(|name| names.contains(name))
        });
        *all.get_mut(0)?.decor_mut() = comments;
        (all.len() < count).then(|| Draft { text: suite.to_string(), ..self.clone() })
    }
}

fn benchmarks(suite: &mut DocumentMut) -> &mut ArrayOfTables {
    suite["benchmark"].as_array_of_tables_mut().expect("every template has a benchmark")
}

/// Rewrites every string that it visits. One that does not change keeps its quoting.
struct Strings<'a>(&'a dyn Fn(&str) -> String);

impl VisitMut for Strings<'_> {
    fn visit_string_mut(&mut self, string: &mut Formatted<String>) {
        let new = self.0(string.value());
        if new != *string.value() {
            *string = Formatted::new(new);
        }
    }
}
