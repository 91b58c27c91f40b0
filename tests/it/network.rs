//! Proxies, certificate authorities and credentials, as they are set in `.env`.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::support::*;

/// No resolver knows it, so only a proxy can reach it.
const HOST: &str = "llm.invalid";

fn meeting(provider: &str) -> Value {
    json!({"agent": "cfo", "agenda": "Runway?", "provider": provider})
}

/// A SOCKS5 proxy that sends everything to `upstream`. It returns its URL and the hosts asked for.
fn socks_proxy(upstream: &str) -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, hosts) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    let url = format!("socks5h://{}", listener.local_addr().unwrap());
    let (asked, upstream) = (hosts.clone(), upstream.trim_start_matches("http://").to_owned());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let read = |count: usize| {
                let mut bytes = vec![0; count];
                (&client).read_exact(&mut bytes).unwrap();
                bytes
            };
            read(read(2)[1].into());
            (&client).write_all(&[5, 0]).unwrap();
            asked.lock().unwrap().push(String::from_utf8(read(read(5)[4].into())).unwrap());
            read(2);
            (&client).write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).unwrap();
            let server = TcpStream::connect(&upstream).unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                std::thread::spawn(move || {
                    std::io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Write))
                });
            }
        }
    });
    (url, hosts)
}

#[test]
fn a_proxy_in_the_env_file_is_used() {
    let mut sandbox = Sandbox::new();
    sandbox.set("OPENAI_BASE_URL", format!("http://{HOST}/v1"));
    sandbox.write("../env", format!("http_proxy={}", sandbox.model.url));
    sandbox.serve().json("start_meeting", meeting("openai"));
    assert_eq!(sandbox.model.latest().line, format!("POST http://{HOST}/v1/chat/completions"));

    let (proxy, hosts) = socks_proxy(&sandbox.model.url);
    sandbox.write("../env", format!("ALL_PROXY={proxy}"));
    let mut client = sandbox.serve();
    client.json("start_meeting", meeting("openai"));
    client.json("start_meeting", meeting("anthropic"));
    assert_eq!(*hosts.lock().unwrap(), [HOST], "loopback goes round it");
}

#[test]
fn a_certificate_file_that_is_none_is_named() {
    let mut sandbox = Sandbox::new();
    sandbox.set("OPENAI_BASE_URL", sandbox.model.url.replace("http:", "https:"));
    sandbox.write("ca.pem", "Not a certificate.");
    sandbox.write("../env", format!("SSL_CERT_FILE={}", sandbox.project.join("ca.pem").display()));
    assert_has(
        &sandbox.serve().error("start_meeting", meeting("openai")),
        &["holds no certificate", "SSL_CERT_FILE"],
    );
}

#[test]
fn a_placeholder_hides_no_key_and_a_key_that_does_is_placed() {
    let sandbox = Sandbox::new();
    sandbox.write("../env", "ANTHROPIC_API_KEY=your_api_key_here");
    sandbox.serve().json("start_meeting", meeting("anthropic"));
    assert_eq!(sandbox.model.latest().headers["x-api-key"], Sandbox::key("ANTHROPIC_API_KEY"));

    sandbox.write("../env", "ANTHROPIC_API_KEY=sk-stale-0123456789");
    sandbox.model.script([Act::fail(401, "Bad key")]);
    let error = sandbox.serve().error("start_meeting", meeting("anthropic"));
    assert_has(
        &error,
        &[sandbox.root.join("env").to_str().unwrap(), "overrides the one in the environment"],
    );
}

#[test]
fn a_gateways_token_and_ollamas_key_are_sent_as_bearers_and_redacted() {
    for (provider, variable) in
        [("anthropic", "ANTHROPIC_AUTH_TOKEN"), ("ollama", "OLLAMA_API_KEY")]
    {
        let (mut sandbox, key) = (Sandbox::without_keys(), Sandbox::key(variable));
        sandbox.set(variable, &key);
        sandbox.model.script([Act::say(&format!("It is {key}."))]);
        let id = sandbox.serve().meet(json!({"provider": provider}));
        assert_eq!(sandbox.model.latest().headers["authorization"], format!("Bearer {key}"));
        assert_eq!(sandbox.replies(&id), ["It is [redacted]."]);
    }
}
