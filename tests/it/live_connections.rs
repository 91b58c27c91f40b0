//! Connections to a real PostgreSQL, MariaDB, sshd and browser, each started here on loopback.
//! `tests/live/connections` installs them, and runs these.

use std::fs;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::connections::query;
use crate::live_tools::{playwright, serve_page};
use crate::support::*;

const NOBODY: u32 = 65534;
const PASSWORD: &str = "s3cret-Pa55";

fn path() -> String {
    std::env::var("ROUNDTABLE_LIVE_SERVER_PATH").unwrap()
}

/// A server's folder and process.
struct Server {
    folder: tempfile::TempDir,
    port: u16,
    user: Option<u32>,
    process: Option<Child>,
}

impl Server {
    /// Root's server runs as `user`.
    fn new(user: Option<u32>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let user = user.filter(|_| folder.path().metadata().unwrap().uid() == 0);
        std::os::unix::fs::chown(&folder, user, user).unwrap();
        Self {
            folder,
            port: TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port(),
            user,
            process: None,
        }
    }

    fn file(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    fn shell(&self, script: &str) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-ec", script])
            .env_clear()
            .env("PATH", path())
            .env("PORT", self.port.to_string())
            .current_dir(&self.folder)
            .stdin(Stdio::null());
        self.user.map(|user| shell.uid(user).gid(user));
        shell
    }

    #[track_caller]
    fn run(&self, script: &str) -> String {
        let output = self.shell(script).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout).unwrap().trim().into()
    }

    fn start(&mut self, line: &str, is_ready: impl Fn(&Self) -> bool) {
        self.process = Some(self.shell(&format!("exec {line} >log 2>&1")).spawn().unwrap());
        eventually("the server is up", || {
            assert!(
                self.process.as_mut().unwrap().try_wait().unwrap().is_none(),
                "{}",
                self.run("cat log")
            );
            is_ready(self)
        });
    }

    /// `ca.pem` has signed `server.pem`, for `localhost`. `other.pem` has signed nothing.
    fn make_certificates(&self) {
        self.run(
            "new='openssl req -x509 -newkey rsa:2048 -noenc -days 2'
             for name in ca other; do $new -subj /CN=$name -keyout $name.key -out $name.pem; done
             $new -subj /CN=localhost -CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE -keyout server.key -out server.pem",
        );
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            // Both databases end at once on this one, with their children.
            Command::new("kill").args(["-QUIT", &process.id().to_string()]).status().unwrap();
            process.wait().unwrap();
        }
    }
}

fn connected(url: &str) -> (Sandbox, Client) {
    let mut sandbox = Sandbox::new();
    sandbox.configure("[db.sales]\nurl_env = 'SALES_DSN'\nmax_rows = 2\ntimeout_seconds = 3");
    sandbox.set("SALES_DSN", url);
    let client = sandbox.serve_as("cfo");
    (sandbox, client)
}

/// What both databases must do. `url` takes a user, a host and a query. `admin` may do anything, and `reader` may only read.
fn check_database(
    server: &Server,
    url: impl Fn(&str, &str, &str) -> String,
    is_encrypted: &str,
    slow: &[&str],
    writes: &[String],
) {
    let (_sandbox, mut admin) = connected(&url("admin", "127.0.0.1", ""));
    let all = query("SELECT id, total, note FROM orders ORDER BY id");
    let before = admin.call("db_query", all.clone());
    assert_eq!(
        before.json(),
        json!({"columns": ["id", "total", "note"], "rows": [["1", "12345678901234567.89", "Café"], ["2", "0.10", null]], "truncated": true})
    );
    assert_has(&before.notices, &["superuser"]);
    assert_has(
        &admin.text("db_schema", json!({"connection": "sales", "table": "ORD"})),
        &["orders", "(19,2)", "PRIMARY KEY"],
    );
    assert!(!admin.call("db_query", query("EXPLAIN SELECT * FROM orders")).is_error);
    for sql in writes {
        assert_has(&admin.error("db_query", query(sql)), &["The database sales"]);
    }
    assert_eq!(admin.json("db_query", all.clone()), before.json());
    assert_eq!(
        admin.json("db_schema", json!({"connection": "sales"}))["rows"].as_array().unwrap().len(),
        1
    );
    assert!(!Path::new(&server.file("made")).exists());
    assert!(
        !admin
            .call(
                "db_query",
                query(if url("", "", "").starts_with("mysql") {
                    "SHOW PROCESSLIST"
                } else {
                    "SHOW ssl"
                })
            )
            .is_error
    );
    for sql in slow {
        assert_has(&admin.error("db_query", query(sql)), &["stopped after 3 s"]);
    }

    let (sandbox, mut reader) = connected(&url("reader", "127.0.0.1", ""));
    assert_lacks(&reader.call("db_query", all).notices, &["superuser"]);
    assert_has(
        &sandbox.results_of(
            "db:sales",
            vec![("db_sales__query", json!({"sql": "SELECT count(*) FROM orders"}))],
        )[0],
        &["[[\"3\"]]"],
    );

    let (ca, other) = (server.file("ca.pem"), server.file("other.pem"));
    for (host, options, said) in [
        ("127.0.0.1", "".into(), "\"yes\""),
        ("127.0.0.1", "?sslmode=disable".into(), "\"no\""),
        ("127.0.0.1", "?sslmode=require".into(), "\"yes\""),
        ("localhost", format!("?sslmode=verify-full&sslrootcert={ca}"), "\"yes\""),
        (
            "127.0.0.1",
            format!("?ssl-mode=VERIFY_CA&ssl-ca={ca}"),
            if url("", "", "").starts_with("mysql") { "certificate" } else { "\"yes\"" },
        ),
        ("127.0.0.1", format!("?sslmode=verify-full&sslrootcert={ca}"), "certificate"),
        ("localhost", format!("?sslmode=verify-ca&sslrootcert={other}"), "certificate"),
        ("localhost", "?sslmode=verify-full".into(), "certificate"),
    ] {
        let text =
            connected(&url("admin", host, &options)).1.call("db_query", query(is_encrypted)).text;
        assert!(text.contains(said) && !text.contains(PASSWORD), "{host}{options}: {text}");
    }
    let refused = connected(&url("admin", "127.0.0.1", "").replace(PASSWORD, "wrong-Pa55"))
        .1
        .error("db_query", query("SELECT 1"));
    assert!(refused.contains("cannot be reached") && !refused.contains("Pa55"), "{refused}");
}

const ORDERS: &str = "CREATE TABLE orders (id int PRIMARY KEY, total numeric(19,2), note text);
                      INSERT INTO orders VALUES (1, 12345678901234567.89, 'Café'), (2, 0.1, NULL), (3, 3, '');";

#[test]
#[ignore = "run it through tests/live/connections"]
fn postgresql_reads_over_tls_and_nothing_writes() {
    let mut server = Server::new(Some(NOBODY));
    server.make_certificates();
    server.run(
        "initdb -D data -U postgres -E UTF8 --no-sync --auth-host scram-sha-256 --auth-local trust",
    );
    let psql = "psql -h \"$PWD\" -p $PORT -U postgres -v ON_ERROR_STOP=1";
    server.start(
        "postgres -D data -h 127.0.0.1 -p $PORT -k \"$PWD\" -c ssl=on -c ssl_cert_file=../server.pem -c ssl_key_file=../server.key",
        |server| server.shell(&format!("{psql} -c ''")).output().unwrap().status.success(),
    );
    let setup = format!(
        "{ORDERS} CREATE SEQUENCE counter; CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM orders; SELECT 1';
         CREATE PROCEDURE escape(OUT a int) LANGUAGE plpgsql AS 'BEGIN COMMIT; DELETE FROM orders; COMMIT; END';
         CREATE USER admin SUPERUSER PASSWORD '{PASSWORD}'; CREATE USER reader PASSWORD '{PASSWORD}'; GRANT SELECT ON orders TO reader;"
    );
    fs::write(server.file("setup.sql"), setup).unwrap();
    server.run(&format!("{psql} -f setup.sql"));
    let writes = [
        "DELETE FROM orders RETURNING id",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "SELECT wipe()",
        "CALL escape(NULL)",
        "SELECT 1; COMMIT; DELETE FROM orders",
        "SET TRANSACTION READ WRITE",
        "SELECT set_config('transaction_read_only', 'off', true), wipe()",
        "SELECT nextval('counter')",
        "SELECT * INTO copy FROM orders",
        "EXPLAIN ANALYZE DELETE FROM orders",
        "DO 'BEGIN DELETE FROM orders; END'",
        "COPY orders TO 'MADE'",
        "COPY orders TO PROGRAM 'touch MADE'",
    ];
    check_database(
        &server,
        |user, host, options| {
            format!("postgresql://{user}:{PASSWORD}@{host}:{}/postgres{options}", server.port)
        },
        "SELECT CASE WHEN ssl THEN 'yes' ELSE 'no' END FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
        &["SELECT set_config('statement_timeout', '0', false), pg_sleep(600)"],
        &writes.map(|sql| sql.replace("MADE", &server.file("made"))),
    );
}

#[test]
#[ignore = "run it through tests/live/connections"]
fn mariadb_reads_over_tls_and_nothing_writes() {
    let mut server = Server::new(Some(NOBODY));
    server.make_certificates();
    server.run("mariadb-install-db --no-defaults --datadir=\"$PWD/data\" --auth-root-authentication-method=normal --skip-test-db");
    let client = "mariadb --no-defaults --socket=socket --user=root --default-character-set=utf8mb4 --skip-column-names";
    server.start(
        "mariadbd --no-defaults --datadir=\"$PWD/data\" --socket=\"$PWD/socket\" --bind-address=127.0.0.1 --port=$PORT --skip-name-resolve \
         --character-set-server=utf8mb4 --ssl-cert=\"$PWD/server.pem\" --ssl-key=\"$PWD/server.key\"",
        |server| server.shell(&format!("{client} -e 'SELECT 1'")).output().unwrap().status.success(),
    );
    // No rollback undoes a write to this engine.
    let setup = format!(
        "CREATE DATABASE sales; USE sales; {ORDERS} ALTER TABLE orders ENGINE = MyISAM;
         GRANT ALL ON *.* TO admin IDENTIFIED BY '{PASSWORD}'; GRANT SELECT ON sales.* TO reader IDENTIFIED BY '{PASSWORD}';
         DELIMITER //
         CREATE FUNCTION wipe() RETURNS int BEGIN DELETE FROM orders; RETURN 1; END //"
    );
    fs::write(server.file("setup.sql"), setup).unwrap();
    server.run(&format!("{client} <setup.sql"));
    let writes = [
        "DELETE FROM orders RETURNING id",
        "WITH one AS (SELECT wipe()) SELECT * FROM one",
        "SELECT wipe()",
        "SELECT 1; XA END 'x'; DELETE FROM orders",
        "SET GLOBAL max_connections = 11",
        "SET STATEMENT tx_read_only = 0 FOR DELETE FROM orders RETURNING id",
        "SET STATEMENT tx_read_only = 0 FOR SELECT wipe()",
        "DROP TABLE orders",
        "CREATE TABLE copy AS SELECT * FROM orders",
        "OPTIMIZE TABLE orders",
        "ANALYZE DELETE FROM orders",
        "BEGIN NOT ATOMIC DELETE FROM orders; SELECT 1; END",
        "SELECT * FROM orders INTO OUTFILE 'MADE'",
        "EXPLAIN SELECT * FROM orders INTO OUTFILE 'MADE'",
        "ANALYZE SELECT * FROM orders INTO OUTFILE 'MADE'",
        "SELECT 1 /*! INTO DUMPFILE 'MADE' */",
        "(SELECT 1) UNION (SELECT 2) INTO OUTFILE 'MADE'",
        "EXECUTE IMMEDIATE \"SELECT 1 INTO OUTFILE 'MADE'\"",
    ];
    check_database(
        &server,
        |user, host, options| {
            format!("mysql://{user}:{PASSWORD}@{host}:{}/sales{options}", server.port)
        },
        "SELECT IF(variable_value = '', 'no', 'yes') FROM information_schema.session_status WHERE variable_name = 'Ssl_cipher'",
        &[
            "SELECT SLEEP(600) FROM orders",
            "SET STATEMENT max_statement_time = 0 FOR SELECT SLEEP(600)",
        ],
        &writes.map(|sql| sql.replace("MADE", &server.file("made"))),
    );
    // Rights come through roles too, and a stored function has its definer's.
    server.run(&format!("{client} -e 'CREATE ROLE files; GRANT FILE ON *.* TO files; GRANT files TO reader; SET DEFAULT ROLE files FOR reader'"));
    let reader = || {
        connected(&format!("mysql://reader:{PASSWORD}@127.0.0.1:{}/sales", server.port))
            .1
            .call("db_query", query("SELECT 1"))
            .notices
    };
    assert_has(&reader(), &["superuser"]);
    server.run(&format!("{client} -e 'DROP ROLE files; GRANT EXECUTE ON sales.* TO reader'"));
    assert_has(&reader(), &["stored functions"]);
    eventually("no statement is left running", || {
        !server.run(&format!("{client} -e 'SHOW PROCESSLIST'")).contains("SLEEP")
    });
    assert_ne!(server.run(&format!("{client} -e 'SELECT @@max_connections'")), "11");
}

fn with_sshd() -> (Server, Sandbox) {
    let mut server = Server::new(None);
    server.run(
        "for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
         echo \"[127.0.0.1]:$PORT $(cat host.pub)\" >known_hosts
         printf '%s\\n' 'Host *' 'HostName 127.0.0.1' \"Port $PORT\" \"IdentityFile $PWD/user\" 'IdentitiesOnly yes' 'IdentityAgent none' \
           'StrictHostKeyChecking no' 'GlobalKnownHostsFile /dev/null' 'Host web' \"UserKnownHostsFile $PWD/known_hosts\" 'Host new' \"UserKnownHostsFile $PWD/none\" >config",
    );
    server.start(
        "\"$(command -v sshd)\" -D -e -f /dev/null -p $PORT -h \"$PWD/host\" -o ListenAddress=127.0.0.1 -o PidFile=none -o StrictModes=no \
         -o \"AuthorizedKeysFile=$PWD/user.pub\" -o \"SetEnv=HOME=$PWD\" -o PermitUserRC=no -o 'Subsystem=sftp internal-sftp'",
        |server| TcpStream::connect(("127.0.0.1", server.port)).is_ok(),
    );
    let (mut sandbox, config) = (Sandbox::new(), server.file("config"));
    sandbox.set("PATH", path());
    sandbox.configure(&["web", "new"].map(|host| format!("[ssh.{host}]\nhost = '{host}'\nconfig_file = {config:?}\ncommands = ['echo up; exit 3']\n")).concat());
    (server, sandbox)
}

/// A call that the user answers in the host.
fn answered(client: &mut Client, action: &str, tool: &str, arguments: Value) -> ToolResult {
    let call = client.begin(tool, merged(json!({"connection": "web"}), arguments));
    let question = client.receive(|message| message["method"] == "elicitation/create");
    client.process.send(format!(
        "{}\n",
        json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": action}})
    ));
    client.finish(call)
}

fn asking(sandbox: &mut Sandbox) -> Client {
    sandbox.set("ROUNDTABLE_TOOLSETS", "ssh,browser");
    Client::connect_with(
        sandbox.command(&["--agent", "qa"]),
        Era::Initialize,
        json!({"elicitation": {}}),
    )
}

#[test]
#[ignore = "run it through tests/live/connections"]
fn ssh_runs_what_is_listed_or_confirmed_on_a_known_host() {
    let (server, mut sandbox) = with_sshd();
    let (mut plain, made) = (sandbox.serve_as("dev"), server.file("made"));
    let listed = plain.json("ssh_exec", json!({"connection": "web", "command": "echo up; exit 3"}));
    assert_eq!((&listed["exit_code"], &listed["stdout"]), (&json!(3), &json!("up\n")));
    assert_has(
        &plain.error("ssh_exec", json!({"connection": "new", "command": "echo up; exit 3"})),
        &["Host key verification failed"],
    );

    let append = json!({"connection": "web", "command": format!("echo up >>{made}")});
    assert_has(&plain.error("ssh_exec", append.clone()), &["roundtable allow"]);
    assert_has(&sandbox.run(&["allow", "--yes"]), &["echo up >>", "SSH connection web"]);
    assert_has(&sandbox.serve_as("other").error("ssh_exec", append.clone()), &["roundtable allow"]);
    plain.json("ssh_exec", append.clone());
    assert_has(&plain.error("ssh_exec", append.clone()), &["roundtable allow"]);
    let mut client = asking(&mut sandbox);
    assert!(answered(&mut client, "decline", "ssh_exec", append.clone()).is_error);
    answered(&mut client, "accept", "ssh_exec", append).json();
    assert_eq!(fs::read_to_string(&made).unwrap(), "up\nup\n");

    let long = answered(
        &mut client,
        "accept",
        "ssh_connect",
        json!({"command": format!("echo $$ >{made}; echo following; exec sleep 600")}),
    )
    .json();
    let name = json!({"name": long["name"]});
    eventually("it prints", || {
        client.json("commands_output", name.clone())["output"] == "following"
    });
    client.json("commands_stop", name);
    eventually("it has ended on the host", || {
        !server.shell("kill -0 $(cat made)").output().unwrap().status.success()
    });
    assert_has(
        &sandbox.run(&["connections", "log"]),
        &["dev", "ssh:web", "run echo up; exit 3", "start echo"],
    );
}

#[test]
#[ignore = "run it through tests/live/connections"]
fn ssh_copies_project_files_and_no_secret() {
    let (server, mut sandbox) = with_sshd();
    let (mut client, odd) = (asking(&mut sandbox), server.file("a \"b\" 'c' $(id) [*] \\ é.bin"));
    let copy = |direction: &str, local: &str, remote: &str| json!({"connection": "web", "direction": direction, "local_path": local, "remote_path": remote});
    sandbox.write("dist/[a]pp.bin", b"\xff\x00\r\n");
    for call in [
        copy("upload", "dist/[a]pp.bin", &odd),
        copy("upload", "dist/[a]pp.bin", &server.file("")),
        copy("download", "back/app.bin", &odd),
    ] {
        assert_eq!(answered(&mut client, "accept", "ssh_transfer", call).json()["bytes"], 4);
    }
    for file in
        [odd.clone().into(), server.file("[a]pp.bin").into(), sandbox.project.join("back/app.bin")]
    {
        assert_eq!(fs::read(file).unwrap(), b"\xff\x00\r\n");
    }
    sandbox.write(".env", "A=1");
    sandbox.write("notes.md", Sandbox::key("OPENAI_API_KEY"));
    for (call, said) in [
        (copy("upload", ".env", "x"), "off limits"),
        (copy("upload", "notes.md", "x"), "credential"),
        (copy("upload", "../env", "x"), "outside"),
        (copy("upload", "back/app.bin", "x\n!id"), "control character"),
        (copy("download", "notes.md", &odd), "exists"),
        (copy("download", ".git/hooks/pre-commit", &odd), "off limits"),
        (copy("download", "x", "app/.env"), "credential"),
    ] {
        assert_has(&client.error("ssh_transfer", call), &[said]);
    }
    for (remote, said) in [("user", "credential"), ("absent", "not found")] {
        assert_has(
            &answered(
                &mut client,
                "accept",
                "ssh_transfer",
                copy("download", "x", &server.file(remote)),
            )
            .text,
            &[said],
        );
    }
    assert!(!sandbox.project.join("x").exists());
    assert_eq!(
        fs::metadata(sandbox.project.join("back/app.bin")).unwrap().permissions().mode() & 0o111,
        0
    );
}

#[test]
#[ignore = "run it through tests/live/connections"]
fn an_agent_drives_playwright_after_one_yes() {
    let (url, mut sandbox) = (serve_page(), Sandbox::new());
    sandbox.set("PATH", std::env::var("PATH").unwrap());
    sandbox.configure(&playwright(""));
    sandbox.run(&["settings", "set", "browser_access", "true", "--agent", "qa"]);
    let mut client = asking(&mut sandbox);
    assert_has(
        &answered(&mut client, "accept", "browser_navigate", json!({"url": url})).text,
        &["The code is 4899"],
    );
    let form = "() => { document.body.innerHTML = '<input><button>Go</button>';
        document.querySelector('button').onclick = () => console.warn(document.body.append('Got ' + document.querySelector('input').value) ?? 'clicked') }";
    for (tool, arguments, said) in [
        ("browser_evaluate", json!({"function": form}), ""),
        ("browser_type", json!({"target": "input", "text": "hunter"}), ""),
        ("browser_click", json!({"target": "button"}), ""),
        ("browser_wait_for", json!({"text": "Got hunter"}), ""),
        ("browser_get_state", json!({}), "button \"Go\""),
        ("browser_get_logs", json!({}), "clicked"),
        ("browser_reload", json!({}), ""),
        ("browser_get_state", json!({}), "heading \"The code is 4899\""),
        ("browser_navigate", json!({"url": format!("{url}second")}), "/second"),
        ("browser_go_back", json!({}), ""),
        ("browser_evaluate", json!({"function": "() => location.pathname"}), "\"/\""),
        ("browser_go_forward", json!({}), ""),
        ("browser_evaluate", json!({"function": "() => location.pathname"}), "\"/second\""),
    ] {
        assert_has(&client.text(tool, arguments), &[said]);
    }
    assert_has(&client.error("browser_click", json!({"target": "e999"})), &["e999"]);
    let shot = client.request("tools/call", json!({"name": "browser_screenshot"}));
    assert_has(&shot["content"].to_string(), &["\"type\":\"image\"", "iVBOR"]);
    let log = sandbox.run(&["connections", "log"]);
    assert!(log.contains("browser_type") && !log.contains("\"text\":\"hunter\""), "{log}");
}
