//! What benchbot can tell about a suite's command without running a shell.
//!
//! The agent's runner uses this too, and must stay small, so there are no regular expressions here.

/// A suite's `build`, `run` or other command.
pub struct Script<'a> {
    /// Its words, taken loosely: it is split at spaces and operators, whatever is quoted.
    words: Vec<&'a str>,
    /// None if it has pipes, lists, redirections, substitutions or comments.
    pub simple: Option<SimpleCommand>,
}

/// One program and its arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct SimpleCommand {
    /// What leads up to it, such as a `cd`.
    pub before: String,
    pub words: Vec<Word>,
    /// A final `2>&1`, if any.
    pub after: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    /// Without its quotes.
    pub text: String,
    /// As the shell is to read it.
    pub source: String,
}

impl<'a> Script<'a> {
    pub fn parse(text: &'a str) -> Script<'a> {
        let words = text.split(|c: char| c.is_whitespace() || ";&|(".contains(c));
        let words = words.filter(|word| !word.is_empty()).map(|word| word.trim_start_matches("./"));
        Script { words: words.collect(), simple: SimpleCommand::parse(text.trim()) }
    }

    /// Whether it names this program or option anywhere.
    pub fn mentions(&self, name: &str) -> bool {
        let is_option = |word: &str| name.starts_with('-') && word.split('=').next() == Some(name);
        self.words.iter().any(|word| *word == name || is_option(word))
    }

    /// Whether it has something like `cargo bench` anywhere, even inside quotes or with a path.
    pub fn calls(&self, [program, subcommand]: [&str; 2]) -> bool {
        self.words
            .windows(2)
            .any(|pair| pair[0].ends_with(program) && pair[1].starts_with(subcommand))
    }
}

impl SimpleCommand {
    fn parse(text: &str) -> Option<SimpleCommand> {
        // A suite's `cwd` adds the first kind of `cd`, and its author may have written the second.
        let first_line = text.strip_prefix("cd ").and_then(|rest| rest.split_once('\n'));
        let rest =
            first_line.filter(|(line, _)| line.ends_with(" || exit")).map_or(text, |cd| cd.1);
        let is_plain =
            |folder: &str| folder.chars().all(|c| c.is_alphanumeric() || "_./-".contains(c));
        let cd = rest.strip_prefix("cd ").and_then(|rest| rest.split_once(" && "));
        let rest = cd.filter(|(folder, _)| is_plain(folder)).map_or(rest, |cd| cd.1);
        let line = rest.strip_suffix(" 2>&1").unwrap_or(rest);

        let (mut quote, mut is_simple, mut is_escaped) = (None, true, false);
        let sources = line.split(|c: char| {
            if is_escaped || c == '\\' && quote != Some('\'') {
                is_escaped = !is_escaped;
                is_simple &= c != '\n';
                return false;
            }
            let special = match quote {
                None => "\n|;&#()`<>",
                Some('"') => "\n`",
                Some(_) => "\n",
            };
            is_simple &= !special.contains(c);
            if quote.take_if(|open| *open == c).is_none() && "'\"".contains(c) {
                quote.get_or_insert(c);
            }
            quote.is_none() && c.is_whitespace()
        });
        let word = |source: &str| {
            Some(Word { text: shlex::split(source)?.concat(), source: source.into() })
        };
        let words = sources.filter(|source| !source.is_empty()).map(word).collect::<Option<_>>()?;
        let (before, after) = (&text[..text.len() - rest.len()], &rest[line.len()..]);
        is_simple.then(|| SimpleCommand { before: before.into(), words, after: after.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_simple_command_may_follow_a_cd_and_have_quotes() {
        let text = "cd 'a b' || exit\ncd c && ./app \"it's\" 'x | y' $Z 2>&1";
        let SimpleCommand { before, words, after } = Script::parse(text).simple.unwrap();
        assert_eq!([before, after], ["cd 'a b' || exit\ncd c && ", " 2>&1"]);
        assert!(words.iter().map(|word| &word.text).eq(["./app", "it's", "x | y", "$Z"]));
        for text in ["a | b", "a\nb", "a 'b", "a \"`b`\"", "cd $X && a", "a && b", "a >f", "a # b"]
        {
            assert_eq!(Script::parse(text).simple, None, "{text:?}");
        }
    }

    #[test]
    fn a_backslash_makes_any_character_but_a_newline_plain() {
        let words = Script::parse(r#"app "a\\\" b" c\ \|d 'e\'"#).simple.unwrap().words;
        assert!(words.iter().map(|word| &word.text).eq(["app", r#"a\" b"#, "c |d", r"e\"]));
        assert_eq!(Script::parse("app \\\n a").simple, None);
    }

    #[test]
    fn programs_are_found_in_any_part_of_a_script() {
        let script = Script::parse("(./gradlew jar&&sh -c '/bin/cargo bench') -foe=true CC=go");
        assert!(script.mentions("gradlew") && script.mentions("-foe") && !script.mentions("CC"));
        assert!(script.calls(["cargo", "bench"]) && !script.calls(["go", "test"]));
    }
}
