//! What a turn costs on top of the model: beside AutoGen, beside the floor, and late in a session.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::mpsc::Receiver;
use std::time::Instant;

use crate::instant::{self, Served};
use crate::measure::{hold, median, millis, show};
use crate::peers;
use crate::support::{Sandbox, Value, Wire, json, string};

const SEATS: [&str; 3] = ["cfo", "skeptic", "engineer"];
const TURNS: usize = 60;
const RUNS: usize = 15;

fn collaboration(rounds: usize) -> Value {
    json!({"agents": SEATS, "topic": "Should we raise now?", "provider": "openai", "max_rounds": rounds, "auto_run_rounds": rounds})
}

/// Each of `bodies` on one open connection, each followed by an append and a sync.
fn floor_millis(sandbox: &Sandbox, model: SocketAddr, bodies: &[Vec<u8>], logged: &[u8]) -> f64 {
    let mut stream = &TcpStream::connect(model).unwrap();
    stream.set_nodelay(true).unwrap();
    let (mut answers, mut log) =
        (BufReader::new(stream), File::create(sandbox.project.join("bare")).unwrap());
    let request = |body: &Vec<u8>| {
        [format!("POST / HTTP/1.1\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes(), body]
            .concat()
    };
    let requests: Vec<Vec<u8>> = bodies.iter().map(request).collect();
    millis(|| {
        for request in &requests {
            stream.write_all(request).unwrap();
            instant::read_message(&mut answers).unwrap();
            log.write_all(logged).and_then(|()| log.sync_data()).unwrap();
        }
    })
}

/// How many requests do not begin with their seat's last one and then a reply.
fn broken_prefixes(bodies: &[Vec<u8>]) -> usize {
    let mut last: HashMap<String, Vec<Value>> = HashMap::new();
    let is_broken = |body: &&Vec<u8>| {
        let body: Value = serde_json::from_slice(body).unwrap();
        let messages = body["messages"].as_array().unwrap();
        let earlier = last.insert(string(&body["prompt_cache_key"]), messages.clone());
        earlier.is_some_and(|earlier| {
            messages.strip_prefix(&earlier[..]).is_none_or(|rest| rest[0]["role"] != "assistant")
        })
    };
    let broken = bodies.iter().filter(is_broken).count();
    assert_eq!(last.len(), SEATS.len());
    broken
}

/// For each turn, from the model's answer until the next turn's start is in the log, which is when
/// the building of its request begins.
fn own_millis(
    sandbox: &Sandbox,
    server: &mut Wire,
    served: &Receiver<Served>,
    turns: usize,
) -> Vec<f64> {
    let mut arguments = collaboration(turns / SEATS.len() + 1);
    arguments["auto_run_rounds"] = 0.into();
    let id = string(&server.call("start_collaboration", arguments)["collaborationId"]);
    served.try_iter().for_each(drop);
    let log = File::open(sandbox.log_path(&id)).unwrap();
    let (mut growth, mut answers) =
        (vec![(log.metadata().unwrap().len(), Instant::now())], Vec::new());
    server.begin("continue_collaboration", json!({"collaboration_id": id, "rounds": 1000}));
    while answers.len() <= turns {
        let len = log.metadata().unwrap().len();
        if Some(len) != growth.last().map(|(len, _)| *len) {
            growth.push((len, Instant::now()));
        }
        answers.extend(served.try_iter().map(|served| served.answered));
        std::thread::yield_now();
    }
    server.finish();
    served.try_iter().for_each(drop);
    let (text, mut end) = (sandbox.read(sandbox.log_path(&id)), 0);
    let starts = text.split_inclusive('\n').filter_map(|line| {
        end += line.len() as u64;
        line.contains("\"type\":\"turn_started\"").then_some(end)
    });
    let seen = starts.skip(2).filter_map(|end| Some(growth.iter().find(|(len, _)| *len >= end)?.1));
    answers
        .iter()
        .zip(seen)
        .map(|(answered, seen)| (seen - *answered).as_secs_f64() * 1000.0)
        .collect()
}

pub fn run() {
    let (mut sandbox, (model, served)) = (Sandbox::new(), instant::start());
    let url = format!("http://{model}/v1");
    sandbox.set("OPENAI_BASE_URL", &url);
    let personas = SEATS.map(|name| format!("{}/personas/{name}.md", env!("CARGO_MANIFEST_DIR")));
    // As files, so that each turn looks for an edit.
    SEATS.iter().zip(&personas).for_each(|(name, file)| {
        sandbox.write(format!(".claude/agents/{name}.md"), sandbox.read(file))
    });

    let theirs = peers::autogen(&sandbox)
        .args([url, TURNS.to_string(), RUNS.to_string()])
        .args(personas)
        .output()
        .unwrap();
    let autogen: f64 = String::from_utf8_lossy(&theirs.stdout)
        .trim()
        .parse()
        .unwrap_or_else(|_| panic!("{theirs:?}"));

    // In turns with the floor, since a disk's speed drifts.
    let (mut server, mut floors, mut broken) = (Wire::to(sandbox.command(&[])), Vec::new(), 0);
    let ours = median(RUNS, || {
        served.try_iter().for_each(drop);
        let mut result = Value::Null;
        let time = millis(|| {
            result = server.call("start_collaboration", collaboration(TURNS / SEATS.len()))
        });
        let bodies: Vec<Vec<u8>> = served.try_iter().map(|served| served.body).collect();
        assert_eq!(bodies.len(), TURNS);
        broken += broken_prefixes(&bodies);
        let log = sandbox.read(sandbox.log_path(&string(&result["collaborationId"])));
        floors.push(
            floor_millis(&sandbox, model, &bodies, &log.as_bytes()[..log.len() / TURNS])
                / TURNS as f64,
        );
        time / TURNS as f64
    });
    let floor = median(RUNS, || floors.pop().unwrap());
    show("AutoGen RoundRobinGroupChat, per turn", autogen, "ms");
    show("the floor: a bare request, an append and a sync", floor, "ms");
    hold("per turn, 3 seats, 60 turns, against AutoGen", ours, "ms", autogen / 5.0);
    hold("  against the floor", ours, "ms", 2.0 * floor);
    hold("requests that do not extend their seat's last", broken as f64, "", 0.0);

    let sessions = [(); 5].map(|()| own_millis(&sandbox, &mut server, &served, 1000));
    let [early, late] = [10, 1000].map(|turn| {
        let mut around = sessions.iter().flat_map(|own| &own[turn - 9..turn]);
        median(9 * sessions.len(), || *around.next().unwrap())
    });
    show("own time at turn 10", early, "ms");
    hold("own time at turn 1,000", late, "ms", 1.5 * early);
}
