//! Seeing that each side's benchmark used that side's files. A sandbox shows it no others.

use super::Interruption;
use crate::measure::compare::Driver;
use crate::measure::group::Round;
use crate::model::{Failure, Side, Sides};
use crate::rig::{Fault, FileFacts, MAX_STRAYS, Outcome, RigError, Stray, StrayKind};
use crate::text::shorten;

/// A shell reports a child that a signal ended with a status from here on.
const FIRST_SIGNAL_STATUS: i32 = 128;

impl Driver<'_> {
    pub async fn begin_trace(&mut self) -> Result<(), RigError> {
        if self.agent.at_home { self.agent.begin_trace().await } else { Ok(()) }
    }

    /// Both sides have run `group` since `begin_trace`.
    pub async fn end_trace(&mut self, group: &str) -> Result<(), Interruption> {
        if !self.agent.at_home {
            return Ok(());
        }
        match self.agent.end_trace(self.builds.facts(self.plan)).await? {
            Ok(mut strays) => {
                let is_complete = strays.len() < MAX_STRAYS;
                strays.retain(|stray| !(is_complete && self.builds.is_harmless(stray)));
                if !strays.is_empty() {
                    return Err(Interruption::Strays(group.to_owned(), strays));
                }
            }
            Err(why) => {
                self.notes.insert(format!(
                    "benchbot could not check that each side ran its own files, as {why}."
                ));
            }
        }
        Ok(())
    }

    /// Whether a traced round has to run again: under the trace, `sudo` and its like get no privileges.
    /// A failure of the head alone is no fault of the trace.
    pub fn may_blame_trace(&self, base: &Outcome) -> bool {
        let cause = base.fault.as_ref().map(Fault::cause);
        self.agent.at_home && matches!(cause, Some(Fault::Exit(1..FIRST_SIGNAL_STATUS)))
    }

    /// The contents that the files which the builds overwrite have now.
    pub async fn inspect_overwritten(&mut self) -> Result<Vec<Option<FileFacts>>, RigError> {
        let mut contents = Vec::new();
        for path in self.builds.overwritten.keys() {
            contents.push(self.agent.inspect(Side::Base, &path.to_string_lossy()).await?);
        }
        Ok(contents)
    }

    /// For a benchmark's first round.
    pub async fn play_traced(
        &mut self,
        group: &str,
        round: Round,
    ) -> Result<Sides<Option<Outcome>>, Interruption> {
        self.begin_trace().await?;
        let traced = self.play(round.clone()).await?;
        self.end_trace(group).await?;
        if !traced.base.as_ref().is_some_and(|base| self.may_blame_trace(base)) {
            return Ok(traced);
        }
        let plain = self.play(round).await?;
        if plain.base.iter().chain(&plain.head).all(|outcome| outcome.fault.is_none()) {
            self.notes.insert(format!(
                "`{group}` failed while benchbot watched which files it opens, and then worked. That \
                 is usual with `sudo`. Files that it opens later on were not checked."
            ));
        }
        Ok(plain)
    }
}

/// Names the file and the cure.
pub fn failure(group: String, strays: &[Stray]) -> Failure {
    let Stray { side, path, kind, .. } = &strays[0];
    let code = |path: &std::path::Path| format!("`{}`", shorten(&path.to_string_lossy(), 300));
    let (file, install) = (
        code(path),
        "Have the suite's `build` keep what it makes inside the checkout, and have `run` use it \
         there: for Python, `python3 -m venv .venv && .venv/bin/pip install .` and `.venv/bin/python`",
    );
    let reason = match kind {
        StrayKind::WorkingTree { .. } => format!(
            "the {side} used {file} from your working tree in place of its own, so the comparison \
             would be wrong. Look for an absolute path, a link, a variable or an editable install that \
             leads there. {install}"
        ),
        StrayKind::OtherSide => format!(
            "the {side} used {file}, which is the other side's, so the comparison would be wrong. \
             Use only paths that start from the checkout"
        ),
        StrayKind::Built => format!(
            "both sides used {file}, which a build or a benchmark wrote outside its checkout, so \
             both would run the same code. {install}"
        ),
        StrayKind::InstalledCopy(own) => format!(
            "both sides used the installed file {file} in place of their own {}, so both would \
             run the same code. {install}",
            code(own)
        ),
    };
    let log = strays.iter().map(|stray| format!("{}: {}\n", stray.side, stray.path.display()));
    let log = if strays.len() > 2 { log.take(20).collect() } else { String::new() };
    Failure { group: Some(group), log, ..Failure::of_run(&reason) }
}
