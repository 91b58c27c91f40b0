//! Tools on a real model, and a real browser. `tests/live/run` sets both up.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use crate::support::*;

fn variable(name: &str) -> String {
    std::env::var(name).expect("run this through tests/live/run")
}

/// With the endpoint `local`.
fn on(api: &str, more: &str) -> Sandbox {
    let url = match api {
        "ollama" => variable("ROUNDTABLE_LIVE_OLLAMA_URL"),
        _ => variable("ROUNDTABLE_LIVE_TOOLS_URL") + "/v1",
    };
    let mut sandbox = Sandbox::new();
    sandbox.configure(&format!(
        "[endpoints.local]\napi = '{api}'\nbase_url = '{url}'\nmodel = 'granite'\n{more}"
    ));
    sandbox.set("ROUNDTABLE_MAX_TOKENS", 200);
    sandbox.set("ROUNDTABLE_OLLAMA_NUM_CTX", 4096);
    sandbox.write(
        ".claude/agents/helper.md",
        "---\ntemperature: 0\n---\nYou are a helpful assistant.",
    );
    sandbox
}

/// The session's id and the seat's answer.
fn ask(sandbox: &Sandbox, question: &str, extra: &[&str]) -> (String, String) {
    let id = string(
        &sandbox.run_json(&[&["chat", "helper@local", question], extra].concat())["sessionId"],
    );
    println!("{}", sandbox.transcript(&id));
    let answer = sandbox.replies(&id).remove(0);
    (id, answer)
}

#[test]
#[ignore = "run it through tests/live/run"]
fn a_real_model_finds_a_value_that_nobody_attached_on_each_api() {
    for (api, port) in [
        ("ollama", "7356"),
        ("openai-chat", "8471"),
        ("openai-responses", "6093"),
        ("anthropic", "5218"),
    ] {
        let sandbox = on(api, "");
        sandbox.git(&["init"]);
        sandbox.write("config/server.toml", format!("port = {port}\n"));
        let (id, answer) =
            ask(&sandbox, "What is in the file config/server.toml?", &["--tools", "read"]);
        assert_has(&answer, &[port]);
        assert_has(&sandbox.transcript(&id), &["helper: read ", "config/server.toml*"]);
    }
}

#[test]
#[ignore = "run it through tests/live/run"]
fn a_real_model_without_tools_or_sight_answers_all_the_same() {
    // One red pixel.
    let png = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0\x90wS\xde\0\0\0\x0cIDATx\x9cc\xf8\xcf\xc0\0\0\x03\x01\x01\0\xc9\xfe\x92\xef\0\0\0\0IEND\xaeB`\x82";
    for api in ["openai-chat", "openai-responses", "anthropic", "ollama"] {
        let sandbox = on(api, "");
        sandbox.write("dot.png", png);
        sandbox.write("spec.pdf", PDF);
        let (id, _) =
            ask(&sandbox, "Say hello.", &["--files", "dot.png,spec.pdf", "--max-tokens", "8"]);
        // In Anthropic's format llama.cpp drops a PDF without a word.
        let unseen =
            if api == "anthropic" { "shown dot.png, and" } else { "shown dot.png, spec.pdf" };
        assert_has(&sandbox.transcript(&id), &[unseen]);
    }
    let sandbox = on("ollama", "");
    let (id, _) =
        ask(&sandbox, "Say hello.", &["--tools", "read", "--model", "smol", "--max-tokens", "8"]);
    assert_has(&sandbox.transcript(&id), &["takes no tools"]);
}

#[test]
#[ignore = "run it through tests/live/run"]
fn a_real_model_reviews_a_change_to_its_end() {
    for api in ["ollama", "openai-chat"] {
        let mut sandbox = on(api, "");
        sandbox.set("ROUNDTABLE_MAX_TOKENS", 400);
        sandbox.set("ROUNDTABLE_MAX_TOOL_STEPS", 2);
        sandbox.write(".gitignore", ".*\n");
        sandbox.git(&["init"]);
        sandbox.write("stats.py", crate::review::AFTER);
        let result = sandbox.run_json(&["review", "--agents", "local", "--temperature", "0"]);
        println!("{result:#}\n{}", sandbox.transcript(&string(&result["review_id"])));
        assert_eq!(result["complete"], true);
    }
}

/// The page's script writes its code, so only a browser can show it.
pub fn serve_page() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    let page = "<title>Door</title><h1></h1><script>document.title = document.querySelector('h1').innerText = 'The code is ' + 69 * 71</script>";
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            std::thread::spawn(move || {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                write!(
                    stream,
                    "HTTP/1.1 200 OK\r\ncontent-type: text/html\r\nconnection: close\r\n\r\n{page}"
                )
            });
        }
    });
    url
}

pub fn playwright(tools: &str) -> String {
    let chromium = which::which(std::env::var("CHROMIUM").unwrap_or("chromium".into())).unwrap();
    format!(
        "[mcp.browser]\ncommand = {:?}\nargs = ['--headless', '--isolated', '--no-sandbox', '--executable-path', {chromium:?}]\ntools = [{tools}]",
        variable("ROUNDTABLE_LIVE_PLAYWRIGHT")
    )
}

#[test]
#[ignore = "run it through tests/live/run"]
fn a_seat_reads_a_page_through_playwright() {
    let (url, mut sandbox) = (serve_page(), on("openai-chat", &playwright("'browser_navigate'")));
    sandbox.set("PATH", variable("PATH"));
    let (_, answer) = ask(
        &sandbox,
        &format!("Navigate to {url} and tell me the page title."),
        &["--tools", "browser"],
    );
    assert_has(&answer, &["4899"]);

    // The small model takes one step at most, so a script takes the others.
    sandbox.configure(&playwright(
        "'browser_navigate', 'browser_snapshot', 'browser_take_screenshot'",
    ));
    sandbox.model.script([
        Act::call("browser__browser_navigate", json!({"url": url})),
        Act::call("browser__browser_snapshot", json!({})),
        Act::call("browser__browser_take_screenshot", json!({})),
    ]);
    sandbox.ask_with("openai", "browser");
    let sent = sandbox.model.latest();
    assert_has(&sent.results()[1], &["heading \"The code is 4899\""]);
    assert_has(&sent.body.to_string(), &["data:image/png;base64,iVBOR"]);
    let left = || {
        let listed = std::process::Command::new("ps")
            .args(["-e", "e", "-ww", "-o", "args"])
            .output()
            .unwrap();
        String::from_utf8_lossy(&listed.stdout).contains(sandbox.root.to_str().unwrap())
    };
    eventually("the browser has gone", || !left());
}
