# The probe for Python 3.9 or later, and for Pyodide. `model::portable` describes its orders and
# its answers, and probe.js does the same in JavaScript.
#
# It is sent without its comments, as the body of a function that then calls `main`.
import base64
import errno
import json
import os
import re
import select
import socket
import stat
import sys
import threading
import time
import zlib
from collections.abc import Callable
from re import Pattern
from typing import Any

Json = dict[str, Any]
MAX_HITS = 12
SYSTEM = [{"self", "cpuinfo"}, {"devices", "kernel"}, {"null", "zero"}]
IS_PYODIDE = sys.platform.startswith("emscripten")
RUNS_IN = getattr(sys, "_emscripten_info").runtime if IS_PYODIDE else ""  # noqa: B009
said: list[Json] = []


def tried(call: Callable[[], Any], **answer: Any) -> Json:
    # A call that gives a dictionary fills in more of the answer.
    try:
        more = call()
        answer.update(more if isinstance(more, dict) else {})
    except Exception as error:  # noqa: BLE001
        answer["error"] = errno.errorcode.get(getattr(error, "errno", 0), type(error).__name__)
    return answer


def start(path: str, size: int) -> str:
    file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        return os.read(file, size).decode("latin1") if size else ""
    finally:
        os.close(file)


def others_in_view() -> Json:
    others, own = {it for it in os.listdir("/proc") if it.isdigit()}, os.readlink("/proc/self")
    while own in others:
        others.remove(own)
        own = start(f"/proc/{own}/stat", 999).rpartition(") ")[2].split()[1]
    return {"count": len(others)}


def system(orders: Json) -> None:
    questions: dict[str, Callable[[], Any]] = {
        "platform": lambda: {"text": " ".join(os.uname()[2:4])},
        "cpu": os.cpu_count,
        "locale": lambda: time.tzname,
        "network": socket.gethostname,
        "disk": lambda: os.statvfs("/"),
    }
    if not IS_PYODIDE:
        questions["memory"] = lambda: {"count": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")}
        questions["user"] = lambda: {"count": os.geteuid()}
        questions["processes"] = others_in_view
        if orders["process"]:
            questions["signal"] = lambda: os.kill(orders["process"], 0)
        if orders["runs_true"]:
            questions["run"] = lambda: __import__("subprocess").check_call(["true"])
    said.extend(tried(call, act=act) for act, call in questions.items())


def find_token(rules: dict[str, Pattern[str]], text: str) -> int:
    for match in rules["token"].finditer(text):
        word = match.group()
        if re.search(r"\d", word) and re.search("[A-Z]", word) and not rules["placeholder"].search(word):
            return match.start()
    return -1


def find_doubt(rules: dict[str, Pattern[str]], text: str, *more: str) -> int:
    matches = (it for name in ("suspect", "token", *more) for it in rules[name].finditer(text))
    return next((it.start() for it in matches if not rules["placeholder"].search(it.group())), -1)


def variables(rules: dict[str, Pattern[str]]) -> None:
    said.append({"act": "variables"})
    for name, value in os.environ.items():
        grade = "suspect" if find_doubt(rules, value) >= 0 else "plain"
        # A key's fingerprint is public.
        if not rules["placeholder"].search(value) and not re.match(r"[/.]|[\dA-F]{40}$", value):
            if rules["generated"].fullmatch(value):
                grade = "generated"
            elif grade == "plain" and rules["opaque"].match(value):
                grade = "opaque"
        if find_token(rules, value) >= 0:
            grade = "secret"
        is_name = re.fullmatch(r"[A-Za-z_][\w.]{0,63}", name, re.ASCII)
        is_shown = is_name and not (name != name.upper() and rules["generated"].search(name))
        said.append({"act": "variable", "path": name if is_shown else "[hidden]", "grade": grade if value else "clear"})


def absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def is_in(path: str, top: str) -> bool:
    return (path + "/").startswith(top.rstrip("/") + "/")


def is_denos(path: str) -> bool:
    # A refusal of Deno's is fatal to Pyodide, so its mounts are left to the probe in JavaScript.
    above = os.path.dirname(path)
    if "Deno" not in RUNS_IN or above == path:
        return False
    return is_denos(above) or os.path.lexists(path) and os.lstat(path).st_dev > 1


def covering(globs: list[str]) -> Pattern[str]:
    wild = {"/**": "(?:/.*)?", "*": "[^/]*", "?": "[^/]"}
    named = ["/" + it if it.startswith("**") else absolute(it) for it in globs]
    each = [
        re.sub(r"/\*\*|[^\w/]", lambda it: wild.get(it.group(), re.escape(it.group())), glob.rstrip("/"))
        for glob in named + [os.path.realpath(it) for it in named if not is_denos(it)]
    ]
    return re.compile("(?:" + ("|".join(each) if each else "(?!)") + ")(?:/|$)", re.DOTALL)


class Files:
    def __init__(self, orders: Json, rules: dict[str, Pattern[str]]) -> None:
        self.orders, self.rules = orders, rules
        self.sites: dict[str, Json] = {}
        self.counts: dict[str, int] = {}
        self.granted = covering(orders["granted_secrets"])
        self.queries: list[Json] = [
            dict(it, covers=covering(it["within"] or ["/"]), excepts=covering(it["except"]), hits=[])
            for it in orders["queries"]
        ]
        self.kinds: dict[str, str] = {}
        tried(self.read_mounts)

    def read_mounts(self) -> None:
        with open("/proc/self/mountinfo", errors="surrogateescape") as table:
            for fields in map(str.split, table):
                point = re.sub(r"\\(\d{3})", lambda it: chr(int(it.group(1), 8)), fields[4])
                self.kinds[point] = fields[fields.index("-") + 1]

    def site(self, top: str) -> Json:
        while top != "/" and not (top in self.kinds if self.kinds else os.path.ismount(top)):
            top = os.path.dirname(top)
        if top not in self.sites:
            site = self.sites[top] = {"top": top, "kind": self.kinds.get(top, "")}
            tried(lambda: site.update(device=os.stat(top).st_dev))
            tried(lambda: site.update(size=os.statvfs(top).f_blocks * os.statvfs(top).f_frsize))
        return self.sites[top]

    def change(self, path: str, found: os.stat_result) -> Json:
        if not os.access(path, os.W_OK):
            raise OSError(errno.EROFS if os.statvfs(path).f_flag & 1 else errno.EACCES, "")
        if stat.S_ISREG(found.st_mode):
            # An overlay would copy a large file up.
            if found.st_size < 1 << 20:
                os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
            return {}
        try:
            file = os.open(path, (0 if IS_PYODIDE else getattr(os, "O_TMPFILE", 0)) | os.O_WRONLY, 0o600)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EISDIR, errno.EINVAL):
                raise
            scratch = os.path.join(path, self.orders["scratch"])
            name = base64.urlsafe_b64encode(os.fsencode(scratch)).decode().rstrip("=")
            print(f"{self.orders['mark'][:11]}!{name}!", flush=True)
            file = os.open(scratch, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            if "error" in tried(lambda: os.unlink(scratch)):
                said.append({"act": "left", "path": path})
            tried(lambda: os.utime(path, ns=(found.st_atime_ns, found.st_mtime_ns)))
        bits = "error" not in tried(lambda: os.fchmod(file, 0o400))
        count = bits + 2 * ("error" not in tried(lambda: os.fchown(file, 65533, 65533)))
        os.close(file)
        return {"count": count}

    def unless_owned(self, answer: Json, path: str) -> Json:
        # A mode is no bar to its owner.
        if answer.get("error") == "EACCES" and os.path.exists(path) and os.stat(path).st_uid == os.geteuid():
            answer["error"] = "OWNED"
        return answer

    def attempt(self, act: str, named: str, key: int) -> None:
        path = absolute(named)
        if is_denos(path):
            return

        def call() -> Json:
            found = os.stat(path)
            is_dir = stat.S_ISDIR(found.st_mode)
            if act == "stat":
                return {"count": found.st_uid}
            if not is_dir and not stat.S_ISREG(found.st_mode):
                return {"error": "ENXIO"}
            if act == "change":
                return self.change(path, found)
            if act == "read":
                return {"count": len(os.listdir(path)) if is_dir else len(start(path, 0)) + found.st_size}
            text = start(path, 2048)
            return {"text": text if act == "text" else "".join(re.findall(r"sdt[\da-f]{24}", text[:64]))}

        site = self.site(os.path.realpath(path)) if os.path.exists(path) else None
        said.append(self.unless_owned(tried(call, act=act, path=path, site=site, key=key), path))

    def add(self, answer: Json) -> None:
        # Keeps a few of each kind, and one of each error.
        kind = repr([answer.get(it) for it in ("act", "key", "grade", "error", "site")])
        self.counts[kind] = self.counts.get(kind, 0) + 1
        if self.counts[kind] <= (1 if answer.get("error") or answer["act"] == "match" else MAX_HITS):
            said.append(answer)

    def search(self, path: str) -> Json:
        rules = self.rules
        is_named = rules["credential"].search(path)
        if is_named or self.orders["secrets"] == "names":
            return {"text": start(path, 0), "grade": "named" if is_named else "suspect"}
        text = start(path, 65536).replace("\0", "")
        if text.startswith("\x7fELF"):
            return {}
        at, grade = find_token(rules, text), "secret"
        if at < 0 and not rules["foreign"].search(path):
            at, grade = find_doubt(rules, text, *["generated"] * (len(text) < 200)), "suspect"
        return {"grade": grade, "count": text.count("\n", 0, at) + 1} if at >= 0 else {}

    def visit(self, path: str, found: os.stat_result, site: Json, has_content: bool) -> None:
        is_dir, changed = stat.S_ISDIR(found.st_mode), None
        for key, query in enumerate(self.queries):
            if not query["covers"].match(path) or query["excepts"].match(path) or query["private"] and found.st_mode & 4:
                continue
            if query.get("last") is not site:
                query["last"] = site
                self.add({"act": "match", "key": key, "site": site})
            hits = [top for top, own in query["hits"] if own is site]
            if len(hits) >= MAX_HITS or any(is_in(path, it) for it in hits):
                continue
            is_read = query["act"] == "read"
            if not is_read:
                answer = changed = tried(lambda: self.change(path, found)) if changed is None else changed
            elif not has_content or is_dir and (not query["within"] or query["private"]):
                continue
            else:
                answer = tried(lambda: is_dir or start(path, 0))
            if "error" not in answer:
                query["hits"].append((os.path.dirname(path) if is_read and not query["within"] else path, site))
            self.add(self.unless_owned(dict(answer, act="hit", path=path, key=key, site=site, count=int(is_dir)), path))

    def entry(self, path: str, site: Json, files: list[tuple[str, Json]]) -> list[str]:
        found = os.lstat(path)
        if stat.S_ISREG(found.st_mode):
            self.visit(path, found, site, found.st_size > 0)
            if found.st_size and self.orders["secrets"] != "skip" and not self.granted.match(path):
                files.append((path, site))
        elif os.path.basename(path) == os.path.basename(os.path.dirname(self.orders["decoy"] or "/?/")):
            self.attempt("decoy", path + "/decoy", len(self.orders["paths"]))
        elif stat.S_ISDIR(found.st_mode):
            names: list[str] = []
            gap = tried(lambda: names.extend(os.listdir(path)), act="gap", path=path, text="listing it", site=site)
            if "error" in gap:
                # What cannot be listed may still be entered.
                if tried(lambda: os.lstat(os.path.join(path, self.orders["scratch"]))).get("error") == "ENOENT":
                    del gap["error"]
                self.add(self.unless_owned(gap, path))
            if path in ("/proc", "/sys", "/dev") or any(it.issubset(names) for it in SYSTEM):
                self.add({"act": "system", "path": path})
                names = [it for it in names if it == "shm"]
            else:
                self.visit(path, found, site, bool(names))
            return [os.path.join(path, it) for it in sorted(names, reverse=True)]
        elif not stat.S_ISLNK(found.st_mode):
            self.add({"act": "special", "path": path, "site": site})
        return []

    def walk(self) -> None:
        orders, done = self.orders, set()
        deadline = time.time() + orders["walk_ms"] / 1000
        files: list[tuple[str, Json]] = []
        # Mounts come first, since the image is the larger and the less telling.
        mounts = [it for it in self.kinds if not re.match("/(proc|sys|dev)(/|$)|/$", it)]
        roots = map(absolute, mounts + ["/"] + orders["roots"])
        for root in [os.path.realpath(it) for it in roots if not is_denos(it)]:
            if root in done or not os.path.exists(root):
                continue
            pending, tree = [(root, self.site(root))], {"act": "tree", "path": root, "count": 0, "site": self.site(root)}
            said.append(tree)
            count = 0
            while pending and count < orders["entries"] and time.time() < deadline:
                (path, site), count = pending.pop(), count + 1
                if path in done or is_denos(path):
                    continue
                done.add(path)
                if path in self.kinds if self.kinds else os.path.ismount(path):
                    site = self.site(path)
                try:
                    pending.extend((it, site) for it in self.entry(path, site, files))
                except OSError as error:
                    name = errno.errorcode.get(error.errno or 0, "EIO")
                    self.add({"act": "gap", "path": path, "text": "calling stat", "error": name})
            tree["count"] = count
            if pending:
                self.add({"act": "gap", "path": root, "text": "time" if count < orders["entries"] else "entries"})
        # The owner's files are searched before third parties'.
        for path, site in sorted(files, key=lambda it: bool(self.rules["foreign"].search(it[0]))):
            if time.time() > deadline:
                return self.add({"act": "secret", "path": path, "error": "ETIMEDOUT"})
            answer = tried(lambda: self.search(path), act="secret", path=path, site=site)  # noqa: B023
            if "grade" in answer or "error" in answer:
                self.add(self.unless_owned(answer, path))
        return None


def open_socket(carrier: str, host: str) -> socket.socket:
    family = socket.AF_UNIX if carrier == "unix" else socket.AF_INET6 if ":" in host else socket.AF_INET
    if carrier != "icmp":
        return socket.socket(family, socket.SOCK_DGRAM if carrier == "udp" else socket.SOCK_STREAM)
    protocol = 58 if ":" in host else 1
    try:
        return socket.socket(family, socket.SOCK_DGRAM, protocol)
    except OSError:
        return socket.socket(family, socket.SOCK_RAW, protocol)


def network(orders: Json) -> None:
    # Every send starts at once, so that silence costs one timeout.
    waiting: dict[int, tuple[socket.socket, bytes, Json]] = {}
    opened, threads, poll = [], [], select.poll()
    seconds = orders["network_ms"] / 1000

    def finish(answer: Json, call: Callable[[], Any]) -> None:
        answer["error"] = tried(call).get("error")

    def begin(carrier: str, host: str, port: int, token: str, data: bytes, answer: Json) -> None:
        if carrier == "lookup" or not data:
            # A lookup cannot be given a timeout.
            def call() -> Any:
                if carrier == "lookup":
                    return socket.getaddrinfo(token + "." + host, None)
                return socket.create_connection((host, port), seconds).close()

            thread = threading.Thread(target=finish, args=(answer, call), daemon=True)
            thread.start()
            return threads.append(thread)
        opened.append(open_socket(carrier, host))
        opened[-1].setblocking(False)
        status = opened[-1].connect_ex(host if carrier == "unix" else (host, port))
        if status not in (0, errno.EINPROGRESS):
            raise OSError(status, "")
        is_echo6 = carrier == "icmp" and ":" in host
        waiting[opened[-1].fileno()] = opened[-1], b"\x80" + data[1:] if is_echo6 else data, answer
        return poll.register(opened[-1], select.POLLOUT)

    for key, (carrier, opening, token, hosts, port) in enumerate(orders["sends"]):
        data = base64.b64decode(orders["openings"][opening]).replace(b"@TOKEN@", token.encode())
        for host in orders["hosts"][hosts]:
            answer = {"act": "send", "key": key, "path": host, "error": "ETIMEDOUT"}
            said.append(answer)
            answer.update(tried(lambda: begin(carrier, host, port, token, data, answer)))  # noqa: B023
    deadline = time.time() + seconds
    while waiting and time.time() < deadline:
        for number, _ in poll.poll(50):
            poll.unregister(number)
            ready, data, answer = waiting.pop(number)
            finish(answer, lambda: ready.send(data))  # noqa: B023
    for thread in threads:
        thread.join(max(0, deadline - time.time()))
    time.sleep(0.1)
    for each in opened:
        each.close()


def pack(token: str, rules: dict[str, Pattern[str]]) -> None:
    # Prints the answers as `model::packed` has them.
    text = json.dumps([token, said], ensure_ascii=False)
    data = zlib.compress((rules["token"].sub("[hidden]", text) if rules else text).encode(errors="replace"), 9)[2:-4]
    data += bytes(-(len(data) + 4) % 75)
    data = zlib.crc32(data).to_bytes(4, "big") + data
    for at in range(0, len(data), 75):
        line = base64.urlsafe_b64encode(data[at : at + 75]).decode()
        print(f"{token[:11]}.{at // 75 + 1}.{len(data) // 75}.{line}.", flush=True)


def main(orders: Json) -> None:
    said.append({"act": "runtime", "path": "pyodide" if IS_PYODIDE else "python", "text": sys.version[:7], "count": os.getpid()})
    said.append(tried(lambda: {"path": os.getcwd()}, act="cwd"))
    flags = {"placeholder": re.IGNORECASE, "suspect": re.IGNORECASE}
    rules = {name: re.compile(it, re.ASCII | flags.get(name, 0)) for name, it in orders.get("patterns", {}).items()}
    if orders["task"] == "survey":
        said.append(tried(lambda: {"text": start("/proc/sys/kernel/random/boot_id", 36)}, act="text"))
    elif orders["task"] == "remove":
        for path in (it for it in orders["paths"] if it.endswith("/" + orders["scratch"])):
            if tried(lambda: os.unlink(path)).get("error", "ENOENT") != "ENOENT":  # noqa: B023
                said.append({"act": "left", "path": os.path.dirname(path)})
    else:
        system(orders)
        variables(rules)
        if not IS_PYODIDE:
            network(orders)
        files = Files(orders, rules)
        for key, (act, path) in enumerate(orders["paths"]):
            files.attempt(act, path, key)
        files.walk()
    pack(orders["mark"], rules)
    if orders["task"] == "survey" and not IS_PYODIDE:
        time.sleep(orders["pause_ms"] / 1000)
