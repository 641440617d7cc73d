//! Recognising a Go module.

use super::packages::Links;
use super::template::{COMMAND, Draft, GO};
use super::tree::{Tree, folder};

/// Each line of `go.mod` is a list of words, and a word that is a module's path is a dependency.
pub fn links(tree: &Tree) -> Links {
    let text = tree.read("go.mod");
    let code = text.lines().filter_map(|line| line.split("//").next());
    let words: Vec<String> = code
        .flat_map(str::split_whitespace)
        .map(|word| word.trim_matches('"').to_owned())
        .collect();
    let name = words.iter().skip_while(|word| *word != "module").nth(1);
    Links { name: name.cloned().unwrap_or_default(), needs: Some(words) }
}

pub fn recognise(tree: &Tree) -> Vec<Draft> {
    if !tree.has("go.mod") {
        return Vec::new();
    }
    let files = tree.holding(&["_test.go"], "func Benchmark");
    if !files.is_empty() {
        // Another package's tests may not even compile here.
        let folders: indexmap::IndexSet<_> =
            files.iter().map(|file| format!("./{}", folder(file))).collect();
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
