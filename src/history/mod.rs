//! How each branch has moved: adding commits to a timeline, finding its steps, and reading it.

mod change_points;
mod edit;
pub mod inserted;
mod level;
mod pairs;
mod query;
mod record;
mod setup;
mod standing;

pub use self::level::{Reading, has_level, levels, medians};
pub use self::pairs::places;
pub use self::query::{
    bisected, commit_at, commits, newest, newest_stepped, note_noise, outcomes, points, series,
    series_by_id, suspects, timelines, track,
};
pub use self::record::{
    CommitInfo, causes, drop_commits, name_setups, record, record_search, upgrade,
};
pub use self::setup::setups;
pub use crate::store::timelines::{
    About, Bisected, Causes, ChangePoint, Checkpoint, CommitStatus, Evidence, INSERTED,
    MeasuredCommit, Noise, Point, ResultIndex, Search, Series, Standing, Timeline, row_id,
};
