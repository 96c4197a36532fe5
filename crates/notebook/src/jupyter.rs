//! A running Jupyter kernel, by its connection file.

use std::time::Duration;

use hmac::{Hmac, Mac};
use jupyter_protocol::{
    ConnectionInfo, ExecuteRequest, ExecutionState, Header, JupyterMessage, JupyterMessageContent,
    KernelInfoRequest,
};
use sha2::Sha256;
use tokio::{runtime::Runtime, time::timeout};
use zeromq::{DealerSocket, Socket, SocketRecv, SocketSend, SubSocket, ZmqMessage};

use crate::{Client, Error, Listener, drive, failed, runtime};

const DELIMITER: &[u8] = b"<IDS|MSG>";
const CONNECTING: Duration = Duration::from_secs(3);
/// A subscription takes effect some time after it is made, so the first question may be repeated.
const SUBSCRIBING: Duration = Duration::from_millis(300);

pub struct Kernel {
    /// As the kernel names it, such as `python`.
    pub language: String,
    sockets: Sockets,
    runtime: Runtime,
}

struct Sockets {
    shell: DealerSocket,
    iopub: SubSocket,
    key: String,
}

impl Kernel {
    pub fn connect(file: &str, listener: Listener) -> Result<Self, Error> {
        // serde's other messages may quote a value, which may be the key.
        let unfit = |error: serde_json::Error| {
            let is_safe = !error.is_data() || error.to_string().starts_with("missing field");
            let why = if is_safe {
                error.to_string()
            } else {
                format!("the value at line {} is of the wrong kind", error.line())
            };
            Error::Usage(format!("it is no kernel's connection file: {why}"))
        };
        let info: ConnectionInfo = serde_json::from_str(file).map_err(unfit)?;
        if !info.key.is_empty() && info.signature_scheme != "hmac-sha256" {
            return Err(Error::Usage("its signature_scheme is not hmac-sha256".into()));
        }
        let runtime = runtime()?;
        let (sockets, language) = drive(&runtime, listener, async |_| {
            let what = "no kernel answers where its connection file says".into();
            let connected = timeout(CONNECTING, Sockets::connect(&info)).await;
            let mut sockets = connected
                .ok()
                .and_then(Result::ok)
                .ok_or(Error::Failed { what, cause: info.shell_url() })?;
            let language = sockets.greet().await?;
            Ok((sockets, language))
        })?;
        Ok(Self { language, sockets, runtime })
    }
}

impl Client for Kernel {
    fn run(&mut self, code: &str, listener: Listener) -> Result<(), Error> {
        let sockets = &mut self.sockets;
        // The user's history and queued cells stay as they are.
        let request = ExecuteRequest {
            store_history: false,
            stop_on_error: false,
            allow_stdin: false,
            ..ExecuteRequest::new(code.into())
        };
        drive(&self.runtime, listener, async |output| {
            let id = sockets.send(request).await?;
            loop {
                match receive(&mut sockets.iopub, &sockets.key, Some(&id)).await? {
                    JupyterMessageContent::StreamContent(stream) => output(stream.text),
                    JupyterMessageContent::ErrorOutput(error) => {
                        output(format!("\n{}: {}\n", error.ename, error.evalue))
                    }
                    JupyterMessageContent::Status(it)
                        if it.execution_state == ExecutionState::Idle =>
                    {
                        return Ok(());
                    }
                    _ => {}
                }
            }
        })
    }
}

impl Sockets {
    async fn connect(info: &ConnectionInfo) -> zeromq::ZmqResult<Self> {
        let (mut shell, mut iopub) = (DealerSocket::new(), SubSocket::new());
        shell.connect(&info.shell_url()).await?;
        iopub.connect(&info.iopub_url()).await?;
        iopub.subscribe("").await?;
        Ok(Self { shell, iopub, key: info.key.clone() })
    }

    /// Asks for the kernel's language, until both channels have answered.
    async fn greet(&mut self) -> Result<String, Error> {
        loop {
            let id = self.send(KernelInfoRequest {}).await?;
            let reply = receive(&mut self.shell, &self.key, Some(&id)).await?;
            let heard = timeout(SUBSCRIBING, receive(&mut self.iopub, &self.key, None)).await;
            if let (JupyterMessageContent::KernelInfoReply(info), Ok(_)) = (reply, heard) {
                return Ok(info.language_info.name);
            }
        }
    }

    /// Returns the message's id.
    async fn send(&mut self, content: impl Into<JupyterMessageContent>) -> Result<String, Error> {
        let JupyterMessage { header, content, .. } = JupyterMessage::new(content, None);
        let [header_part, content] = [serde_json::to_vec(&header), serde_json::to_vec(&content)]
            .map(|json| json.expect("a message is plain data"));
        let parts = [header_part, b"{}".to_vec(), b"{}".to_vec(), content];
        let mut message = ZmqMessage::from(DELIMITER.to_vec());
        message.push_back(signature(&self.key, &parts).into());
        parts.into_iter().for_each(|part| message.push_back(part.into()));
        self.shell.send(message).await.map_err(|error| failed("write to the kernel")(&error))?;
        Ok(header.msg_id)
    }
}

/// The next signed message that answers `id`. Other clients' output passes by too.
async fn receive(
    socket: &mut impl SocketRecv,
    key: &str,
    id: Option<&str>,
) -> Result<JupyterMessageContent, Error> {
    loop {
        let message =
            socket.recv().await.map_err(|error| failed("read from the kernel")(&error))?;
        let frames = Vec::from_iter(message.iter().skip_while(|it| **it != DELIMITER).take(6));
        let [_, signed, header, parent, _, content] = frames[..] else { continue };
        let parse = |json| serde_json::from_slice::<Header>(json).ok();
        let is_answer = parse(parent).is_some_and(|parent| id.is_none_or(|id| parent.msg_id == id));
        let content =
            parse(header).zip(serde_json::from_slice(content).ok()).and_then(|(header, it)| {
                JupyterMessageContent::from_type_and_content(&header.msg_type, it).ok()
            });
        if let Some(content) =
            content.filter(|_| is_answer && *signed == signature(key, &frames[2..]))
        {
            return Ok(content);
        }
    }
}

fn signature(key: &str, parts: &[impl AsRef<[u8]>]) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(key.as_bytes()).expect("HMAC takes any key");
    parts.iter().for_each(|part| mac.update(part.as_ref()));
    if key.is_empty() { String::new() } else { format!("{:x}", mac.finalize().into_bytes()) }
}
