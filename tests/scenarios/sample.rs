//! The project in the stories. Its benchmarks print numbers from a file, so verdicts are exact.

use benchbot::internals::fake_github::Edit;

pub const CONFIG: &str = ".benchbot/config.toml";
pub const CODEOWNERS: &str = ".github/CODEOWNERS";

pub const SUITE: &str = r#"
[measure]
warmup = 0
max_rounds = 16

[[benchmark]]
name = "micro"
run = "sh bench.sh"
format = "go"
"#;

const HARNESS: &str = r#"
while [ -e "$SIGNALS/hold" ]; do sleep 0.05; done
while read -r name ns; do echo "Benchmark$name 1 $ns ns/op"; done <src/numbers
"#;

pub fn project() -> Edit {
    parse_takes(1000)
        .and("bench.sh", HARNESS)
        .and(CODEOWNERS, "* @mara\n")
        .then(suite("default", SUITE))
}

pub fn suite(name: &str, text: &str) -> Edit {
    Edit::file(&format!(".benchbot/suites/{name}.toml"), text)
}

pub fn parse_takes(ns: u32) -> Edit {
    Edit::file("src/numbers", format!("Parse {ns}\nRender 5000\n"))
}

pub fn slower() -> Edit {
    parse_takes(1200)
}

pub fn faster() -> Edit {
    parse_takes(700)
}

/// Changes code, but no number.
pub fn tweak(name: &str) -> Edit {
    Edit::file(&format!("src/{name}.c"), name)
}
