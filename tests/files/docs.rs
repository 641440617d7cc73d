//! The manual's examples are real.

use std::collections::BTreeMap;
use std::fs;

use benchbot::internals::config::{Project, Repository, Suite};
use benchbot::internals::formats::Format;
use serde_json::Value;

use crate::in_repository;

/// A page's TOML blocks, each with the path that its first line gives, if that is a comment.
pub fn examples(page: &str) -> Vec<(String, String)> {
    let page = fs::read_to_string(in_repository(page)).unwrap();
    let blocks = page.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let with_path = blocks.enumerate().map(|(index, block)| {
        let path = block.lines().next().and_then(|line| line.strip_prefix("# .benchbot/"));
        let path = path.map_or(format!("suites/example-{index}.toml"), str::to_owned);
        (format!(".benchbot/{path}"), block.to_owned())
    });
    with_path.collect()
}

#[test]
fn the_examples_of_each_page_make_a_project_without_mistakes() {
    for page in ["docs/suites.md", "docs/formats.md", "docs/load.md"] {
        let files: BTreeMap<_, _> =
            examples(page).into_iter().map(|(path, text)| (path, text.into_bytes())).collect();
        let project = Project::load(&files);
        assert!(!project.suites.is_empty());
        assert_eq!(project.mistakes(), Vec::<&benchbot::internals::config::Mistake>::new());
    }
}

fn keys(value: &Value) -> Vec<String> {
    match value {
        Value::Object(table) => {
            table.keys().cloned().chain(table.values().flat_map(keys)).collect()
        }
        Value::Array(list) => list.iter().flat_map(keys).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn every_key_format_and_template_is_documented() {
    let suite = b"[[benchmark]]\nname = 'a'\nrun = 'b'\n[[rule]]\nignore = true";
    let suite = serde_json::to_value(Suite::parse("", suite).unwrap()).unwrap();
    let config = serde_json::to_value(Repository::default()).unwrap();
    let pages = fs::read_dir(in_repository("docs")).unwrap();
    let page: String = pages.flat_map(|page| fs::read_to_string(page.unwrap().path())).collect();
    let templates =
        benchbot::internals::cli::init::starter::choices().into_iter().map(str::to_owned);
    for name in keys(&suite).into_iter().chain(keys(&config)).chain(templates) {
        let spellings =
            [format!("`{name}`"), format!("[{name}]"), format!("[{name}."), format!(".{name}]")];
        assert!(spellings.iter().any(|spelling| page.contains(spelling)), "{name}");
    }
    let page = fs::read_to_string(in_repository("docs/formats.md")).unwrap();
    for format in Format::HARNESSES {
        assert!(page.contains(&format!("| `{format}` |")), "{format}");
    }
}

#[test]
fn each_message_on_the_troubleshooting_page_is_one_that_benchbot_prints() {
    let files = walkdir::WalkDir::new(in_repository("src")).into_iter().flatten();
    let sources: String = files.flat_map(|file| fs::read_to_string(file.path())).collect();
    let continuation = regex::Regex::new(r"\\\n\s*").unwrap();
    let sources = continuation.replace_all(&sources, "").replace("\\\"", "\"");
    let page = fs::read_to_string(in_repository("docs/troubleshooting.md")).unwrap();
    let messages = Vec::from_iter(page.lines().filter_map(|line| line.strip_prefix("### ")));
    assert!(!messages.is_empty());
    for words in messages.iter().flat_map(|message| message.split('…')) {
        assert!(sources.contains(words.trim()), "{words}");
    }
}
