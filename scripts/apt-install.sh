#!/usr/bin/env bash
# Installs the Debian packages that it is given, as root. Their services are neither started nor enabled.
set -euo pipefail

policy=/usr/sbin/policy-rc.d
ours=()
trap 'rm -f "${ours[@]}"' EXIT

# A policy of the administrator's own stays in force.
if [[ ! -e $policy ]]; then
  ours+=("$policy")
  printf '#!/bin/sh\nexit 101\n' >"$policy"
  chmod +x "$policy"
fi

enabled_units() { find /etc/systemd/system -path '*.wants/*' -type l 2>/dev/null | sort || true; }
before=$(enabled_units)
status=0
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" || status=$?
# They would start with the next boot.
mapfile -t -O "${#ours[@]}" ours < <(comm -13 <(echo "$before") <(enabled_units))
exit $status
