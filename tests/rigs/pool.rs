//! The `ssh` rig, over the real ssh and sshd.

use std::sync::Arc;
use std::time::Duration;

use benchbot::internals::config::MachineCount;
use benchbot::internals::model::Side;
use benchbot::internals::rig::{Claim, Lease, RigError, Rigs};

use crate::clock::ManualClock;
use crate::lab::{Lab, Sleeper, can_have_network, claim, eventually, stdout, task};
use crate::sshd::{Sshd, keygen, user};
use crate::workloads::{load_suite, row};

/// A lab whose rig has `count` hosts, and `keys` besides. The hosts share the first one's disk.
async fn pool(count: usize, keys: &str) -> (Lab, Vec<Sshd>) {
    let mut lab = Lab::new();
    let public_key = keygen(&lab.path("lab 100%.key"));
    let (mut hosts, mut names, mut known) = (Vec::new(), Vec::new(), String::new());
    for _ in 0..count {
        let host = Sshd::start().await;
        host.authorize(&public_key);
        names.push(format!("{}@127.0.0.1:{}", user(), host.port));
        known += &format!("[127.0.0.1]:{} {}", host.port, host.host_key());
        hosts.push(host);
    }
    lab.write("known hosts", &known);
    lab.configure(&format!(
        "kind = 'ssh'\nhosts = {names:?}\nidentity_file = 'lab 100%.key'\n\
         known_hosts_file = 'known hosts'\nwork_dir = {:?}\n{keys}",
        hosts[0].work_dir()
    ));
    (lab, hosts)
}

async fn acquire(rigs: &Rigs) -> Result<Lease, RigError> {
    rigs.acquire("default", &claim(1)).await
}

#[tokio::test]
async fn a_whole_job_runs_in_the_sandbox_and_leaves_the_host_clean() {
    let (lab, hosts) = pool(1, "env = { TOOL = 'on' }").await;
    let mut lease = lab.lease().await;
    let run = lab.compare(lease.agent()).await;
    assert_eq!(run["rig"]["kind"], "ssh");
    for fact in ["cpu", "kernel", "governor", "turbo", "smt", "load", "steal"] {
        assert!(run["rig"].get(fact).is_some(), "{fact}: {}", run["rig"]);
    }
    let seen = stdout(lease.agent(), Side::Head, "echo $TOOL $SSH_CONNECTION; hostname").await;
    assert_eq!(seen, "on\nbench");
    lease.release().await;
    assert_eq!(hosts[0].job_folders(), 0);
}

#[tokio::test]
async fn each_host_takes_one_job_at_a_time_even_when_two_rigs_list_it() {
    let (mut lab, _hosts) = pool(2, "").await;
    lab.setup.rigs.insert("twin".into(), lab.setup.rigs["default"].clone());
    let rigs = lab.rigs().await;
    let (first, second) = tokio::join!(acquire(&rigs), acquire(&rigs));
    let (first, _second) = (first.unwrap(), second.unwrap());
    assert_eq!((rigs.slots("default"), rigs.gauges()[0].live), (2, 2));
    assert!(matches!(rigs.acquire("twin", &claim(3)).await, Err(RigError::Wait { .. })));
    first.release().await;
    assert!(rigs.acquire("twin", &claim(3)).await.is_ok());
}

#[tokio::test]
async fn a_dead_host_is_set_aside_and_comes_back_later() {
    let (mut lab, hosts) = pool(2, "").await;
    let clock = Arc::new(ManualClock::default());
    lab.setup.clock = clock.clone();
    hosts[0].set_up(false);
    let rigs = lab.rigs().await;
    acquire(&rigs).await.unwrap().release().await;
    assert_eq!((rigs.slots("default"), rigs.gauges()[0].hosts_down), (1, 1));
    assert!(rigs.check("default").await.unwrap_err().to_string().starts_with("host 1:"));

    hosts[0].set_up(true);
    clock.advance(Duration::from_mins(1));
    rigs.sweep().await;
    eventually("the host is back", || rigs.slots("default") == 2).await;
    assert_eq!(rigs.check("default").await.is_ok(), can_have_network());
}

#[tokio::test]
async fn a_dropped_connection_ends_the_remote_processes_and_the_retry_goes_elsewhere() {
    let ((lab, hosts), sleeper) = (pool(2, "").await, Sleeper::new());
    let rigs = lab.rigs().await;
    let mut lease = acquire(&rigs).await.unwrap();
    let endless = task(&sleeper.and_wait());
    let (outcome, ()) = tokio::join!(lease.agent().sample(Side::Head, &endless), async {
        eventually("both sleep", || sleeper.count() == 2).await;
        hosts[0].set_up(false);
    });
    assert!(
        matches!(&outcome, Err(RigError::Failed(why)) if !why.contains("127.0.0.1")),
        "{outcome:?}"
    );
    eventually("the host is clean", || sleeper.count() + hosts[0].job_folders() == 0).await;
    lease.release().await;
    assert_eq!(rigs.gauges()[0].hosts_down, 1);
    assert!(acquire(&rigs).await.is_ok());
}

#[tokio::test]
async fn a_host_whose_key_is_unknown_or_changed_gets_nothing() {
    let (lab, hosts) = pool(1, "").await;
    let other = format!("[127.0.0.1]:{} {}", hosts[0].port, keygen(&lab.path("other")));
    for known in ["", &other] {
        let file = lab.write("known hosts", known);
        let error = acquire(&lab.rigs().await).await.err().unwrap().to_string();
        assert!(error.contains("Host key verification failed"), "{error}");
        assert_eq!(std::fs::read_to_string(file).unwrap(), known);
        assert!(!hosts[0].work_dir().exists());
    }
}

#[tokio::test]
async fn an_agent_for_another_architecture_or_of_another_version_is_a_clear_error() {
    let (lab, _hosts) = pool(1, "agent = 'foreign'").await;
    let cases = [
        (r"printf '\177ELF\2\1\1\0\0\0\0\0\0\0\0\0\2\0\363\0'", "Set the rig's `agent`"),
        (r"printf '#!/bin/sh\necho benchbot agent 0.0.0\n'", "the rig runs benchbot agent 0.0.0"),
    ];
    for (contents, words) in cases {
        lab.sh(&format!("{contents} >foreign"));
        let error = acquire(&lab.rigs().await).await.err().unwrap();
        assert!(matches!(&error, RigError::Refused(why) if why.contains(words)), "{error}");
    }
}

#[tokio::test]
async fn an_upload_leaves_in_place_the_agent_that_a_host_on_the_same_disk_has_just_put_there() {
    let (lab, hosts) = pool(1, "agent = 'racing'").await;
    // Being asked for its version is the last step of an upload.
    lab.write(
        "racing",
        r#"#!/bin/sh
printf '#!/bin/sh\necho benchbot agent first\n' >"${0%.*}"; chmod 755 "${0%.*}"
"#,
    );
    let error = acquire(&lab.rigs().await).await.err().unwrap();
    assert!(error.to_string().contains("the rig runs benchbot agent first"), "{error}");
    assert_eq!(hosts[0].work_dir().read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn a_lasting_host_gives_no_suite_root() {
    let (lab, _hosts) = pool(1, "").await;
    let refused = lab.rigs().await.acquire("default", &Claim { root: true, ..claim(1) }).await;
    assert!(matches!(refused, Err(RigError::Refused(_))));
}

/// A load test for machines that share the test's own network.
pub fn spread_suite() -> String {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    load_suite(port, "[[benchmark.stage]]\nname = 'full'\nduration = '1s'")
}

pub fn crewed(servers: usize, loaders: usize) -> Claim {
    Claim { machine_count: MachineCount { servers, loaders }, ..claim(1) }
}

#[tokio::test]
async fn a_load_test_is_spread_over_hosts_only_where_the_operator_says_so() {
    let (lab, _hosts) = pool(2, "").await;
    let rigs = lab.rigs().await;
    let _lease = rigs.acquire("default", &crewed(1, 2)).await.unwrap();
    assert_eq!(rigs.gauges()[0].live, 1);

    let (mut lab, hosts) = pool(3, "spread_load = true").await;
    lab.serve("well");
    let rigs = lab.rigs().await;
    assert!(matches!(rigs.acquire("default", &crewed(2, 2)).await, Err(RigError::Refused(_))));
    let other_job = acquire(&rigs).await.unwrap();
    assert!(matches!(rigs.acquire("default", &crewed(1, 2)).await, Err(RigError::Wait { .. })));
    other_job.release().await;
    let mut lease = rigs.acquire("default", &crewed(1, 2)).await.unwrap();
    let (run, _) = lab.measure(lease.agent(), lab.plan(&spread_suite(), 1)).await;
    assert!(row(&run, "full", "throughput").head.as_ref().unwrap().min > 0.0);
    assert_eq!(run.rig.facts["machines"], 3);
    // Its other samples are back on a network of their own.
    let reach = format!("curl -s telnet://127.0.0.1:{}; echo $?", hosts[0].port);
    assert_eq!(stdout(lease.agent(), Side::Head, &reach).await, "7");
    lease.release().await;
    assert_eq!((rigs.gauges()[0].live, hosts[0].job_folders()), (0, 0));
}
