//! Whether a command needs a shell at all.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

use crate::shell::{Script, SimpleCommand};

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

/// The command with `exec`, if it only starts one program. The kernel's counts for the process, such as
/// its wait for a core, are then the program's and not the shell's.
pub fn in_place(command: &str, is_on_path: impl Fn(&str) -> bool) -> Option<String> {
    let SimpleCommand { before, words, after } = Script::parse(command).simple?;
    let place = words.iter().position(|word| !word.source.contains('='))?;
    let program = words[place].text.as_str();
    let is_built_in = BUILT_IN.contains(&program) || ["true", "false", "["].contains(&program);
    let mut sources = Vec::from_iter(words.iter().map(|word| word.source.as_str()));
    sources.insert(place, "exec");
    let are_settings = words[..place].iter().all(|word| {
        word.source
            .split('=')
            .next()
            .is_some_and(|name| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
    });
    (are_settings && !is_built_in && (program.contains('/') || is_on_path(program)))
        .then(|| format!("{before}{}{after}", sources.join(" ")))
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
    fn a_shell_that_only_starts_a_program_gives_its_process_to_it() {
        let in_place = |command| in_place(command, |name| ["go", "echo"].contains(&name));
        assert_eq!(
            in_place("cd x && A=1 go 'a|b' $C 2>&1").unwrap(),
            "cd x && A=1 exec go 'a|b' $C 2>&1"
        );
        assert_eq!(in_place("./app *.c").unwrap(), "exec ./app *.c");
        for command in ["go; go", "go | go", "echo $A", "exit $A", "A=1", "$CC a", "./a=b ./c"] {
            assert_eq!(in_place(command), None, "{command}");
        }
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
