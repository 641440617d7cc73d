//! Making a script that a test will run.

use std::path::Path;
use std::process::Command;

/// Another process writes it. A file that this one had open for writing could be inherited by a child
/// that another test is starting, and running it would fail with "Text file busy".
pub fn install_script(path: &Path, text: &str) {
    let write = r#"printf %s "$1" >"$0.new" && chmod 755 "$0.new" && mv "$0.new" "$0""#;
    assert!(Command::new("sh").args(["-c", write]).arg(path).arg(text).status().unwrap().success());
}
