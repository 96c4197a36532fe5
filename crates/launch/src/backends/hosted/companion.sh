# Runs by the engine's `exec` beside a held probe, and answers each line of its input with one.
#
#   arguments: DIRECTORY PROCESS-NAME
#   answers:   absent | waiting | elsewhere | listening PORT | released
#
# This runs as one line: end every command, and see script.rs for the characters to avoid.
dir=$1; name=$2;

# Containers can share a directory and a PID namespace. No two mount namespaces share a mount id.
runs_here() {
  read -r own </proc/self/mountinfo || return;
  for process in /proc/[0-9]*; do
    read -r title <"$process/comm" && [ "$title" = "$name" ] &&
      read -r theirs <"$process/mountinfo" && [ "$theirs" = "$own" ] && return;
  done;
  return 1;
};

while read -r request; do
  if [ "$request" = release ]; then rm -f "$dir/hold" && echo released || exit;
  elif [ ! -d "$dir" ]; then echo absent;
  elif ! read -r port 2>/dev/null <"$dir/port"; then echo waiting;
  elif runs_here 2>/dev/null; then echo listening "$port";
  else echo elsewhere;
  fi;
done;
