//! Taking one sample.

use std::time::Duration;

use benchbot::internals::model::{Build, Side, Sides};
use benchbot::internals::rig::{Agent, Capture, Fault, Task};

use crate::lab::{EXE, Lab, attempt, stdout, task};

#[tokio::test]
async fn before_and_after_surround_the_run_and_stay_out_of_its_figures() {
    let lab = Lab::new();
    let mut lease = lab.ready().await;
    let task = Task {
        before: Some("echo noise; head -c 3000000 /dev/zero >input".into()),
        after: Some("rm input copy; echo tidy >done".into()),
        env: [("SIZE".to_owned(), "2000000".to_owned())].into(),
        ..task("head -c $SIZE input >copy; echo copied")
    };
    let outcome = lease.agent().sample(Side::Head, &task).await.unwrap();
    assert_eq!((outcome.fault, &outcome.output[..]), (None, &b"copied\n"[..]));
    assert_eq!(outcome.usage.io_write, 2_000_007);
    assert!((2_000_000..2_100_000).contains(&outcome.usage.io_read));
    assert_eq!(stdout(lease.agent(), Side::Head, "ls").await, "done\nside");
}

#[tokio::test]
async fn peak_memory_is_the_commands_own() {
    let lab = Lab::new();
    let mut lease = lab.ready().await;
    let large = attempt(lease.agent(), Side::Base, "dd if=/dev/zero of=/dev/null bs=64M count=1");
    let large = large.await.usage.max_rss;
    assert!((64 << 20..68 << 20).contains(&large), "{large}");
    let small = attempt(lease.agent(), Side::Base, "true").await.usage.max_rss;
    // A debug build's agent passes on about 4 MiB of tables.
    assert!(small < 6 << 20, "{small}");
}

#[tokio::test]
async fn each_way_of_failing_is_named_and_shows_the_end_of_the_log() {
    let lab = Lab::new();
    let mut lease = lab.ready().await;
    let cases = [
        ("seq 100000 >&2; exit 3", Fault::Exit(3), "100000\n"),
        ("echo dying >/dev/stderr; kill -SEGV $$", Fault::Signal(11), "dying\n"),
        ("no-such-program --help", Fault::Exit(127), "not found\n"),
        ("if then", Fault::Exit(2), "\n"),
        ("yes", Fault::TooMuchOutput, "y\n"),
    ];
    for (command, fault, log) in cases {
        let outcome = attempt(lease.agent(), Side::Head, command).await;
        assert_eq!(outcome.fault, Some(fault), "{command}");
        assert!(outcome.log.ends_with(log) && outcome.log.len() < 10_000, "{}", outcome.log);
    }
}

#[tokio::test]
async fn a_failed_before_skips_the_run_and_after_still_cleans_up() {
    let lab = Lab::new();
    let mut lease = lab.ready().await;
    let task = Task {
        before: Some("false".into()),
        after: Some("touch cleaned".into()),
        ..task("touch ran")
    };
    let outcome = lease.agent().sample(Side::Head, &task).await.unwrap();
    assert_eq!(outcome.fault, Some(Fault::Before(Fault::Exit(1).into())));
    assert_eq!(stdout(lease.agent(), Side::Head, "ls").await, "cleaned\nside");
}

#[tokio::test]
async fn an_output_file_is_never_left_over_from_an_earlier_sample() {
    let lab = Lab::new();
    let mut lease = lab.ready().await;
    let into_file = |command| Task { capture: Capture::File("out.txt".into()), ..task(command) };
    let first =
        Task { after: Some("mv out.txt x; cp x out.txt".into()), ..into_file("echo 1 >out.txt") };
    assert_eq!(lease.agent().sample(Side::Head, &first).await.unwrap().output, b"1\n");
    for command in ["true", "mkfifo out.txt", "ln -s /dev/zero out.txt"] {
        let outcome = lease.agent().sample(Side::Head, &into_file(command)).await.unwrap();
        assert_eq!(outcome.fault, Some(Fault::NoOutputFile), "{command}");
    }
}

#[tokio::test]
async fn a_duet_runs_both_sides_at_once_on_one_core() {
    let lab = Lab::new();
    let mut agent = Agent::unsandboxed(EXE.as_ref()).await.unwrap();
    lab.prepare(&mut agent, "").await;
    lab.sh("mkfifo meeting");
    // Opening a named pipe waits for the other end, so neither side can finish alone.
    let meet = |redirect| {
        let pipe = lab.path("meeting");
        let command =
            format!(": {redirect}{}; cat side; grep _allowed_list /proc/$$/status", pipe.display());
        task(&command)
    };
    let tasks = Sides { base: meet("<"), head: meet(">") };
    let outcomes = agent.duet(Sides::from_fn(Build::from), &tasks, Side::Head).await.unwrap();
    let [base, head] = [outcomes.base, outcomes.head].map(|o| String::from_utf8(o.output).unwrap());
    assert_eq!(base.strip_prefix("base").unwrap(), head.strip_prefix("head").unwrap());
    assert!(!base.lines().next().unwrap().contains(['-', ',']), "{base}");
    agent.close().await;
}

#[tokio::test]
async fn in_a_duet_one_sides_hang_is_not_blamed_on_the_other() {
    let lab = Lab::new();
    let mut lease = lab.ready().await;
    let timeout = Duration::from_millis(200);
    let tasks = Sides {
        base: Task { after: Some("true".into()), ..task("cat side") },
        head: Task { timeout, ..task("sleep 100") },
    };
    let Sides { base, head } =
        lease.agent().duet(Sides::from_fn(Build::from), &tasks, Side::Base).await.unwrap();
    assert_eq!((base.fault, &base.output[..]), (None, &b"base"[..]));
    assert_eq!(head.fault, Some(Fault::Timeout));
}

#[tokio::test]
async fn instructions_grow_with_the_work_done_in_child_processes_too() {
    let lab = Lab::new();
    let mut lease = lab.ready().await;
    let mut counts = Vec::new();
    for lines in [100_000, 200_000, 300_000] {
        let command = format!("seq {lines} >/dev/null; true");
        let task = Task { count_instructions: true, ..task(&command) };
        let outcome = lease.agent().sample(Side::Base, &task).await.unwrap();
        counts.push(outcome.usage.instructions.expect(&outcome.log) as f64);
    }
    let (first, second) = (counts[1] - counts[0], counts[2] - counts[1]);
    assert!(first > 1e6 && (second / first - 1.0).abs() < 0.02, "{counts:?}");
}

#[tokio::test]
async fn a_builds_file_has_its_size_and_checksum_read() {
    let lab = Lab::new();
    let mut lease = lab.ready().await;
    let file = lease.agent().inspect(Side::Head, "side").await.unwrap().unwrap();
    assert_eq!(format!("{}  -", file.sha256), lab.sh("printf head | sha256sum"));
    assert_eq!(file.size, 4);
    assert_eq!(lease.agent().inspect(Side::Head, "absent").await.unwrap(), None);
}

#[tokio::test]
async fn a_script_runs_with_or_without_a_first_line_and_a_closed_pipe_ends_its_writer() {
    let mut lab = Lab::new();
    lab.push(
        "printf 'yes | head -1' >bare; printf '#!/bin/sh\\necho $0' >proper; chmod +x bare proper",
    );
    let mut lease = lab.ready().await;
    let bare = attempt(lease.agent(), Side::Head, "./bare").await;
    assert_eq!((&bare.output[..], bare.log.as_str()), (&b"y\n"[..], "y\n"));
    assert_eq!(stdout(lease.agent(), Side::Head, "./proper").await, "./proper");
}
