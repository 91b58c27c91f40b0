//! A model server that fails, stalls or cuts its stream. The real client reads its bytes.

use std::time::Duration;

use reqwest::{Request, Response};
use serde_json::{Value, json};

use super::model::before_steps;
use super::world::{Shared, World};

const STEERING: [&str; 6] =
    ["", "\n\nNEXT: all", "\n\nNEXT: all", "\n\nNEXT: cfo", "\n\nNEXT: leave", "\n\nNEXT: end"];

pub async fn answer(shared: &Shared, request: &Request) -> Response {
    let mut body: Value =
        serde_json::from_slice(request.body().unwrap().as_bytes().unwrap()).unwrap();
    let (seat, messages) =
        (body["prompt_cache_key"].as_str().unwrap().to_owned(), body["messages"].take());
    let messages = messages.as_array().unwrap();
    let may_call = body["tools"].is_array() && body["tool_choice"].is_null();
    let (fault, latency) = shared.with(|world| {
        world.model.requests += 1;
        world.check_request(&seat, messages);
        world.check_steps(&seat, messages);
        let fault = world.rng.choice(["outage", "refusal", "cut stream", "stall"]).unwrap();
        (
            world.strikes(fault, world.odds.bad_answer).then_some(fault),
            world.rng.choice([0, 0, 20, 70]).unwrap(),
        )
    });
    tokio::time::sleep(Duration::from_millis(if fault == Some("stall") {
        60_000
    } else {
        latency
    }))
    .await;
    let (status, body) = shared.with(|world| {
        let (mark, steering) = (world.model.new_mark(), world.rng.choice(STEERING).unwrap());
        let text = match seat.starts_with("review-") {
            true => as_reviewer(world, &mark, messages),
            false => format!("Yes.\n\nAction items:\n- Do {mark}{steering}"),
        };
        let stream = format!("data: {}\n\n", json!({"choices": [{"delta": {"content": text}}]}));
        match fault {
            Some("outage") => (503, String::new()),
            Some("refusal") => (400, String::new()),
            Some(_) => (200, stream[..world.rng.usize(..=stream.len())].to_owned()),
            None if may_call && world.rng.u8(..5) < 3 => (200, call_tools(world, seat, messages)),
            None => {
                world.tell("reply", &format!("{mark} for {seat}"));
                world.model.note_reply(world.running, mark, seat, before_steps(messages).into());
                (200, stream + "data: [DONE]\n\n")
            }
        }
    });
    axum::http::Response::builder()
        .status(status)
        .header("retry-after-ms", "10")
        .body(body)
        .unwrap()
        .into()
}

/// Now and then it cannot be read.
fn as_reviewer(world: &mut World, mark: &str, request: &[Value]) -> String {
    let asked = Value::from(before_steps(request)).to_string();
    if world.chance(100) {
        format!("Looks fine to me, {mark}.")
    } else if asked.contains("Try to refute") {
        world.tell("finding examined", mark);
        json!({"why": mark, "verdict": world.rng.choice(["confirmed", "refuted"])}).to_string()
    } else {
        let path = if asked.contains("one.py") { "one.py" } else { "two.py" };
        let finding = json!({"path": path, "line": 1, "severity": "high", "title": "Off by one", "quote": "return xs[1]", "why": mark});
        json!({"findings": [finding]}).to_string()
    }
}

/// A step's text has a mark, and so has each file that it reads and each call of the other server.
fn call_tools(world: &mut World, seat: String, request: &[Value]) -> String {
    let mark = world.model.new_mark();
    let calls = Vec::from_iter((0..world.rng.usize(1..=2)).map(|index| {
        let (name, arguments) = match world.rng.u8(..5) {
            0 | 1 => {
                let (path, text) = (format!("{mark}-{index}.txt"), world.model.new_mark());
                std::fs::write(world.project.join(&path), text).unwrap();
                ("read_file", json!({"path": path}))
            }
            2 | 3 => ("desk__book", json!({"what": world.model.new_mark()})),
            _ => ("unheard_of", json!({})),
        };
        json!({"index": index, "function": {"name": name, "arguments": arguments.to_string()}})
    }));
    world.tell("step", &format!("{mark} for {seat}"));
    let delta = json!({"content": mark, "tool_calls": calls});
    world.model.note_step(mark, seat, request.into());
    format!("data: {}\n\ndata: [DONE]\n\n", json!({"choices": [{"delta": delta}]}))
}

/// An MCP server whose one tool must never run twice for one call.
pub async fn serve_tool(shared: &Shared, arguments: Option<&Value>) -> Value {
    let Some(arguments) = arguments else {
        return json!([{"name": "book", "inputSchema": {"type": "object"}}]);
    };
    let (receipt, latency) = shared.with(|world| {
        let what = arguments["what"].as_str().unwrap();
        world.tell("booking", what);
        if !world.model.booked.insert(what.into()) {
            world.model.broken = Some(format!("the call {what} has run twice"));
        }
        (world.model.new_mark(), world.rng.choice([0, 20, 70]).unwrap())
    });
    tokio::time::sleep(Duration::from_millis(latency)).await;
    json!({"content": [{"type": "text", "text": receipt}]})
}
