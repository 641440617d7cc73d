//! Results that were measured elsewhere.

use benchbot::internals::model::Sha;
use benchbot::internals::store::Store;
use serde_json::{Value, json};

use super::{REPO, made_up};
use crate::browser::Browser;
use crate::sample::tweak;
use crate::world::{World, has, lacks};

pub async fn insert(world: &World, commit: &Sha, metadata: Value, measurements: Value) {
    let run = json!({"repo": "acme/widget", "commit": commit, "branch": "main", "metadata": metadata, "measurements": measurements});
    assert_eq!(world.call("will", "POST /results", run).await.0, 201);
}

#[tokio::test]
async fn an_inserted_histogram_is_drawn_with_areas_that_show_its_counts() {
    let (world, browser) = (World::new().await, Browser::start().await);
    let buckets =
        json!([{"low": 0, "high": 1e6, "count": 80}, {"low": 1e6, "high": 5e6, "count": 80}]);
    let measurements = json!([
        {"scenario": "search", "metric": "latency", "unit": "ns", "histogram": buckets},
        {"scenario": "search", "metric": "throughput", "unit": "ops/s", "samples": [900, 950, 910]},
    ]);
    insert(&world, &"1".repeat(40).parse().unwrap(), json!({}), measurements).await;
    browser.open(&world.url(&format!("{REPO}/results"))).await;
    let bars = browser.eval("document.querySelector('path.bars').getAttribute('d')").await;
    let (narrow, wide) = (
        "M0.00 100.00L0.00 12.00L19.05 12.00L19.05 100.00",
        "M19.05 100.00L19.05 78.00L95.24 78.00L95.24 100.00",
    );
    assert_eq!(bars, format!("{narrow}{wide}"));
    has(&browser.text().await, "1.00 ms");
    world.finish().await;
}

#[tokio::test]
async fn inserted_results_get_a_timeline_for_each_setting_with_unpaired_steps_and_a_search() {
    let (world, browser) = (World::new().await, Browser::start().await);
    let mut commits = Vec::new();
    for index in 0..20 {
        let edit =
            tweak(&index.to_string()).titled(&format!("Work {index}"), made_up::date(index / 2));
        commits.push(world.commit_to("main", edit).await);
    }
    let uptime = json!([{"scenario": "soak", "metric": "uptime", "unit": "%", "better": "higher", "value": 99.96}]);
    insert(&world, &commits[0], json!({}), uptime).await;
    // The later half comes first. With three nodes, latency doubles at commit 12.
    for index in (10..20).chain(0..10) {
        for nodes in [3, 5] {
            let high = if nodes == 3 && index >= 12 { 20 } else { 10 };
            let buckets = json!([{"low": 0, "high": high, "count": 90 + index}, {"low": high, "high": 40, "count": 9}]);
            let latency = json!([{"scenario": "search", "metric": "latency", "unit": "ms", "histogram": buckets}]);
            insert(
                &world,
                &commits[index],
                json!({"nodes": nodes, "build": 10 * index + nodes}),
                latency,
            )
            .await;
        }
    }
    browser.open(&world.url(REPO)).await;
    let [card] = &browser.texts(".cards > li").await[..] else { panic!("not one card") };
    for part in [
        "Near Work 12",
        "inserted results on main, unpaired",
        "still stands search/nodes=3 latency (ms)",
    ] {
        has(card, part);
    }
    browser.follow("search/nodes=3").await;
    assert_eq!(
        browser.texts("td.name").await,
        ["search/nodes=3 latency (ms)", "search/nodes=5 latency (ms)", "soak uptime"]
    );
    assert_eq!((browser.count(".plot circle").await, browser.count("line.mark").await), (20, 1));
    has(&browser.text().await, "(unpaired)");
    has(&browser.text().await, "99.96%");
    browser.inspect("inserted-timeline").await;

    browser.follow("Results from elsewhere").await;
    assert_eq!(browser.count("path.bars").await, 10);
    lacks(&browser.text().await, "uptime");
    browser.inspect("results").await;
    browser.resize(390, 800).await;
    browser.inspect("results-phone").await;
    browser.tab_to("Scenario, metric").await;
    browser.press("UPTIME").await;
    browser.enter().await;
    has(&browser.text().await, "99.96%");
    browser.open(&world.url(&format!("{REPO}/results?q=nodes%3D5+{}", commits[11].short()))).await;
    has(&browser.texts("tbody tr").await[0], "build=115");
    assert_eq!(browser.count("path.bars").await, 1);
    world.finish().await;
}

#[tokio::test]
async fn a_result_that_is_drawn_after_a_restart_still_gets_its_commits_title() {
    let mut world = World::new().await;
    let first = world.commit_to("main", tweak("a")).await;
    let time = json!([{"scenario": "search", "metric": "time", "unit": "ms", "value": 5}]);
    insert(&world, &first, json!({}), time).await;

    // The server stops after it has stored a result, and before it has fetched the commit.
    world.stop_bot().await;
    let commit = world.commit_to("main", tweak("b").titled("Cache less", made_up::date(1))).await;
    let store = Store::open(&world.dir.path().join("data")).unwrap();
    let repo = benchbot::internals::bot::ids::RepoId(world.repo.0);
    let mut result = store.results(repo, None).next().unwrap().unwrap();
    result.commit = commit;
    store.insert_result(repo, &mut result).await.unwrap();
    drop(store);

    world.start_bot().await;
    let has_title = async |world: &World| {
        let points = world.get(&format!("{REPO}/timeline/points")).await;
        points.text().await.unwrap().contains("Cache less")
    };
    world.until("the result is drawn with its title", has_title).await;
    world.finish().await;
}
