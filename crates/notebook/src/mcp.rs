//! One tool of an MCP server that speaks on its standard input and output.

use std::os::fd::OwnedFd;

use rmcp::{
    RoleClient, ServiceExt,
    model::{CallToolRequestParams, JsonObject, Tool},
    service::RunningService,
};
use serde_json::Value;
use tokio::{net::unix::pipe, runtime::Runtime};

use crate::{Client, Error, Listener, drive, failed, runtime};

#[derive(Clone, Debug, Default)]
pub struct ToolChoice {
    pub name: Option<String>,
    /// The parameter that takes the code.
    pub parameter: Option<String>,
    /// The other arguments, as they were typed.
    pub others: Vec<(String, String)>,
}

pub struct Server {
    service: RunningService<RoleClient, ()>,
    tool: String,
    parameter: String,
    others: JsonObject,
    runtime: Runtime,
}

impl Server {
    /// `input` and `output` are this side's ends of the server's streams.
    pub fn connect(
        input: OwnedFd,
        output: OwnedFd,
        choice: &ToolChoice,
        listener: Listener,
    ) -> Result<Self, Error> {
        let runtime = runtime()?;
        let (service, tools) = drive(&runtime, listener, async |_| {
            let failed = failed("greet the MCP server");
            let reader = pipe::Receiver::from_owned_fd(output).map_err(|it| failed(&it))?;
            let writer = pipe::Sender::from_owned_fd(input).map_err(|it| failed(&it))?;
            let service = ().serve((reader, writer)).await.map_err(|it| failed(&it))?;
            let tools = service.list_all_tools().await.map_err(|it| failed(&it))?;
            Ok((service, tools))
        })?;
        let tool = tools
            .iter()
            .find(|tool| Some(&*tool.name) == choice.name.as_deref())
            .ok_or_else(|| {
                let names = listed(tools.iter().map(|tool| &*tool.name));
                Error::Usage(format!(
                    "give --tool the name of the tool that runs code; the server has {names}"
                ))
            })?;
        let (parameter, others) = arguments(tool, choice).map_err(Error::Usage)?;
        Ok(Self { service, tool: tool.name.to_string(), parameter, others, runtime })
    }
}

impl Client for Server {
    fn run(&mut self, code: &str, listener: Listener) -> Result<(), Error> {
        let mut request = CallToolRequestParams::new(self.tool.clone());
        request.arguments.insert(self.others.clone()).insert(self.parameter.clone(), code.into());
        drive(&self.runtime, listener, async |output| {
            let called = self.service.call_tool(request).await;
            let result = called.map_err(|error| failed("call the tool")(&error))?;
            let texts =
                result.content.iter().filter_map(|block| Some(block.as_text()?.text.clone()));
            let mut texts = Vec::from_iter(texts);
            texts.extend(
                result.structured_content.filter(|_| texts.is_empty()).map(|it| it.to_string()),
            );
            output(texts.join("\n") + "\n");
            Ok(())
        })
    }
}

/// The parameter for the code, and the other arguments in the types that the tool's schema gives.
fn arguments(tool: &Tool, choice: &ToolChoice) -> Result<(String, JsonObject), String> {
    let part = |key| tool.input_schema.get(key);
    let all = part("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    let has =
        format!("`{}` has {}", tool.name.escape_debug(), listed(all.keys().map(String::as_str)));
    let mut named = choice.others.iter().map(|(name, _)| name).chain(&choice.parameter);
    if let Some(name) = named.find(|name| !all.contains_key(*name)) {
        return Err(format!("there is no parameter `{}`; {has}", name.escape_debug()));
    }
    let typed = |(name, text): &(String, String)| {
        let json = serde_json::from_str(text).ok().filter(|_| all[name]["type"] != "string");
        (name.clone(), json.unwrap_or_else(|| text.as_str().into()))
    };
    let others = JsonObject::from_iter(choice.others.iter().map(typed));
    let required =
        part("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let mut open = Vec::from_iter(required.filter(|name| !others.contains_key(*name)));
    let parameter = match (&choice.parameter, &open[..]) {
        (Some(name), _) => name.as_str(),
        (None, [only]) => only,
        (None, _) if all.contains_key("code") => "code",
        (None, _) => return Err(format!("give --parameter the one that takes the code; {has}")),
    };
    open.retain(|name| *name != parameter);
    match open.first() {
        Some(name) => Err(format!(
            "the tool needs more than the code: add --with {}=VALUE",
            name.escape_debug()
        )),
        None => Ok((parameter.into(), others)),
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names = Vec::from_iter(names.take(40).map(|name| format!("`{}`", name.escape_debug())));
    if names.is_empty() { "none".into() } else { names.join(", ") }
}
