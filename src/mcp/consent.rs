//! Asks the user a yes-or-no question through the host, for clients of both generations.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, InputRequest, InputRequiredResult,
    ProtocolVersion,
};
use rmcp::service::RequestContext;
use serde_json::{Value, json};

const KEY: &str = "consent";
const PATIENCE: Duration = Duration::from_secs(120);

/// What came of asking the user.
pub enum Asked {
    Answered(bool),
    /// The client is to ask, and then call again.
    Deferred(Box<InputRequiredResult>),
    Impossible,
}

pub async fn ask(context: &RequestContext<RoleServer>, question: &str) -> Asked {
    let form = json!({"mode": "form", "message": question, "requestedSchema": {"type": "object", "properties": {}}});
    let can_ask = context.client_capabilities().is_some_and(|client| client.elicitation.is_some());
    let form = match serde_json::from_value::<ElicitRequestParams>(form) {
        Ok(form) if can_ask => form,
        _ => return Asked::Impossible,
    };
    if context.protocol_version().is_some_and(|version| version >= ProtocolVersion::V_2026_07_28) {
        let request = InputRequest::Elicitation(ElicitRequest::new(form));
        return Asked::Deferred(
            InputRequiredResult::from_input_requests([(KEY.into(), request)].into()).into(),
        );
    }
    let answer = context
        .ct
        .run_until_cancelled(context.peer.create_elicitation_with_timeout(form, Some(PATIENCE)))
        .await;
    Asked::Answered(answer.and_then(Result::ok).is_some_and(|answer| is_yes(&json!(answer))))
}

/// What the user said to a question that was deferred.
pub fn answer_in(request: &CallToolRequestParams) -> Option<bool> {
    Some(is_yes(request.input_responses.as_ref()?.get(KEY)?))
}

fn is_yes(answer: &Value) -> bool {
    answer["action"] == "accept"
}
