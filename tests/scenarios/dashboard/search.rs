//! Each search box finds what its page shows.

use benchbot::internals::fake_github::Edit;
use serde_json::json;

use super::REPO;
use crate::browser::Browser;
use crate::sample::{slower, tweak};
use crate::world::World;

/// The `entries` that `page`, which ends with its search's key, shows for `typed`.
async fn found(
    world: &World,
    browser: &Browser,
    page: &str,
    entries: &str,
    typed: &str,
) -> Vec<String> {
    let typed = String::from_iter(url::form_urlencoded::byte_serialize(typed.as_bytes()));
    browser.open(&world.url(&format!("{page}={typed}"))).await;
    browser.texts(entries).await
}

/// Pastes each of the first entries into the search, whole, and expects to find it.
pub async fn finds_what_it_shows(world: &World, browser: &Browser, page: &str, entries: &str) {
    let all = found(world, browser, page, entries, "").await;
    assert!(!all.is_empty(), "{page}");
    for entry in all.iter().take(5) {
        let found = found(world, browser, page, entries, entry).await;
        assert!(found.contains(entry), "{page} misses {entry}");
    }
}

#[tokio::test]
async fn a_run_is_found_by_all_that_its_line_shows() {
    let (mut world, browser) = (World::new().await, Browser::start().await);
    let commit = world.commit_to("main", tweak("a")).await;
    world.call("will", "POST /jobs", json!({"repo": "acme/widget", "head": commit})).await;
    let pr = world.ask("mara", slower()).await;
    world.ask("nico", tweak("b")).await;
    let (page, head) = (format!("{REPO}?q"), world.github.head(pr));
    finds_what_it_shows(&world, &browser, &page, "tbody tr").await;
    for (typed, job) in [
        ("ad hoc", "Job 1"),
        ("PR 1", "Job 2"),
        ("pr #2", "Job 3"),
        ("job 2", "Job 2"),
        (&format!("{} mara", &head.as_str()[..3]), "Job 2"),
    ] {
        assert_eq!(found(&world, &browser, &page, "td:first-child", typed).await, [job], "{typed}");
    }
    world.finish().await;
}

#[tokio::test]
async fn a_row_of_a_run_is_found_by_its_heading() {
    let numbers = |ns: u32| Edit::file("src/numbers", format!("Sort/10 {ns}\nSort/100 9000\n"));
    let (mut world, browser) =
        (World::with().files(numbers(1000)).start().await, Browser::start().await);
    world.ask("will", numbers(1200)).await;
    let (page, rows) = ("/jobs/1?q", "#samples ~ h3");
    finds_what_it_shows(&world, &browser, page, rows).await;
    for typed in ["sort/10", "time regressed"] {
        let found = found(&world, &browser, page, rows, typed).await;
        assert_eq!(found, ["Sort/10 time in micro · +20.0% regressed"]);
    }
    world.finish().await;
}

#[tokio::test]
async fn a_setting_finds_only_its_own_results_and_series() {
    let (world, browser) = (World::new().await, Browser::start().await);
    let mut commits = Vec::new();
    for name in ["a", "b"] {
        commits.push(world.commit_to("main", tweak(name)).await);
        for nodes in [3, 30] {
            let rate =
                json!([{"scenario": "ingest", "metric": "rate", "unit": "rows/s", "value": nodes}]);
            super::inserted::insert(&world, commits.last().unwrap(), json!({"nodes": nodes}), rate)
                .await;
        }
    }
    let (results, series) = (format!("{REPO}/results?q"), format!("{REPO}/timeline?s=none&q"));
    let listed = "[aria-label=Results] tbody tr";
    for (page, entries) in [(&results, listed), (&results, "#rows h2"), (&series, "tbody tr")] {
        finds_what_it_shows(&world, &browser, page, entries).await;
    }
    for (page, entries) in [(&results, "#rows h2"), (&series, "td.name")] {
        for typed in ["nodes=3", "ingest/nodes=3"] {
            let found = found(&world, &browser, page, entries, typed).await;
            assert_eq!(found, ["ingest/nodes=3 rate (rows/s)"], "{page}={typed}");
        }
    }
    let start = &commits[0].as_str()[..5];
    assert_eq!(found(&world, &browser, &results, listed, start).await.len(), 2);
    world.finish().await;
}
