//! The `ec2` rig, through the real SDK and moto.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use benchbot::internals::config::RigKind;
use benchbot::internals::model::Side;
use benchbot::internals::rig::{Claim, Lease, RigError, Rigs};

use crate::clock::ManualClock;
use crate::cloud::{Cloud, Fault};
use crate::lab::{APP_ID, Lab, claim, eventually, stdout, task};
use crate::pool::{crewed, spread_suite};

pub struct Account {
    pub lab: Lab,
    pub cloud: Cloud,
    pub clock: Arc<ManualClock>,
}

impl Account {
    pub async fn new(keys: &str) -> Account {
        let (mut lab, cloud) = (Lab::new(), Cloud::start().await);
        let clock = Arc::new(ManualClock::default());
        lab.setup.clock = clock.clone();
        lab.configure(&(cloud.rig() + keys));
        Account { lab, cloud, clock }
    }

    /// Has the rig try two subnets, and gives their ids.
    async fn use_subnets(&mut self) -> Vec<String> {
        let subnets = self.cloud.ask("Action=DescribeSubnets", "subnetId").await[..2].to_vec();
        self.lab
            .configure(&format!("{}subnets = {subnets:?}\nspread_load = true", self.cloud.rig()));
        subnets
    }

    fn fail(&self, action: &'static str, fault: Fault, times: usize) {
        self.cloud.records().faults.extend(vec![(action, fault); times]);
    }

    /// Launches an instance behind the bot's back, with these tags.
    pub async fn plant(&self, tags: &[(&str, &str)]) -> String {
        let mut query = "Action=RunInstances&ImageId=ami-1&MinCount=1&MaxCount=1&\
            TagSpecification.1.ResourceType=instance"
            .to_owned();
        for ((key, value), n) in tags.iter().zip(1..) {
            query += &format!(
                "&TagSpecification.1.Tag.{n}.Key={key}&TagSpecification.1.Tag.{n}.Value={value}"
            );
        }
        self.cloud.ask(&query, "instanceId").await.remove(0)
    }

    async fn assert_empty(&self) {
        assert_eq!(self.cloud.remains().await, [""; 0]);
    }
}

async fn acquire(rigs: &Rigs) -> Result<Lease, RigError> {
    rigs.acquire("default", &claim(1)).await
}

#[tokio::test]
async fn a_whole_job_runs_on_its_own_instance_and_leaves_nothing() {
    let account = Account::new("price_per_hour = 0.6\nsetup = 'apt-get install -y golang'").await;
    let rigs = account.lab.rigs().await;
    let mut lease = acquire(&rigs).await.unwrap();
    let run = account.lab.compare(lease.agent()).await;
    rigs.sweep().await;
    assert_eq!(account.cloud.remains().await.len(), 2);
    account.clock.advance(Duration::from_mins(10));
    assert!((lease.release().await.unwrap() - 0.1).abs() < 1e-9);
    account.assert_empty().await;
    assert_eq!(account.lab.sh("ls data/instance-keys"), "");

    let launch = account.cloud.calls("RunInstances").remove(0);
    assert_eq!(run["rig"]["ami"], launch["ImageId"]);
    assert!(account.cloud.calls("DescribeImages").iter().all(|call| call.contains_key("Owner.1")));
    let expected = [
        ("InstanceInitiatedShutdownBehavior", "terminate"),
        ("BlockDeviceMapping.1.Ebs.DeleteOnTermination", "true"),
        ("MetadataOptions.HttpTokens", "required"),
        ("CpuOptions.ThreadsPerCore", "1"),
    ];
    for (key, value) in expected {
        assert_eq!(launch[key], value);
    }
    assert!(!launch.keys().any(|key| key.starts_with("IamInstanceProfile")));
    let rule = account.cloud.calls("AuthorizeSecurityGroupIngress").remove(0);
    assert_eq!(rule["IpPermissions.1.IpRanges.1.CidrIp"], "127.0.0.1/32");

    let script = String::from_utf8(BASE64_STANDARD.decode(&launch["UserData"]).unwrap()).unwrap();
    let first = script.lines().find(|line| !line.is_empty() && !line.starts_with('#'));
    assert_eq!(first, Some("shutdown -P +60 || poweroff"));
    assert!(script.find("bubblewrap").unwrap() < script.find("install -y golang").unwrap());
    assert!(!script.contains("PRIVATE KEY"));
    account.lab.write("boot.sh", &script);
    account.lab.sh("bash -n boot.sh");
}

const ACTIONS: [&str; 14] = [
    "CreatePlacementGroup",
    "DeletePlacementGroup",
    "DescribePlacementGroups",
    "AuthorizeSecurityGroupIngress",
    "CreateSecurityGroup",
    "DeleteSecurityGroup",
    "DescribeImages",
    "DescribeInstanceTypes",
    "DescribeInstances",
    "DescribeSecurityGroups",
    "DescribeSubnets",
    "GetConsoleOutput",
    "RunInstances",
    "TerminateInstances",
];

#[tokio::test]
async fn the_iam_policy_allows_the_calls_that_are_made_and_no_others() {
    let mut account = Account::new("").await;
    account.use_subnets().await;
    let rigs = account.lab.rigs().await;
    rigs.check("default").await.unwrap();
    account.assert_empty().await;
    rigs.acquire("default", &crewed(1, 1)).await.unwrap().release().await;
    let calls = account.cloud.records().calls.clone();
    let mut made: BTreeSet<&str> = calls.iter().map(|call| call["Action"].as_str()).collect();
    assert_eq!(made, ACTIONS.into());
    // Tagging at creation needs its own permission.
    made.insert("CreateTags");

    let policy = include_str!("../../rig/iam-policy.json").replace("APP_ID", &APP_ID.to_string());
    // The limit of a managed policy.
    assert!(policy.split_whitespace().map(str::len).sum::<usize>() <= 6144);
    let policy: serde_json::Value =
        serde_json::from_str(&policy.replace("INSTANCE_TYPE", "c6i.large")).unwrap();
    let mut allowed = BTreeSet::new();
    for statement in policy["Statement"].as_array().unwrap() {
        let actions = statement["Action"]
            .as_array()
            .map_or(std::slice::from_ref(&statement["Action"]), Vec::as_slice);
        for action in actions.iter().map(|action| &action.as_str().unwrap()["ec2:".len()..]) {
            allowed.insert(action);
            let conditions = &statement["Condition"]["StringEquals"];
            let creates = ["Describe", "Run", "Create"].iter().any(|verb| action.starts_with(verb));
            assert!(
                creates
                    || conditions["ec2:ResourceTag/benchbot"].as_str() == Some(&APP_ID.to_string()),
                "{action}"
            );
            for call in calls.iter().filter(|call| call["Action"] == action) {
                assert_meets(call, statement["Resource"].as_str().unwrap_or_default(), conditions);
            }
        }
    }
    assert_eq!(allowed, made);
}

fn assert_meets(call: &crate::cloud::Call, resource: &str, conditions: &serde_json::Value) {
    if let Some(types) = conditions["ec2:InstanceType"].as_array() {
        assert!(types.contains(&call["InstanceType"].as_str().into()), "{call:?}");
    }
    if let Some(installation) = conditions["aws:RequestTag/benchbot"].as_str() {
        let key_of = |start: &str, wanted: &dyn Fn(&str) -> bool| {
            let found = call.iter().find(|(key, value)| key.starts_with(start) && wanted(value));
            found.unwrap_or_else(|| panic!("{resource} is not tagged: {call:?}")).0
        };
        let kind = key_of("TagSpecification", &|kind| resource.ends_with(&format!(":{kind}/*")));
        let tag = key_of(kind.trim_end_matches("ResourceType"), &|key| key == "benchbot");
        assert_eq!(call[&tag.replace(".Key", ".Value")], installation);
    }
}

#[tokio::test]
async fn losing_each_kind_of_reply_once_or_being_throttled_makes_nothing_twice() {
    for fault in [Fault::LoseReply, Fault::Error(503, "RequestLimitExceeded")] {
        let mut account = Account::new("").await;
        account.use_subnets().await;
        for action in ACTIONS {
            account.fail(action, fault, 1);
        }
        let rigs = account.lab.rigs().await;
        rigs.acquire("default", &crewed(1, 1)).await.unwrap().release().await;
        rigs.close().await;
        account.assert_empty().await;
        let records = account.cloud.records();
        assert_eq!((records.most_alive, &records.faults[..]), (2, &[][..]));
    }
}

#[tokio::test]
async fn a_launch_that_is_never_answered_is_found_by_its_tag_and_ended() {
    let mut account = Account::new("").await;
    account.use_subnets().await;
    account.fail("RunInstances", Fault::LoseReply, 5);
    let rigs = account.lab.rigs().await;
    assert!(matches!(acquire(&rigs).await, Err(RigError::Failed(_))));
    rigs.close().await;
    account.assert_empty().await;
    assert_eq!(account.cloud.records().most_alive, 1);
}

#[tokio::test]
async fn cancelling_in_the_middle_of_the_launch_or_the_boot_ends_the_instance() {
    let account = Account::new("").await;
    for action in ["CreateSecurityGroup", "RunInstances", "GetConsoleOutput"] {
        let rigs = account.lab.rigs().await;
        account.fail(action, Fault::Hang(true), 1);
        tokio::select! {
            _ = acquire(&rigs) => panic!("{action} was answered"),
            () = eventually(action, || std::mem::take(&mut account.cloud.records().hanging)) => {}
        }
        rigs.close().await;
        account.assert_empty().await;
        assert_eq!(rigs.gauges()[0].live, 0);
    }
}

#[tokio::test]
async fn with_no_capacity_the_next_subnet_is_tried_with_a_new_token() {
    let mut account = Account::new("").await;
    let subnets = account.use_subnets().await;
    account.fail("RunInstances", Fault::Error(500, "InsufficientInstanceCapacity"), 1);
    // The new instance is also slow to show.
    account.fail("DescribeInstances", Fault::Error(400, "InvalidInstanceID.NotFound"), 2);
    acquire(&account.lab.rigs().await).await.unwrap().release().await;
    let launches = account.cloud.calls("RunInstances");
    assert_eq!(
        launches.iter().map(|call| call["NetworkInterface.1.SubnetId"].clone()).collect::<Vec<_>>(),
        subnets
    );
    assert_ne!(launches[0]["ClientToken"], launches[1]["ClientToken"]);
}

#[tokio::test]
async fn a_type_that_no_zone_supports_is_refused_and_one_that_a_full_zone_supports_is_waited_for() {
    let mut account = Account::new("").await;
    let zones = account.use_subnets().await.len();
    let rigs = account.lab.rigs().await;
    account.fail("RunInstances", Fault::Error(400, "Unsupported"), zones);
    let error = acquire(&rigs).await.err().unwrap();
    assert!(matches!(&error, RigError::Refused(why) if why.contains("Unsupported")), "{error}");

    account.fail("RunInstances", Fault::Error(500, "InsufficientInstanceCapacity"), 1);
    account.fail("RunInstances", Fault::Error(400, "Unsupported"), zones - 1);
    let error = acquire(&rigs).await.err().unwrap();
    assert!(matches!(&error, RigError::Wait { .. }), "{error}");
    rigs.close().await;
    account.assert_empty().await;
}

#[tokio::test]
async fn a_quota_means_waiting_and_a_missing_permission_means_telling_the_operator() {
    let account = Account::new("price_per_hour = 1.0").await;
    let rigs = account.lab.rigs().await;
    account.fail("RunInstances", Fault::Error(400, "VcpuLimitExceeded"), 1);
    let error = acquire(&rigs).await.err().unwrap();
    assert!(matches!(&error, RigError::Wait { reason, .. } if reason.contains("quota")), "{error}");
    account.fail("RunInstances", Fault::Error(403, "UnauthorizedOperation"), 1);
    let error = acquire(&rigs).await.err().unwrap();
    assert!(matches!(&error, RigError::Refused(why) if !why.contains("123456789012")), "{error}");
    rigs.close().await;
    account.assert_empty().await;
    assert_eq!((rigs.gauges()[0].live, rigs.gauges()[0].spent_today), (0, 0.0));
}

#[tokio::test]
async fn a_burstable_type_is_refused_unless_the_operator_insists() {
    let mut account = Account::new("").await;
    let burstable = account.cloud.rig().replace("c6i.large", "t3.large");
    account.lab.configure(&burstable);
    let error = acquire(&account.lab.rigs().await).await.err().unwrap();
    assert!(matches!(&error, RigError::Refused(why) if why.contains("burstable")), "{error}");
    account.lab.configure(&(burstable + "allow_burstable = true"));
    assert!(account.lab.rigs().await.check("default").await.is_ok());
}

#[tokio::test]
async fn a_failed_setup_ends_the_instance() {
    let account = Account::new("").await;
    account.cloud.records().boot_fails = true;
    let rigs = account.lab.rigs().await;
    assert!(acquire(&rigs).await.err().unwrap().to_string().contains("`setup` failed"));
    rigs.close().await;
    account.assert_empty().await;
}

#[tokio::test]
async fn a_failed_teardown_shows_keeps_its_place_under_the_cap_and_is_retried() {
    for code in ["UnauthorizedOperation", "InvalidInstanceID.NotFound"] {
        let account = Account::new("price_per_hour = 6.0\nmax_instances = 1").await;
        let rigs = account.lab.rigs().await;
        let lease = acquire(&rigs).await.unwrap();
        account.fail("TerminateInstances", Fault::Error(400, code), 100);
        assert_eq!(lease.release().await, Some(0.1));
        assert_eq!(rigs.gauges()[0].failed_teardowns, 1);
        assert!(matches!(acquire(&rigs).await, Err(RigError::Wait { .. })));
        account.cloud.records().faults.clear();
        rigs.sweep().await;
        account.assert_empty().await;
        assert_eq!((rigs.gauges()[0].failed_teardowns, rigs.gauges()[0].live), (0, 0));
    }
}

#[tokio::test]
async fn the_sweep_ends_pages_of_orphans_and_nothing_of_anyone_elses() {
    let account = Account::new("").await;
    let (ours, later) = (APP_ID.to_string(), ("benchbot:deadline", "2999-01-01T00:00:00Z"));
    let mut spared = vec![
        account.plant(&[("Name", "benchbot")]).await,
        account.plant(&[("benchbot", "another")]).await,
        account.plant(&[("benchbot", &ours), ("benchbot:job", "0"), later]).await,
    ];
    for _ in 0..7 {
        account.plant(&[("benchbot", &ours), ("benchbot:job", "9"), later]).await;
    }
    // A run from the command line, which never sweeps, leaves a server's instances alone.
    let rigs = account.lab.rigs().await;
    acquire(&rigs).await.unwrap().release().await;
    assert_eq!(account.cloud.remains().await.len(), 10);
    rigs.sweep().await;
    let mut remains = account.cloud.remains().await;
    remains.sort();
    spared.sort();
    assert_eq!(remains, spared);
}

#[tokio::test]
async fn an_overdue_instance_is_ended_under_its_job_which_is_not_tried_again() {
    let account = Account::new("ttl = '30m'").await;
    let rigs = account.lab.rigs().await;
    let mut lease = acquire(&rigs).await.unwrap();
    account.clock.advance(Duration::from_mins(30));
    rigs.sweep().await;
    account.assert_empty().await;
    account.cloud.sshd().set_up(false);
    let error = lease.agent().sample(Side::Base, &task("true")).await.unwrap_err();
    assert!(matches!(&error, RigError::Refused(why) if why.contains("`max_ttl`")), "{error}");
}

#[tokio::test]
async fn the_days_spend_survives_a_restart_and_holds_jobs_until_the_next_day() {
    let account = Account::new("price_per_hour = 1.0\ndaily_budget = 1.2").await;
    let second_of_day =
        benchbot::internals::clock::Clock::now(&*account.clock).as_second() as u64 % 86_400;
    account.clock.advance(Duration::from_secs(86_400 - second_of_day));
    let lease = account.lab.lease().await;
    account.clock.advance(Duration::from_mins(30));
    let rigs = account.lab.rigs().await;
    // The server that held the lease is gone, and the new one ends its instance.
    drop(lease);
    rigs.sweep().await;
    assert_eq!(rigs.gauges()[0].spent_today, 0.5);
    let error = acquire(&account.lab.rigs().await).await.err().unwrap();
    let RigError::Wait { reason, retry_after } = error else { panic!("{error}") };
    assert!(reason.contains("daily budget"), "{reason}");
    account.clock.advance(retry_after);
    acquire(&rigs).await.unwrap().release().await;
}

#[tokio::test]
async fn a_root_suite_runs_outside_the_sandbox_where_allowed_and_is_never_cached() {
    let mut account = Account::new("").await;
    let root = Claim { root: true, ..claim(1) };
    let refused = account.lab.rigs().await.acquire("default", &root).await;
    assert!(matches!(refused, Err(RigError::Refused(_))));
    // Not through the file, which allows it only for the login `root`.
    if let RigKind::Ec2(rig) = &mut account.lab.setup.rigs.get_mut("default").unwrap().kind {
        rig.allow_root = true;
    }
    let rigs = account.lab.rigs().await;
    let mut lease = rigs.acquire("default", &root).await.unwrap();
    assert_eq!(account.lab.prepare(lease.agent(), "build = 'id -un >who'").await.0.failure, None);
    assert_eq!(stdout(lease.agent(), Side::Head, "cat who").await, crate::sshd::user());
    lease.release().await;
    assert_eq!(account.lab.sh("ls data/cache/default"), "");
}

#[tokio::test]
async fn a_build_from_one_instance_serves_the_next() {
    let account = Account::new("").await;
    let rigs = account.lab.rigs().await;
    let mut logs = Vec::new();
    for _ in 0..2 {
        let mut lease = acquire(&rigs).await.unwrap();
        logs.push(account.lab.prepare(lease.agent(), "build = 'echo compiling'").await.1);
        lease.release().await;
    }
    assert_eq!(logs.iter().map(|log| log.matches("compiling").count()).collect::<Vec<_>>(), [2, 0]);
}

#[tokio::test]
async fn a_load_tests_servers_and_loaders_are_made_and_ended_together() {
    let keys = "spread_load = true\nmax_instances = 3\nprice_per_hour = 6.0\n\
        loader_instance_type = 'c6i.xlarge'\nloader_price_per_hour = 12.0";
    let mut account = Account::new(keys).await;
    account.lab.serve("well");
    let rigs = account.lab.rigs().await;
    let mut lease = rigs.acquire("default", &crewed(1, 2)).await.unwrap();
    assert!(matches!(acquire(&rigs).await, Err(RigError::Wait { .. })));
    let (run, _) = account.lab.measure(lease.agent(), account.lab.plan(&spread_suite(), 1)).await;
    assert_eq!(run.failures, []);
    assert_eq!(lease.release().await, Some(0.5));
    rigs.close().await;
    account.assert_empty().await;
    let launches = account.cloud.calls("RunInstances");
    let all = |key: &str| launches.iter().map(|call| call[key].clone()).collect::<Vec<_>>();
    assert_eq!(all("InstanceType"), ["c6i.large", "c6i.xlarge", "c6i.xlarge"]);
    for shared in ["Placement.GroupName", "NetworkInterface.1.SecurityGroupId.1"] {
        assert_eq!(BTreeSet::from_iter(all(shared)).len(), 1);
    }

    // When a loader cannot be had, the server that was launched before it goes too.
    account.cloud.records().quota = Some(1);
    let mut minutes = Vec::new();
    let refusal = loop {
        match rigs.acquire("default", &crewed(1, 2)).await.err().unwrap() {
            RigError::Wait { retry_after, .. } => minutes.push(retry_after.as_secs() / 60),
            error => break error,
        }
        rigs.close().await;
    };
    assert_eq!(minutes, [2, 10, 30]);
    assert!(matches!(&refusal, RigError::Refused(why) if why.contains("only some")), "{refusal}");
    rigs.close().await;
    account.assert_empty().await;
}

#[tokio::test]
async fn a_subnet_with_awss_defaults_gives_a_public_address_to_a_bot_outside_it() {
    let mut account = Account::new("").await;
    let vpc = account.cloud.ask("Action=CreateVpc&CidrBlock=10.9.0.0/16", "vpcId").await.remove(0);
    let query = format!("Action=CreateSubnet&VpcId={vpc}&CidrBlock=10.9.1.0/24");
    let subnets = account.cloud.ask(&query, "subnetId").await;
    for (bot, is_asked_for) in [("203.0.113.7/32", true), ("10.9.0.0/16", false)] {
        let rig = account.cloud.rig().replace("127.0.0.1/32", bot);
        account.lab.configure(&format!("{rig}subnets = {subnets:?}"));
        let mut lease = acquire(&account.lab.rigs().await).await.unwrap();
        let launch = account.cloud.calls("RunInstances").pop().unwrap();
        let asked = launch.get("NetworkInterface.1.AssociatePublicIpAddress");
        assert_eq!(asked.is_some_and(|it| it == "true"), is_asked_for);
        assert_eq!(lease.agent().facts().kind, "ec2");
        lease.release().await;
    }
}

#[tokio::test]
async fn a_new_security_group_gets_more_tries_than_a_call_that_fails() {
    let account = Account::new("").await;
    account.fail("RunInstances", Fault::Error(400, "InvalidGroup.NotFound"), 5);
    acquire(&account.lab.rigs().await).await.unwrap().release().await;
    assert_eq!(account.cloud.calls("RunInstances").len(), 6);
}

#[tokio::test]
async fn a_type_on_xen_or_of_another_architecture_is_refused_before_anything_is_paid_for() {
    let mut account = Account::new("").await;
    let foreign = if cfg!(target_arch = "x86_64") { "c6g.large" } else { "c5.large" };
    for (name, why) in [("c4.large", "Xen"), (foreign, "Set the rig's `agent`")] {
        account.lab.configure(&account.cloud.rig().replace("c6i.large", name));
        let rigs = account.lab.rigs().await;
        for error in [rigs.check("default").await.unwrap_err(), acquire(&rigs).await.err().unwrap()]
        {
            assert!(matches!(&error, RigError::Refused(text) if text.contains(why)), "{error}");
        }
    }
    assert_eq!(account.cloud.calls("RunInstances").len(), 0);
}

#[tokio::test]
async fn an_instance_that_ends_before_its_job_says_why() {
    let account = Account::new("").await;
    account.cloud.records().booting = true;
    let end = async {
        eventually("it boots", || !account.cloud.calls("GetConsoleOutput").is_empty()).await;
        let id = &account.cloud.calls("GetConsoleOutput")[0]["InstanceId"];
        account.cloud.ask(&format!("Action=TerminateInstances&InstanceId.1={id}"), "name").await
    };
    let rigs = account.lab.rigs().await;
    let error = tokio::join!(acquire(&rigs), end).0.err().unwrap().to_string();
    assert!(error.contains("Client.UserInitiatedShutdown"), "{error}");
}
