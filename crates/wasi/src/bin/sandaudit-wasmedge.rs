//! The probe with the sockets that WasmEdge adds to preview 1.

fn main() {
    #[cfg(target_env = "p1")]
    wasi_probe::run(wasi_probe::edge::send_all);
}
