//! Packing the files that the suite's `artifacts` names, to be kept with the job.

use std::time::Duration;

use super::context::Context;
use super::note::Note;
use crate::model::{ARTIFACTS, Side};
use crate::rig::{Capture, Fault, Outcome, RigError, Task};

const PACKING_TIME: Duration = Duration::from_mins(2);

#[derive(Default)]
pub struct Artifacts {
    /// An archive for each side, by its name.
    pub files: Vec<(&'static str, Vec<u8>)>,
    /// A job's results stand without these files, so trouble here is only a note.
    pub notes: Vec<Note>,
}

pub async fn pack(context: &mut Context<'_>) -> Result<Artifacts, RigError> {
    let (patterns, mut artifacts) = (context.plan.suite.artifacts.join(" "), Artifacts::default());
    // The patterns are the suite's own text, like its commands, and the shell expands them.
    let command = format!(
        "find {patterns} -prune -print0 | tar --null -czf - -T - && ls -d {patterns} >/dev/null"
    );
    let task = Task { capture: Capture::Stdout, ..Task::new(command, PACKING_TIME) };
    for (side, name) in Side::BOTH.into_iter().zip(ARTIFACTS).filter(|_| !patterns.is_empty()) {
        let Outcome { fault, output, .. } = context.agent.sample(side, &task).await?;
        artifacts
            .files
            .extend(matches!(fault, None | Some(Fault::Exit(_))).then_some((name, output)));
        artifacts.notes.extend(fault.map(|fault| match fault {
            Fault::Exit(_) => Note::MissingArtifacts(side),
            fault => Note::UnpackedArtifacts(side, fault),
        }));
    }
    Ok(artifacts)
}
