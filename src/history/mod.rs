//! How each branch has moved: adding commits to a timeline, finding its steps, and reading it.

mod edit;
pub mod inserted;
mod level;
mod pairs;
mod query;
mod record;
mod setup;
mod standing;
mod steps;

pub use self::level::{Reading, has_level, levels, medians};
pub use self::pairs::places;
pub use self::query::{
    bisected, commit_at, commits, failing, newest, newest_stepped, note_noise, oldest, outcomes,
    points, series, series_by_id, suspects, timelines, track,
};
pub use self::record::{CommitInfo, amend_commits, causes, drop_commits, record, record_search};
pub use self::setup::setups;
pub use self::standing::Tally;
pub use crate::store::timelines::{
    About, Bisected, Causes, ChangePoint, CommitStatus, Evidence, INSERTED, MeasuredCommit, Noise,
    Point, ResultIndex, Search, Series, Standing, Timeline, row_id,
};
