//! The limits on time, memory, processes and the log.

use benchbot::internals::model::Side;
use benchbot::internals::rig::{Fault, RigError};
use bytesize::ByteSize;

use crate::lab::{EXE, Lab, Sleeper, attempt, stdout, task};

#[tokio::test]
async fn a_build_that_hangs_ends_at_the_suites_timeout() {
    let (lab, sleeper) = (Lab::new(), Sleeper::new());
    let mut lease = lab.lease().await;
    let keys = format!("timeout = '1s'\nbuild = '{}'", sleeper.and_wait());
    let failure = lab.prepare(lease.agent(), &keys).await.0.failure.unwrap();
    assert_eq!(failure.side, Some(Side::Base));
    assert!(failure.reason.ends_with("timed out"), "{}", failure.reason);
    assert_eq!(sleeper.count(), 0);
}

#[tokio::test]
async fn memory_is_capped_for_all_of_a_sides_processes_together() {
    for mut lab in Lab::for_each_account() {
        lab.configure("kind = 'local'\nmax_memory = '100 MiB'");
        let mut lease = lab.ready().await;
        // Each `dd` holds 40 MiB while it waits for a reader.
        let hold = "dd if=/dev/zero bs=40M count=1 | sleep 100";
        let commands = [
            format!("{hold} & {hold} & {hold} & wait"),
            format!("head -c 80M /dev/zero >/dev/shm/held; {hold}"),
            "rm /dev/shm/held; dd if=/dev/zero of=/dev/null bs=110M count=1".to_owned(),
        ];
        for command in commands {
            let outcome = attempt(lease.agent(), Side::Head, &command).await;
            assert_eq!(outcome.fault, Some(Fault::Memory(ByteSize::mib(100))), "{command}");
        }
        stdout(lease.agent(), Side::Head, "dd if=/dev/zero of=/dev/null bs=60M count=1").await;
    }
}

#[tokio::test]
async fn processes_are_capped() {
    for mut lab in Lab::for_each_account() {
        lab.configure("kind = 'local'\nmax_processes = 20");
        let mut lease = lab.ready().await;
        let script = "for n in $(seq 100); do sleep 100 & echo $n; done";
        let outcome = attempt(lease.agent(), Side::Head, script).await;
        let started = outcome.output.iter().filter(|byte| **byte == b'\n').count();
        assert!(outcome.fault.is_some() && (10..20).contains(&started), "{outcome:?}");
        assert_eq!(stdout(lease.agent(), Side::Head, "cat side").await, "head");
    }
}

#[tokio::test]
async fn a_flood_of_log_is_cut_and_a_failure_still_shows_its_end() {
    let mut lab = Lab::new();
    lab.configure("kind = 'local'\nmax_log = '20 kB'");
    let mut lease = lab.lease().await;
    let build = "build = 'seq 500000; grep -q base side'";
    let (prepared, log) = lab.prepare(lease.agent(), build).await;
    assert!(log.len() < 21_000 && log.contains("`max_log`"), "{}", log.len());
    let failure = prepared.failure.unwrap();
    assert_eq!((failure.side, &*failure.reason), (Some(Side::Head), "exited with status 1"));
    assert!(failure.log.ends_with("500000\n"));
}

/// 40 MB, which only the agent sees. It runs `meanwhile` in that folder.
fn lab_on_a_small_disk(meanwhile: &str) -> Lab {
    let mut lab = Lab::new();
    let (disk, user) = (lab.path("data/work"), nix::unistd::geteuid());
    let flags = if user.is_root() { "" } else { "--map-root-user" };
    let mount =
        format!("mkdir -p {0} && mount -t tmpfs -o size=40m none {0} && cd {0}", disk.display());
    lab.start_agents_with(&format!(
        "exec unshare --mount {flags} sh -c '{mount} && {{ ({meanwhile}) >&2 & exec {EXE} agent; }}'"
    ));
    lab
}

#[tokio::test]
async fn a_disk_that_something_else_fills_is_the_rigs_fault_and_not_the_jobs() {
    let begun = "ls */head-*/src/begun 2>/dev/null";
    let lab = lab_on_a_small_disk(&format!(
        "while kill -0 $$ && ! {begun}; do sleep 0.02; done; head -c 30M /dev/zero >other"
    ));
    let mut lease = lab.ready().await;
    let error =
        lease.agent().sample(Side::Head, &task("touch begun; sleep 100")).await.unwrap_err();
    assert!(
        matches!(&error, RigError::Failed(why) if why.contains("other than this job")),
        "{error}"
    );
}

#[tokio::test]
async fn samples_that_are_over_before_any_look_cannot_fill_the_disk() {
    let lab = lab_on_a_small_disk("true");
    let mut lease = lab.ready().await;
    let mut faults = Vec::new();
    for _ in 0..6 {
        faults
            .extend(attempt(lease.agent(), Side::Head, "head -c 5M /dev/zero >>large").await.fault);
    }
    assert_eq!(faults.first(), Some(&Fault::Disk));
}
