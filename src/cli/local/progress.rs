//! Progress on stderr: a live line in a terminal, and an occasional one in a log.

use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::measure::Progress;
use crate::model::Outlook;
use crate::report::{self, Medium};
use crate::text::{plain, plain_lines};

/// Drawing takes CPU time from what is being measured, so it is done seldom.
const DRAWS_PER_SECOND: u8 = 4;
const LOG_INTERVAL: Duration = Duration::from_secs(10);

pub struct ProgressLine {
    line: ProgressBar,
    last_logged: Option<Instant>,
    /// The last that was printed.
    outlook: Option<Outlook>,
}

impl ProgressLine {
    pub fn new() -> ProgressLine {
        let target = ProgressDrawTarget::stderr_with_hz(DRAWS_PER_SECOND);
        let style = ProgressStyle::with_template("{elapsed:>4} {wide_msg}");
        ProgressLine {
            line: ProgressBar::with_draw_target(None, target)
                .with_style(style.expect("a valid template"))
                .with_finish(ProgressFinish::AndClear),
            last_logged: None,
            outlook: None,
        }
    }

    pub fn show(&mut self, progress: Progress) {
        match progress {
            Progress::Building(side) => self.print(&format!("Building {side}\n")),
            Progress::Profiling(name) => self.print(&format!("Profiling {name}\n")),
            Progress::Artifact { .. } | Progress::Verdict(_) => {}
            Progress::Outlook(outlook) => self.foretell(outlook),
            Progress::Log(text) => {
                let end = if text.ends_with('\n') { "\n" } else { "" };
                self.print(&format!("{}{end}", plain_lines(&text)));
            }
            Progress::Measuring { group, round: 0, .. } => {
                self.status(format!("Measuring {}: warming up", plain(&group)));
            }
            Progress::Measuring { group, round, rows: 0, .. } => {
                self.status(format!("Measuring {}: round {round}", plain(&group)));
            }
            Progress::Measuring { group, round, settled, rows } => self.status(format!(
                "Measuring {}: round {round}, {settled} of {rows} rows have a clear answer",
                plain(&group)
            )),
        }
    }

    fn foretell(&mut self, latest: Outlook) {
        let told = self.outlook.as_ref();
        let outlook = latest.following(told);
        if !outlook.is_news_after(told) {
            return;
        }
        let is_worse = outlook.regressed > told.map_or(0, |told| told.regressed);
        let early = report::early_regressions(&outlook, Medium::Terminal).filter(|_| is_worse);
        self.print(&(early.unwrap_or_else(|| report::forecast(&outlook)) + "\n"));
        self.outlook = Some(outlook);
    }

    fn status(&mut self, text: String) {
        if !self.line.is_hidden() {
            self.line.set_message(text);
        } else if self.last_logged.is_none_or(|at| at.elapsed() >= LOG_INTERVAL) {
            self.last_logged = Some(Instant::now());
            self.print(&format!("{text}\n"));
        }
    }

    /// A closed stderr is no reason to lose the result.
    fn print(&self, text: &str) {
        let write = || std::io::stderr().write_all(text.as_bytes()).ok();
        match self.line.message().is_empty() {
            true => write(),
            false => self.line.suspend(write),
        };
    }
}
