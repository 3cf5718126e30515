# shellcheck shell=bash
# Installs the dependencies once, into the user's cache folder, and puts them on the path.
# Sourced by ./dev, which sets $root. Sets $deps, $cache and $prefix.
: "${root:?}"

say() { printf 'dev: %s\n' "$*" >&2; }
die() { say "$*"; exit 1; }

package_list() { grep -v -e '^#' -e '^$' "$root/packaging/$1-packages.txt"; }

conda_program() {
  type -P micromamba || type -P mamba || type -P conda
}

install_conda() {
  local program packages
  program=$(conda_program) ||
    die "OUTSPAN_DEPS=conda needs micromamba, mamba or conda on the path. Install one, or set OUTSPAN_DEPS=system."
  mapfile -t packages < <(package_list conda)
  "$program" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}"
  wrap_compiler g++ c++ g++
  wrap_compiler gcc cc gcc
}

# wrap_compiler PROGRAM NAME...: conda's compilers have long names, and their linker looks for a library's own
# dependencies only where it is told to.
wrap_compiler() {
  local program="$prefix/bin/x86_64-conda-linux-gnu-$1" name
  for name in "${@:2}"; do
    rm -f "$prefix/bin/$name"
    printf '#!/bin/sh\nexec %q -Wl,-rpath-link,%q "$@"\n' "$program" "$prefix/lib" >"$prefix/bin/$name"
    chmod +x "$prefix/bin/$name"
  done
}

install_apt() {
  local package missing=() as_root=()
  command -v dpkg-query >/dev/null ||
    die "OUTSPAN_DEPS=system needs apt. Put micromamba on the path to take everything from conda-forge."
  for package in $(package_list apt); do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "ask an administrator to run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

install_pip() {
  /usr/bin/python3 -m venv "$prefix"
  "$prefix/bin/pip" install --quiet --requirement "$root/packaging/pip-packages.txt"
  ln -sf /usr/bin/clang-tidy-19 "$prefix/bin/clang-tidy"
  ln -sf /usr/bin/clang-format-19 "$prefix/bin/clang-format"
}

# An environment is named after its package list, so editing the list makes a new one.
ensure_environment() {
  local list=$1
  prefix="$cache/env-$deps-$(package_list "$list" | sha256sum | cut -c1-12)"
  [[ -e $prefix/.complete ]] && return
  (
    flock 9
    [[ -e $prefix/.complete ]] && exit
    say "installing dependencies into $prefix"
    rm -rf "$prefix"
    "install_$list"
    touch "$prefix/.complete"
  ) 9>"$cache/install.lock" >&2
}

activate() {
  cache="${XDG_CACHE_HOME:-$HOME/.cache}/outspan"
  mkdir -p "$cache"
  deps=${OUTSPAN_DEPS:-$(conda_program >/dev/null && echo conda || echo system)}
  case $deps in
    conda)
      ensure_environment conda
      export CXX="$prefix/bin/x86_64-conda-linux-gnu-g++" CC="$prefix/bin/x86_64-conda-linux-gnu-gcc"
      export CMAKE_PREFIX_PATH="$prefix" LDFLAGS="-Wl,-rpath-link,$prefix/lib"
      ;;
    system)
      install_apt >&2
      ensure_environment pip
      export CXX=/usr/bin/g++ CC=/usr/bin/gcc
      CMAKE_PREFIX_PATH="/usr/lib/llvm-19:$(echo "$prefix"/lib/python3*/site-packages/nvidia/cu13)"
      export CMAKE_PREFIX_PATH
      ;;
    *) die "OUTSPAN_DEPS is '$deps', but it must be 'conda' or 'system'." ;;
  esac
  export PATH="$prefix/bin:$PATH" OUTSPAN_DEPS="$deps"
  export CCACHE_DIR="$cache/ccache" CCACHE_BASEDIR="$root" CCACHE_NOHASHDIR=1
}
