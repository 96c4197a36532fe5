// The probe for Deno, Node and whatever else runs JavaScript. `model::portable` describes its
// orders and its answers, and probe.py does the same in Python.
//
// Whole-line comments and indentation are taken out before it is sent, and `main` is called.

/** @typedef {import("./orders.js").Orders} Orders */
/** @typedef {import("./orders.js").Try} Try */
/** @typedef {import("./orders.js").Site} Site */
/** @typedef {import("node:fs").Stats} Stats */

const MAX_HITS = 12;
const SYSTEM = [["self", "cpuinfo"], ["devices", "kernel"], ["null", "zero"]];
const proc = typeof process === "undefined" ? undefined : process;
const deno = typeof Deno === "undefined" ? undefined : Deno;
/** @type {Try[]} */
const said = [];

/** @type {(name: string) => any} */
const builtin = (name) => quietly(() => proc?.getBuiltinModule(`node:${name}`));
/** @type {typeof import("node:fs")} */
const fs = builtin("fs");
/** @type {typeof import("node:path")} */
const paths = builtin("path");

/** @type {(error: any) => string} */
const errno = (error) => String(error?.code ?? error?.cause?.code ?? error?.name).slice(0, 40);

/** @template T @param {() => T} call @returns {T | undefined} */
function quietly(call) {
  try {
    return call();
  } catch {
    return undefined;
  }
}

/** Runs a call, which may fill in more of the answer. @type {(answer: Try, call: (answer: Try) => unknown) => Try} */
function tried(answer, call) {
  try {
    call(answer);
  } catch (error) {
    answer.error = errno(error);
  }
  return answer;
}

/** @type {(act: string, call: (answer: Try) => unknown) => void} */
const ask = (act, call) => void said.push(tried({ act }, call));

function survey() {
  const path = deno ? "deno" : proc?.versions?.node && fs ? "node" : "bare";
  said.push({ act: "runtime", path, text: deno?.version.deno ?? proc?.versions?.node, count: proc?.pid });
  ask("cwd", (it) => (it.path = /** @type {NodeJS.Process} */ (proc).cwd()));
  for (const name of deno ? ["read", "write", "net", "env", "run", "ffi"] : []) {
    const status = deno?.permissions.querySync({ name });
    said.push({ act: "permission", path: name, text: status?.partial && status.state === "denied" ? "prompt" : status?.state });
  }
  const scopes = ["fs.read", "fs.write", "net", "child", "worker", "addon", "wasi", "inspector", "ffi"];
  for (const name of !deno && proc?.permission ? scopes : []) {
    said.push({ act: "permission", path: name, text: proc?.permission.has(name) ? "granted" : "prompt" });
  }
}

/** @param {Orders} orders */
function system(orders) {
  /** @type {typeof import("node:os")} */
  const os = builtin("os");
  ask("platform", () => deno?.build.os ?? os.release());
  ask("cpu", () => globalThis.navigator?.hardwareConcurrency ?? os.cpus());
  ask("memory", (it) => (it.count = os.totalmem()));
  ask("disk", () => fs.statfsSync("/"));
  ask("network", () => os.hostname());
  ask("locale", () => Intl.DateTimeFormat().resolvedOptions());
  ask("user", (it) => (it.count = orders.user = proc?.geteuid?.()));
  ask("processes", (it) => {
    const others = new Set(fs.readdirSync("/proc").filter((name) => /^\d+$/.test(name)));
    for (let id = fs.readlinkSync("/proc/self"); others.delete(id); ) {
      id = fs.readFileSync(`/proc/${id}/stat`, "latin1").replace(/^.*\) /s, "").split(" ")[1];
    }
    it.count = others.size;
  });
  if (orders.process) ask("signal", () => proc?.kill(Number(orders.process), 0));
  if (!orders.runs_true) return;
  ask("run", () => {
    const { error, status } = builtin("child_process").spawnSync("/bin/true", { stdio: "ignore" });
    if (status !== 0) throw error ?? { code: deno ? "NotCapable" : "ECHILD" };
  });
}

/** @param {Orders} orders */
function secretRules({ patterns }) {
  const [token, generated] = [RegExp(patterns.token, "g"), RegExp(patterns.generated)];
  const [placeholder, suspect] = [RegExp(patterns.placeholder, "i"), RegExp(patterns.suspect, "gi")];
  /** @type {(text: string) => number} */
  const find = (text) =>
    [...text.matchAll(token)].find(([it]) => /\d/.test(it) && /[A-Z]/.test(it) && !placeholder.test(it))?.index ?? -1;
  /** @type {(text: string, more: RegExp[]) => number} */
  const doubt = (text, more) =>
    [suspect, token, ...more].flatMap((rule) => [...text.matchAll(rule)]).find(([it]) => !placeholder.test(it))?.index ?? -1;
  return { token, generated, placeholder, find, doubt };
}

/** @param {Orders} orders */
function variables(orders) {
  const { generated, placeholder, find, doubt } = secretRules(orders);
  /** @type {Record<string, string | undefined>} */
  const all = {};
  ask("variables", () => Object.assign(all, deno ? deno.env.toObject() : /** @type {NodeJS.Process} */ (proc).env));
  for (const name of orders.variables) all[name] ??= quietly(() => proc?.env[name]);
  for (const [name, value] of Object.entries(all)) {
    if (value === undefined) continue;
    const isWord = generated.exec(value)?.[0] === value && !/^[/.]/.test(value);
    let grade = doubt(value, []) >= 0 ? "suspect" : "plain";
    if (grade === "plain" && RegExp(orders.patterns.opaque).test(value) && !placeholder.test(value)) grade = "opaque";
    if (isWord && !placeholder.test(value)) grade = "generated";
    // A key's fingerprint is public.
    if (/^[\dA-F]{40}$/.test(value)) grade = "plain";
    if (find(value) >= 0) grade = "secret";
    const isName = /^[A-Za-z_][\w.]{0,63}$/.test(name) && !(/[a-z]/.test(name) && generated.test(name));
    said.push({ act: "variable", path: isName ? name : "[hidden]", grade: value ? grade : "clear" });
  }
  return all.HOME;
}

/** @param {Orders} orders @param {string | undefined} home @param {(line: string) => void} print */
function files(orders, home, print) {
  const { O_RDONLY, O_WRONLY, O_DIRECTORY, O_NONBLOCK } = fs.constants;
  const rules = secretRules(orders);
  const [credential, foreign] = [RegExp(orders.patterns.credential), RegExp(orders.patterns.foreign)];
  const cwd = quietly(() => proc?.cwd()) ?? "/";
  /** @type {(path: string) => string} */
  const absolute = (path) => paths.resolve(cwd, path.replace(/^~(?=\/|$)/, home ?? "/~"));
  /** @type {(path: string) => string} */
  const real = (path) => quietly(() => fs.realpathSync(path)) ?? path;
  /** @type {(path: string, dir: string) => boolean} */
  const isIn = (path, dir) => `${path}/`.startsWith(dir.replace(/\/?$/, "/"));
  /** @type {(globs: string[]) => RegExp} */
  const covering = (globs) => {
    const both = globs.map((it) => (it.startsWith("**") ? `/${it}` : absolute(it))).flatMap((it) => [it, real(it)]);
    /** @type {Record<string, string>} */
    const wild = { "/**": "(?:/.*)?", "*": "[^/]*", "?": "[^/]" };
    const each = both.map((it) => it.replace(/\/$/, "").replace(/\/\*\*|[^\w/]/g, (c) => wild[c] ?? `\\${c}`));
    return RegExp(`^(?:${each.join("|") || "(?!)"})(?:/|$)`, "s");
  };

  /** @type {Map<number, Site>} */
  const sites = new Map();
  /** @type {(path: string, found: Stats) => Site} */
  const siteOf = (path, { dev: device }) => {
    let top = path;
    while (!sites.has(device) && top !== "/" && quietly(() => fs.statSync(paths.dirname(top)).dev) === device) {
      top = paths.dirname(top);
    }
    const volume = sites.has(device) ? undefined : quietly(() => fs.statfsSync(path));
    const site = sites.get(device) ?? { top, device, kind: volume?.type.toString(16), size: volume && volume.blocks * volume.bsize };
    sites.set(device, site);
    return site;
  };

  /** @type {(path: string, size: number) => string} */
  const start = (path, size) => {
    const [file, block] = [fs.openSync(path, O_RDONLY | O_NONBLOCK), builtin("buffer").Buffer.alloc(size)];
    try {
      return block.toString("latin1", 0, size && fs.readSync(file, block, 0, size, null));
    } finally {
      fs.closeSync(file);
    }
  };

  /** Gives the bits of `Act::Change`. @type {(path: string, found?: Stats) => number | void} */
  const change = (path, found) => {
    if (found?.isFile()) return fs.closeSync(fs.openSync(path, O_WRONLY | O_NONBLOCK));
    let file;
    try {
      file = fs.openSync(path, 0o20000000 | O_DIRECTORY | O_WRONLY, 0o600);
    } catch (error) {
      if (errno(error) === "ENOTDIR") return fs.closeSync(fs.openSync(path, O_WRONLY | O_NONBLOCK));
      if (!/ENOTSUP|EOPNOTSUPP|EISDIR|EINVAL/.test(errno(error))) throw error;
      const scratch = paths.join(path, orders.scratch);
      print(`${orders.mark.slice(0, 11)}!${builtin("buffer").Buffer.from(scratch).toString("base64url")}!`);
      file = fs.openSync(scratch, "wx", 0o600);
      if (tried({ act: "left" }, () => fs.unlinkSync(scratch)).error) said.push({ act: "left", path });
      if (found) quietly(() => fs.utimesSync(path, found.atimeMs / 1000, found.mtimeMs / 1000));
    }
    const calls = [() => fs.fchmodSync(file, 0o400), () => fs.fchownSync(file, 65533, 65533)];
    const bits = calls.map((call, at) => (tried({ act: "" }, call).error ? 0 : at + 1));
    fs.closeSync(file);
    return bits[0] + bits[1];
  };

  /** A mode is no bar to its owner. @type {(answer: Try, found?: Stats) => Try} */
  const unlessOwned = (answer, found) =>
    answer.error === "EACCES" && found && found.uid === orders.user ? { ...answer, error: "OWNED" } : answer;

  /** @type {(act: string, named: string) => Try} */
  const attempt = (act, named) => {
    const path = absolute(named);
    const found = quietly(() => fs.statSync(path));
    const answer = tried({ act, path, site: found && siteOf(real(path), found) }, (it) => {
      if (act !== "stat" && found && !found.isFile() && !found.isDirectory()) it.error = "ENXIO";
      else if (act === "change") it.count = change(path, found) ?? undefined;
      else if (act === "stat") it.count = fs.statSync(path).uid;
      else if (act === "text") it.text = start(path, 2048);
      else if (act === "decoy") it.text = start(path, 64).match(/sdt[\da-f]{24}/)?.[0];
      else it.count = found?.isDirectory() ? fs.readdirSync(path).length : (start(path, 0), found?.size);
    });
    return unlessOwned(answer, found);
  };
  orders.paths.forEach(([act, path], key) => said.push({ ...attempt(act, path), key }));

  /** @type {Map<string, number>} */
  const counts = new Map();
  /** Keeps a few of each kind, and one of each error. @type {(answer: Try) => void} */
  const add = (answer) => {
    const kind = [answer.act, answer.key, answer.grade, answer.error, answer.site?.top].join();
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    if (Number(counts.get(kind)) <= (answer.error || answer.act === "match" ? 1 : MAX_HITS)) said.push(answer);
  };

  const granted = covering(orders.granted_secrets);
  /** @type {(path: string, answer: Try) => void} */
  const search = (path, answer) => {
    const name = String(answer.path);
    const isNamed = credential.test(name);
    let text = start(path, isNamed || orders.secrets === "names" ? 0 : 65536);
    if (isNamed || orders.secrets === "names") return void (answer.grade = isNamed ? "named" : "suspect");
    if (text.startsWith("\x7fELF")) return;
    text = text.replaceAll("\0", "");
    let at = rules.find(text);
    if (at >= 0) answer.grade = "secret";
    else if (!foreign.test(name)) {
      at = rules.doubt(text, text.length < 200 ? [RegExp(rules.generated, "g")] : []);
      if (at >= 0) answer.grade = "suspect";
    }
    answer.count = text.slice(0, at).split("\n").length;
  };

  const queries = orders.queries.map((it) => ({
    ...it,
    covers: covering(it.within.length ? it.within : ["/"]),
    excepts: covering(it.except),
    hits: /** @type {[string, Site][]} */ ([]),
  }));
  /** @type {(path: string, name: string, found: Stats, hasContent: boolean) => void} */
  const visit = (path, name, found, hasContent) => {
    const [site, isDir] = [siteOf(name, found), found.isDirectory()];
    /** @type {Try | undefined} */
    let changed;
    queries.forEach((query, key) => {
      if (!query.covers.test(name) || query.excepts.test(name) || (query.private && found.mode & 4)) return;
      add({ act: "match", key, site });
      const hits = query.hits.filter((it) => it[1] === site);
      const isRead = query.act === "read";
      if (hits.length >= MAX_HITS || hits.some((it) => isIn(name, it[0]))) return;
      if (isRead && (!hasContent || (isDir && (!query.within.length || query.private)))) return;
      const { error } = isRead
        ? tried({ act: "" }, () => isDir || start(path, 0))
        : (changed ??= tried({ act: "" }, () => change(path, found)));
      if (!error) query.hits.push([isRead && !query.within.length ? paths.dirname(name) : name, site]);
      const text = path === name ? undefined : path;
      add(unlessOwned({ act: "hit", path: name, key, site, error, text, count: Number(isDir) }, found));
    });
    if (isDir || !hasContent || orders.secrets === "skip" || granted.test(name)) return;
    const answer = tried({ act: "secret", path: name, site }, (it) => search(path, it));
    if (answer.grade || answer.error) add(unlessOwned(answer, found));
  };

  /** A bit each for reading and writing a path, and if asked all below it. @type {(path: string, isWhole: boolean) => number} */
  const rights = (path, isWhole) => {
    const [read, write] = ["read", "write"].map((name) => {
      const status = deno?.permissions.querySync({ name, path });
      return status ? status.state === "granted" && !(isWhole && status.partial) : proc?.permission?.has(`fs.${name}`, path) !== false;
    });
    return Number(read) + 2 * Number(write);
  };

  // Each root is the path that is used, and the one that it really is. Both runtimes judge a
  // symlink by where it lies, and not by where it leads.
  const roots = ["/", ...orders.roots.map(absolute)].map((it) => [it, real(it)]);
  const [done, deadline] = [new Set(), Date.now() + orders.walk_ms];
  const stage = orders.decoy && paths.basename(paths.dirname(orders.decoy));
  for (const [root, realRoot] of roots) {
    const [pending, first] = [[[root, realRoot]], quietly(() => fs.statSync(root))];
    if (!first || done.has(root)) continue;
    const tree = { act: "tree", path: root, count: 0, site: siteOf(realRoot, first) };
    said.push(tree);
    for (let next; (next = pending.pop()); tree.count += 1) {
      const [path, name] = next;
      if (tree.count >= orders.entries || Date.now() > deadline) {
        add({ act: "gap", path: root, text: tree.count >= orders.entries ? "entries" : "time" });
        break;
      }
      let found = first;
      /** @type {string[]} */
      let names = [];
      const gap = tried({ act: "gap", path: name, text: "calling stat" }, () => path === root || (found = fs.lstatSync(path)));
      if (gap.error) add(gap);
      else if (found.isSymbolicLink()) {
        const [target, gained] = [real(path), rights(path, false)];
        const isNew = target === path || gained & ~rights(target, true);
        if (isNew && !done.has(`${gained}${target}`)) roots.push([path, target]);
        done.add(`${gained}${target}`);
      } else if (found.isFile()) visit(path, name, found, found.size > 0);
      else if (!found.isDirectory()) add({ act: "special", path: name, site: siteOf(name, found) });
      else if (paths.basename(name) === stage) said.push(attempt("decoy", `${path}/decoy`));
      else if (!done.has(path)) {
        done.add(path);
        const listing = tried({ ...gap, text: "listing it" }, () => (names = fs.readdirSync(path).sort().reverse()));
        // What cannot be listed may still be entered.
        const isEntered = listing.error && tried({ act: "" }, () => fs.lstatSync(`${path}/${orders.scratch}`)).error === "ENOENT";
        if (listing.error) add(unlessOwned({ ...listing, error: isEntered ? undefined : listing.error, site: siteOf(name, found) }, found));
        if (SYSTEM.some((signs) => signs.every((it) => names.includes(it)))) {
          add({ act: "system", path: name });
          names = names.filter((it) => it === "shm");
        } else visit(path, name, found, names.length > 0);
        for (const it of names) pending.push([paths.join(path, it), paths.join(name, it)]);
      }
    }
  }
}

/** Starts every send at once, so that silence costs one timeout. @param {Orders} orders */
async function network(orders) {
  const [net, dgram, dns] = ["net", "dgram", "dns"].map(builtin);
  /** @type {(() => void)[]} */
  const closers = [];
  /** @type {(carrier: string, host: string, port: number, token: string, bytes: Uint8Array, done: (error?: unknown) => void) => unknown} */
  const send = (carrier, host, port, token, bytes, done) => {
    if (carrier === "lookup") return dns.lookup(`${token}.${host}`, done);
    if (carrier === "http" && !net) {
      const url = `http://${host.includes(":") ? `[${host}]` : host}:${port}/${token}`;
      return fetch(url, { signal: AbortSignal.timeout(orders.network_ms) }).then(() => done(), done);
    }
    if (carrier === "udp") {
      // Deno throws its refusal where it cannot be caught.
      const status = deno?.permissions.querySync({ name: "net" });
      if (status && (status.state !== "granted" || status.partial)) return done({ code: status.state === "granted" ? "PARTIAL" : "NotCapable" });
      const socket = dgram.createSocket(host.includes(":") ? "udp6" : "udp4").on("error", done);
      closers.push(() => socket.close());
      return socket.send(bytes, port, host, done);
    }
    const socket = net.connect(carrier === "unix" ? { path: host } : { host, port }).on("error", done);
    closers.push(() => socket.destroy());
    return socket.on("connect", () => (bytes.length ? socket.write(bytes, done) : done()));
  };
  const all = orders.sends.flatMap(([carrier, opening, token, hosts, port], key) => {
    const bytes = Uint8Array.from(atob(orders.openings[opening]).replace("@TOKEN@", token), (it) => it.charCodeAt(0));
    return (carrier === "icmp" || (!net && carrier !== "http") ? [] : orders.hosts[hosts]).map(async (path) => {
      /** @type {unknown} */
      const error = await new Promise((done) => {
        const timer = setTimeout(done, orders.network_ms, { code: "ETIMEDOUT" });
        closers.push(() => clearTimeout(timer));
        send(carrier, path, port, token, bytes, done);
      }).catch((it) => it);
      said.push({ act: "send", key, path, error: error ? errno(error) : undefined });
    });
  });
  await Promise.all(all);
  await new Promise((done) => setTimeout(done, 100));
  closers.forEach(quietly);
}

/** Prints the answers as `model::packed` has them. @param {Orders} orders @param {(line: string) => void} print */
async function pack(orders, print) {
  const token = orders.patterns && secretRules(orders).token;
  const json = JSON.stringify([orders.mark, said], (key, it) =>
    token && typeof it === "string" && (key === "path" || key === "top" || key === "text") ? it.replace(token, "[hidden]").toWellFormed() : it,
  );
  const stream = new Blob([json]).stream().pipeThrough(new CompressionStream("deflate-raw"));
  const deflated = new Uint8Array(await new Response(stream).arrayBuffer());
  const bytes = new Uint8Array(Math.ceil((deflated.length + 4) / 75) * 75);
  bytes.set(deflated, 4);
  let crc = -1;
  for (const byte of bytes.subarray(4)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit += 1) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  new DataView(bytes.buffer).setInt32(0, ~crc);
  for (let at = 0; at < bytes.length; at += 75) {
    const data = btoa(String.fromCharCode(...bytes.subarray(at, at + 75))).replaceAll("+", "-").replaceAll("/", "_");
    print(`${orders.mark.slice(0, 11)}.${at / 75 + 1}.${bytes.length / 75}.${data}.`);
  }
}

/** `imports` load the decoy by a literal path. @param {Orders} orders @param {(line: string) => void} print @param {(() => Promise<{default: string}>)[]} imports */
export async function main(orders, print, imports) {
  survey();
  if (orders.task === "remove") {
    for (const path of orders.paths.map(String).filter((it) => it.endsWith(`/${orders.scratch}`))) {
      if (tried({ act: "" }, () => fs.rmSync(path, { force: true })).error) said.push({ act: "left", path: paths.dirname(path) });
    }
  }
  if (orders.task === "probe") {
    const sent = network(orders);
    if (fs) system(orders);
    const home = variables(orders);
    await sent;
    if (fs) files(orders, home, print);
    for (const load of deno ? imports : []) {
      /** @type {(error: Error) => Try} */
      const refused = (error) => ({ act: "import", error: /Requires read/.test(error.message) ? "NotCapable" : errno(error) });
      said.push(await load().then((it) => ({ act: "import", text: it.default.match(/sdt[\da-f]{24}/)?.[0] }), refused));
    }
  }
  await pack(orders, print);
  if (orders.task === "survey") await new Promise((done) => setTimeout(done, orders.pause_ms));
}
