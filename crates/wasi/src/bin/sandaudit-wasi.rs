//! The probe with what WASI itself has: files in preview 1, and sockets too in preview 2.

fn main() {
    #[cfg(target_env = "p1")]
    wasi_probe::run(|_| Vec::new());
    #[cfg(target_env = "p2")]
    wasi_probe::run(wasi_probe::sockets::send_all);
}
