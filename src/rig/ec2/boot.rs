//! What an instance is told at boot, and what its console says in return.

use std::time::Duration;

use crate::config::rig::Ec2Rig;
use crate::text::quote;

const SCRIPT: &str = include_str!("../../../rig/boot.sh");
const PREPARE_HOST: &str = include_str!("../../../rig/prepare-host.sh");
/// EC2's limit.
pub const MAX_BYTES: usize = 16 << 10;

/// The user data. It holds no secret, as any process on the instance might read it.
pub fn script(rig: &Ec2Rig, life: Duration, public_key: &str) -> String {
    // The operator's text goes in last, so that nothing in it is taken for a placeholder.
    SCRIPT
        .replace("@MINUTES@", &life.as_secs().div_ceil(60).to_string())
        .replace("@PORT@", &rig.ssh_port.to_string())
        .replace("@USER@", &quote(&rig.user))
        .replace("@PUBLIC_KEY@", public_key.trim())
        .replace("@PREPARE_HOST@", PREPARE_HOST)
        .replace("@SETUP@", &rig.setup.as_deref().unwrap_or_default().replace("\r\n", "\n"))
}

#[derive(Debug, PartialEq)]
pub enum Console {
    Booting,
    Failed,
    /// Each as `TYPE BASE64`.
    HostKeys(Vec<String>),
}

/// Reads cloud-init's block of host keys, whose lines may start with a time or a unit's name.
pub fn read(console: &str) -> Console {
    if console.contains("benchbot: boot failed") {
        return Console::Failed;
    }
    let block = console.split_once("-----BEGIN SSH HOST KEY KEYS-----");
    let Some((block, _)) =
        block.and_then(|(_, rest)| rest.split_once("-----END SSH HOST KEY KEYS-----"))
    else {
        return Console::Booting;
    };
    let words: Vec<&str> = block.split_whitespace().collect();
    let is_type = |word: &str| word.starts_with("ssh-") || word.starts_with("ecdsa-");
    let keys = words.windows(2).filter(|pair| is_type(pair[0]) && pair[1].starts_with("AAAA"));
    Console::HostKeys(keys.map(|pair| pair.join(" ")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const BLOCK: &str = "ci-info: ssh-ed25519 AAAAclient\r\n\
        [ 41.2] cloud-init[600]: -----BEGIN SSH HOST KEY KEYS-----\r\n\
        [ 41.2] cloud-init[600]: ssh-ed25519 AAAAone root@ip-10-0-0-1\r\n\
        [ 41.3] audit: something else\r\n\
        ecdsa-sha2-nistp256 AAAAtwo root@ip-10-0-0-1\r\n\
        -----END SSH HOST KEY KEYS-----\r\n";

    #[test]
    fn only_the_keys_in_a_whole_block_are_trusted() {
        let keys = ["ssh-ed25519 AAAAone", "ecdsa-sha2-nistp256 AAAAtwo"];
        assert_eq!(read(BLOCK), Console::HostKeys(keys.map(String::from).into()));
        assert_eq!(read(&BLOCK[..BLOCK.len() - 10]), Console::Booting);
    }

    #[test]
    fn a_failed_boot_is_seen_although_cloud_init_goes_on_to_print_the_keys() {
        assert_eq!(read(&format!("benchbot: boot failed\r\n{BLOCK}")), Console::Failed);
    }
}
