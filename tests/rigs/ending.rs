//! However a job ends, its processes and files go with it.

use std::time::Duration;

use benchbot::internals::agent::frame::Frame;
use benchbot::internals::agent::protocol::{AgentRequest, Phase, Sandbox, Session};
use benchbot::internals::model::Side;
use benchbot::internals::rig::{Agent, RigError};
use bytesize::ByteSize;
use tokio::io::AsyncWriteExt;

use crate::lab::{EXE, Lab, Sleeper, claim, eventually, stdout, task};

/// Starts a sample that never ends, and stops waiting for it.
pub async fn abandon_sample(agent: &mut Agent, sleeper: &Sleeper) {
    let endless = task(&sleeper.and_wait());
    tokio::select! {
        outcome = agent.sample(Side::Head, &endless) => panic!("{outcome:?}"),
        () = eventually("both sleep", || sleeper.count() == 2) => {}
    }
}

#[tokio::test]
async fn cancelling_ends_detached_children_and_frees_the_rig() {
    for lab in Lab::for_each_account() {
        let (rigs, sleeper) = (lab.rigs().await, Sleeper::new());
        let mut lease = rigs.acquire("default", &claim(1)).await.unwrap();
        abandon_sample(lease.agent(), &sleeper).await;
        drop(lease);
        let _next = rigs.acquire("default", &claim(2)).await.unwrap();
        assert_eq!((sleeper.count(), lab.work_folders()), (0, 1));
    }
}

#[tokio::test]
async fn cancelling_ends_detached_children_without_a_sandbox_too() {
    let sleeper = Sleeper::new();
    let mut agent = Agent::unsandboxed(EXE.as_ref()).await.unwrap();
    let checkout = stdout(&mut agent, Side::Head, "pwd").await;
    abandon_sample(&mut agent, &sleeper).await;
    drop(agent);
    eventually("the checkout goes", || !std::fs::exists(&checkout).unwrap()).await;
    assert_eq!(sleeper.count(), 0);
}

#[tokio::test]
async fn a_killed_agent_is_the_rigs_fault_and_the_next_job_removes_its_folder() {
    let (mut lab, sleeper) = (Lab::new(), Sleeper::new());
    lab.start_agents_with(&format!("echo $$ >{}; exec {EXE} agent", lab.path("pid").display()));
    let mut lease = lab.lease().await;
    let endless = task(&sleeper.and_wait());
    let (outcome, ()) = tokio::join!(lease.agent().sample(Side::Head, &endless), async {
        eventually("both sleep", || sleeper.count() == 2).await;
        lab.sh("kill -KILL $(cat pid)");
    });
    assert!(matches!(outcome, Err(RigError::Failed(_))), "{outcome:?}");
    eventually("the sandbox ends", || sleeper.count() == 0).await;
    lab.lease().await.release().await;
    assert_eq!(lab.work_folders(), 0);
}

#[tokio::test]
async fn an_agent_that_hears_no_heartbeat_ends_everything_and_cleans_up() {
    let (lab, sleeper) = (Lab::new(), Sleeper::new());
    let open = AgentRequest::Open(Session {
        name: None,
        work_dir: lab.path("data/work"),
        env: Default::default(),
        sandbox: Some(Sandbox {
            mounts: Vec::new(),
            hidden: Vec::new(),
            allow_networks: Vec::new(),
            max_memory: None,
            max_processes: 100,
        }),
        max_log: ByteSize::mib(1),
        patience: Some(Duration::from_secs(1)),
    });
    let run = AgentRequest::Run(Side::Head.into(), Phase::Measure, task(&sleeper.and_wait()));
    let [open, run] =
        [open, run].map(|request| Frame::message(&request).unwrap().encode().unwrap());
    let mut command = tokio::process::Command::new(EXE);
    command.arg("agent").stdin(std::process::Stdio::piped()).stdout(std::process::Stdio::piped());
    let mut agent = command.spawn().unwrap();
    let mut silent_line = agent.stdin.take().unwrap();
    silent_line.write_all(&[open, run].concat()).await.unwrap();
    let said = agent.wait_with_output().await.unwrap().stdout;
    let said = String::from_utf8_lossy(&said);
    assert!(said.contains("Opened") && !said.contains("Ran"), "{said}");
    assert_eq!((sleeper.count(), lab.work_folders()), (0, 0));
}
