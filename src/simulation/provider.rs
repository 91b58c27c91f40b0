//! A model server that fails, stalls or cuts its stream. The real client reads its bytes.

use std::time::Duration;

use reqwest::{Request, Response};
use serde_json::{Value, json};

use super::world::Shared;

const STEERING: [&str; 6] =
    ["", "\n\nNEXT: all", "\n\nNEXT: all", "\n\nNEXT: cfo", "\n\nNEXT: leave", "\n\nNEXT: end"];

pub async fn answer(shared: &Shared, request: &Request) -> Response {
    let mut body: Value =
        serde_json::from_slice(request.body().unwrap().as_bytes().unwrap()).unwrap();
    let (seat, messages) =
        (body["prompt_cache_key"].as_str().unwrap().to_owned(), body["messages"].take());
    let messages = messages.as_array().unwrap();
    let (fault, latency) = shared.with(|world| {
        world.check_request(&seat, messages);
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
        let text = format!("Yes.\n\nAction items:\n- Do {mark}{steering}");
        let stream = format!("data: {}\n\n", json!({"choices": [{"delta": {"content": text}}]}));
        match fault {
            Some("outage") => (503, String::new()),
            Some("refusal") => (400, String::new()),
            Some(_) => (200, stream[..world.rng.usize(..=stream.len())].to_owned()),
            None => {
                world.tell("reply", &format!("{mark} for {seat}"));
                world.model.note_reply(world.running, mark, seat, messages.clone());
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
