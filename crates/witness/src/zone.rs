//! The DNS zone. The witness never recurses, and never answers an answer.

use std::net::IpAddr;

use hickory_proto::{
    op::{Edns, Message, MessageType, OpCode, Query, ResponseCode},
    rr::{
        DNSClass, Name, RData, Record, RecordType,
        rdata::{NS, SOA},
    },
};

/// The zone that the witness answers for, and the addresses that it gives for any name in it.
#[derive(Clone, Default)]
pub(crate) struct Zone {
    pub name: Option<Name>,
    pub addresses: Vec<IpAddr>,
}

impl Zone {
    /// Answers over UDP. An answer that would be larger than its query is truncated (TC).
    pub fn answer_datagram(&self, packet: &[u8]) -> Option<Vec<u8>> {
        let mut response = self.respond(packet)?;
        let fitting =
            |it: &Message| it.to_vec().ok().filter(|bytes| bytes.len() <= packet.len().min(512));
        fitting(&response).or_else(|| {
            response.metadata.truncation = true;
            response.answers.clear();
            response.authorities.clear();
            fitting(&response)
        })
    }

    pub fn answer_stream(&self, packet: &[u8]) -> Option<Vec<u8>> {
        let answer = self.respond(packet)?.to_vec().ok()?;
        Some([&(answer.len() as u16).to_be_bytes()[..], &answer].concat())
    }

    fn respond(&self, packet: &[u8]) -> Option<Message> {
        let request = Message::from_vec(packet).ok()?;
        let [question] = request.queries.as_slice() else { return None };
        if request.metadata.message_type != MessageType::Query {
            return None;
        }
        let mut response = Message::response(request.metadata.id, request.metadata.op_code);
        response.metadata.recursion_desired = request.metadata.recursion_desired;
        response.add_query(question.clone());
        response.edns = request.edns.as_ref().map(|_| Edns::new());
        let is_plain = request.metadata.op_code == OpCode::Query
            && question.query_class == DNSClass::IN
            && !matches!(question.query_type, RecordType::AXFR | RecordType::IXFR);
        match self.name.as_ref().filter(|zone| is_plain && zone.zone_of(&question.name)) {
            Some(zone) => self.fill(zone, question, &mut response)?,
            None => response.metadata.response_code = ResponseCode::Refused,
        }
        Some(response)
    }

    /// Adds the records. Every name exists, so QNAME minimisation goes on to the end. The TTL is 0,
    /// so each query comes here, and the parent's delegation stays in force.
    fn fill(&self, zone: &Name, question: &Query, response: &mut Message) -> Option<()> {
        let (server, mailbox) =
            (zone.prepend_label("ns").ok()?, zone.prepend_label("hostmaster").ok()?);
        let start = RData::SOA(SOA::new(server.clone(), mailbox, 1, 3600, 600, 86400, 0));
        let at_apex = [start.clone(), RData::NS(NS(server))];
        let at_apex = at_apex.into_iter().filter(|_| question.name == *zone);
        let mut data = self.addresses.iter().map(|address| RData::from(*address)).chain(at_apex);
        response.metadata.authoritative = true;
        match data.find(|data| data.record_type() == question.query_type) {
            Some(data) => response.add_answer(Record::from_rdata(question.name.clone(), 0, data)),
            None => response.add_authority(Record::from_rdata(zone.clone(), 0, start)),
        };
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use RecordType::{A, AAAA, ANY, AXFR, NS, SOA, TXT};

    use super::*;

    fn zone() -> Zone {
        let name = Some(Name::from_ascii("witness.test.").unwrap());
        Zone { name, addresses: vec![[192, 0, 2, 1].into()] }
    }

    fn question(name: &str, kind: RecordType, edns: Option<Edns>) -> Vec<u8> {
        let mut message = Message::new(7, MessageType::Query, OpCode::Query);
        message.metadata.recursion_desired = true;
        message.add_query(Query::query(Name::from_ascii(name).unwrap(), kind)).edns = edns;
        message.to_vec().unwrap()
    }

    fn ask(name: &str, kind: RecordType) -> Message {
        Message::from_vec(&zone().answer_stream(&question(name, kind, None)).unwrap()[2..]).unwrap()
    }

    #[test]
    fn the_zone_has_what_a_resolver_needs() {
        let kinds =
            |records: &[Record]| records.iter().map(Record::record_type).collect::<Vec<_>>();
        for (name, kind, exists) in [
            ("a.B.Witness.Test.", A, true),
            ("ns.witness.test.", A, true),
            ("WITNESS.test.", NS, true),
            ("witness.test.", SOA, true),
            ("b.witness.test.", NS, false),
            ("b.witness.test.", AAAA, false),
        ] {
            let answer = ask(name, kind);
            assert!(answer.metadata.authoritative);
            assert_eq!(answer.metadata.response_code, ResponseCode::NoError);
            assert_eq!(answer.queries[0].name.to_ascii(), name);
            let wanted = if exists { (vec![kind], vec![]) } else { (vec![], vec![SOA]) };
            assert_eq!((kinds(&answer.answers), kinds(&answer.authorities)), wanted);
        }
    }

    #[test]
    fn it_neither_recurses_nor_transfers() {
        for (name, kind) in [("other.test.", A), (".", NS), ("witness.test.", AXFR)] {
            let answer = ask(name, kind);
            assert_eq!(answer.metadata.response_code, ResponseCode::Refused);
            assert!(!answer.metadata.recursion_available && answer.all_sections().count() == 0);
        }
    }

    #[test]
    fn no_datagram_is_larger_than_its_question_or_answered_in_turn() {
        for name in [".", "other.test.", "witness.test.", "x.WITNESS.test."] {
            for kind in [A, AAAA, ANY, AXFR, NS, SOA, TXT] {
                for edns in [None, Some(Edns::new())] {
                    let asked = question(name, kind, edns);
                    let answer = zone().answer_datagram(&asked).unwrap();
                    assert!(answer.len() <= asked.len(), "{name} {kind}");
                    assert_eq!(zone().answer_datagram(&answer), None);
                    let is_cut = Message::from_vec(&answer).unwrap().metadata.truncation;
                    assert_eq!(is_cut, ask(name, kind).all_sections().count() > 0);
                }
            }
        }
    }
}
