//! The addresses of pages, and the heading that a repository's pages share.

use maud::{Markup, html};

use super::address::Address;
use super::page::name;
use crate::bot::ids::Repo;
use crate::history::inserted::is_side_branch;
use crate::history::{MeasuredCommit, Timeline};
use crate::model::Sha;
use crate::server::App;

/// A repository, here and on GitHub.
#[derive(Clone, Copy)]
pub struct RepoLinks<'a> {
    /// `OWNER/NAME`.
    pub repo: &'a str,
    pub web_url: &'a str,
    pub default_branch: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Overview,
    Timeline,
    Stress,
    Results,
}

impl<'a> RepoLinks<'a> {
    pub fn new(app: &'a App, repo: &'a Repo) -> Self {
        RepoLinks {
            repo: &repo.name,
            web_url: &app.config.github.web_url,
            default_branch: &repo.default_branch,
        }
    }

    pub fn page(self, tab: Tab) -> String {
        let rest = match tab {
            Tab::Overview => "",
            Tab::Timeline => "/timeline",
            Tab::Stress => "/stress",
            Tab::Results => "/results",
        };
        format!("/repos/{}{rest}", self.repo)
    }

    pub fn on_github(self, rest: &str) -> String {
        format!("{}/{}/{rest}", self.web_url, self.repo)
    }

    pub fn commit(self, sha: &Sha) -> Markup {
        html! { a href=(self.on_github(&format!("commit/{sha}"))) { code { (sha.short()) } } }
    }

    pub fn heading(self, current: Tab) -> Markup {
        let tabs = [
            (Tab::Overview, "Overview"),
            (Tab::Timeline, "Timeline"),
            (Tab::Stress, "Stress"),
            (Tab::Results, "Results from elsewhere"),
        ];
        html! {
            h1 { (self.repo) }
            nav aria-label="Views" {
                @for (tab, title) in tabs {
                    a href=(self.page(tab)) aria-current=[(tab == current).then_some("page")] { (title) }
                }
            }
        }
    }

    /// A series' own chart.
    pub fn series(self, timeline: &Timeline, id: &str) -> String {
        let query = [("branch", timeline.branch.as_str()), ("suite", &timeline.suite), ("s", id)];
        with_query(&self.page(Tab::Timeline), query)
    }

    /// Where a commit's points come from: its job, or the results that were inserted for it.
    pub fn run(self, timeline: &Timeline, commit: &MeasuredCommit) -> (String, String) {
        match commit.job {
            Some(job) => (format!("Job {job}"), format!("/jobs/{job}")),
            None if timeline.is_inserted() => (
                "Results".to_owned(),
                with_query(&self.page(Tab::Results), [("q", commit.sha.as_str())]),
            ),
            None => ("Commit".to_owned(), self.on_github(&format!("commit/{}", commit.sha))),
        }
    }

    pub fn pull(self, number: u64) -> Markup {
        html! { a href=(self.on_github(&format!("pull/{number}"))) { "#" (number) } }
    }
}

/// Links to the same view of each timeline.
pub fn timelines(
    place: RepoLinks<'_>,
    address: &Address,
    timelines: &[Timeline],
    current: &Timeline,
) -> Markup {
    let is_aside =
        |other: &&Timeline| *other != current && is_side_branch(other, place.default_branch);
    let (aside, shown): (Vec<_>, Vec<_>) = timelines.iter().partition(is_aside);
    let links = |label: &str, timelines: &[&Timeline]| {
        html! {
            nav.timelines aria-label=(label) {
                @for timeline in timelines {
                    a href=(address.with(&[("branch", &timeline.branch), ("suite", &timeline.suite), ("skip", "")]))
                        aria-current=[(*timeline == current).then_some("true")] { (timeline_name(timeline)) }
                }
            }
        }
    };
    html! {
        (links("Branches and suites", &shown))
        @if !aside.is_empty() {
            details { summary { "Inserted results of other branches" } (links("Other branches", &aside)) }
        }
    }
}

pub fn timeline_name(timeline: &Timeline) -> String {
    format!("{} on {}", name(&timeline.suite), name(&timeline.branch))
}

/// Signs in, and then leads to the page at `next`.
pub fn sign_in(next: &str) -> String {
    with_query("/login", [("next", next)])
}

/// Empty values are left out.
pub fn with_query<'a>(path: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let pairs = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    let query = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    format!("{path}?{query}")
}

pub fn no_history() -> Markup {
    html! {
        p { "Nothing has been measured on a branch yet. A " code { "[[schedule]]" } " in "
            code { ".benchbot/config.toml" } " starts a history." }
    }
}
