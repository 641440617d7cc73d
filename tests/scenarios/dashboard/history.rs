//! "What got slower, and when?"

use std::collections::BTreeMap;

use benchbot::internals::fake_github::Edit;
use benchbot::internals::model::Sha;
use serde_json::json;

use super::made_up::{self, BROKEN, NEW_RIG, series_id};
use super::search::finds_what_it_shows;
use super::{REPO, until_shown};
use crate::browser::{Browser, ENTER, HOME, RIGHT};
use crate::sample::{parse_takes, slower, tweak};
use crate::schedules::on;
use crate::world::{World, has, lacks};

const PLOT: &str = ".timeline .plot > svg > svg, .timeline .plot .grid";

/// Making the history takes longer than any of these stories, so they share it.
#[tokio::test]
async fn a_long_history_on_a_desktop_and_a_phone() {
    let ((world, commits), browser) = (made_up::world().await, Browser::start().await);
    any_point_is_reached_by_mouse_touch_and_keyboard(&world, &browser, &commits).await;
    a_tick_comes_along_to_another_branch(&world, &browser).await;
    browser.disable_scripts().await;
    the_overview_leads_with_regressions(&world, &browser, &commits).await;
    the_line_ignores_the_machine(&world, &browser, &commits).await;
    no_choice_is_dropped_silently(&world, &browser, &commits).await;
    every_series_is_listed(&world, &browser).await;
    ticks_come_along_to_the_next_page(&world, &browser).await;
    a_readme_gets_a_badge_and_a_chart(&world, &browser).await;

    browser.prefer_dark().await;
    let six = ["Parse", "Render", "Zip", "Old", "Case/000", "Case/001"]
        .map(|name| series_id("main", "default", name));
    for (width, name) in [(1200, "dark"), (390, "phone-dark")] {
        browser.resize(width, 800).await;
        for (page, path) in [
            ("overview", String::new()),
            ("timeline", format!("/timeline?q=zzz&s={}", six.join("&s="))),
        ] {
            browser.open(&world.url(&format!("{REPO}{path}"))).await;
            browser.inspect(&format!("{page}-{name}")).await;
        }
    }
    assert_eq!(
        browser.eval("getComputedStyle(document.body).backgroundColor").await,
        "rgb(17, 21, 26)"
    );
    world.finish().await;
}

async fn the_overview_leads_with_regressions(world: &World, browser: &Browser, commits: &[Sha]) {
    browser.resize(390, 800).await;
    browser.open(&world.url(REPO)).await;
    let expected = [
        "+200% still stands Zip time",
        "+5.0% still stands Load time",
        "+30.0% fixed Render time",
        "+100% +82.0% still stands Parse time",
    ];
    assert_eq!(browser.texts(".steps li").await, expected);
    let first = format!(
        "Step <b>380</b> 2025-01-15 {} #381 Job 1380 default on main",
        commits[380].short()
    );
    has(&browser.texts(".cards > li").await[0], first);
    browser.inspect("overview-phone").await;

    browser.resize(1200, 800).await;
    browser.inspect("overview").await;
    browser.tab_to("Filter and sort").await;
    browser.press(ENTER).await;
    browser.tab_to("Show").await;
    browser.press("Regressions that").await;
    browser.tab_to("Order").await;
    browser.press("Largest").await;
    browser.follow("Filter").await;
    assert_eq!(browser.texts(".steps li").await, [expected[0], expected[3], expected[1]]);
    for (query, found) in [
        ("find=%23121", expected[2]),
        ("find=PARSE+step", expected[3]),
        ("find=PR+121", expected[2]),
        ("find=job+1120+2024-04-30+fixed", expected[2]),
        (&format!("find={}+render", &commits[120].as_str()[..3]), expected[2]),
        ("suite=load", expected[1]),
        ("show=all&find=old", "+400% benchmark gone Old time"),
        ("show=improvements&find=parse", "-9.0% still holds Parse time"),
    ] {
        browser.open(&world.url(&format!("{REPO}?{query}"))).await;
        assert_eq!(browser.texts(".steps li").await, [found], "{query}");
    }
    browser.open(&world.url(&format!("{REPO}?show=improvements"))).await;
    assert_eq!(browser.texts(".cards h3").await[2..4], ["Step <b>140</b>", "Step <b>21</b>"]);
    browser.follow("More changes").await;
    assert_eq!(
        browser.texts(".cards h3").await,
        [14, 13, 12, 11, 10].map(|at| format!("Step <b>{at}</b>"))
    );
}

async fn heights(browser: &Browser) -> usize {
    let heights =
        r"new Set(document.querySelector('.plot .trace').getAttribute('d').match(/ [\d.]+/g)).size";
    browser.eval(heights).await.as_u64().unwrap() as usize
}

async fn the_line_ignores_the_machine(world: &World, browser: &Browser, commits: &[Sha]) {
    browser.open(&world.url(REPO)).await;
    browser.follow("Parse time").await;
    assert_eq!(heights(browser).await, 3);
    let gaps = "document.querySelector('.plot .trace').getAttribute('d').split('M').length - 2";
    assert_eq!(browser.eval(gaps).await, 1);
    assert_eq!(browser.texts(".release text").await, ["v2.0.0", "v1.0.0"]);
    let marks = "[...document.querySelectorAll('.plot a[aria-label]')].map(a => a.ariaLabel + ' ' + a.href.baseVal).join()";
    let marks = browser.eval(marks).await.to_string();
    has(
        &marks,
        format!(
            "Parse time: +100%, worse, at {}, 2024-04-10 Step <b>100</b> /jobs/1100",
            commits[100].short()
        ),
    );
    has(&marks, format!("the method changed, at {}", commits[NEW_RIG].short()));
    has(&marks, format!("the build failed, at {}", commits[BROKEN.start].short()));
    lacks(&marks, "the machine");
    browser.inspect("timeline-level").await;
    browser.follow("Raw medians").await;
    assert!(heights(browser).await > 20);
    browser.inspect("timeline-raw").await;

    // Two steps of one commit, of which the better is drawn second.
    let [zip, render] = ["Zip", "Render"].map(|name| series_id("main", "default", name));
    browser.open(&world.url(&format!("{REPO}/timeline?last=30&s={zip}&s={render}"))).await;
    let on_top = "['bad', 'good'].map(kind => { const box = document.querySelector(`.plot a.${kind} text`).getBoundingClientRect();
        return document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2).closest('a').className.baseVal })";
    assert_eq!(browser.eval(on_top).await, json!(["bad", "good"]));

    browser.follow("Stress").await;
    has(&browser.texts("tbody tr").await[0], format!("{} ✓ passed ✓ passed", commits[399].short()));
    browser.resize(390, 800).await;
    browser.inspect("stress-phone").await;
    browser.resize(1200, 800).await;
}

async fn any_point_is_reached_by_mouse_touch_and_keyboard(
    world: &World,
    browser: &Browser,
    commits: &[Sha],
) {
    let [parse, load] = [series_id("main", "default", "Parse"), series_id("main", "load", "Load")];
    let page = world.url(&format!("{REPO}/timeline?q=zzz&s={parse}&s={load}"));
    let shows = async |index: usize| {
        let is_shown = async |_: &World| {
            browser.texts(".readout h3").await == [format!("Step <b>{index}</b>")]
        };
        world.until(&format!("commit {index} is shown"), is_shown).await;
    };
    browser.open(&page).await;
    browser.point("mouse", PLOT, &[100.0 / 399.0], false).await;
    shows(100).await;
    let readout = browser.texts(".readout").await.concat();
    for part in [
        "2024-04-10",
        commits[100].short(),
        "Median 2016 ns; paired run +100% ± 1.5%, regressed. Job 1100",
        "Job 2100",
    ] {
        has(&readout, part);
    }
    browser.inspect("timeline-point").await;

    browser.point("mouse", PLOT, &[80.0 / 399.0, 0.3, 160.0 / 399.0], true).await;
    let range = format!("from={}&until={}", commits[80].short(), commits[160].short());
    world.until("it zooms", async |_| browser.url().await.ends_with(&range)).await;
    until_shown(world, browser, "All commits").await;
    let runs = "[...document.querySelectorAll('.plot .s1 a')].map(a => a.href.baseVal).slice(0, 2)";
    assert_eq!(browser.eval(runs).await, json!(["/jobs/2080", "/jobs/2081"]));
    browser.inspect("timeline-zoomed").await;

    browser.resize(390, 800).await;
    browser.point("touch", PLOT, &[20.0 / 80.0], true).await;
    shows(100).await;
    browser.point("touch", PLOT, &[74.0 / 80.0], true).await;
    shows(154).await;
    has(&browser.texts(".readout").await.concat(), "the build failed. Job 1154");
    browser.point("touch", ".picker button", &[0.5], true).await;
    shows(153).await;
    browser.inspect("timeline-phone").await;

    browser.open(&page).await;
    browser.tab_to("Commit").await;
    browser.press(&format!("{HOME}{RIGHT}{RIGHT}")).await;
    shows(2).await;
    browser.enter().await;
    assert_eq!(browser.url().await, world.url("/jobs/1002"));
}

async fn no_choice_is_dropped_silently(world: &World, browser: &Browser, commits: &[Sha]) {
    let seven = (0..7)
        .map(|number| format!("&s={}", series_id("main", "default", &format!("Case/{number:03}"))));
    let wrong = format!(
        "{REPO}/timeline?last=ten&view=flat&from=v9&to=v8{}&s=nope",
        String::from_iter(seven)
    );
    browser.open(&world.url(&wrong)).await;
    let notices = browser.texts(".notice").await.concat();
    for part in [
        "last=ten",
        "view=flat",
        "v9 is ignored",
        "release v8",
        "no series nope",
        "so Case/006 is not drawn",
    ] {
        has(&notices, part);
    }
    assert_eq!(
        (browser.count(".plot .trace").await, browser.count(":checked[name=s]").await),
        (6, 7)
    );

    browser.open(&world.url(&format!("{REPO}/timeline?q=zzz"))).await;
    browser.tab_to("Choose a range").await;
    browser.press(ENTER).await;
    browser.tab_to("From").await;
    browser.press(commits[95].short()).await;
    browser.tab_to("Until").await;
    browser.press("2024-05-10").await;
    browser.enter().await;
    browser.follow("default on stable").await;
    let count = "document.querySelector('.timeline').dataset.commits";
    assert_eq!((browser.eval(count).await, browser.count(".notice").await), (json!("36"), 0));
    browser.follow("in their place").await;
    assert_eq!(
        (browser.eval(count).await, browser.texts(".legend").await),
        (json!("4"), vec!["Case/000 time".to_owned()])
    );
    // That branch has not measured the commit, so its date marks the start.
    browser.open(&world.url(&format!("{REPO}/timeline?branch=stable&from={}", commits[95]))).await;
    assert_eq!(browser.eval(count).await, "10");

    // The first four characters name a commit, unless another starts with them too.
    let starts = Vec::from_iter(commits.iter().map(|commit| &commit.as_str()[..4]));
    let is_alone = |start: &str| starts.iter().filter(|other| **other == start).count() == 1;
    for (is_alone, start) in
        BTreeMap::from_iter(starts.iter().map(|start| (is_alone(start), start)))
    {
        browser.open(&world.url(&format!("{REPO}/timeline?from={start}&until={start}"))).await;
        assert_eq!(browser.eval(count).await, if is_alone { "1" } else { "400" });
        assert_eq!(browser.text().await.contains("matches several commits"), !is_alone);
    }

    let parse = series_id("main", "default", "Parse");
    browser
        .open(&world.url(&format!("{REPO}/timeline?s={parse}&to=v1.0.0&from=v1.0.0&until=v2.0.0")))
        .await;
    browser.follow("List the points").await;
    has(&browser.texts(".cards > li").await[0], "v2.0.0");
    has(&browser.texts(".cards > li").await[0], "(+82.0%)");
    browser.follow("More points").await;
    assert_eq!(browser.texts(".cards h3").await.last().unwrap(), "Step <b>90</b>");
}

async fn every_series_is_listed(world: &World, browser: &Browser) {
    let names = async |query: &str| {
        browser.open(&world.url(&format!("{REPO}/timeline?{query}"))).await;
        browser.texts("td.name").await
    };
    assert_eq!(names("").await[..3], ["Zip time", "Parse time", "Case/000 time"]);
    assert_eq!(browser.texts("td.wraps").await[1], "+100% on 2024-04-10, +82.0% still stands");
    assert_eq!(browser.texts(".steps li").await.len(), 2);
    assert_eq!(names("sort=name&page=4").await.last().unwrap(), "Render time");
    assert_eq!(names("list=gone").await, ["Zip time", "Old time"]);
    assert_eq!(names("q=old").await, ["Zip time"]);
}

async fn a_tick_comes_along_to_another_branch(world: &World, browser: &Browser) {
    browser.resize(1200, 800).await;
    browser.open(&world.url(&format!("{REPO}/timeline?q=parse"))).await;
    browser.point("mouse", "td [name=s]:not(:checked)", &[0.5], true).await;
    browser.eval("document.querySelector('nav.timelines a').focus()").await;
    browser.follow("default on stable").await;
    assert_eq!(browser.texts("td.name:has(:checked)").await, ["Zip time", "Parse time"]);
}

async fn ticks_come_along_to_the_next_page(world: &World, browser: &Browser) {
    browser.open(&world.url(&format!("{REPO}/timeline?sort=name"))).await;
    for (button, ticked, first_other) in [
        ("More series", "Case/000 time", "Case/100 time"),
        ("Previous series", "Case/100 time", "Case/001 time"),
    ] {
        browser.point("mouse", "td [name=s]:not(:checked)", &[0.5], true).await;
        browser.eval("[...document.querySelectorAll('[name=s]')].at(-1).focus()").await;
        browser.follow(button).await;
        assert_eq!(browser.texts("td.name:has(:checked)").await.last().unwrap(), ticked);
        assert_eq!(browser.texts("td.name:not(:has(:checked))").await[0], first_other);
    }
    assert_eq!(browser.texts(".legend li").await, ["Zip time", "Case/000 time", "Case/100 time"]);
    browser.inspect("series-ticked").await;
    finds_what_it_shows(world, browser, &format!("{REPO}/timeline?s=none&q"), "tbody tr").await;
    finds_what_it_shows(world, browser, &format!("{REPO}?find"), ".cards > li").await;
}

async fn a_readme_gets_a_badge_and_a_chart(world: &World, browser: &Browser) {
    let parse = series_id("main", "default", "Parse");
    for (query, words) in [
        (String::new(), "benchmarks 1 regression, +200%"),
        ("suite=load".to_owned(), "benchmarks no regressions"),
        ("branch=none".to_owned(), "benchmarks no history"),
    ] {
        browser.open(&world.url(&format!("{REPO}/badge.svg?{query}"))).await;
        assert_eq!(browser.texts("text").await.join(" "), words);
    }
    browser.open(&world.url(&format!("{REPO}/timeline?s={parse}&from=v1.0.0"))).await;
    let snippet = browser.eval("document.querySelector('pre.log').textContent").await.to_string();
    let chart = format!("{REPO}/chart.svg?from=v1.0.0&s={parse}");
    has(&snippet, &chart);
    assert_eq!(world.get(&chart).await.headers()["content-type"], "image/svg+xml");
    browser.open(&world.url(&chart)).await;
    assert_eq!((browser.count("parsererror").await, browser.count(".band").await), (0, 1));
    assert!(browser.texts("text").await.contains(&"Parse time".to_owned()));
    browser.inspect("chart-image").await;
    browser.open(&world.url(&format!("{REPO}/chart.svg?s=lost"))).await;
    assert_eq!(browser.texts("text").await, ["There is no series lost, so it is not drawn."]);
}

#[tokio::test]
async fn a_scheduled_regression_is_shown_with_its_own_commit_until_it_is_fixed_or_gone() {
    let (mut world, browser) =
        (World::with().config(&on("push")).start().await, Browser::start().await);
    let cards = async |world: &World| {
        browser.open(&world.url(REPO)).await;
        browser.texts(".cards > li").await
    };
    world.commit_to("main", tweak("a")).await;
    world.github.hold_webhooks();
    world.commit_to("main", tweak("b")).await;
    let pr = world.open("nico", slower().titled("Check twice", made_up::date(0))).await;
    world.github.merge(pr, "mara").await.unwrap();
    let culprit = world.tip().await;
    world.commit_to("main", tweak("c").titled("Innocent", made_up::date(1))).await;
    crate::bisection::hear_of_the_last(&world).await;

    let [card] = &cards(&world).await[..] else { panic!("not one card") };
    for part in
        [culprit.short(), "#1", "Job 2", "found by bisection", "+20.0% still stands Parse time"]
    {
        has(card, part);
    }
    lacks(card, "Innocent");
    world.commit_to("main", parse_takes(1100)).await;
    has(&cards(&world).await[0], "+20.0% +10.0% still stands");
    world.commit_to("main", Edit::file("bench.sh", "exit 1")).await;
    has(&cards(&world).await[0], "still stands");
    has(&browser.texts(".notice").await.concat(), "The newest run of default on main failed");
    has(&world.get(&format!("{REPO}/badge.svg")).await.text().await.unwrap(), "failing");
    world.commit_to("main", crate::sample::project()).await;
    has(&cards(&world).await[0], "+20.0% fixed");
    world.commit_to("main", Edit::file("src/numbers", "Render 5000\n")).await;
    assert_eq!(cards(&world).await, [""; 0]);
    world.finish().await;
}

#[tokio::test]
async fn the_timeline_of_releases_names_them() {
    let config = "[[schedule]]\nsuite = 'default'\non = 'release'";
    let (world, browser) = (World::with().config(config).start().await, Browser::start().await);
    for (tag, edit) in [("v1.0", tweak("a")), ("v1.1", tweak("b")), ("v1.2", slower())] {
        let commit = world.commit_to("main", edit).await;
        world.github.tag(world.repo, tag, &commit).await.unwrap();
        world.settle().await;
    }
    browser.open(&world.url(&format!("{REPO}/timeline?from=v1.1"))).await;
    assert_eq!(browser.texts(".release text").await, ["v1.2", "v1.1"]);
    has(&browser.texts(".steps li").await[0], "+20.0% still stands");
    world.finish().await;
}
