//! Recognising a Go module.

use super::template::{COMMAND, Draft, GO};
use super::tree::{Tree, folder};

pub fn recognise(tree: &Tree) -> Vec<Draft> {
    if !tree.has("go.mod") {
        return Vec::new();
    }
    let files = tree.holding(&["_test.go"], "func Benchmark");
    if !files.is_empty() {
        // Another package's tests may not even compile here.
        let folders: indexmap::IndexSet<_> =
            files.iter().map(|it| format!("./{}", folder(it))).collect();
        return vec![GO.as_usual(), GO.one("", "go", &Vec::from_iter(folders).join(" "))];
    }
    vec![match tree.ending(&["main.go"]).next() {
        Some(main) => COMMAND.one(
            &format!("go build -o benchbot-app ./{}", folder(main)),
            "app",
            "./benchbot-app",
        ),
        None => COMMAND.one("go test -run '^$' ./...", "tests", "go test -count 1 ./..."),
    }]
}
