//! EC2 for tests: moto, behind a proxy that adds what moto lacks.
//!
//! moto invents addresses that look real. The proxy replaces each with 127.0.0.1, where an sshd
//! stands in for every instance. It adds client tokens, console output, placement groups,
//! small pages and faults.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::StatusCode;
use regex::Regex;
use tokio_util::task::AbortOnDropHandle;

use super::sshd;
use super::sshd::Sshd;

/// Keeps the SDK from looking for real credentials, or for a metadata service.
pub const ENV: [(&str, &str); 3] = [
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("AWS_ACCESS_KEY_ID", "testing"),
    ("AWS_SECRET_ACCESS_KEY", "testing"),
];

/// One moto serves all tests, each in an account of its own. It ends when its stdin closes.
static MOTO: LazyLock<(String, Child)> = LazyLock::new(|| {
    for (name, value) in ENV {
        if !std::env::var(name).is_ok_and(|set| set == value) {
            // SAFETY: only outside tests/run, and the tests read the environment through std's lock.
            unsafe { std::env::set_var(name, value) };
        }
    }
    let mut command = Command::new("sh");
    command.args([
        "-c",
        "moto_server -H 127.0.0.1 -p 0 </dev/null 2>&1 & exec >&-; read -r _; kill $!",
    ]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
    let url = lines.find_map(|line| find(r"(http://127\.0\.0\.1:\d+)", &line).pop());
    std::thread::spawn(|| lines.count());
    (url.expect("moto did not start; tests/run installs it"), child)
});

pub type Call = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The call has no effect, and gets this status and code.
    Error(u16, &'static str),
    /// The call has its effect, and the connection breaks.
    LoseReply,
    /// The call never gets an answer. It has its effect first if this is true.
    Hang(bool),
}

#[derive(Default)]
pub struct Records {
    pub calls: Vec<Call>,
    /// Each is used once, by the next call of that action.
    pub faults: Vec<(&'static str, Fault)>,
    /// Whether a call has met `Fault::Hang`.
    pub hanging: bool,
    /// While set, no instance finishes booting.
    pub booting: bool,
    pub boot_fails: bool,
    /// The serial port of a real machine, in place of the sshd's key.
    pub console: Option<std::path::PathBuf>,
    /// The most instances that the account may have.
    pub quota: Option<usize>,
    pub most_alive: usize,
    alive: HashSet<String>,
    /// Each placement group's tags, as XML.
    placements: BTreeMap<String, String>,
}

struct Proxy {
    account: String,
    client: reqwest::Client,
    sshd: Sshd,
    records: Mutex<Records>,
    /// The reply for each client token. Its lock also keeps moto to one call at a time.
    replies: tokio::sync::Mutex<HashMap<String, String>>,
}

pub struct Cloud {
    proxy: Arc<Proxy>,
    url: String,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Cloud {
    pub async fn start() -> Cloud {
        static ACCOUNTS: AtomicU64 = AtomicU64::new(100_000_000_000);
        LazyLock::force(&MOTO);
        let proxy = Arc::new(Proxy {
            account: ACCOUNTS.fetch_add(1, Ordering::Relaxed).to_string(),
            client: reqwest::Client::builder().no_proxy().build().unwrap(),
            sshd: Sshd::start().await,
            records: Mutex::default(),
            replies: Default::default(),
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let app = axum::Router::new().fallback(handle).with_state(proxy.clone());
        let server = tokio::spawn(axum::serve(listener, app).into_future());
        Cloud { proxy, url, _server: AbortOnDropHandle::new(server) }
    }

    /// The keys of a rig that launches here.
    pub fn rig(&self) -> String {
        format!(
            "kind = 'ec2'\nregion = 'eu-central-1'\ninstance_type = 'c6i.large'\n\
             ssh_from = '127.0.0.1/32'\nendpoint_url = '{}'\nssh_port = {}\nuser = '{}'\nwork_dir = {:?}\n",
            self.url,
            self.sshd().port,
            sshd::user(),
            self.sshd().work_dir(),
        )
    }

    pub fn sshd(&self) -> &Sshd {
        &self.proxy.sshd
    }

    pub fn records(&self) -> MutexGuard<'_, Records> {
        self.proxy.records.lock().unwrap()
    }

    pub fn calls(&self, action: &str) -> Vec<Call> {
        self.records().calls.iter().filter(|call| call["Action"] == action).cloned().collect()
    }

    /// Asks moto itself, and gives the text of each `element` of the answer.
    pub async fn ask(&self, query: &str, element: &str) -> Vec<String> {
        let _turn = self.proxy.replies.lock().await;
        let (status, xml) = self.proxy.moto(&serde_urlencoded::from_str(query).unwrap()).await;
        assert!(status.is_success(), "{xml}");
        find(&format!("<{element}>([^<]*)<"), &xml)
    }

    /// The account's live instances, key pairs and groups, whoever made them.
    pub async fn remains(&self) -> Vec<String> {
        let running =
            "Action=DescribeInstances&Filter.1.Name=instance-state-name&Filter.1.Value.1=running";
        let mut remains = self.ask(running, "instanceId").await;
        remains.extend(self.ask("Action=DescribeKeyPairs", "keyName").await);
        remains.extend(self.ask("Action=DescribeSecurityGroups", "groupName").await);
        remains.extend(self.records().placements.keys().cloned());
        remains.retain(|name| name != "default");
        remains
    }
}

async fn handle(State(proxy): State<Arc<Proxy>>, body: Bytes) -> Response {
    let call: Call = serde_urlencoded::from_bytes(&body).unwrap();
    let fault = {
        let mut records = proxy.records.lock().unwrap();
        records.calls.push(call.clone());
        let due = records.faults.iter().position(|(action, _)| *action == call["Action"]);
        let full = records.quota == Some(records.alive.len()) && call["Action"] == "RunInstances";
        due.map(|at| records.faults.remove(at).1)
            .or(full.then_some(Fault::Error(400, "VcpuLimitExceeded")))
    };
    if let Some(Fault::Error(status, code)) = fault {
        let xml = format!(
            "<Response><Errors><Error><Code>{code}</Code><Message>account 123456789012</Message></Error></Errors></Response>"
        );
        return (StatusCode::from_u16(status).unwrap(), xml).into_response();
    }
    if fault != Some(Fault::Hang(false)) {
        // In a task of its own, because EC2 goes on with a call when the caller has gone.
        let reply = tokio::spawn(proxy.clone().answer(call)).await.unwrap();
        match fault {
            None => return reply.into_response(),
            Some(Fault::LoseReply) => {
                let broken = async { Err::<Bytes, _>(std::io::Error::other("lost")) };
                return Body::from_stream(futures::stream::once(broken)).into_response();
            }
            Some(_) => {}
        }
    }
    proxy.records.lock().unwrap().hanging = true;
    std::future::pending().await
}

impl Proxy {
    async fn answer(self: Arc<Self>, mut call: Call) -> (StatusCode, String) {
        let mut replies = self.replies.lock().await;
        let token = call.get("ClientToken").cloned();
        if let Some(reply) = token.as_ref().and_then(|token| replies.get(token)) {
            return (StatusCode::OK, reply.clone());
        }
        let action = call["Action"].clone();
        if action == "GetConsoleOutput" {
            return (StatusCode::OK, self.console());
        } else if action.contains("PlacementGroup") {
            return (StatusCode::OK, self.placement(&call));
        } else if action == "DescribeInstances" && !call.contains_key("InstanceId.1") {
            call.insert("MaxResults".into(), "5".into());
        }
        let (status, xml) = self.moto(&call).await;
        static ADDRESS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r">\d+(\.\d+){3}<").unwrap());
        let xml = ADDRESS.replace_all(&xml, ">127.0.0.1<").into_owned();
        let mut records = self.records.lock().unwrap();
        if status.is_success() && action == "RunInstances" {
            let script =
                String::from_utf8(BASE64_STANDARD.decode(&call["UserData"]).unwrap()).unwrap();
            self.sshd.authorize(&find("(ssh-ed25519 .*)", &script)[0]);
            replies.extend(token.map(|token| (token, xml.clone())));
            records.alive.extend(find("<instanceId>([^<]*)<", &xml));
            records.most_alive = records.most_alive.max(records.alive.len());
        } else if status.is_success() && action == "TerminateInstances" {
            records.alive.remove(&call["InstanceId.1"]);
        }
        (status, xml)
    }

    fn placement(&self, call: &Call) -> String {
        let (action, placements) = (&call["Action"], &mut self.records.lock().unwrap().placements);
        if action.starts_with("Create") {
            let tag = |n| {
                Some((
                    call.get(&format!("TagSpecification.1.Tag.{n}.Key"))?,
                    &call[&format!("TagSpecification.1.Tag.{n}.Value")],
                ))
            };
            let tags = (1..)
                .map_while(tag)
                .map(|(key, value)| format!("<item><key>{key}</key><value>{value}</value></item>"));
            placements.insert(call["GroupName"].clone(), tags.collect());
        } else if action.starts_with("Delete") {
            placements.remove(&call["GroupName"]);
        }
        let item = |(name, tags)| {
            format!("<item><groupName>{name}</groupName><tagSet>{tags}</tagSet></item>")
        };
        let items: String = placements.iter().map(item).collect();
        format!(
            "<{action}Response><placementGroupSet>{items}</placementGroupSet></{action}Response>"
        )
    }

    fn console(&self) -> String {
        let records = self.records.lock().unwrap();
        if records.booting {
            return "<GetConsoleOutputResponse></GetConsoleOutputResponse>".to_owned();
        }
        let failure = if records.boot_fails { "benchbot: boot failed\n" } else { "" };
        let key = self.sshd.host_key();
        let text = format!(
            "{failure}-----BEGIN SSH HOST KEY KEYS-----\n{key}-----END SSH HOST KEY KEYS-----\n"
        );
        let real = records.console.as_ref().map(|file| std::fs::read(file).unwrap_or_default());
        let text = BASE64_STANDARD.encode(real.unwrap_or(text.into()));
        format!("<GetConsoleOutputResponse><output>{text}</output></GetConsoleOutputResponse>")
    }

    async fn moto(&self, call: &Call) -> (StatusCode, String) {
        let scope = "AWS4-HMAC-SHA256 Credential=testing/20200101/eu-central-1/ec2/aws4_request";
        let request = self.client.post(&MOTO.0).header("authorization", scope);
        let request = request.header("x-moto-account-id", &self.account);
        let request = request.header("content-type", "application/x-www-form-urlencoded");
        let reply = request.body(serde_urlencoded::to_string(call).unwrap()).send().await.unwrap();
        (reply.status(), reply.text().await.unwrap())
    }
}

fn find(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}
