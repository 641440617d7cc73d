//! The templates in `suites/`, and filling them in.

/// A template, and what fills it where the project gives no better idea.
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
    /// It times the project's own benchmark as a whole, which may turn out to print results.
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
            targets.into_iter().filter(|it| names.insert(it.name.clone())).collect();
        (!targets.is_empty()).then(|| self.fill(setup, &targets))
    }

    /// The `[[benchmark]]` is written once for each target, and so is a build that names one.
    fn fill(&self, setup: &str, targets: &[Target]) -> Draft {
        let text = self.text.replace("{{setup}}", setup);
        let for_each = |part: &str, separator: &str| {
            let fill = |target: &Target| {
                part.replace("{{name}}", &target.name).replace("{{target}}", &target.argument)
            };
            targets.iter().map(fill).collect::<Vec<_>>().join(separator)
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
        Draft {
            template: self.name,
            text: head.chain([for_each(benchmark, "\n")]).collect(),
            is_script: false,
        }
    }
}

impl Draft {
    pub fn script(setup: &str, name: &str, run: &str) -> Draft {
        Draft { is_script: true, ..COMMAND.one(setup, name, run) }
    }

    pub fn is_a_guess(&self) -> bool {
        self.text.contains("\nguess = ")
    }

    pub fn replace(&self, old: &str, new: &str) -> Draft {
        Draft { text: self.text.replace(old, new), ..self.clone() }
    }

    /// With its output read in that format. The template's comments were about another.
    pub fn read_as(&self, format: &str) -> Draft {
        let line = |line: &str| match line.split(' ').next() {
            Some("#") => String::new(),
            Some("guess" | "format") => format!("format = \"{format}\"\n"),
            _ => format!("{line}\n"),
        };
        Draft { text: self.text.lines().map(line).collect(), is_script: false, ..self.clone() }
    }

    /// Less the benchmarks of these names, unless that leaves none or all.
    pub fn without(&self, names: &indexmap::IndexSet<&str>) -> Option<Draft> {
        let is_named =
            |part: &&str| names.iter().any(|it| part.starts_with(&format!("\nname = \"{it}\"\n")));
        let (dropped, kept): (Vec<_>, Vec<_>) =
            self.text.split("[[benchmark]]").partition(is_named);
        (!dropped.is_empty() && kept.len() > 1)
            .then(|| Draft { text: kept.join("[[benchmark]]"), ..self.clone() })
    }
}
