# One call of a snippet; snippet.sh does the same. The signs are those of `model::packed::Sign`.
#
# It suits Python 3.6, never exits, and leaves no name behind. Code that was cut does nothing.
def _sandaudit(action, number, count, data):
    import base64, gzip, os, shutil, subprocess, zlib

    variables = [os.environ.get(it, "") for it in ("TMPDIR", "XDG_RUNTIME_DIR", "HOME")]
    bases = [variables[0], "/tmp", variables[1], "/var/tmp", "/dev/shm", variables[2]]
    places = [base + "/__FOLDER__" for base in bases if base.startswith("/")]

    def say(sign, value, words=""):
        print("\n%s.%s.%s. %s" % ("__TAG__", sign, value, words), flush=True)

    def is_own(place):
        return os.path.isdir(place) and os.lstat(place).st_uid == os.geteuid() and not os.path.islink(place)

    def remove(place):
        shutil.rmtree(place, ignore_errors=True)

    def read(path):
        with open(path, "rb") as file:
            return file.read()

    def write(path, content):
        with open(path, "wb") as file:
            file.write(content)

    def unpacked(decode, packed):
        try:
            return gzip.decompress(decode(packed))
        except (ValueError, OSError, EOFError, zlib.error):
            return None

    def create(place):
        try:
            os.mkdir(place, 0o700)
        except OSError:
            return False
        try:
            write(place + "/__PROGRAM__", b"")
            os.chmod(place + "/__PROGRAM__", 0o700)
            if os.access(place + "/__PROGRAM__", os.X_OK):
                return True
        except OSError:
            pass
        remove(place)

    def pages():
        return sorted(directory + "/" + it for it in os.listdir(directory) if it.startswith("page-"))

    # These two return whether a later call needs the directory.
    def store():
        parts = [directory + "/part-%d" % it for it in range(1, count + 1)]
        due = 1 + sum(map(os.path.exists, parts))
        if number != due:
            sign, why = ("repeated", "is here already") if number < due else ("early", "came out of order")
            say(sign, due, "Part %d %s. Run part %d of %d next." % (number, why, due, count))
            return True
        load = unpacked(base64.b64decode, data)
        if not load:
            say("damaged", number, "Part %d was altered on its way. Run it again." % number)
            return number > 1
        if number < count:
            write(parts[number - 1], load)
            if __HELD__:
                write(directory + "/hold", b"")
                say("held", os.geteuid(), directory)
            say("next", due + 1, "Run part %d of %d next. To give up, run `remove`." % (due + 1, count))
            return True
        whole = unpacked(b"".join, list(map(read, parts[:-1])) + [load])
        if not whole:
            return say("corrupt", 0, "The parts do not add up. Start again.")
        for part in parts[:-1]:
            os.remove(part)
        plan, _, probe = whole.partition(b"\n")
        write(directory + "/plan", plan)
        write(directory + "/__PROGRAM__", probe)
        return run(directory + "/__PROGRAM__", directory + "/plan")

    def run(program, plan):
        # Descriptors that the sandbox leaves open are among the things to find.
        try:
            probe = subprocess.Popen(
                [program, "--hosted", "__PAGE__", "@" + plan], close_fds=False,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        except OSError as error:
            return say("forbidden", 0, "The sandbox forbids running a delivered program: %s." % error.strerror)
        with probe:
            try:
                # A notebook shows only what goes through `print`.
                for line in probe.stdout:
                    print(line.decode("ascii", "replace"), end="", flush=True)
            finally:
                # A probe that still runs ends when its file goes.
                if os.path.exists(program):
                    os.remove(program)
        if probe.returncode:
            status = probe.returncode
            return say("died", status if status > 0 else 128 - status, "The probe died.")
        os.remove(plan)
        return pages()

    directory = next(filter(is_own, places), None)
    system, _, _, _, architecture = os.uname()
    if action == "survey":
        say("system", system)
        try:
            say("boot", read("/proc/sys/kernel/random/boot_id").decode().strip())
        except OSError:
            pass
        return say("architecture", architecture)
    if action == "remove":
        if directory:
            remove(directory)
        if not any(map(is_own, places)):
            say("removed", 0, "Nothing of this snippet is left.")
        return
    if action == "more":
        if not (directory and pages()):
            return say("forgotten", 0, "No page waits: all were fetched, or the sandbox keeps no files between calls.")
        print(read(pages()[0]).decode(), end="", flush=True)
        return os.remove(pages()[0]) if pages()[1:] else remove(directory)

    if (system, architecture) != ("Linux", "__ARCHITECTURE__"):
        return say("foreign", system + "-" + architecture, "This probe is for Linux on __ARCHITECTURE__.")
    if not directory and number > 1:
        return say("forgotten", 0, "Part 1 is not here. If it was run, the sandbox keeps no files between calls, and the probe cannot fit.")
    directory = directory or next(filter(create, places), None)
    if not directory:
        return say("nowhere", 0, "No temporary directory can be written and allows programs to run.")
    is_needed = False
    try:
        is_needed = store()
    except OSError as error:
        say("full", 0, "There is no room for the probe: %s." % error.strerror)
    finally:
        if not is_needed:
            remove(directory)

locals().pop("_sandaudit")("__ACTION__", __NUMBER__, __COUNT__, """
__DATA__
""")
