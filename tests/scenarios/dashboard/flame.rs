//! Flame graphs, wherever a run is shown.

use benchbot::internals::model::{CallNode, Profile, RowKey, RunFile, Scenario, Sha, Sides};
use benchbot::internals::report::html::run::standalone;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::browser::{Browser, ENTER};
use crate::profiles::{program, project};
use crate::world::{has, lacks};

/// A file that holds the run's page, and its address.
fn saved(run: &RunFile) -> (NamedTempFile, String) {
    let file = tempfile::Builder::new().suffix(".html").tempfile().unwrap();
    std::fs::write(&file, standalone(run)).unwrap();
    let url = format!("file://{}", file.path().display());
    (file, url)
}

fn call(name: &str) -> String {
    format!(
        "[...document.querySelectorAll('.frames button')].find(e => e.textContent.includes('{name}'))"
    )
}

/// As a share of the graph's.
async fn width(browser: &Browser, name: &str) -> f64 {
    let share = format!("(e => e.offsetWidth / e.parentElement.offsetWidth)({})", call(name));
    browser.eval(&share).await.as_f64().unwrap()
}

async fn is_in_sight(browser: &Browser, name: &str) -> bool {
    let on_top = "e => { const box = e.getBoundingClientRect();
        return document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2) == e }";
    browser.eval(&format!("({on_top})({})", call(name))).await == true
}

#[tokio::test]
async fn a_flame_graph_is_zoomed_and_searched_on_a_jobs_page_in_a_comparison_and_in_a_file() {
    let (world, browser) = (project().start().await, Browser::start().await);
    // The second run's base is the first one's head.
    for edit in [program(1).and("README", "Widgets"), program(5)] {
        world.commit_to("main", edit).await;
        world.call("will", "POST /jobs", json!({"repo": "acme/widget", "head": "main"})).await;
    }
    let (_file, file_url) =
        saved(&world.get("/api/v1/jobs/2/run.json").await.json().await.unwrap());
    let width = async |name| width(&browser, name).await;
    for url in [world.url("/jobs/2"), file_url, world.url("/compare?from=1&to=2")] {
        browser.open(&url).await;
        assert_eq!(browser.count("a[href$='app.c#L7']").await, 1, "{}", browser.text().await);
        assert_eq!(browser.count("a[download$='speedscope.json']").await, 2);
        assert!(width("guilty").await < 0.95 && width("<img/src=x>").await > 0.05);
        assert_eq!(browser.count("img").await, 0);

        browser.tab_to("Search functions").await;
        browser.press("GUIL").await;
        assert_eq!(browser.count(".found").await, 1, "{url}");
        has(&browser.text().await, "1 found");
        browser.inspect("flame").await;
        browser.press(ENTER).await;
        assert!(width("guilty").await > 0.99 && width("<img/src=x>").await == 0.0);

        browser.tab_to("Reset zoom").await;
        browser.press(ENTER).await;
        browser.tab_to("<img/src=x>").await;
        browser.press(ENTER).await;
        assert!(width("guilty").await == 0.0 && width("main").await > 0.99);
    }
    browser.open(&world.url("/compare?from=1&to=2&q=x")).await;
    browser.tab_to("Rows to draw").await;
    browser.press("regressed").await;
    browser.enter().await;
    assert_eq!(browser.url().await, world.url("/compare?from=1&to=2&q=regressed#samples"));
    assert_eq!(browser.count("path.bars").await, 2);
    world.finish().await;
}

#[tokio::test]
async fn a_search_brings_a_deep_or_tiny_call_into_sight_and_names_in_brackets_are_explained() {
    let browser = Browser::start().await;
    let node = |function: &str, depth, time: f64| CallNode {
        function: function.to_owned(),
        depth,
        time: Sides { base: time, head: 1.5 * time },
    };
    let mut calls =
        Vec::from_iter((0..80).map(|depth| node(&format!("level{depth}_"), depth, 1e9)));
    calls.extend([
        node("[libz.so.1]", 80, 7e8),
        node("speck", 80, 10.0),
        node("[waiting]", 0, 5e8),
    ]);
    let sha: Sha = "a".repeat(40).parse().unwrap();
    let mut run = RunFile::new("deep", sha.clone(), sha);
    let key = RowKey::new("app", "Work", "time", &Scenario::new());
    run.profiles.push(Profile { key, unit: "ns".to_owned(), notes: Vec::new(), calls });
    let (_file, url) = saved(&run);

    for (screen, height) in [(1200, 800), (390, 300)] {
        browser.resize(screen, height).await;
        browser.open(&url).await;
        browser.tab_to("Search functions").await;
        for name in ["level60_", "speck", "[waiting]"] {
            assert!(!is_in_sight(&browser, name).await, "{name}");
            browser.eval("document.activeElement.select()").await;
            browser.press(&format!("{name}{ENTER}")).await;
            assert!(is_in_sight(&browser, name).await, "{name} on {screen}");
            assert!(width(&browser, name).await > 0.99, "{name}");
        }
        // The zoom must not hide what the next search finds.
        browser.eval("document.activeElement.select()").await;
        browser.press("libz").await;
        assert_eq!(browser.count(".found").await, 1);
        assert!(is_in_sight(&browser, "libz").await || height < 500);
        browser.inspect(&format!("flame-deep-{screen}")).await;
    }
    let caption = browser.texts("figcaption").await.concat();
    has(&caption, "[waiting] is the time in which no thread was running");
    has(&caption, "[libz.so.1] stands for code in that file");
    lacks(&caption, "[kernel]");
}
