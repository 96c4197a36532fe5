//! Requests through `wasi:http`.

use sandaudit_model::portable::{Carrier, Tries, Try};
use wasip2::http::{
    outgoing_handler,
    types::{ErrorCode, Fields, OutgoingRequest, Scheme},
};

use crate::network::{Failure, Pending, send_with};

pub fn send_all(tries: &Tries) -> Vec<Try> {
    send_with(tries, |parcel| {
        let peer = parcel.peer().filter(|_| parcel.carrier == Carrier::Http)?;
        let request = OutgoingRequest::new(Fields::new());
        request.set_scheme(Some(&Scheme::Http)).ok()?;
        request.set_authority(Some(&peer.to_string())).ok()?;
        request.set_path_with_query(Some(&format!("/{}", parcel.token))).ok()?;
        let wait = |response: outgoing_handler::FutureIncomingResponse| {
            Box::new(move || match response.get() {
                Some(Ok(Err(code))) => Err(name(code)),
                answer => Ok(answer.is_some()),
            }) as Pending
        };
        Some(outgoing_handler::handle(request, None).map(wait).map_err(name))
    })
}

fn name(code: ErrorCode) -> Failure {
    match code {
        ErrorCode::HttpRequestDenied | ErrorCode::DestinationIpProhibited => "EACCES",
        ErrorCode::DestinationIpUnroutable => "ENETUNREACH",
        ErrorCode::ConnectionTimeout => "ETIMEDOUT",
        _ => "ECONNREFUSED",
    }
    .into()
}
