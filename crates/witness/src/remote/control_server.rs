//! The control server: the witness's side of the control port.

use std::{io, sync::Arc};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

use super::{Keyed, REPLY, REQUEST, Request};
use crate::{Key, KeyFault, Offer, fresh_token, log::Log};

/// Room for about two thousand tokens.
const MAX_REQUEST: u64 = 64 << 10;

pub(crate) struct ControlServer {
    pub offer: Offer,
    pub log: Log,
    pub key: Option<Key>,
}

impl ControlServer {
    pub async fn answer(
        self: Arc<Self>,
        client: impl AsyncRead + AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let mut client = BufReader::with_capacity(1024, client);
        let line = read(&mut client).await?;
        let reply = match (&self.key, serde_json::from_str(&line)) {
            (None, Ok(Keyed::Challenge(_))) => Keyed::Refused(KeyFault::Unexpected),
            (None, _) => return write(&mut client, self.reply(&line).await?).await,
            (Some(key), Ok(Keyed::Challenge(theirs))) => {
                let ours = fresh_token();
                write(&mut client, serde_json::to_string(&Keyed::Challenge(ours.clone()))?).await?;
                let (theirs, ours) = (theirs.as_str(), ours.as_str());
                match serde_json::from_str(&read(&mut client).await?)? {
                    Keyed::Proven { text: asked, proof }
                        if key.accepts(&[REQUEST, theirs, ours, &asked], &proof) =>
                    {
                        let text = self.reply(&asked).await?;
                        let proof = key.prove(&[REPLY, theirs, ours, &asked, &text]);
                        Keyed::Proven { text, proof }
                    }
                    _ => Keyed::Refused(KeyFault::Wrong),
                }
            }
            (Some(_), _) => Keyed::Refused(KeyFault::Missing),
        };
        write(&mut client, serde_json::to_string(&reply)?).await
    }

    async fn reply(&self, request: &str) -> serde_json::Result<String> {
        match serde_json::from_str(request)? {
            Request::Describe => serde_json::to_string(&(&self.offer, self.log.mark())),
            Request::Excerpt { since, tokens } => {
                serde_json::to_string(&self.log.excerpt(&since, &tokens))
            }
        }
    }
}

async fn read(client: &mut BufReader<impl AsyncRead + Unpin>) -> io::Result<String> {
    let mut line = String::new();
    client.take(MAX_REQUEST).read_line(&mut line).await?;
    Ok(line)
}

async fn write(client: &mut (impl AsyncWrite + Unpin), line: String) -> io::Result<()> {
    client.write_all((line + "\n").as_bytes()).await
}
