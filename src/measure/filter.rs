//! Which benchmarks a run's `--filter` or `filter=` picks.

use std::collections::{BTreeSet, HashSet};
use std::sync::Mutex;

use super::note::Note;
use super::rules::Rules;
use crate::config::{NameGlob, Suite};
use crate::model::scenario::qualified;
use crate::sync::lock;
use crate::text::nearest;

pub struct Filter(Vec<Pattern>);

struct Pattern {
    glob: NameGlob,
    /// It is the name of a `[[benchmark]]`, so no other needs to run to show its names.
    names_a_group: bool,
    /// For the note on a pattern that matches nothing. None once it has matched.
    near_names: Mutex<Option<BTreeSet<String>>>,
}

impl Filter {
    /// `text` has one pattern on each line.
    pub fn new(text: &str, suite: &Suite) -> Result<Filter, String> {
        let pattern = |line: &str| {
            let names_a_group = suite.benchmarks.iter().any(|benchmark| benchmark.name == line);
            let near_names = Mutex::new(Some(BTreeSet::new()));
            Ok(Pattern { glob: line.parse()?, names_a_group, near_names })
        };
        text.split('\n').map(pattern).collect::<Result<_, _>>().map(Filter)
    }

    /// Whether the `[[benchmark]]` has to run, if only to show which benchmarks it has.
    pub fn needs(&self, rules: Rules<'_>) -> bool {
        let has_parts = !rules.benchmark.is_one_command() || rules.benchmark.list.is_some();
        let picks_whole = !self.pick(rules, [&*rules.benchmark.name], !has_parts).is_empty();
        picks_whole || has_parts && self.0.iter().any(|pattern| !pattern.names_a_group)
    }

    /// `names` are all that the `[[benchmark]]` has.
    pub fn among<'n>(
        &self,
        rules: Rules<'_>,
        names: impl IntoIterator<Item = &'n str>,
    ) -> HashSet<String> {
        self.pick(rules, names, true)
    }

    /// A pattern that matches none of the names may instead be a part of some, if `takes_parts`.
    fn pick<'n>(
        &self,
        rules: Rules<'_>,
        names: impl IntoIterator<Item = &'n str>,
        takes_parts: bool,
    ) -> HashSet<String> {
        let (names, mut picked) = (Vec::from_iter(names), HashSet::new());
        for Pattern { glob, names_a_group, near_names } in &self.0 {
            let mut own = Vec::from_iter(names.iter().filter(|name| rules.picks(glob, name)));
            let part = glob.as_str().to_lowercase();
            let takes_parts = takes_parts && !names_a_group && !part.is_empty();
            // A package's path and a scenario come last, since most names share them.
            for is_short in [true, false].into_iter().filter(|_| takes_parts) {
                let has_part = |name: &&&str| {
                    let whole = || qualified(name, rules.scenario);
                    let name = if is_short { rules.short(name).to_owned() } else { whole() };
                    name.to_lowercase().contains(&part)
                };
                if own.is_empty() {
                    own.extend(names.iter().filter(has_part));
                }
            }
            let mut near_names = lock(near_names);
            near_names.take_if(|_| !own.is_empty());
            if let Some(near_names) = &mut *near_names {
                let short = names.iter().map(|name| rules.short(name));
                // Without its parameters too.
                let short = short.flat_map(|name| name.split(['/', '[']).take(1).chain([name]));
                near_names.extend(nearest(glob.as_str().trim_matches('*'), short).map(Into::into));
            }
            picked.extend(own.into_iter().map(|name| name.to_string()));
        }
        picked
    }

    /// On each pattern that has matched nothing.
    pub fn notes(&self) -> impl Iterator<Item = Note> {
        self.0.iter().filter_map(|Pattern { glob, near_names, .. }| {
            let names = lock(near_names).clone()?;
            let near = nearest(glob.as_str().trim_matches('*'), names.iter().map(String::as_str));
            let near = near.map(String::from);
            Some(Note::NothingMatches { pattern: glob.as_str().to_owned(), near })
        })
    }
}
