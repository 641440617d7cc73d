#!/bin/bash
# Makes a dedicated Linux machine a benchbot rig. Run it as root, and again after each reboot.
# With --no-tuning it only installs the sandbox, for a machine that has other work too.
set -euo pipefail

install_sandbox() {
  local packages=(bubblewrap slirp4netns git git-lfs ca-certificates tar unzip valgrind)
  if command -v apt-get >/dev/null; then
    # A machine that has just booted may be updating itself.
    local apt=(apt-get -q -o DPkg::Lock::Timeout=300 -o Acquire::Retries=3)
    "${apt[@]}" update || { sleep 20 && "${apt[@]}" update; }
    "${apt[@]}" install -y --no-install-recommends "${packages[@]}"
  else
    # Amazon Linux keeps slirp4netns among its supplementary packages.
    if grep -q '^ID="amzn"' /etc/os-release; then dnf install -y spal-release; fi
    dnf install -y "${packages[@]}"
  fi
}

# Ubuntu keeps user namespaces from programs that have no AppArmor profile. From 25.04 it has one for
# /usr/bin/bwrap, which a second would conflict with and which is too strict. So ours is for a copy.
allow_user_namespaces() {
  grep -qs 1 /proc/sys/kernel/apparmor_restrict_unprivileged_userns || return 0
  install -D /usr/bin/bwrap /usr/local/libexec/benchbot/bwrap
  cat >/etc/apparmor.d/benchbot-bwrap <<'PROFILE'
abi <abi/4.0>,
profile benchbot-bwrap /{usr/local/libexec/,}benchbot/bwrap flags=(unconfined) {
  userns,
}
PROFILE
  apparmor_parser -r /etc/apparmor.d/benchbot-bwrap
}

# Writes a value to those of the files that this machine has and lets be changed.
tune() {
  local value=$1 file
  shift
  for file; do
    if [ -w "$file" ]; then echo "$value" >"$file" || echo "cannot set $file" >&2; fi
  done
}

steady_timings() {
  local cpu=/sys/devices/system/cpu
  tune performance "$cpu"/cpu*/cpufreq/scaling_governor
  tune 1 "$cpu/intel_pstate/no_turbo"
  tune 0 "$cpu/cpufreq/boost"
  tune off "$cpu/smt/control"
  # Lets a process count its own instructions, and sample its own stacks.
  tune 2 /proc/sys/kernel/perf_event_paranoid
}

stop_timers() {
  local timer
  for timer in apt-daily apt-daily-upgrade dnf-makecache fstrim man-db; do
    systemctl stop "$timer.timer" 2>/dev/null || true
  done
}

# First, or an upgrade that one of them starts meanwhile would run beside the job.
[ "${1-}" = --no-tuning ] || stop_timers
install_sandbox
allow_user_namespaces
[ "${1-}" = --no-tuning ] || steady_timings
