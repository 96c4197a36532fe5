# One call of a snippet; snippet.py does the same. The signs are those of `model::packed::Sign`.
#
# The shell reads all of the subshell before it runs any, so code that was cut does nothing, no
# child can eat the rest of it, and `exit` leaves the user's shell alone.
(
  set +efuC
  action=__ACTION__ tag=__TAG__ name=__FOLDER__ program=__PROGRAM__
  number=__NUMBER__ count=__COUNT__ held=__HELD__ directory=

  say() { printf '\n%s.%s.%s. %s\n' "$tag" "$1" "$2" "$3"; }
  stop() { say "$@"; exit 0; }
  discard() { rm -f "$directory"/part-* "$directory/$program" "$directory/plan" "$directory/hold" "$directory/port"; }
  remove() { [ -z "$directory" ] || { discard; rm -f "$directory"/page-*; rmdir "$directory"; }; directory=; }
  fail() { remove; stop "$@"; }
  each_base() {
    for base in "$TMPDIR" /tmp "$XDG_RUNTIME_DIR" /var/tmp /dev/shm "$HOME"; do
      case $base in /*) "$1" "$base/$name" && return;; esac
    done
  }
  adopt() { [ -d "$1" ] && [ -O "$1" ] && [ ! -L "$1" ] && directory=$1; }
  create() {
    mkdir -m 700 "$1" 2>/dev/null || return
    directory=$1
    # An empty script shows whether programs may run here.
    { echo >"$1/$program" && chmod 700 "$1/$program" && "$1/$program"; } 2>/dev/null && return
    remove
    return 1
  }

  for tool in uname mkdir chmod cat rm rmdir base64 gzip; do
    command -v $tool >/dev/null || stop lacks $tool "The sandbox lacks $tool."
  done
  each_base adopt
  case $action in
    survey)
      say system "$(uname -s)"
      say boot "$(cat /proc/sys/kernel/random/boot_id 2>/dev/null)"
      stop architecture "$(uname -m)";;
    remove)
      remove
      each_base adopt
      [ -n "$directory" ] || say removed 0 "Nothing of this snippet is left."
      exit 0;;
    more)
      set -- "$directory"/page-*
      [ -n "$directory" ] && [ -f "$1" ] ||
        stop forgotten 0 "No page waits: all were fetched, or the sandbox keeps no files between calls."
      cat "$1" && rm -f "$1"
      [ $# -gt 1 ] || remove
      exit 0;;
  esac

  machine=$(uname -s)-$(uname -m)
  [ "$machine" = Linux-__ARCHITECTURE__ ] ||
    stop foreign "$machine" "This probe is for Linux on __ARCHITECTURE__."
  [ -n "$directory" ] || [ $number = 1 ] ||
    stop forgotten 0 "Part 1 is not here. If it was run, the sandbox keeps no files between calls, and the probe cannot fit."
  [ -n "$directory" ] || each_base create
  [ -n "$directory" ] || stop nowhere 0 "No temporary directory can be written and allows programs to run."
  trap 'remove; exit 1' HUP INT TERM PIPE

  next=1
  set --
  while [ -f "$directory/part-$next" ]; do set -- "$@" "$directory/part-$next"; next=$((next + 1)); done
  [ $number -ge $next ] || stop repeated $next "Part $number is here already. Run part $next of $count next."
  [ $number -le $next ] || stop early $next "Part $number came out of order. Run part $next of $count next."
  data() {
    printf %s '
__DATA__
' | base64 -d | gzip -dc
  }
  data >/dev/null 2>&1 || {
    [ $number -gt 1 ] || remove
    stop damaged $number "Part $number was altered on its way. Run it again."
  }
  data >"$directory/part-$number" || fail full 0 "There is no room for the probe."
  if [ $held = 1 ]; then
    echo >"$directory/hold" || fail full 0 "There is no room for the probe."
    while read -r key _ user _; do [ "$key" != Uid: ] || say held "$user" "$directory"; done </proc/self/status
  fi
  [ $number = $count ] ||
    stop next $((next + 1)) "Run part $((next + 1)) of $count next. To give up, run \`remove\`."

  set -- "$@" "$directory/part-$number"
  cat "$@" | gzip -dc >/dev/null || fail corrupt 0 "The parts do not add up. Start again."
  cat "$@" | gzip -dc | { read -r plan && echo "$plan" >"$directory/plan" && cat >"$directory/$program"; } ||
    fail full 0 "There is no room for the probe."
  rm -f "$@"
  "$directory/$program" --hosted __PAGE__ "@$directory/plan"
  status=$?
  case $status in
    0) if [ -f "$directory/page-00002" ]; then discard; else remove; fi;;
    126 | 127) fail forbidden 0 "The sandbox forbids running a delivered program.";;
    *) fail died $status "The probe died.";;
  esac
) </dev/null
