#!/bin/bash
# An EC2 instance's user data. benchbot fills in the words between @ signs.

# First, so that the instance ends whatever happens next. Shutting down terminates it.
shutdown -P +@MINUTES@ || poweroff

set -euo pipefail
finish() {
  # In two parts, so that a trace of this script is not taken for the message.
  [ "$?" = 0 ] || printf 'benchbot: boot %s\n' failed >/dev/console
}
trap finish EXIT
export HOME=/root DEBIAN_FRONTEND=noninteractive
scripts=$(mktemp -d)

cat >"$scripts/prepare-host" <<'BENCHBOT_PREPARE_HOST'
@PREPARE_HOST@
BENCHBOT_PREPARE_HOST
bash "$scripts/prepare-host"

cat >"$scripts/setup" <<'BENCHBOT_SETUP'
@SETUP@
BENCHBOT_SETUP
bash -e "$scripts/setup"

# A load test that is spread over several instances runs on their own network.
ip route replace unreachable 169.254.169.254/32

port=@PORT@
if [ "$port" != 22 ]; then
  sed -i "1i Port $port" /etc/ssh/sshd_config
  systemctl daemon-reload
  systemctl try-restart ssh.socket || true
  systemctl restart ssh || systemctl restart sshd
fi

# Last, so that no job can begin on a machine that is half ready.
login=@USER@
id "$login" || useradd --create-home --password '*' "$login"
home=$(getent passwd "$login" | cut -d: -f6)
install -d -m 700 -o "$login" "$home/.ssh"
install -m 600 -o "$login" /dev/stdin "$home/.ssh/authorized_keys" <<'BENCHBOT_KEY'
@PUBLIC_KEY@
BENCHBOT_KEY

# cloud-init prints the same block, but an image may have turned that off.
{
  echo '-----BEGIN SSH HOST KEY KEYS-----'
  cat /etc/ssh/ssh_host_*_key.pub
  echo '-----END SSH HOST KEY KEYS-----'
} >/dev/console
