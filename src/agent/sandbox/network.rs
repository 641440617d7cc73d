//! A build's network: outbound only, through slirp4netns, with no route to anything private.

use std::fs::File;
use std::io;
use std::io::Read;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::ptr::null;

use anyhow::{Context, Result, bail};
use ipnet::Ipv4Net;
use nix::errno::Errno;
use nix::sched::{CloneFlags, setns, unshare};

use crate::agent::sys;

/// From the range set aside for benchmarks, so that it cannot clash with a package mirror's address.
const SUBNET: &str = "198.19.255.0/24";
/// slirp4netns passes port 53 of this address on to the host's resolver, wherever that is.
pub const RESOLVER: &str = "198.19.255.3";

const NOT_PUBLIC: [&str; 11] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "168.63.129.16/32", // Azure's host agent.
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "224.0.0.0/4",
    "240.0.0.0/4",
];

/// Blocked even if the operator allows them: the host's loopback, and the clouds' metadata service.
const NEVER: [&str; 2] = ["127.0.0.0/8", "169.254.169.254/32"];

/// The ranges to refuse. The host's own addresses are refused too, unless an allowed range has them.
fn shut(own: &[Ipv4Addr], allowed: &[Ipv4Net]) -> Vec<Ipv4Net> {
    let parse = |ranges: &'static [&str]| ranges.iter().flat_map(|range| range.parse());
    let ranges = parse(&NOT_PUBLIC).chain(own.iter().copied().map(Ipv4Net::from));
    let ranges = ranges.flat_map(|range| without(range, allowed));
    Ipv4Net::aggregate(&ranges.chain(parse(&NEVER)).collect())
}

fn without(range: Ipv4Net, holes: &[Ipv4Net]) -> Vec<Ipv4Net> {
    if holes.iter().any(|hole| hole.contains(&range)) {
        Vec::new()
    } else if holes.iter().any(|hole| range.contains(hole)) {
        let halves = range.subnets(range.prefix_len() + 1).into_iter().flatten();
        halves.flat_map(|half| without(half, holes)).collect()
    } else {
        vec![range]
    }
}

/// Disconnects when dropped.
pub struct Network {
    _slirp: Helper,
}

/// A program that also ends by itself when the agent does, as its stdin closes.
struct Helper(Child);

impl Drop for Helper {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

impl Network {
    /// Connects the sandbox whose first process is `pid`. The routes are shut first.
    pub fn connect(pid: i32, allowed: &[Ipv4Net], as_root: bool) -> Result<Network> {
        let guard = guard(pid, &shut(&own_addresses()?, allowed))
            .context("cannot set the sandbox's routes")?;
        let (mut ready, signal) = io::pipe()?;
        let mut command = Command::new("slirp4netns");
        command.args(["--configure", "--mtu=65520", "--cidr", SUBNET]);
        command.args(["--disable-host-loopback", "--enable-seccomp"]);
        if as_root {
            command.arg("--enable-sandbox");
            keep_mounts_private(&mut command);
        }
        command.args(["--exit-fd=0", "--ready-fd=3", &guard.0.id().to_string(), "tap0"]);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        sys::pass_fd(&mut command, signal.into(), 3);
        let mut slirp = Helper(command.spawn().context("cannot start slirp4netns")?);
        drop(command);
        if ready.read(&mut [0])? == 0 {
            let said = slirp.0.stderr.take().map(io::read_to_string).transpose()?;
            bail!("slirp4netns failed: {}", said.unwrap_or_default().trim());
        }
        Ok(Network { _slirp: slirp })
    }
}

/// slirp4netns mounts its sandbox on `/tmp`, having made only `/` private. Where `/tmp` is a shared mount of
/// its own, as on Debian 13, that would cover the machine's.
fn keep_mounts_private(command: &mut Command) {
    // SAFETY: the closure makes only system calls, with strings that are static.
    unsafe {
        command.pre_exec(|| {
            unshare(CloneFlags::CLONE_NEWNS)?;
            let flags = libc::MS_REC | libc::MS_PRIVATE;
            Errno::result(libc::mount(null(), c"/".as_ptr(), null(), flags, null()))?;
            Ok(())
        });
    }
}

/// Starts a process with power over the sandbox's network, which the sandbox itself lacks, and has
/// it add the routes. It then waits, to show slirp4netns the way in.
fn guard(pid: i32, shut: &[Ipv4Net]) -> io::Result<Helper> {
    let network = File::open(format!("/proc/{pid}/ns/net"))?;
    // SAFETY: this ioctl takes no argument, and returns a descriptor that nothing else owns.
    let owner = unsafe {
        let fd = Errno::result(libc::ioctl(network.as_raw_fd(), libc::NS_GET_USERNS))?;
        OwnedFd::from_raw_fd(fd)
    };
    let shut = shut.to_vec();
    let mut command = Command::new("cat");
    // SAFETY: the closure makes only system calls.
    unsafe {
        command.pre_exec(move || {
            setns(&owner, CloneFlags::CLONE_NEWUSER)?;
            setns(&network, CloneFlags::CLONE_NEWNET)?;
            let socket = std::net::UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
            shut.iter().try_for_each(|range| refuse(&socket, range))
        });
    }
    command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().map(Helper)
}

/// `ip route add unreachable RANGE`, without needing iproute2.
fn refuse(socket: &impl AsRawFd, range: &Ipv4Net) -> io::Result<()> {
    let address = |ip: Ipv4Addr| {
        let mut sa_data = [0; 14];
        sa_data[2..6].copy_from_slice(&ip.octets().map(|byte| byte as libc::c_char));
        libc::sockaddr { sa_family: libc::AF_INET as _, sa_data }
    };
    // SAFETY: all zeros is a valid `rtentry`, and it outlives the call.
    unsafe {
        let mut route: libc::rtentry = std::mem::zeroed();
        route.rt_dst = address(range.network());
        route.rt_genmask = address(range.netmask());
        route.rt_flags = libc::RTF_UP | libc::RTF_REJECT;
        Errno::result(libc::ioctl(socket.as_raw_fd(), libc::SIOCADDRT as _, &route))?;
    }
    Ok(())
}

fn own_addresses() -> io::Result<Vec<Ipv4Addr>> {
    let interfaces = nix::ifaddrs::getifaddrs()?;
    let addresses = interfaces.filter_map(|one| Some(one.address?.as_sockaddr_in()?.ip()));
    Ok(addresses.collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn is_open(address: Ipv4Addr, allowed: &[Ipv4Net]) -> bool {
        let own = [Ipv4Addr::new(203, 0, 113, 5)];
        !shut(&own, allowed).iter().any(|range| range.contains(&address))
    }

    #[test]
    fn allowing_everything_still_shuts_loopback_and_metadata() {
        let all = ["0.0.0.0/0".parse().unwrap()];
        assert!(is_open(Ipv4Addr::new(10, 1, 2, 3), &all));
        assert!(!is_open(Ipv4Addr::LOCALHOST, &all));
        assert!(!is_open(Ipv4Addr::new(169, 254, 169, 254), &all));
    }

    #[test]
    fn the_hosts_own_public_address_is_shut_and_its_neighbour_is_open() {
        assert!(!is_open(Ipv4Addr::new(203, 0, 113, 5), &[]));
        assert!(is_open(Ipv4Addr::new(203, 0, 113, 6), &[]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_private_address_is_open_exactly_when_listed(a: u8, b: u8, length in 8u8..=32) {
            let allowed = Ipv4Net::new(Ipv4Addr::new(10, 7, 0, a), length).unwrap();
            let address = Ipv4Addr::new(10, 7, 0, b);
            prop_assert_eq!(is_open(address, &[allowed]), allowed.contains(&address));
        }
    }
}
