// The types of `model::portable`, and what probe.js uses of Deno.

export interface Site {
  top: string;
  device: number;
  kind?: string;
  size?: number;
}

export interface Try {
  act: string;
  path?: string;
  error?: string;
  text?: string;
  count?: number;
  key?: number;
  grade?: string;
  site?: Site;
}

export interface Orders {
  mark: string;
  task: "survey" | "probe" | "remove";
  pause_ms: number;
  scratch: string;
  walk_ms: number;
  network_ms: number;
  entries: number;
  user?: number;
  paths: [act: string, path: string][];
  roots: string[];
  queries: { act: string; within: string[]; except: string[]; private: boolean }[];
  secrets: "skip" | "names" | "contents";
  granted_secrets: string[];
  variables: string[];
  decoy?: string;
  process?: number;
  runs_true: boolean;
  openings: string[];
  hosts: string[][];
  sends: [carrier: string, opening: number, token: string, hosts: number, port: number][];
  patterns: Record<"token" | "placeholder" | "suspect" | "generated" | "opaque" | "credential" | "foreign", string>;
}

declare global {
  const Deno: {
    version: { deno: string };
    build: { os: string };
    env: { toObject(): Record<string, string> };
    permissions: { querySync(descriptor: { name: string; path?: string }): { state: string; partial: boolean } };
  };
}
