//! Input past a limit, as it meets the server.

use benchbot::internals::fake_github::Edit;
use benchbot::internals::fake_github::webhooks::sign;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::sample::{CONFIG, SUITE, slower, suite};
use crate::world::{World, has};

const MAX_BODY: usize = 25 << 20;

async fn connect(world: &World) -> TcpStream {
    TcpStream::connect(world.url("").trim_start_matches("http://")).await.unwrap()
}

/// Sends the head of a delivery, with `framing` saying how long its body is.
async fn begin(world: &World, signature: &str, framing: &str) -> TcpStream {
    let mut stream = connect(world).await;
    let head = format!(
        "POST /webhook HTTP/1.1\r\nhost: bot\r\nx-github-event: issue_comment\r\n\
         x-github-delivery: one\r\nx-hub-signature-256: {signature}\r\n{framing}\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    stream
}

async fn status_line(stream: &mut TcpStream) -> String {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).await.unwrap();
    line
}

#[tokio::test]
async fn a_delivery_of_25_mib_is_taken_and_a_longer_one_refused_unread() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    let mut body = world.unsent(pr, "/bench help").await.payload.to_string();
    body += &" ".repeat(MAX_BODY - body.len());
    let signature = sign(&world.github.webhook_secret(), body.as_bytes());

    let mut longer = begin(&world, &signature, &format!("content-length: {}", MAX_BODY + 1)).await;
    has(&status_line(&mut longer).await, "413");

    let mut endless = begin(&world, &signature, "transfer-encoding: chunked").await;
    let chunk = format!("{:x}\r\n{body} ", 2 * MAX_BODY);
    endless.write_all(chunk.as_bytes()).await.unwrap();
    has(&status_line(&mut endless).await, "413");

    let mut largest = begin(&world, &signature, &format!("content-length: {MAX_BODY}")).await;
    largest.write_all(body.as_bytes()).await.unwrap();
    has(&status_line(&mut largest).await, "202");
    world.settle().await;
    world.reply(pr);
    world.finish().await;
}

#[tokio::test]
async fn large_bodies_that_stall_take_bounded_memory_and_crowd_out_no_delivery() {
    let mut world = World::with().real_binary().start().await;
    let (wrong, half) = (sign("not the secret", b""), vec![b' '; MAX_BODY / 2]);
    let mut stalled = Vec::new();
    for _ in 0..20 {
        let mut stream = begin(&world, &wrong, &format!("content-length: {MAX_BODY}")).await;
        // Most are refused half way.
        _ = stream.write_all(&half).await;
        stalled.push(stream);
    }
    let pr = world.open("will", slower()).await;
    assert_eq!(world.github.deliver(&world.unsent(pr, "/bench").await).await, 202);

    let status = std::fs::read_to_string(format!("/proc/{}/status", world.bot_pid())).unwrap();
    let kilobytes = |field| -> u64 {
        status.split(field).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    // Less the program's own file, of which a debug build maps 50 MB.
    assert!(kilobytes("VmHWM:") - kilobytes("RssFile:") < 100_000, "{status}");
    world.until_ended(&[pr]).await;
    world.finish().await;
}

#[tokio::test]
async fn neither_visitors_nor_silent_connections_keep_a_webhook_out() {
    let mut world = World::with().real_binary().start().await;
    let (mut open, mut statuses) = (Vec::new(), Vec::new());
    for _ in 0..257 {
        let mut visitor = connect(&world).await;
        visitor.write_all(b"GET /api/v1/jobs/1 HTTP/1.1\r\nhost: bot\r\n\r\n").await.unwrap();
        statuses.push(status_line(&mut visitor).await);
        open.push(visitor);
    }
    has(&statuses[255], "404");
    has(&statuses[256], "503");
    for _ in 0..300 {
        open.push(connect(&world).await);
    }
    let pr = world.open("will", slower()).await;
    assert_eq!(world.github.deliver(&world.unsent(pr, "/bench").await).await, 202);
    drop(open);
    world.until_ended(&[pr]).await;
    world.finish().await;
}

#[tokio::test]
async fn a_comment_full_of_commands_gets_one_reply() {
    let mut world = World::new().await;
    let pr = world.open("will", slower()).await;
    world.comment(pr, "will", &"/bench status\n".repeat(4000)).await;
    assert_eq!(world.replies(pr).len(), 1);
    has(
        &world.answer_to(pr, "will", &format!("/bench {}", "x".repeat(60_000))).await,
        "1000 characters",
    );
    assert!(world.jobs(pr).await.is_empty());
    world.finish().await;
}

#[tokio::test]
async fn an_oversized_config_is_refused_by_name() {
    let mut world = World::new().await;
    world.commit_to("main", Edit::file(CONFIG, "# padding\n".repeat(200_000))).await;
    let pr = world.open("will", slower()).await;
    let reply = world.answer_to(pr, "will", "/bench").await;
    has(&reply, "config.toml");
    has(&reply, "256");
    world.finish().await;
}

#[tokio::test]
async fn an_oversized_matrix_is_refused_with_its_limit() {
    let axes: String = (0..33).map(|axis| format!("a{axis} = ['on', 'off']\n")).collect();
    let files = suite("default", &format!("{SUITE}[matrix]\n{axes}"));
    let mut world = World::with().files(files).start().await;
    let pr = world.open("will", slower()).await;
    has(&world.answer_to(pr, "will", "/bench").await, "32 axes");
    world.finish().await;
}

/// The result of a job whose harness is `script`.
async fn result_of_harness(script: &str) -> String {
    let mut world = World::new().await;
    let pr = world.ask("will", Edit::file("bench.sh", script)).await;
    assert_eq!(world.states(pr).await, ["failed"]);
    let result = world.result(pr);
    world.finish().await;
    result
}

#[tokio::test]
async fn a_harness_that_never_stops_printing_fails_and_says_why() {
    has(&result_of_harness("yes 'BenchmarkParse 1 1000 ns/op'").await, "64");
}

#[tokio::test]
async fn a_harness_with_too_many_rows_fails_and_says_why() {
    let result = result_of_harness("seq -f 'BenchmarkN%g 1 1000 ns/op' 20001").await;
    has(&result.replace(',', ""), "20000");
}

#[tokio::test]
async fn a_build_that_prints_without_measure_leaves_a_bounded_log() {
    let text = format!("build = 'yes compiling | head -c 100000000'\n{SUITE}");
    let mut world = World::with().files(suite("default", &text)).start().await;
    let pr = world.ask("will", slower()).await;
    world.assert_one_ending(pr);
    let log = world.get("/api/v1/jobs/1/log").await.text().await.unwrap();
    assert!(log.len() < 20 << 20, "{} bytes", log.len());
    assert!(log.contains("max_log"));
    world.finish().await;
}
