//! How findings are asked for, checked, grouped and examined.

use super::*;

#[test]
fn only_what_survives_checking_is_reported() {
    let sandbox = edited();
    sandbox.model.rule(|request| {
        Some(match (request.model(), is_verification(request)) {
            (_, true) if request.last().contains("Shadows") => verdict("refuted"),
            ("qwen", true) => verdict("confirmed"),
            (_, true) => verdict("unverified"),
            ("llama", _) => found([
                division(),
                finding("critical", "Invented", "eval(xs)"),
                finding("low", "Takes the second", "xs[1]"),
            ]),
            ("llama-big", _) => {
                found([off_by_one(), finding("high", "Shadows a name", "def first(xs):")])
            }
            _ => found([]),
        })
    });
    let result =
        review(&sandbox, &["--agents", "together:llama,together:llama-big,together:qwen"], 0);
    assert_eq!(titles(&result), ["Off by one", "Divides by zero"]);
    let worst = &result["findings"][0];
    assert_eq!(
        (&worst["line"], &worst["severity"], &worst["quote"]),
        (&json!(5), &json!("high"), &json!("    return xs[1]"))
    );
    assert_eq!(worst["seats"].as_array().unwrap().len(), 2);
    assert_has(
        &sandbox.run(&["review", "show", "--format", "github"]),
        &["Also: Takes the second"],
    );
    assert_eq!(column(&result["findings"], "status"), ["confirmed"; 2]);
    assert_eq!((&result["refuted"], &result["set_aside"]), (&json!(1), &json!(1)));
    for request in sandbox.model.received() {
        let said = serde_json::to_string(&request.body["messages"]).unwrap();
        assert_lacks(&said, &["llama", "Invented"]);
        assert!(request.tools().contains(&"read_file".into()));
        assert_eq!(said.contains("It fails."), is_verification(&request));
        assert!(!is_verification(&request) || request.model() == "qwen");
    }
    assert_has(
        &sandbox.transcript(&string(&result["review_id"])),
        &["refuted by", "Shadows a name"],
    );
}

#[test]
fn one_seat_or_no_verify_examines_nothing() {
    for (flags, calls) in [(&ONE[..], 1), (&[TWO[0], TWO[1], "--no-verify"], 2)] {
        let sandbox = edited();
        all_find(&sandbox, [off_by_one()]);
        let result = review(&sandbox, &[flags, &["--fail-on", "HIGH"]].concat(), 1);
        assert_eq!(
            (&result["findings"][0]["status"], &result["complete"]),
            (&json!("unverified"), &json!(true))
        );
        review(&sandbox, &[flags, &["--fail-on", "critical"]].concat(), 0);
        assert_eq!(sandbox.model.count(), calls);
    }
}

#[test]
fn a_seat_may_look_around_and_quote_a_file_that_has_not_changed() {
    let sandbox = repository();
    sandbox.write("report.py", "\nprint(mean([]))\n");
    sandbox.write(".env", "A=marzipan\n");
    sandbox.commit_all();
    sandbox.write("stats.py", AFTER);
    let at = |path: &str, quote| merged(finding("high", path, quote), json!({"path": path}));
    sandbox.model.rule(|_| None);
    sandbox.model.script([
        Act::call("grep", json!({"pattern": "mean"})),
        found([at("report.py", "mean([])"), at(".env", "A="), at("../env", "A=")]),
    ]);
    let result = review(&sandbox, &ONE, 0);
    assert_has(&sandbox.model.latest().results()[0], &["report.py:2"]);
    assert_eq!(
        (titles(&result), &result["findings"][0]["line"]),
        (vec!["report.py".into()], &json!(2))
    );
    assert_eq!(result["set_aside"], 2);
}

#[test]
fn an_unreadable_answer_is_asked_for_once_more_and_is_never_a_pass() {
    let sandbox = edited();
    sandbox.model.rule(|_| None);
    let fenced = format!("Here:\n```json\n{}\n```", json!({"findings": [off_by_one()]}));
    sandbox.model.script([Act::say("The index is wrong."), Act::Say(fenced)]);
    assert_eq!(titles(&review(&sandbox, &ONE, 0)), ["Off by one"]);
    assert_has(&sandbox.model.latest().last(), &["The index is wrong."]);

    let result = review(&sandbox, &[&ONE[..], &["--fresh"]].concat(), 3);
    assert_eq!((&result["complete"], &result["unreviewed"]), (&json!(false), &json!(["stats.py"])));
    assert_has(&string(&result["unanswered"][0]["why"]), &["could not be read"]);
    assert_eq!(sandbox.model.count(), 4);
}

#[test]
fn a_seat_that_fails_is_named_and_alone_is_asked_again() {
    let sandbox = edited();
    sandbox.model.rule(|it| {
        Some(if it.model() == "qwen" { Act::fail(401, "Bad key.") } else { found([off_by_one()]) })
    });
    assert_has(
        &sandbox.run(&[&["review"], &TWO[..]].concat()),
        &["Off by one", "not verified", "No answer from", "Bad key"],
    );
    let strict = [&TWO[..], &["--min-answers", "2"]].concat();
    assert_has(
        &string(&review(&sandbox, &strict, 3)["incomplete"]),
        &["1 readable answer of the 2"],
    );
    all_find(&sandbox, [division()]);
    let result = review(&sandbox, &TWO, 0);
    assert_eq!(titles(&result), ["Off by one", "Divides by zero"]);
    assert_eq!(column(&result["findings"], "status"), ["confirmed"; 2]);
    assert_eq!(sandbox.model.sent_to("llama").iter().filter(|it| !is_verification(it)).count(), 1);
    assert_has(&refusal(&sandbox, &["--min-answers", "2"], 2), &["cannot give 2 answers"]);
}

#[test]
fn an_examiner_that_fails_is_named_and_asked_again() {
    let sandbox = edited();
    sandbox.model.rule(|it| {
        Some(if is_verification(it) { Act::fail(400, "Down.") } else { found([off_by_one()]) })
    });
    assert_has(&string(&review(&sandbox, &TWO, 0)["unanswered"][0]["why"]), &["Down."]);
    all_find(&sandbox, []);
    assert_eq!(review(&sandbox, &TWO, 0)["findings"][0]["status"], "confirmed");
    assert_eq!(sandbox.model.count(), 4);
}

#[test]
fn an_answer_that_is_cut_short_is_no_pass() {
    let sandbox = edited();
    sandbox
        .model
        .rule(|_| Some(Act::Capped(r#"The form is {"findings": []}. Now, the index"#.into())));
    review(&sandbox, &ONE, 3);
}

#[test]
fn each_wire_gets_the_schema_and_a_server_that_refuses_it_does_not() {
    for api in APIS {
        let sandbox = edited();
        sandbox.configure_every_api();
        let agents = format!("my-{api}");
        let flags = ["--agents", &agents, "--tools", "none", "--fresh"];
        review(&sandbox, &flags, 0);
        assert_has(&sandbox.model.latest().body.to_string(), &[r#""required":["findings"]"#]);
        sandbox.model.rule(|it| {
            Some(if it.body.to_string().contains("additionalProperties") {
                Act::fail(400, "json_schema is not supported")
            } else {
                found([])
            })
        });
        review(&sandbox, &flags, 0);
    }
}

#[test]
fn findings_and_examinations_stop_at_their_limits() {
    let sandbox = repository();
    sandbox.write("stats.py", String::from_iter((0..120).map(|n| format!("call({n})\n"))));
    all_find(
        &sandbox,
        (0..120)
            .map(|n| finding(if n < 110 { "low" } else { "high" }, "Bad", &format!("call({n})"))),
    );
    let result = review(&sandbox, &TWO, 0);
    let statuses = column(&result["findings"], "status");
    assert_eq!(
        (statuses.len(), statuses.iter().filter(|it| *it == "confirmed").count()),
        (100, 50)
    );
    assert_eq!(column(&result["findings"], "severity")[..10], ["high"; 10]);
}
