//! Run files and logs. They are large and seldom read, and would slow sled's start.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use flate2::read::GzDecoder;

use crate::bot::ids::JobId;
use crate::files::{make_private_folder, remove_drafts, write_packed, write_whole};
use crate::model::RunFile;

pub const RUNS: &str = "runs";
pub const LOGS: &str = "logs";

#[derive(Clone)]
pub struct Files {
    data_dir: PathBuf,
}

impl Files {
    pub fn open(data_dir: &Path) -> Result<Files> {
        for folder in [RUNS, LOGS] {
            make_private_folder(&data_dir.join(folder))?;
        }
        Ok(Files { data_dir: data_dir.to_owned() })
    }

    fn path(&self, folder: &str, job: JobId, ending: &str) -> PathBuf {
        self.data_dir.join(folder).join(format!("{job}.{ending}"))
    }

    pub fn save_run(&self, job: JobId, run: &RunFile) -> Result<()> {
        write_packed(&self.path(RUNS, job, "json.gz"), |file| Ok(serde_json::to_writer(file, run)?))
    }

    pub fn run_json(&self, job: JobId) -> Result<impl Read + Send + use<>> {
        let file = File::open(self.path(RUNS, job, "json.gz"));
        Ok(GzDecoder::new(file.with_context(|| format!("cannot read the run file of job {job}"))?))
    }

    pub fn run(&self, job: JobId) -> Result<RunFile> {
        Ok(serde_json::from_reader(BufReader::new(self.run_json(job)?))?)
    }

    /// Each try at a job starts its log afresh.
    pub fn start_log(&self, job: JobId) -> Result<File> {
        Ok(File::create(self.path(LOGS, job, "log"))?)
    }

    /// Does nothing if the try got no further than asking for a rig.
    pub fn pack_log(&self, job: JobId) -> Result<()> {
        let plain = self.path(LOGS, job, "log");
        if !plain.exists() {
            return Ok(());
        }
        let mut log = File::open(&plain)?;
        write_packed(&self.path(LOGS, job, "log.gz"), |file| {
            Ok(std::io::copy(&mut log, file).map(drop)?)
        })?;
        Ok(std::fs::remove_file(plain)?)
    }

    /// None if the job never reached a rig, or its log has expired.
    pub fn log(&self, job: JobId) -> Option<Box<dyn Read + Send>> {
        match File::open(self.path(LOGS, job, "log")) {
            Ok(live) => Some(Box::new(live)),
            Err(_) => {
                Some(Box::new(GzDecoder::new(File::open(self.path(LOGS, job, "log.gz")).ok()?)))
            }
        }
    }

    /// Beside the job's log, and it expires as that does.
    pub fn save_artifact(&self, job: JobId, name: &str, bytes: &[u8]) -> Result<()> {
        write_whole(&self.path(LOGS, job, name), |file| Ok(file.write_all(bytes)?))
    }

    /// `name` may be anyone's text.
    pub fn artifact(&self, job: JobId, name: &str) -> Option<File> {
        let known = crate::model::ARTIFACTS.into_iter().find(|known| *known == name)?;
        File::open(self.path(LOGS, job, known)).ok()
    }

    /// Removes drafts, and the logs from before `cutoff`.
    pub fn tidy(&self, cutoff: SystemTime) -> Result<()> {
        [RUNS, LOGS, super::FOLDER]
            .iter()
            .for_each(|folder| remove_drafts(&self.data_dir.join(folder)));
        for entry in self.data_dir.join(LOGS).read_dir()? {
            let entry = entry?;
            if entry
                .metadata()
                .and_then(|file| file.modified())
                .is_ok_and(|written| written < cutoff)
            {
                std::fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}
