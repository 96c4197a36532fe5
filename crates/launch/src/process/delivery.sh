# Takes a program from standard input into a private directory, runs it, and removes the directory.
#
#   arguments: DIRECTORY-NAME SIZE held|attached [ARGUMENT...]
#   input:     the program's last argument on a line, then SIZE bytes
#
# An attached program gets the rest of the input. For a held one, a further line removes the file
# `hold` beside it, and the end of the input ends it.
#
# This runs as one line: end every command, and see script.rs for the characters to avoid.
name=$1; size=$2; manner=$3; shift 3;
dir=; running=; watcher=;

fail() { echo "$1" >&2; exit 1; };
remove() { [ -z "$dir" ] || { rm -f "$dir/program" "$dir/hold"; rmdir "$dir"; }; dir=; };
finish() { trap "" HUP INT TERM PIPE; kill $running $watcher 2>/dev/null; remove; [ -z "$watcher" ] || wait $watcher 2>/dev/null; };
trap finish EXIT;
trap "exit 1" HUP INT TERM PIPE;

for base in "$TMPDIR" /tmp "$XDG_RUNTIME_DIR" /var/tmp /dev/shm "$HOME"; do
  case $base in /*) ;; *) continue;; esac;
  mkdir -m 700 "$base/$name" 2>/dev/null || continue;
  dir=$base/$name;
  # An empty script shows whether programs may run here.
  { echo >"$dir/program" && chmod 700 "$dir/program" && "$dir/program"; } 2>/dev/null && break;
  remove;
done;
[ -n "$dir" ] || fail "no temporary directory there can be written and allows programs to run";

read -r last && head -c "$size" >"$dir/program" && [ $(wc -c <"$dir/program") = "$size" ] ||
  fail "the program could not be written in full";
# The greeting of a login shell may lack its line end.
echo;

if [ "$manner" = attached ]; then
  "$dir/program" "$@" "$last";
  exit;
fi;

# The probe collects a worker that ends first. An orphan may stay for ever, as not every first
# process of a container collects them. Workers are known by their names, which hold the run.
end_workers() {
  for process in /proc/[0-9]*; do
    read -r title <"$process/comm" && [ ${#title} = 15 ] && [ ! "$process" = "/proc/$running" ] || continue;
    case $name in sandaudit-"$title"*) kill -KILL "${process#/proc/}";; *) continue;; esac;
    turns=0;
    while [ -e "$process" ] && [ $turns -lt 100000 ]; do turns=$((turns + 1)); done;
  done;
};
# The numbers in the /proc of another namespace would name strangers.
[ /proc/$$ -ef /proc/self ] 2>/dev/null || end_workers() { :; };

echo >"$dir/hold";
exec 3<&0;
"$dir/program" "$@" "$last" </dev/null 3<&- & running=$! ;
{
  while read -r last; do rm -f "$dir/hold"; done;
  # A signal is lost on a shell that has not become the probe yet. That probe must not wait.
  rm -f "$dir/hold";
  kill -CONT "$running";
  end_workers;
  kill "$running";
} <&3 >/dev/null 2>&1 & watcher=$! ;
wait "$running";
status=$?;
running=;
exit "$status";
