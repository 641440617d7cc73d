//! `benchbot rig status` and `benchbot rig nuke`.

use std::process::Output;

use crate::cloud::ENV;
use crate::ec2::Account;
use crate::lab::{APP_ID, EXE};

async fn rig(account: &Account, arguments: &[&str]) -> Output {
    let config = format!(
        "[github]\napp_id = {APP_ID}\nprivate_key_file = 'gone'\nwebhook_secret_file = 'gone'\n\
         accounts = ['acme']\n[rigs.default]\n{}price_per_hour = 6.0",
        account.cloud.rig()
    );
    let mut command = tokio::process::Command::new(EXE);
    command.arg("rig").args(arguments).arg("--config").arg(account.lab.write("bot.toml", &config));
    command.envs(ENV).output().await.unwrap()
}

#[tokio::test]
async fn status_works_beside_a_server_and_nuke_works_with_its_data_gone() {
    let account = Account::new("").await;
    let theirs = account.plant(&[("benchbot", "another")]).await;
    let _lease = account.lab.lease().await;
    let ours = account.cloud.calls("GetConsoleOutput")[0]["InstanceId"].clone();

    let status = String::from_utf8(rig(&account, &["status"]).await.stdout).unwrap();
    let row = format!(r"{ours} +default +1 +c6i.large +running +(1h|5\dm) +0\.\d\d");
    assert!(regex::Regex::new(&row).unwrap().is_match(&status), "{status}");
    assert!(!status.contains(&theirs), "{status}");

    account.lab.sh("rm -r data");
    assert_eq!(rig(&account, &["nuke"]).await.status.code(), Some(2));
    assert_eq!(account.cloud.remains().await.len(), 3);
    assert!(rig(&account, &["nuke", "--yes"]).await.status.success());
    assert_eq!(account.cloud.remains().await, [theirs]);
    assert!(!account.lab.path("data").exists());
}
