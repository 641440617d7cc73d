//! A first suite for a project: recognise it, then fill in one of the templates in `suites/`.

mod languages;
mod rust;
mod tree;

use std::path::Path;

use self::tree::Tree;

/// A template, and what fills it where the project gives no better idea.
struct Template {
    name: &'static str,
    text: &'static str,
    setup: &'static str,
    target: &'static str,
}

macro_rules! templates {
    ($($constant:ident $name:literal $setup:literal $target:literal,)*) => {
        $(const $constant: &Template = &Template {
            name: $name,
            text: include_str!(concat!("../../../../suites/", $name, ".toml")),
            setup: $setup,
            target: $target,
        };)*
        const TEMPLATES: &[&Template] = &[$($constant,)*];
    };
}

templates! {
    BENCHMARKJS "benchmarkjs" "npm install" "bench.js",
    CATCH2 "catch2" "" "benchbot-build/bench",
    COMMAND "command" "" "git ls-files -z | tar --null -T - -czf - | cksum",
    CONTAINERS "containers" "" "",
    CRITERION "criterion" "" "--bench '*'",
    DACAPO "dacapo" "bash configure && make images" "build/*/images/jdk/bin/java",
    DIVAN "divan" "" "--bench '*'",
    GO "go" "" "./...",
    GOOGLE_BENCHMARK "google-benchmark" "" "benchbot-build/bench",
    GRPC_SERVER "grpc-server" "" "",
    GUNGRAUN "gungraun" "" "--bench '*'",
    HTTP_SERVER "http-server" "" "",
    JMH "jmh" "mvn --batch-mode --quiet -DskipTests package" "target/benchmarks.jar",
    LIBTEST "libtest" "" "--benches",
    NETWORK_FUNCTION "network-function" "make" "./bench/forward",
    OPENSEARCH "opensearch" "" "",
    PYTEST_BENCHMARK "pytest-benchmark" "" ".",
    VITEST "vitest" "npm install" "--outputJson",
}

type Recogniser = fn(&Tree<'_>) -> Option<FilledTemplate>;

/// Each with its usual harness. Make comes last, since it often only wraps one of the others.
const LANGUAGES: [(&str, Recogniser, &Template); 7] = [
    ("rust", rust::recognise, CRITERION),
    ("go", languages::go, GO),
    ("cmake", languages::cmake, GOOGLE_BENCHMARK),
    ("jvm", languages::jvm, JMH),
    ("python", languages::python, PYTEST_BENCHMARK),
    ("javascript", languages::javascript, VITEST),
    ("make", languages::make, COMMAND),
];

/// A template, and the project's own words for its gaps.
struct FilledTemplate {
    template: &'static Template,
    setup: String,
    /// Each becomes a `[[benchmark]]`.
    targets: Vec<Target>,
}

struct Target {
    name: String,
    argument: String,
}

pub struct Starter {
    pub template: &'static str,
    /// Whether the project showed no benchmarks, so that its owner should say what to measure.
    pub is_a_guess: bool,
    pub suite: String,
}

/// The templates and languages that can be asked for.
pub fn choices() -> Vec<&'static str> {
    let mut names: Vec<&str> = TEMPLATES.iter().map(|template| template.name).collect();
    names.extend(LANGUAGES.map(|(language, ..)| language));
    names.sort_unstable();
    names.dedup();
    names
}

/// A suite for the project at `root`. `choice` is one of [`choices`].
pub fn for_project(root: &Path, choice: Option<&str>) -> Starter {
    let tree = Tree::scan(root);
    let is_chosen = |name: &str| choice.is_none_or(|choice| choice.eq_ignore_ascii_case(name));
    let recognised = LANGUAGES.iter().filter_map(|(language, recognise, _)| {
        recognise(&tree).filter(|found| is_chosen(language) || is_chosen(found.template.name))
    });
    // Real benchmarks in any language beat a guess at a command.
    let found = recognised.min_by_key(FilledTemplate::is_command);
    let is_a_guess = found.as_ref().is_none_or(FilledTemplate::is_command);
    let filling = found.unwrap_or_else(|| {
        let by_name = TEMPLATES.iter().map(|template| (template.name, *template));
        let mut all = by_name.chain(LANGUAGES.map(|(language, _, usual)| (language, usual)));
        let chosen = all.find(|(name, _)| choice.is_some() && is_chosen(name));
        let template = chosen.map_or(COMMAND, |(_, template)| template);
        FilledTemplate::one(template, template.setup, template.name, template.target)
    });
    Starter { template: filling.template.name, is_a_guess, suite: filling.suite() }
}

impl FilledTemplate {
    fn one(template: &'static Template, setup: &str, name: &str, argument: &str) -> FilledTemplate {
        let (name, argument) = (name.to_owned(), argument.to_owned());
        FilledTemplate {
            template,
            setup: setup.to_owned(),
            targets: vec![Target { name, argument }],
        }
    }

    /// None without any targets.
    fn many(
        template: &'static Template,
        setup: &str,
        mut targets: Vec<Target>,
    ) -> Option<FilledTemplate> {
        let mut names = std::collections::HashSet::new();
        targets.retain(|target| names.insert(target.name.clone()));
        (!targets.is_empty()).then(|| FilledTemplate { template, setup: setup.to_owned(), targets })
    }

    fn is_command(&self) -> bool {
        self.template.name == COMMAND.name
    }

    /// The template's `[[benchmark]]` is written once for each target, and so is a build that names one.
    fn suite(&self) -> String {
        let text = self.template.text.replace("{{setup}}", &self.setup);
        let for_each = |part: &str, separator: &str| {
            let fill = |target: &Target| {
                part.replace("{{name}}", &target.name).replace("{{target}}", &target.argument)
            };
            self.targets.iter().map(fill).collect::<Vec<_>>().join(separator)
        };
        let (head, benchmark) = text.split_at(text.find("[[benchmark]]").unwrap_or_default());
        let head = head.lines().map(|line| {
            match line.strip_prefix("build = \"").and_then(|rest| rest.strip_suffix('"')) {
                Some("") => "# build = \"make\"\n".to_owned(),
                Some(build) if build.contains("{{target}}") => {
                    format!("build = \"{}\"\n", for_each(build, " && "))
                }
                _ => format!("{line}\n"),
            }
        });
        head.chain([for_each(benchmark, "\n")]).collect()
    }
}
