use std::net::{IpAddr, Ipv4Addr, UdpSocket};

use sandaudit_model::wire::Protocol;

use super::*;
use crate::fresh_token;

const ENDPOINT: Endpoint = Endpoint { protocol: Protocol::Udp, port: 443 };

fn arrive(log: &Log, origin: u32) -> Token {
    let token = fresh_token();
    log.record(&token, ENDPOINT, IpAddr::from(Ipv4Addr::from_bits(origin)).into());
    token
}

#[test]
fn a_flood_pushes_out_only_its_own_tokens_and_admits_it() {
    let log = Log::holding(1000);
    let mark = log.mark();
    let (others, own, unsent) = (arrive(&log, 1), arrive(&log, 2), fresh_token());
    (0..3000).for_each(|_| drop(arrive(&log, 2)));
    let bystander = log.excerpt(&mark, &[others.clone(), unsent]);
    assert!(bystander.is_whole && bystander.arrivals.keys().eq([&others]));
    let flooder = log.excerpt(&mark, std::slice::from_ref(&own));
    assert!(!flooder.is_whole && flooder.arrivals.is_empty());
    assert_eq!(flooder.gaps.unwrap().tokens, [own].into());
}

#[test]
fn a_flood_from_everywhere_is_bounded_and_never_hides_an_arrival() {
    let log = Log::holding(100);
    let mark = log.mark();
    let first = [arrive(&log, 0)];
    for origin in 1..2200 {
        arrive(&log, origin);
        let excerpt = log.excerpt(&mark, &first);
        assert_eq!(excerpt.is_whole, excerpt.arrivals.len() == 1);
    }
    assert!(log.excerpt(&mark, &first).gaps.is_none());
    assert!(log.excerpt(&log.mark(), &first).is_whole);
    let state = log.state();
    assert_eq!([state.arrivals.len(), state.order.len(), state.by_origin.len()], [100; 3]);
}

#[test]
fn a_restart_is_admitted() {
    let excerpt = Log::new().excerpt(&Log::new().mark(), &[]);
    assert!(!excerpt.is_whole && excerpt.gaps.is_none());
}

#[test]
fn what_the_kernel_drops_is_admitted_to_the_audits_of_that_time() {
    let (log, socket) = (Log::new(), UdpSocket::bind("127.0.0.1:0").unwrap());
    socket2::SockRef::from(&socket).set_recv_buffer_size(1).unwrap();
    log.watch(ENDPOINT, socket.try_clone().unwrap().into());
    let mark = log.mark();
    assert!(log.excerpt(&mark, &[]).is_whole);
    for _ in 0..100 {
        socket.send_to(&[0; 1000], socket.local_addr().unwrap()).unwrap();
    }
    let later = log.mark();
    assert_eq!(log.excerpt(&mark, &[]).gaps.unwrap().endpoints, [ENDPOINT]);
    assert!(log.excerpt(&later, &[]).is_whole);
}

#[test]
fn a_full_queue_of_connections_is_admitted() {
    let (log, listener) = (Log::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    socket2::SockRef::from(&listener).listen(0).unwrap();
    log.watch(ENDPOINT, listener.try_clone().unwrap().into());
    let (mark, address) = (log.mark(), listener.local_addr().unwrap());
    let timeout = std::time::Duration::from_millis(100);
    let clients = [(); 3].map(|()| std::net::TcpStream::connect_timeout(&address, timeout));
    assert!(clients.iter().any(Result::is_err));
    assert_eq!(log.excerpt(&mark, &[]).gaps.unwrap().endpoints, [ENDPOINT]);
}
