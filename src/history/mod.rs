//! How each branch has moved: adding commits to a timeline, finding its steps, and reading it.

mod change_points;
mod edit;
pub mod inserted;
mod level;
mod pairs;
mod query;
mod record;
mod setup;

pub use self::level::{Level, is_judged, levels, medians};
pub use self::query::{
    bisected, commit_at, commits, note_noise, outcomes, points, series, series_by_id, suspects,
    timelines, track,
};
pub use self::record::{CommitInfo, causes, drop_commits, name_setups, record, upgrade};
pub use self::setup::setups;
pub use crate::store::timelines::{
    About, Bisected, Causes, ChangePoint, CommitStatus, Evidence, INSERTED, MeasuredCommit, Noise,
    Point, ResultIndex, Series, Standing, Timeline, row_id,
};
