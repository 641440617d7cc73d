//! The HTTP API: who may submit, cancel and read, and that `openapi.json` tells the truth.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use benchbot::internals::fake_github::{Edit, Role};
use serde_json::{Value, json};

use crate::github::Fault;
use crate::sample::{SUITE, faster, slower, suite, tweak};
use crate::world::{World, add_repo, has, lacks};

fn ad_hoc(head: &str) -> Value {
    json!({"repo": "acme/widget", "head": head})
}

fn inserted(measurements: Value) -> Value {
    json!({"repo": "acme/widget", "commit": "c0".repeat(20), "measurements": measurements})
}

fn latency(value: Value) -> Value {
    let mut measurement = json!({"scenario": "search/cold", "metric": "latency", "unit": "ms"});
    measurement.as_object_mut().unwrap().extend(value.as_object().unwrap().clone());
    measurement
}

#[tokio::test]
async fn writers_and_those_in_allow_submit_runs_and_nobody_else() {
    let world = World::with().policy("allow = ['rita']").start().await;
    let base = world.branch("topic").await;
    let head = world.commit_to("topic", slower()).await;
    for (caller, status) in [("", 401), ("sam", 403), ("tina", 403), ("will", 201), ("rita", 201)] {
        let (answered, job) = world.call(caller, "POST /jobs", ad_hoc("topic")).await;
        assert_eq!(answered, status, "{caller}: {job}");
        if status == 201 {
            assert_eq!([&job["base_sha"], &job["head_sha"]], [base.as_str(), head.as_str()]);
            let path = format!("GET /jobs/{}/run.json", job["id"]);
            assert_eq!(world.call("", &path, json!(null)).await.1["verdict"], "regressed");
        }
    }
    let forged = world.http().post(world.url("/api/v1/jobs")).bearer_auth("ghp_guessed");
    assert_eq!(forged.json(&ad_hoc("topic")).send().await.unwrap().status(), 401);
    world.github.inject("GET /user", Fault::Fail(502), 1);
    assert_eq!(world.call("will", "POST /jobs", ad_hoc("topic")).await.0, 503);
    world.finish().await;
}

#[tokio::test]
async fn a_forks_commit_gets_no_way_round_approval() {
    let mut world = World::new().await;
    let pr = world.ask("nico", tweak("payload")).await;
    for name in [world.github.head(pr).as_str(), "refs/pull/1/head", "pull/1/head", "--all"] {
        let as_base = json!({"repo": "acme/widget", "head": "main", "base": name});
        for request in [ad_hoc(name), as_base] {
            let (status, answer) = world.call("will", "POST /jobs", request).await;
            assert!([403, 422].contains(&status), "{name}: {answer}");
        }
    }
    let (_, page) = world.call("", "GET /jobs?repo=acme/widget", json!(null)).await;
    assert_eq!(page["jobs"].as_array().unwrap().len(), 1);
    world.finish().await;
}

#[tokio::test]
async fn a_repository_that_never_sent_a_webhook_takes_runs_unless_its_account_is_not_served() {
    let world = World::new().await;
    world.github.hold_webhooks();
    world.github.install("freeloaders").await;
    for (org, status) in [("acme", 201), ("freeloaders", 404)] {
        add_repo(&world.github, org, "quiet", Edit::default()).await;
        let request = json!({"repo": format!("{org}/quiet"), "head": "main"});
        assert_eq!(world.call("will", "POST /jobs", request).await.0, status);
    }
    world.finish().await;
}

#[tokio::test]
async fn cancelling_takes_the_same_rights_as_by_comment() {
    let mut world = World::new().await;
    let pr = world.ask("nico", slower()).await;
    let cancel = format!("POST /jobs/{}/cancel", world.last_job(pr).await.id);
    for (caller, status) in [("", 401), ("sam", 403), ("will", 403), ("nico", 200)] {
        assert_eq!(world.call(caller, &cancel, json!(null)).await.0, status, "{caller}");
    }
    assert_eq!(world.check(pr).state(), "cancelled");
    world.finish().await;
}

#[tokio::test]
async fn a_private_repository_looks_absent_to_those_who_cannot_read_it() {
    let mut world = World::new().await;
    world.ask("will", slower()).await;
    assert_eq!(world.call("", "GET /jobs/1/run.json", json!(null)).await.0, 200);
    world.github.make_private(world.repo);
    world.github.grant(world.repo, "reader", Role::Read);
    world.advance(Duration::from_mins(1)).await;
    for path in [
        "/jobs?repo=acme/widget",
        "/jobs/1",
        "/jobs/1/log",
        "/jobs/1/run.json",
        "/results?repo=acme/widget",
        "/export.csv?repo=acme/widget",
    ] {
        let (real, absent) = (
            format!("GET {path}"),
            format!("GET {}", path.replace("widget", "none").replace("/1", "/9")),
        );
        for caller in ["", "sam"] {
            assert_eq!(
                world.call(caller, &real, json!(null)).await,
                world.call(caller, &absent, json!(null)).await
            );
        }
        assert_eq!(world.call("reader", &real, json!(null)).await.0, 200, "{path}");
    }
    assert_eq!(world.call("sam", "POST /jobs", ad_hoc("main")).await.0, 404);
    assert_eq!(world.call("sam", "POST /jobs/1/cancel", json!(null)).await.0, 404);
    world.finish().await;
}

#[tokio::test]
async fn inserted_results_are_found_by_scenario_metric_and_metadata() {
    let mut world = World::new().await;
    let buckets =
        json!([{"low": 1.0, "high": 2.0, "count": 7}, {"low": 2.0, "high": 4.0, "count": 1}]);
    for (nodes, value) in [
        (1, json!({"value": 2.5})),
        (3, json!({"samples": [1.5, 2.0]})),
        (3, json!({"histogram": buckets})),
    ] {
        let size = json!({"scenario": "index", "metric": "size", "value": 9});
        let mut run = inserted(json!([latency(value), size]));
        run["metadata"] = json!({"nodes": nodes, "host": "lab"});
        assert_eq!(world.call("tina", "POST /results", run.clone()).await.0, 403);
        assert_eq!(world.call("will", "POST /results", run).await.0, 201);
    }
    world.restart().await;
    let find = async |query: &str| {
        world.call("", &format!("GET /results?repo=acme/widget&{query}"), json!(null)).await.1
    };
    let page = find("scenario=search/*&metadata.nodes=3&per_page=1").await;
    let expected = latency(json!({"histogram": buckets, "better": "lower"}));
    assert_eq!(page["results"][0]["measurements"], json!([expected]));
    let page =
        find(&format!("metric=latency&metadata.nodes=3&before={}", page["next_before"])).await;
    assert_eq!(page["results"].as_array().unwrap().len(), 1);
    assert_eq!(page["results"][0]["measurements"][0]["samples"], json!([1.5, 2.0]));
    assert_eq!(find("commit=C0C0").await["results"].as_array().unwrap().len(), 3);
    assert_eq!(find("until=2020-01-01T00:00:00Z").await["results"], json!([]));
    has(find("nodes=3").await["error"].as_str().unwrap(), "metadata.nodes");
    world.finish().await;
}

#[tokio::test]
async fn a_wrong_result_is_refused_with_its_cause() {
    let world = World::new().await;
    let overlapping = json!([{"low": 1, "high": 3, "count": 1}, {"low": 2, "high": 4, "count": 1}]);
    for (value, cause) in [
        (json!({}), "give one of"),
        (json!({"value": 1, "samples": [1]}), "give one of"),
        (json!({"samples": []}), "give one of"),
        (json!({"value": "fast"}), "expected f64"),
        (json!({"sample": [1]}), "unknown field"),
        (json!({"histogram": overlapping}), "overlap"),
        (json!({"histogram": []}), "at least 1"),
        (json!({"value": 1, "unit": "x".repeat(501)}), "500 bytes"),
        (json!({"value": 1, "unit": "x".repeat(2 << 20)}), "2 MiB"),
    ] {
        let (_, answer) =
            world.call("will", "POST /results", inserted(json!([latency(value)]))).await;
        has(answer["error"].as_str().unwrap(), cause);
    }
    world.finish().await;
}

async fn export(world: &World) -> Vec<HashMap<String, String>> {
    let text = world.get("/api/v1/export.csv?repo=acme/widget").await.text().await.unwrap();
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    reader.deserialize().map(Result::unwrap).collect()
}

#[tokio::test]
async fn the_export_has_every_sample_and_no_formula() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    world.comment(pr, "will", "/bench rounds=4").await;
    world.ask("nico", faster()).await;
    let many: Vec<_> = (0..3000).map(|n| -f64::from(n)).collect();
    let mut run = inserted(json!([
        latency(json!({"scenario": " =SUM(A1)", "unit": "a\",\"@b\r\n", "samples": many})),
        latency(json!({"histogram": [{"low": 1, "high": 2, "count": 7}]})),
    ]));
    run["branch"] = json!("+1");
    world.call("will", "POST /results", run).await;

    let lines = export(&world).await;
    assert_eq!(lines.len(), 2 * 2 * 4 + 3000 + 1);
    let cells = |line: usize, names: &str| {
        names.split(' ').map(|name| lines[line][name].as_str()).collect::<Vec<_>>().join("|")
    };
    assert_eq!(
        cells(7, "pr suite side benchmark unit sample value"),
        "1|default|head|Parse|ns|4|1200"
    );
    assert_eq!(lines[7]["commit"], world.github.head(pr).as_str());
    has(&lines[7]["metadata"], "kernel");
    assert_eq!(
        cells(17, "source branch benchmark unit value"),
        "inserted|'+1|' =SUM(A1)|a\",\"@b  |-1"
    );
    assert_eq!(cells(3016, "value value_high count"), "1|2|7");

    let narrowed = world.get("/api/v1/export.csv?repo=acme/widget&pr=1").await;
    lacks(&narrowed.text().await.unwrap(), "inserted");
    world.finish().await;
}

#[tokio::test]
async fn each_axis_of_a_matrix_is_a_column_for_comparisons_and_explorations() {
    let matrix = suite("default", &format!("{SUITE}\n[matrix]\ngc = ['immix', 'copying']"));
    let schedule = "[[schedule]]\nsuite = 'default'\nbranches = ['main']\non = 'push'\nexplore = 8";
    let mut world = World::with().files(matrix).config(schedule).start().await;
    world.commit_to("main", tweak("a")).await;
    let pr = world.open("will", slower()).await;
    world.comment(pr, "will", "/bench gc=copying").await;
    let lines = export(&world).await;
    let seen: BTreeSet<_> = lines.iter().map(|line| (&*line["pr"], &*line["axis.gc"])).collect();
    assert_eq!(Vec::from_iter(seen), [("", "copying"), ("", "immix"), ("1", "copying")]);
    world.finish().await;
}

fn resolved<'a>(api: &'a Value, node: &'a Value) -> &'a Value {
    node["$ref"].as_str().map_or(node, |path| api.pointer(&path[1..]).expect(path))
}

/// As much of JSON Schema as the description uses, and no field may go undescribed.
fn conforms(api: &Value, schema: &Value, value: &Value) {
    let schema = resolved(api, schema);
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    assert!(schema["type"].to_string().contains(kind), "{value} is no {schema}");
    assert!(schema["enum"].as_array().is_none_or(|all| all.contains(value)), "{value}");
    for item in value.as_array().into_iter().flatten() {
        conforms(api, &schema["items"], item);
    }
    for (name, field) in value.as_object().into_iter().flatten() {
        match schema["properties"].get(name) {
            Some(described) => conforms(api, described, field),
            None => assert!(
                schema["properties"].is_null() || schema["additionalProperties"] == true,
                "{name}"
            ),
        }
    }
}

#[tokio::test]
async fn every_described_operation_answers_as_described() {
    let with_artifacts = format!("artifacts = ['bench.sh']\n{}", crate::sample::SUITE);
    let mut world =
        World::with().files(crate::sample::suite("default", &with_artifacts)).start().await;
    world.ask("will", slower()).await;
    world.ask("nico", slower()).await;
    let result = inserted(json!([latency(json!({"value": 1.5}))]));
    world.call("ada", "POST /results", result.clone()).await;
    let api = world.call("", "GET /openapi.json", json!(null)).await.1;
    let mut tried = 0;
    for (path, item) in api["paths"].as_object().unwrap() {
        for (method, operation) in ["get", "post"].iter().filter_map(|m| Some((m, item.get(m)?))) {
            let path = path
                .replace("{id}/cancel", "2/cancel")
                .replace("{id}", "1")
                .replace("{name}", "head.tar.gz");
            let body = if path == "/results" { result.clone() } else { ad_hoc("main") };
            let line = format!("{} {path}?repo=acme/widget", method.to_uppercase());
            let (status, answer) = world.call("ada", &line, body).await;
            let described = operation["responses"].get(status.to_string());
            let described = resolved(&api, described.unwrap_or_else(|| panic!("{line}: {answer}")));
            if let Some(json) = described["content"].get("application/json") {
                conforms(&api, &json["schema"], &answer);
            }
            tried += 1;
        }
    }
    assert_eq!(tried, 11);
    world.finish().await;
}

#[tokio::test]
async fn a_damaged_run_file_costs_the_export_only_its_own_samples() {
    let mut world = World::new().await;
    for edit in [slower(), faster()] {
        world.ask("will", edit).await;
    }
    let mut whole = export(&world).await;
    std::fs::write(world.dir.path().join("data/runs/2.json.gz"), "torn").unwrap();
    let rest = export(&world).await;
    assert_eq!([&rest[0]["source"], &rest[0]["id"], &rest[0]["value"]], ["damaged", "2", ""]);
    whole.retain(|line| line["id"] == "1");
    assert!(!whole.is_empty() && rest[1..] == whole);
    world.finish().await;
}

#[tokio::test]
async fn ten_open_tabs_on_300_repositories_cost_under_200_calls_an_hour() {
    let mut world = World::new().await;
    for number in 1..300 {
        let repo = world.github.add_twin(world.repo, &format!("part{number}"));
        if number % 2 == 0 {
            world.github.make_private(repo);
        }
    }
    world.restart().await;
    let cookie = world.browser_cookie("will").await;
    let before = world.github.calls().len();
    for _ in 0..20 {
        for cookie in [&cookie, ""].repeat(5) {
            let page = world.http().get(world.url("/")).header("cookie", cookie).send().await;
            let page = page.unwrap().text().await.unwrap();
            has(&page, "acme/part299");
            assert_eq!(page.contains("acme/part298"), !cookie.is_empty());
        }
        world.advance(Duration::from_secs(30)).await;
    }
    let mut calls = world.github.calls().split_off(before);
    calls.retain(|call| !call.line.contains("/app/hook/"));
    assert!(calls.len() * 6 < 200, "in ten minutes: {calls:?}");
    world.finish().await;
}

#[tokio::test]
async fn a_stranger_who_keeps_submitting_soon_costs_the_app_no_more_calls() {
    let world = World::new().await;
    let mut statuses = Vec::new();
    for _ in 0..40 {
        statuses.push(world.call("sam", "POST /jobs", ad_hoc("main")).await.0);
    }
    assert_eq!(statuses, [vec![403; 30], vec![429; 10]].concat());
    let calls = world.github.calls();
    assert_eq!(calls.iter().filter(|call| call.line.ends_with("/sam/permission")).count(), 30);
    assert_eq!(world.call("will", "POST /jobs", ad_hoc("main")).await.0, 201);
    world.advance(Duration::from_hours(1)).await;
    assert_eq!(world.call("sam", "POST /jobs", ad_hoc("main")).await.0, 403);
    world.finish().await;
}

#[tokio::test]
async fn no_number_of_typos_stops_a_maintainer_but_guessing_names_soon_costs_the_app_nothing() {
    let world = World::new().await;
    world.commit_to("main", tweak("a")).await;
    let mut statuses = Vec::new();
    for _ in 0..32 {
        assert_eq!(world.call("mara", "POST /jobs", ad_hoc("mian")).await.0, 422);
        let elsewhere = json!({"repo": "acme/wigdet", "head": "main"});
        statuses.push(world.call("mara", "POST /jobs", elsewhere).await.0);
    }
    assert_eq!(statuses, [vec![404; 30], vec![429; 2]].concat());
    assert_eq!(world.github.calls().iter().filter(|call| call.line.contains("wigdet")).count(), 30);
    assert_eq!(world.call("mara", "POST /jobs", ad_hoc("main")).await.0, 201);
    world.finish().await;
}

#[tokio::test]
async fn in_private_mode_a_public_repositorys_log_needs_a_token() {
    let mut world = World::new().await;
    world.ask("will", slower()).await;
    assert_eq!(world.call("", "GET /jobs/1/log", Value::Null).await.0, 200);
    let file = world.dir.path().join("benchbot.toml");
    let text = std::fs::read_to_string(&file).unwrap();
    std::fs::write(file, text.replace("[github]", "[github]\nprivate_mode = true")).unwrap();
    world.restart().await;
    for (login, status) in [("", 404), ("sam", 200)] {
        assert_eq!(world.call(login, "GET /jobs/1/log", Value::Null).await.0, status);
    }
    world.finish().await;
}
