//! Sends the tokens through `wasi:http`, which needs no socket.

fn main() {
    #[cfg(target_env = "p2")]
    wasi_probe::run_network(wasi_probe::http::send_all);
}
