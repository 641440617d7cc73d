//! Files that are kept with a job: what the suite names, and all that its loaders printed.

use std::fmt::Write;

use super::Progress;
use super::compare::Driver;
use crate::model::{ARTIFACTS, RunFile, Side};
use crate::rig::{Capture, Fault, Outcome, RigError, Task};

const RAW: &str = ARTIFACTS[2];
const MAX_RAW_BYTES: usize = 16 << 20;
const PACKING_TIME: std::time::Duration = std::time::Duration::from_mins(2);

impl Driver<'_> {
    pub(super) fn keep_raw_output(&mut self, side: Side, outcome: &Outcome) {
        for (stage, driven) in (1..).zip(&outcome.stages) {
            for (n, loader) in driven.loaders.iter().enumerate() {
                if self.raw.len() < MAX_RAW_BYTES {
                    writeln!(self.raw, "== {side}, stage {stage}, loader {n}\n{}", loader.output)
                        .ok();
                }
            }
        }
    }

    /// A job's results stand without these, so trouble here is only a note.
    pub(super) async fn keep_artifacts(&mut self, run: &mut RunFile) -> Result<(), RigError> {
        let mut files = vec![(RAW, std::mem::take(&mut self.raw).into_bytes())];
        let patterns = self.plan.suite.artifacts.join(" ");
        // The patterns are the suite's own text, like its commands, and the shell expands them.
        let command = format!(
            "find {patterns} -prune -print0 | tar --null -czf - -T - && ls -d {patterns} >/dev/null"
        );
        let task = Task { capture: Capture::Stdout, ..Task::new(command, PACKING_TIME) };
        for (side, name) in Side::BOTH.into_iter().zip(ARTIFACTS).filter(|_| !patterns.is_empty()) {
            let Outcome { fault, output, .. } = self.agent.sample(side, &task).await?;
            run.notes.extend(fault.as_ref().map(|fault| match fault {
                Fault::Exit(_) => format!("The {side} did not make all of the suite's artifacts."),
                fault => format!("The {side}'s artifacts were not kept: packing them {fault}."),
            }));
            files.extend(matches!(fault, None | Some(Fault::Exit(_))).then_some((name, output)));
        }
        for (name, bytes) in files.into_iter().filter(|(_, bytes)| !bytes.is_empty()) {
            self.keep_file(run, name, bytes);
        }
        Ok(())
    }

    pub(super) fn keep_file(&mut self, run: &mut RunFile, name: &'static str, bytes: Vec<u8>) {
        run.artifacts.push(name.to_owned());
        (self.progress)(Progress::Artifact { name, bytes });
    }
}
