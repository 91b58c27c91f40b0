//! Connections, as far as they need no server. `live_connections.rs` has the rest.

use crate::support::*;

fn with_sales(more: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let database = rusqlite::Connection::open(sandbox.root.join("sales.db")).unwrap();
    database.execute_batch("CREATE TABLE orders (id INTEGER PRIMARY KEY, total REAL, note); INSERT INTO orders VALUES (1, 9.5, 'Café'), (2, 20, NULL), (3, 1, x'ff00')").unwrap();
    sandbox.configure(&format!(
        "# Mine\n[db.Sales]\npath = {:?}\n{more}",
        sandbox.root.join("sales.db")
    ));
    sandbox
}

pub fn query(sql: &str) -> Value {
    json!({"connection": "sales", "sql": sql})
}

#[test]
fn sqlite_is_read_and_no_statement_changes_or_makes_a_file() {
    let sandbox = with_sales("");
    let (mut client, file) = (sandbox.serve_as("cfo"), sandbox.root.join("sales.db"));
    assert_eq!(client.json("db_list", json!({}))["connections"][0]["dialect"], "sqlite");
    assert_has(
        &client.text("db_schema", json!({"connection": "SALES", "table": "Ord"})),
        &["total REAL"],
    );
    assert_eq!(
        client.json("db_query", query("SELECT * FROM orders;")),
        json!({"columns": ["id", "total", "note"], "rows": [["1", "9.5", "Café"], ["2", "20.0", null], ["3", "1.0", "\\xff00"]], "truncated": false})
    );
    assert_eq!(
        client.json("db_query", json!({"connection": "db:sales", "sql": "SELECT sqrt(4)"}))["rows"],
        json!([["2.0"]])
    );
    let before = std::fs::read(&file).unwrap();
    for sql in [
        "DELETE FROM orders RETURNING id",
        "WITH gone AS (SELECT 1) DELETE FROM orders RETURNING id",
        "SELECT 1; DROP TABLE orders",
        "ATTACH 'made.db' AS other",
        "VACUUM INTO 'made.db'",
        "PRAGMA journal_mode = WAL",
        "PRAGMA query_only = OFF",
        "PRAGMA hard_heap_limit = 1",
        "SELECT load_extension('x')",
        "-- nothing",
    ] {
        assert_has(&client.error("db_query", query(sql)), &["The database sales"]);
    }
    assert!(std::fs::read(&file).unwrap() == before && !sandbox.project.join("made.db").exists());
    assert_has(&client.error("db_query", query(&"-".repeat(64_001))), &["MAX_SQL_BYTES"]);
    let log = sandbox.run(&["connections", "log"]);
    assert_has(&log, &["cfo", "db:sales", "SELECT * FROM orders", "VACUUM INTO"]);
    assert_lacks(&log, &["Café"]);
}

#[test]
fn repair_mends_the_log_of_uses() {
    let sandbox = with_sales("");
    let mut client = sandbox.serve_as("cfo");
    client.json("db_query", query("SELECT 1"));
    client.json("db_query", query("SELECT 2"));
    let (path, log) = Sandbox::files(&sandbox.root.join("home"))
        .into_iter()
        .find(|(path, _)| path.ends_with("connections.jsonl"))
        .unwrap();
    std::fs::write(path, log.replacen('\n', "\n\0\0\0\n", 1)).unwrap();
    assert_has(&sandbox.spawn(&["verify"]).expect_exit(1).stdout(), &["connections.jsonl:2"]);

    sandbox.run(&["repair"]);
    sandbox.run(&["verify"]);
    assert_has(&sandbox.run(&["connections", "log"]), &["SELECT 1", "SELECT 2"]);
}

#[test]
fn a_result_is_capped_and_a_statement_is_stopped() {
    let sandbox = with_sales("max_rows = 2\ntimeout_seconds = 1");
    let (mut client, endless) = (
        sandbox.serve_as("cfo"),
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)",
    );
    let capped = client.call("db_query", query(&format!("{endless} SELECT i FROM n")));
    assert_eq!(
        (&capped.json()["rows"], &capped.json()["truncated"]),
        (&json!([["1"], ["2"]]), &json!(true))
    );
    assert_has(&capped.notices, &["2 rows"]);
    assert_has(
        &client.error("db_query", query(&format!("{endless} SELECT count(*) FROM n"))),
        &["stopped after 1 s"],
    );
}

#[test]
fn a_seat_argues_from_a_database_and_its_session_replays_without_it() {
    let sandbox = with_sales("");
    let results = sandbox.results_of(
        "db:sales",
        vec![
            ("db_sales__schema", json!({})),
            ("db_sales__query", json!({"sql": "SELECT sum(total) FROM orders"})),
            ("db_sales__query", json!({"sql": "DROP TABLE orders"})),
        ],
    );
    for (result, said) in results.iter().zip(["total REAL", "30.5", "not run"]) {
        assert_has(result, &[said]);
    }
    assert_has(&sandbox.run(&["connections", "log"]), &[" in panel-", "sum(total)"]);
    std::fs::remove_file(sandbox.root.join("sales.db")).unwrap();
    assert_has(&sandbox.run(&["replay", "last", "--prompts"]), &["30.5"]);
    let calls = sandbox.model.count();
    assert_has(
        &sandbox.fail(&["ask", "Why?", "--agents", "openai", "--tools", "db:sales"]),
        &["is not a file"],
    );
    assert_eq!(sandbox.model.count(), calls);
}

#[test]
fn no_result_log_or_child_has_a_url() {
    let mut sandbox = Sandbox::new();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    sandbox.configure("[db.sales]\nurl_env = 'SALES_DSN'\n[db.odd]\nurl_env = 'ODD_DSN'\n[db.pasted]\nurl_env = 'mysql://a:hunter-22@h/d'");
    sandbox.set("SALES_DSN", format!("postgres://ann:hunter%2D22@{closed}/sales"));
    sandbox.write("../env", "ODD_DSN=mongodb://ann:hunter-22@h/d\nDEPLOY_TOKEN=hunter-22");
    let mut client = sandbox.serve_as("cfo");
    let mut seen = format!(
        "{:?}",
        [client.call("db_list", json!({})), client.call("secrets_list", json!({}))]
    );
    for connection in ["sales", "odd", "pasted", "absent"] {
        seen += &client
            .error("db_query", json!({"connection": connection, "sql": "SELECT 'hunter-22'"}));
    }
    sandbox.run(&["commands", "create", "show", "echo \"[$SALES_DSN]\""]);
    seen += &(sandbox.run(&["commands", "run", "show", "--wait"])
        + &sandbox.run(&["connections", "log"]));
    assert_has(
        &seen,
        &[
            "DEPLOY_TOKEN",
            "SALES_DSN",
            "cannot be reached",
            "starts with postgres://",
            "name of a variable",
            "Use sales, odd",
            "[]",
        ],
    );
    assert_lacks(&seen, &["hunter", "ann:"]);
}

#[test]
fn a_proposed_connection_is_added_only_by_a_persons_yes() {
    let sandbox = with_sales("");
    let mut client = sandbox.serve_as("dev");
    client.json("db_connection_new", json!({"name": "Copy", "path": sandbox.root.join("sales.db"), "description": "\"\nhub = true"}));
    client.json("ssh_connection_new", json!({"name": "web", "host": "web-1", "commands": ["id"]}));
    for (tool, bad, said) in [
        ("db_connection_new", json!({"name": "sales", "url_env": "A"}), "already"),
        (
            "db_connection_new",
            json!({"name": "a", "url_env": "postgres://a:b@h/d"}),
            "name of a variable",
        ),
        ("db_connection_new", json!({"name": "a", "path": "sales.db"}), "absolute"),
        ("ssh_connection_new", json!({"name": "a]\n[b", "host": "h"}), "a name has"),
        ("ssh_connection_new", json!({"name": "a", "host": "-oProxyCommand=id"}), "needs `host`"),
    ] {
        assert_has(&client.error(tool, bad), &[said]);
    }
    let names = || column(&sandbox.run_json(&["connections"])["connections"], "name");
    assert_eq!(names(), ["sales"]);
    assert_has(&sandbox.run(&["allow", "--yes"]), &["add [db.copy]", "host = \"web-1\""]);
    assert_eq!(names(), ["sales", "copy", "web"]);
    assert_eq!(client.json("ssh_list", json!({}))["connections"][0]["commands"], json!([]));
    assert_has(&client.previews().join(" "), &["The connection is there now"]);
    assert!(
        Sandbox::files(&sandbox.root.join("home"))
            .values()
            .any(|text| text.starts_with("# Mine\n[db.Sales]"))
    );
}

#[test]
fn a_hub_offers_only_what_its_operator_lists() {
    let mut sandbox =
        with_sales("hub = true\n[db.private]\nurl_env = 'A'\n[ssh.web]\nhost = 'web'");
    sandbox.set("ROUNDTABLE_TOOLSETS", "all");
    let hub = Hub::start(&sandbox, &["serve", "--http", "0"]);
    let sam = hub.admit(&sandbox, "sam/qa", "manager");
    assert_eq!(column(&sam.call("db_list", json!({})).json()["connections"], "name"), ["sales"]);
    assert_eq!(sam.call("db_query", query("SELECT 7")).json()["rows"], json!([["7"]]));
    assert_has(
        &hub.admit(&sandbox, "vic/qa", "viewer").call("db_query", query("SELECT 7")).text,
        &["editor role"],
    );
    for (tool, arguments, said) in [
        ("db_query", json!({"connection": "private", "sql": "SELECT 1"}), "offers no connection"),
        ("ssh_exec", json!({"connection": "web", "command": "id"}), "offers no connection"),
        (
            "start_meeting",
            json!({"agent": "cfo", "agenda": "Hi", "provider": "openai", "tools": ["db:private"]}),
            "offers no connection",
        ),
        ("ssh_connection_new", json!({"name": "a", "host": "a"}), "Over HTTP"),
        ("secrets_list", json!({}), "Over HTTP"),
        ("projects_list", json!({}), "Over HTTP"),
        ("backlog_list", json!({"project": "project"}), "Over HTTP"),
    ] {
        assert_has(&sam.call(tool, arguments).text, &[said]);
    }
    assert_has(&sandbox.run(&["connections", "log"]), &["sam/qa"]);
}

#[test]
fn the_browser_is_for_named_agents_and_no_agent_can_name_itself() {
    let sandbox = Sandbox::new();
    let (mut qa, page) = (sandbox.serve_as("qa"), json!({"url": "about:blank"}));
    assert_has(
        &qa.error("browser_navigate", page.clone()),
        &["settings set browser_access true --agent qa"],
    );
    assert_has(
        &qa.error("settings_set", json!({"key": "browser_access", "value": true})),
        &["consent gate"],
    );
    sandbox.run(&["settings", "set", "browser_access", "true", "--agent", "qa"]);
    assert_has(&qa.error("browser_navigate", page.clone()), &["[mcp.browser]"]);
    sandbox.configure("[mcp.browser]\ncommand = 'absent-browser'");
    assert_has(&qa.error("browser_navigate", page.clone()), &["roundtable allow"]);
    assert_has(&sandbox.run(&["allow", "--yes"]), &["drive a browser"]);
    assert_has(&qa.error("browser_navigate", page.clone()), &["`absent-browser` is not found"]);
    assert_has(&sandbox.serve_as("dev").error("browser_navigate", page), &["may not use"]);
}
