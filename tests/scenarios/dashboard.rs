//! The dashboard in a real browser, by keyboard alone.

mod flame;
mod forms;
mod history;
mod inserted;
mod made_up;
mod search;

use std::time::Duration;

use benchbot::internals::fake_github::Edit;
use regex::Regex;
use serde_json::json;

use crate::browser::{Browser, TAB};
use crate::sample::{SUITE, faster, slower, suite, tweak};
use crate::world::{World, has, lacks};

const REPO: &str = "/repos/acme/widget";

async fn until_shown(world: &World, browser: &Browser, words: &str) {
    world
        .until(&format!("the page shows {words}"), async |_| browser.text().await.contains(words))
        .await;
}

#[tokio::test]
async fn the_queue_and_a_jobs_page_follow_the_job_to_its_charts_without_a_reload() {
    let keeps_a_file = suite("default", &format!("artifacts = ['bench.sh']\n{SUITE}"));
    let (mut world, browser) =
        (World::with().files(keeps_a_file).start().await, Browser::start().await);
    browser.open(&world.url("/")).await;
    has(&browser.text().await, "Nothing is waiting");
    world.hold_rig();
    world.ask("will", slower()).await;
    until_shown(&world, &browser, "1 of 1").await;
    has(&browser.text().await, "Job 1");
    browser.inspect("queue").await;

    browser.open(&world.url("/jobs/1")).await;
    world.release_rig().await;
    until_shown(&world, &browser, "1 regressed (+20.0%)").await;
    assert_eq!((browser.count("path.bars").await, browser.count(".plot path.trace").await), (4, 4));
    assert_eq!((browser.count("pre.log").await, browser.count("[data-live]").await), (1, 0));
    let artifact = browser.eval("document.querySelector('a[href*=artifacts]').pathname").await;
    assert_eq!(world.get(artifact.as_str().unwrap()).await.status(), 200);
    browser.inspect("job").await;
    browser.resize(375, 700).await;
    browser.inspect("job-phone").await;
    world.finish().await;
}

#[tokio::test]
async fn names_and_logs_from_a_pull_request_stay_text() {
    let (mut world, browser) = (World::new().await, Browser::start().await);
    let name = "X</code></summary><img/src=x/onerror=alert(1)>`[a](b)";
    let log = "echo '</pre><script>document.title = 1</script>' >&2; exit 1";
    world.ask("will", Edit::file("src/numbers", format!("{name} 5\n"))).await;
    world.ask("will", Edit::file("bench.sh", log)).await;
    for (page, shown) in [
        ("/jobs/1", "<img/src=x"),
        ("/jobs/2", "<script>document.title"),
        ("/compare?from=2&to=1", "<img/src=x"),
    ] {
        browser.open(&world.url(page)).await;
        has(&browser.text().await, shown);
        assert_eq!(
            browser.eval("document.querySelectorAll('img, script, a[href=b]').length").await,
            0
        );
    }
    world.finish().await;
}

#[tokio::test]
async fn runs_are_searched_and_any_two_are_compared_as_unpaired() {
    let (mut world, browser) =
        (World::with().files(suite("other", SUITE)).start().await, Browser::start().await);
    world.ask("will", faster()).await;
    let pr = world.ask("mara", slower()).await;
    world.comment(pr, "mara", "/bench other").await;
    browser.disable_scripts().await;
    browser.open(&world.url("/")).await;
    browser.follow("acme/widget").await;
    assert_eq!(browser.count("tbody tr").await, 3);
    browser.tab_to("Suite, commit").await;
    browser.press("DEFAULT").await;
    browser.enter().await;
    assert_eq!(browser.count("tbody tr").await, 2);
    browser.inspect("runs").await;

    browser.follow("Compare").await;
    has(&browser.url().await, "/compare?from=1&to=2");
    let text = browser.text().await;
    for part in ["Unpaired.", "700 ns", "1.20 µs", "+71.4%"] {
        has(&text, part);
    }
    lacks(&text, "regressed");
    lacks(&text, "The suite differs");
    browser.inspect("compare").await;
    world.commit_to("main", suite("default", &SUITE.replace("bench.sh", "./bench.sh"))).await;
    world.ask("will", faster()).await;
    browser.open(&world.url("/compare?from=1&to=4")).await;
    has(&browser.text().await, "The suite differs");

    browser.open(&world.url(&format!("{REPO}?q=%23{}+other+regressed", pr.number))).await;
    assert_eq!(browser.count("tbody tr").await, 1);
    world.finish().await;
}

#[tokio::test]
async fn a_private_repository_appears_only_after_signing_in_which_also_starts_and_cancels_runs() {
    let (mut world, browser) = (World::with().private().start().await, Browser::start().await);
    world.ask("will", slower()).await;
    world.commit_to("main", tweak("a")).await;
    let views =
        ["", "/timeline", "/timeline/points", "/chart.svg", "/badge.svg", "/stress", "/results"]
            .map(|view| format!("{REPO}{view}"));
    for page in views.iter().map(String::as_str).chain(["/jobs/1", "/compare?from=1&to=1", "/"]) {
        browser.open(&world.url(page)).await;
        let text = browser.text().await;
        has(&text, if page == "/" { "no repository that you may read" } else { "Not Found" });
        lacks(&text, "widget");
    }

    // GitHub's half of signing in would send the browser to the public address, so it is done here.
    browser.tab_to("Sign in with GitHub").await;
    browser.set_cookie(&world.browser_cookie("will").await).await;
    browser.open(&world.url("/")).await;
    browser.follow("acme/widget").await;
    world.hold_rig();
    browser.tab_to("Head").await;
    browser.press("main").await;
    browser.enter().await;
    assert_eq!(browser.url().await, world.url("/jobs/2"));
    until_shown(&world, &browser, "running").await;
    browser.follow("Cancel this job").await;
    until_shown(&world, &browser, "cancelled").await;
    browser.follow("Sign out").await;
    lacks(&browser.text().await, "widget");
    world.release_rig().await;
    world.finish().await;
}

#[tokio::test]
async fn a_running_job_shows_its_round_and_the_time_taken_and_left() {
    // Each side takes six samples, and then waits for the test.
    let harness = r#"echo >>samples
        while [ "$(wc -l <samples)" -gt 6 ] && [ -e "$SIGNALS/hold" ]; do sleep 0.05; done
        while read -r name ns; do echo "Benchmark$name 1 $ns ns/op"; done <src/numbers"#;
    let (mut world, browser) = (
        World::with().files(Edit::file("bench.sh", harness)).start().await,
        Browser::start().await,
    );
    world.hold_rig();
    let pr = world.open("will", slower()).await;
    world.comment(pr, "will", "/bench rounds=12").await;
    // The clock stands still, so the status comment is told of no round.
    browser.open(&world.url("/jobs/1")).await;
    let round = Regex::new(r"Round [3-7] of micro. Rows with a clear answer: \d of 2").unwrap();
    world.until("the page shows a round", async |_| round.is_match(&browser.text().await)).await;
    has(&browser.text().await, "limits allow about 12 rounds");
    assert!(browser.eval("document.querySelector('progress').position").await.as_f64() > Some(0.0));
    browser.inspect("job-running").await;
    world.advance(Duration::from_secs(5)).await;
    until_shown(&world, &browser, "The job has run for 5 s.").await;
    browser.open(&world.url("/")).await;
    has(&browser.text().await, "running on default, round ");
    world.release_rig().await;
    world.result(pr);
    world.finish().await;
}

#[tokio::test]
async fn a_phone_shows_the_change_and_verdict_of_a_long_name_and_the_jobs_downloads() {
    let long = "WithAVeryLongName".repeat(8);
    let numbers = |ns: u32| Edit::file("src/numbers", format!("{long} {ns}\n"));
    let (mut world, browser) =
        (World::with().files(numbers(1000)).start().await, Browser::start().await);
    world.ask("will", numbers(1200)).await;
    world.ask("will", tweak("a")).await;
    browser.resize(390, 800).await;
    browser.open(&world.url("/jobs/1")).await;
    let seen = "[...document.querySelector('.report tbody tr').cells].filter(e => e.getBoundingClientRect().right <= 390).map(e => e.innerText)";
    assert_eq!(browser.eval(seen).await, json!(["+20.0%", "🔴 regressed", long]));
    browser.inspect("job-long-name").await;

    let csv = browser.eval("document.querySelector('nav a[href*=csv]').getAttribute('href')").await;
    let csv = world.get(csv.as_str().unwrap()).await.text().await.unwrap();
    let all = world.get("/api/v1/export.csv?repo=acme/widget").await.text().await.unwrap();
    has(&csv, ",1200,");
    assert!(csv.lines().count() < all.lines().count());
    assert_eq!(world.get("/api/v1/export.csv?repo=acme/widget&job=9").await.status(), 404);
    world.finish().await;
}

#[tokio::test]
async fn search_finds_states_verdicts_and_numbers_and_a_wrong_address_gets_a_page() {
    let (mut world, browser) = (World::new().await, Browser::start().await);
    world.ask("will", tweak("a")).await;
    let pr = world.open("will", tweak("b")).await;
    world.comment(pr, "will", "/bench rounds=2").await;
    world.ask("nico", tweak("c")).await;
    world.ask("will", Edit::file("bench.sh", "exit 1")).await;
    for (search, job) in [("unchanged", 1), ("inconclusive", 2), ("awaiting+approval", 3), ("1", 1)]
    {
        browser.open(&world.url(&format!("{REPO}?q={search}"))).await;
        let found = browser
            .eval("[...document.querySelectorAll('tbody tr')].map(row => row.cells[0].innerText)")
            .await;
        assert_eq!(found, json!([format!("Job {job}")]), "{search}");
    }
    for (address, words) in [
        ("/nowhere", "no page at this address"),
        ("/jobs/x", "mistyped"),
        ("/compare?from=1", "mistyped"),
        ("/compare?from=1&to=4", "Job 4 failed"),
        ("/compare?from=1&to=4", "The two runs share no rows"),
    ] {
        browser.open(&world.url(address)).await;
        has(&browser.text().await, words);
    }
    world.finish().await;
}

#[tokio::test]
async fn the_run_form_keeps_a_typo_and_starts_one_job_and_a_page_says_when_the_server_is_gone() {
    let (mut world, browser) =
        (World::with().files(suite("other", SUITE)).start().await, Browser::start().await);
    world.commit_to("main", tweak("a")).await;
    browser.open(&world.url("/")).await;
    browser.set_cookie(&world.browser_cookie("will").await).await;
    world.ask("will", slower()).await;
    world.hold_rig();
    browser.open(&world.url(REPO)).await;
    assert_eq!(
        browser.eval("[...suites.options].map(e => e.value)").await,
        json!(["default", "other"])
    );
    browser.tab_to("Head").await;
    browser.press(&format!("main{TAB}mian")).await;
    browser.enter().await;
    let wrong = "[document.querySelector('[aria-invalid=true]').value, document.querySelector('[name=head]').value]";
    assert_eq!(browser.eval(wrong).await, json!(["mian", "main"]));
    has(&browser.text().await, "mian is not one of");
    browser.inspect("run-form").await;

    for _ in 0..2 {
        browser.open(&world.url(REPO)).await;
        browser.tab_to("Head").await;
        browser.press("main").await;
        browser.enter().await;
        assert_eq!(browser.url().await, world.url("/jobs/2"));
    }
    browser.open(&world.url(&format!("{REPO}?q=main"))).await;
    assert_eq!(browser.count("tbody tr").await, 1);

    // The rows move, and the focus stays with its job.
    browser.open(&world.url("/")).await;
    browser.tab_to("Job 1").await;
    world.release_rig().await;
    until_shown(&world, &browser, "Nothing is waiting").await;
    assert_eq!(browser.eval("document.activeElement.innerText").await, "Job 1");
    world.stop_bot().await;
    until_shown(&world, &browser, "does not answer").await;
    world.start_bot().await;
    world.finish().await;
}

#[tokio::test]
async fn the_stress_page_links_a_job_that_runs_and_a_slow_click_cancels_it_across_a_refresh() {
    let config = crate::schedules::on("push");
    let (world, browser) = (World::with().config(&config).start().await, Browser::start().await);
    world.commit_to("main", tweak("a")).await;
    browser.open(&world.url("/")).await;
    browser.set_cookie(&world.browser_cookie("mara").await).await;
    world.hold_rig();
    world.commit_to("main", tweak("b").titled("Trim <b> (#7)", made_up::date(0))).await;
    let stress = world.url(&format!("{REPO}/stress"));
    let is_running = async |_: &World| {
        browser.open(&stress).await;
        browser.text().await.contains("running")
    };
    world.until("the job runs", is_running).await;
    let heading = browser.texts("tbody th").await.remove(0);
    assert_eq!(heading, format!("Trim <b> (#7) 2024-01-01 {} #7", world.tip().await.short()));
    browser.inspect("stress").await;
    browser.follow("running").await;
    lacks(&browser.text().await, "round 0");

    // The page differs from the next that is fetched, as if the job had moved on.
    browser.press_on("main button").await;
    let refreshes =
        "performance.getEntriesByType('resource').filter(it => it.initiatorType == 'fetch').length";
    let before =
        browser.eval(&format!("(main.append('old'), {refreshes})")).await.as_u64().unwrap();
    let has_refreshed =
        async |_: &World| browser.eval(refreshes).await.as_u64().unwrap() >= before + 2;
    world.until("the page has been fetched again", has_refreshed).await;
    browser.let_go().await;
    until_shown(&world, &browser, "cancelled").await;

    browser.resize(200, 800).await;
    browser.open(&stress).await;
    assert_eq!(browser.count("a[href='/jobs/2#log']").await, 2);
    let scrolled = "(e => (e.scrollTo(999, 0), [e.scrollLeft > 0, e.querySelector('tbody th').getBoundingClientRect().left]))";
    assert_eq!(
        browser.eval(&format!("{scrolled}(document.querySelector('.scroll'))")).await,
        json!([true, 16])
    );
    world.release_rig().await;
    world.finish().await;
}
