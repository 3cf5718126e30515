# shellcheck shell=bash
# The Ruby binding. See scripts/bindings.sh.
: "${root:?}"

# shellcheck disable=SC2034
ruby_programs='ruby|irb'

ruby_setup() {
  ensure_tools ruby
  ruby_tools=${tools:?}
  local build="${out:?}/ruby" program
  if [[ $(cat "$build/.environment" 2>/dev/null) != "$ruby_tools ${prefix:?} $root" ]]; then
    say "configuring $build"
    rm -rf "$build" "$out/lib/ruby"
    # Only these go on the path, as the environment may have compilers too.
    mkdir -p "$build/bin"
    for program in ruby irb; do ln -s "$ruby_tools/bin/$program" "$build/bin/"; done
    CPATH='' cmake -S "$root/bindings/ruby" -B "$build" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
      -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DOUTSPAN_ROOT="$out" -DRUBY="$ruby_tools/bin/ruby"
    echo "$ruby_tools $prefix $root" >"$build/.environment"
  fi
  ninja -C "$build" | { grep -v -e '^ninja: \(Entering\|no work\)' -e 'Re-checking globbed' || true; }
  export PATH="$build/bin:$PATH" RUBYLIB="$out/lib/ruby${RUBYLIB:+:$RUBYLIB}"
}

# Its own tests are in tests/bindings/ruby, which pytest runs and reports with the shared table.
ruby_test() { :; }

can_use_apt() { command -v apt-get >/dev/null && { ((EUID == 0)) || sudo -n true 2>/dev/null; }; }

# Sets $rubocop to a command. conda-forge has no RuboCop.
find_rubocop() {
  local found gems="${cache:?}/gems-${ruby_tools##*/}"
  if ! type -P rubocop >/dev/null && can_use_apt; then install_apt apt-rubocop >&2; fi
  if found=$(type -P rubocop); then
    # Its gems belong to the Ruby beside it, and not to the one that is first on the path.
    rubocop=(env PATH="${found%/*}:$PATH" "$found")
    return
  fi
  rubocop=(env GEM_HOME="$gems" "$ruby_tools/bin/ruby" "$gems/bin/rubocop")
  [[ -e $gems/bin/rubocop ]] ||
    GEM_HOME=$gems PATH="$PATH:$ruby_tools/bin" "$ruby_tools/bin/gem" install --no-document --no-user-install \
      --bindir "$gems/bin" rubocop --version '~> 1.39' >&2 ||
    die "RuboCop cannot be installed with apt or gem. Put a rubocop of version 1.39 or later on the path."
}

run_rubocop() {
  local rubocop files
  find_rubocop
  mapfile -t files < <(sources rb "$root"/{bindings/ruby,examples,tests})
  "${rubocop[@]}" --config "$root/bindings/ruby/.rubocop.yml" --cache false --format quiet "$@" "${files[@]}"
}

ruby_lint() {
  run_rubocop
  tidy "$out/ruby"
}

ruby_format() { run_rubocop --autocorrect --fail-level fatal; }
