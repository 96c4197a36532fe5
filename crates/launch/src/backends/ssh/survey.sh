# Says what machine a login is on, in lines of `@RUN KEY VALUE`. It changes nothing.
#
# This runs as one line: end every command, and see script.rs for the characters to avoid.
run=$1;
say() { echo "@$run $*"; };
echo;
say system "$(uname -s)";
say architecture "$(uname -m)";
say connection "$SSH_CONNECTION";
{
  say boot "$(cat /proc/sys/kernel/random/boot_id)";
  say namespaces "$(readlink /proc/self/ns/pid)" "$(readlink /proc/self/ns/user)";
  # A chroot or a mount namespace gives a table other than that of the first process.
  table=$(cat /proc/self/mountinfo) && [ "$table" = "$(cat /proc/1/mountinfo)" ] && say root first;
  while read -r source point kind rest; do say mount "$kind" "$point"; done </proc/self/mounts;
} 2>/dev/null;
exit 0;
