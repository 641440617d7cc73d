//! Imports run one way, as docs/architecture.md says.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each may import only those before it. The engine ends with `measure`.
const TOP: &str = "address clock files paths process random shell sync text stats model formats config matrix report \
    git toolchain agent rig measure bot github store history server web fake_github demo cli";
const SERVER: &str = "activity metrics retry scheduler slots repos app transaction backup_socket \
    decide ingest history migration publish jobs upkeep";
/// The stages come in the order in which they run.
const MEASURE: &str = "progress caveat failure note load rules filter plan pass own_suites budget sample_limit \
    context waits batch reading figures play artifacts build trace batch_runner reference discover check sample explain conclude \
    calibrate explore compare bisect tests";

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// `prefix` is how a file in `folder` spells the way to one of `order`.
fn assert_in_order(folder: &str, prefix: &str, order: &str) {
    let order: Vec<_> = order.split_whitespace().collect();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let import = Regex::new(&format!(r"\b(?:{prefix})::(\w+)")).unwrap();
    for file in sources(&root) {
        let part = Path::new(file.strip_prefix(&root).unwrap().iter().next().unwrap());
        let name = part.file_stem().unwrap().to_str().unwrap();
        let Some(place) = order.iter().position(|known| *known == name) else {
            assert!(["lib", "main", "mod"].contains(&name), "{name} has no place in the order");
            continue;
        };
        let text = fs::read_to_string(&file).unwrap_or_default();
        // In a subfolder, `super` is that subfolder.
        let text = if file.parent() == Some(&root) { text } else { text.replace("super::", "") };
        for found in import.captures_iter(&text) {
            assert!(!order[place + 1..].contains(&&found[1]), "{file:?} imports {}", &found[0]);
        }
    }
}

#[test]
fn no_folder_imports_one_that_is_built_on_it() {
    assert_in_order("src", "crate", TOP);
    assert_in_order("src/server", "crate::server|super", SERVER);
    assert_in_order("src/measure", "crate::measure|super", MEASURE);
}

#[test]
fn a_local_run_uses_only_the_engine() {
    let bot = Vec::from_iter(TOP.split_whitespace().skip_while(|name| *name != "bot"));
    let import = Regex::new(&format!(r"\bcrate::({})\b", bot.join("|"))).unwrap();
    let cli = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/cli");
    for file in ["local", "run.rs"].iter().flat_map(|part| sources(&cli.join(part))) {
        let text = fs::read_to_string(&file).unwrap().replace("crate::cli::local", "");
        assert_eq!(import.find(&text).map(|found| found.as_str()), None, "in {file:?}");
    }
}

#[test]
fn only_the_github_client_can_call_github() {
    // The others talk to a benchbot server, download a prebuilt side, or stand in for GitHub.
    let makers = "github/transport.rs address.rs cli/remote agent fake_github";
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for (code, places) in [(r"reqwest::(Client|get)|client_for", makers), ("octocrab::", "github")]
    {
        let code = Regex::new(code).unwrap();
        for file in sources(&root) {
            let is_allowed = places.split(' ').any(|place| file.starts_with(root.join(place)));
            let text = fs::read_to_string(&file).unwrap_or_default();
            assert!(is_allowed || !code.is_match(&text), "{file:?} has {code}");
        }
    }
    let api = Regex::new(r"GITHUB_API_URL|api\.github\.com|\bgh (api|run|pr)\b").unwrap();
    for script in
        ["../action.yml", "../packaging/action"].iter().flat_map(|path| sources(&root.join(path)))
    {
        assert!(
            !api.is_match(&fs::read_to_string(&script).unwrap()),
            "{script:?} calls GitHub's API"
        );
    }
}
