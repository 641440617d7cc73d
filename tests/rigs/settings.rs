//! Mistakes in a rig's table, and the examples in the manual.

use benchbot::internals::config::{Rig, parse};

const EC2: &str = "kind = 'ec2'\nregion = 'r'\ninstance_type = 't'\n";

#[test]
fn each_mistake_is_named() {
    let firewalled = |keys| format!("{EC2}ssh_from = '192.0.2.1/32'\n{keys}");
    let cases = [
        ("kind = 'locl'".to_owned(), "local"),
        ("kind = 'local'\nmount = []".into(), "mounts"),
        ("kind = 'local'\nregion = 'r'".into(), "`region` does not apply"),
        ("kind = 'local'\nallow_networks = ['127.0.0.1/32']".into(), "loopback"),
        ("kind = 'ssh'\nhosts = ['a']".into(), "needs `identity_file`"),
        ("kind = 'ssh'\nhosts = ['-oProxyCommand=x']".into(), "user@host:port"),
        (EC2.into(), "`ssh_from` or `security_groups`"),
        (format!("{EC2}ssh_from = '0.0.0.0/0'"), "admit everyone"),
        (firewalled("daily_budget = 5"), "needs `price_per_hour`"),
        (firewalled("price_per_hour = -1"), "zero or more"),
        (firewalled("ttl = '2h'\nmax_ttl = '1h'"), "shorter than `ttl`"),
        (firewalled("mounts = ['tools']"), "must start with `/`"),
    ];
    for (table, words) in cases {
        let mistake = parse::<Rig>("rig.toml", table.as_bytes()).unwrap_err().to_string();
        assert!(mistake.contains(words), "{table}: {mistake}");
    }
}

#[test]
fn the_rigs_in_the_manual_are_valid() {
    type Tables<T> = std::collections::BTreeMap<String, T>;
    let manual = [include_str!("../../docs/rigs.md"), include_str!("../../docs/ec2.md")].concat();
    let examples =
        manual.split("```toml\n").filter(|block| block.trim_start().starts_with("[rigs."));
    let mut count = 0;
    for example in examples {
        let rig = example.split("```").next().unwrap().split("[repos.").next().unwrap();
        count += parse::<Tables<Tables<Rig>>>("manual", rig.as_bytes()).unwrap()["rigs"].len();
    }
    assert_eq!(count, 3);
}
