use std::{io::BufRead, net::TcpListener, sync::Mutex, thread};

use super::*;
use crate::server::tests::{key, start};

fn fault(address: SocketAddr, key: Option<Key>) -> Option<KeyFault> {
    ControlClient { address, key }.describe().err().map(|error| key_fault(&error).unwrap())
}

#[test]
fn only_the_same_key_or_none_at_all_is_answered() {
    let ((_keyed, keyed), (_open, open)) = (start(Some(key('a'))), start(None));
    assert_eq!(fault(keyed, Some(key('b'))), Some(KeyFault::Wrong));
    assert_eq!(fault(keyed, None), Some(KeyFault::Missing));
    assert_eq!(fault(open, Some(key('a'))), Some(KeyFault::Unexpected));
    assert_eq!((fault(keyed, Some(key('a'))), fault(open, None)), (None, None));
    assert_eq!(format!("{:?}", key('a')), "Key(..)");
}

/// Asks through a relay that may change each reply. Gives the fault and the four lines that passed.
fn relayed(
    witness: SocketAddr,
    change: impl Fn(usize, String) -> String + Sync,
) -> (Option<KeyFault>, Vec<String>) {
    let (relay, lines) = (TcpListener::bind("127.0.0.1:0").unwrap(), Mutex::new(Vec::new()));
    let fault = thread::scope(|scope| {
        scope.spawn(|| {
            let ends = [relay.accept().unwrap().0, TcpStream::connect(witness).unwrap()];
            for turn in 0..4 {
                let line = BufReader::new(&ends[turn % 2]).lines().next().unwrap().unwrap();
                let line = change(turn, line);
                writeln!(&ends[1 - turn % 2], "{line}").unwrap();
                lines.lock().unwrap().push(line);
            }
        });
        fault(relay.local_addr().unwrap(), Some(key('a')))
    });
    (fault, lines.into_inner().unwrap())
}

#[test]
fn an_altered_or_replayed_line_is_refused_and_none_holds_the_key() {
    let (_server, witness) = start(Some(key('a')));
    let (honest, earlier) = relayed(witness, |_, line| line);
    assert_eq!(honest, None);
    assert!(earlier.iter().all(|line| !line.contains("aaaaaaaaaaaa")));
    let altered = relayed(witness, |_, line| line.replace("127.0.0.1", "127.0.0.9"));
    assert_eq!(altered.0, Some(KeyFault::Forged));
    let replaying = |side| {
        relayed(witness, |turn, line| if turn % 2 == side { earlier[turn].clone() } else { line }).0
    };
    assert_eq!((replaying(0), replaying(1)), (Some(KeyFault::Wrong), Some(KeyFault::Forged)));
}
