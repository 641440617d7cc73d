//! Which of a repository's timelines a page's query asks for.

use crate::bot::ids::Repo;
use crate::history;
use crate::history::Timeline;
use crate::server::App;
use crate::web::error::HttpError;

/// A list, since a form repeats a key for each box that is ticked.
pub type Fields = Vec<(String, String)>;

pub fn field<'a>(fields: &'a Fields, wanted: &str) -> &'a str {
    fields.iter().find(|(key, _)| key == wanted).map_or("", |(_, value)| value.trim())
}

/// All the repository's timelines, and the one asked for. None if it has no history.
pub fn pick_timeline(
    app: &App,
    repo: &Repo,
    fields: &Fields,
) -> Result<Option<(Vec<Timeline>, Timeline)>, HttpError> {
    let timelines = history::timelines(&app.store, repo.id)?;
    let fits = |key, value: &str| ["", value].contains(&field(fields, key));
    let fitting = timelines
        .iter()
        .filter(|timeline| fits("branch", &timeline.branch) && fits("suite", &timeline.suite));
    match fitting
        .min_by_key(|timeline| {
            (timeline.branch != repo.default_branch, timeline.suite != "default")
        })
        .cloned()
    {
        Some(timeline) => Ok(Some((timelines, timeline))),
        None if timelines.is_empty() => Ok(None),
        None => Err(HttpError::not_found("That suite has no history on that branch.")),
    }
}
