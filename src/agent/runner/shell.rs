//! Whether a command needs a shell at all.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::shell::Script;

/// These go to the shell, since a program of the same name may behave differently.
const BUILT_IN: [&str; 14] = [
    "cd", "command", "echo", "exec", "kill", "printf", "pwd", "read", "test", "time", "type",
    "ulimit", "umask", "wait",
];

/// The program and arguments of a command that `sh -c` would merely split and start.
pub fn plain_words(command: &str) -> Option<Vec<String>> {
    let command = command.trim_matches([' ', '\t', '\n']);
    let plain = |c: char| c.is_alphanumeric() || " \t'\"_-+=.,:/@%^".contains(c);
    let simple = command.chars().all(plain).then(|| Script::parse(command).simple)??;
    let words = Vec::from_iter(simple.words.into_iter().map(|word| word.text));
    let program = words.first()?;
    (!program.contains('=') && !BUILT_IN.contains(&program.as_str())).then_some(words)
}

/// The file that a shell in `folder` would run for `name`.
pub fn find(name: &str, path: &OsStr, folder: &Path) -> Option<PathBuf> {
    let path = if name.contains('/') { OsStr::new("") } else { path };
    let runs = |file: &Path| access(file, AccessFlags::X_OK).is_ok() && file.is_file();
    let mut files = std::env::split_paths(path).map(|entry| entry.join(name));
    files.find(|file| runs(&folder.join(file)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_alone_need_no_shell() {
        let words = plain_words("./app --name='a b' \"\"\n").unwrap();
        assert_eq!(words, ["./app", "--name=a b", ""]);
    }

    #[test]
    fn whatever_a_shell_would_interpret_goes_to_one() {
        let commands = [
            "a | b", "a > f", "a $X", "a *.c", "a ~", "a\nb", "X=1 a", "cd x", "a # b", "a 'b", "",
        ];
        for command in commands {
            assert_eq!(plain_words(command), None, "{command:?}");
        }
    }
}
